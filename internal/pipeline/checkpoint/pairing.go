package checkpoint

import (
	"context"
	"strconv"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// CheckPairing compares the two stores, and says whether Redis bore no name yet, as
// after a wipe. A fault.Invalid means that it belongs to another database.
func (s *Stores) CheckPairing(ctx context.Context) (blank bool, err error) {
	id, err := sqlstore.DatabaseID(ctx, s.DB)
	if err != nil {
		return false, err
	}
	key, ours := s.Scripts.Shared("database"), strconv.FormatInt(id, 16)
	// Read first, since a full Redis refuses even a write that changes nothing.
	owners, err := s.Scripts.Client.MGet(ctx, key).Result()
	if err != nil {
		return false, err
	}
	if owners[0] == nil {
		if blank, err = s.Scripts.Client.SetNX(ctx, key, ours, 0).Result(); err != nil {
			return false, fault.New(fault.Unavailable, "mark Redis as this database's: %w", err)
		} else if !blank {
			return s.CheckPairing(ctx)
		}
	} else if owners[0] != ours {
		s.paired.Store(false)
		return false, fault.New(fault.Invalid, "the data under %q in this Redis belongs to another database; check --mysql and --data, or give this one its own --namespace", s.Scripts.Shared("*"))
	}
	s.paired.Store(true)
	return blank, nil
}

// RequirePaired returns nil once the stores are known to belong together, and SQL is up.
func (s *Stores) RequirePaired(ctx context.Context) error {
	if s.paired.Load() {
		return s.DB.Breaker().Err()
	}
	_, err := s.CheckPairing(ctx)
	return err
}
