package restore

import (
	"context"
	"strconv"
	"sync/atomic"

	"github.com/rollupd/rollupd/internal/fault"
	"github.com/rollupd/rollupd/internal/redisstore"
	"github.com/rollupd/rollupd/internal/sqldb"
	"github.com/rollupd/rollupd/internal/sqlstore"
)

// Pairing makes sure that a Redis namespace belongs to this database.
type Pairing struct {
	db     *sqldb.DB
	redis  *redisstore.Store
	paired atomic.Bool
}

// NewPairing returns a pairing that has not been checked.
func NewPairing(db *sqldb.DB, redis *redisstore.Store) *Pairing {
	return &Pairing{db: db, redis: redis}
}

// Check compares the two stores, and says whether Redis bore no name yet, as
// after a wipe. A fault.Invalid means that it belongs to another database.
func (p *Pairing) Check(ctx context.Context) (blank bool, err error) {
	id, err := sqlstore.DatabaseID(ctx, p.db)
	if err != nil {
		return false, err
	}
	key, ours := p.redis.Shared("database"), strconv.FormatInt(id, 16)
	// Read first, since a full Redis refuses even a write that changes nothing.
	owners, err := p.redis.Client.MGet(ctx, key).Result()
	if err != nil {
		return false, err
	}
	if owners[0] == nil {
		if blank, err = p.redis.Client.SetNX(ctx, key, ours, 0).Result(); err != nil {
			return false, fault.New(fault.Unavailable, "mark Redis as this database's: %w", err)
		} else if !blank {
			return p.Check(ctx)
		}
	} else if owners[0] != ours {
		p.paired.Store(false)
		return false, fault.New(fault.Invalid, "the data under %q in this Redis belongs to another database; check --mysql and --data, or give this one its own --namespace", p.redis.Shared("*"))
	}
	p.paired.Store(true)
	return blank, nil
}

// Require returns nil once the stores are known to belong together, and SQL is up.
func (p *Pairing) Require(ctx context.Context) error {
	if p.paired.Load() {
		return p.db.Breaker().Err()
	}
	_, err := p.Check(ctx)
	return err
}
