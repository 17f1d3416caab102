package notify

import (
	"context"
	"time"

	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

// watchListLife is how long a list is trusted after SQL last confirmed it.
const watchListLife = 2 * tickEvery

// watchList is the set of series that have a threshold.
type watchList struct {
	stamp     string
	checkedAt time.Time
	signCodes map[string]bool
	// anyAlert says whether there is an alert of any kind.
	anyAlert bool
}

// Watches reports whether BucketsSaved needs this series' buckets. It reads only
// memory, and says yes when in doubt, such as just after a start or an outage.
func (s *Service) Watches(signCode string) bool {
	list := s.watched.Load()
	return list == nil || list.signCodes[signCode] || s.Now().Sub(list.checkedAt) > watchListLife
}

func (s *Service) refresh(ctx context.Context) error {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	list := &watchList{checkedAt: s.Now()}
	var err error
	if list.stamp, err = sqldb.Stamp(ctx, s.DB, "alerts"); err != nil {
		return err
	}
	if old := s.watched.Load(); old != nil && old.stamp == list.stamp {
		list.signCodes, list.anyAlert = old.signCodes, old.anyAlert
	} else {
		signCodes, err := column[string](ctx, s.DB, "SELECT DISTINCT sign_code FROM alerts WHERE silent_ms IS NULL")
		if err != nil {
			return err
		}
		if list.anyAlert, err = sqldb.Row(ctx, s.DB, "SELECT 1 FROM alerts LIMIT 1", nil, new(int)); err != nil {
			return err
		}
		list.signCodes = make(map[string]bool, len(signCodes))
		for _, signCode := range signCodes {
			list.signCodes[signCode] = true
		}
	}
	s.watched.Store(list)
	return nil
}

// forgetWatchList makes this node follow a new alert at once.
func (s *Service) forgetWatchList() {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	s.watched.Store(nil)
}
