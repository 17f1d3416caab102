package series

import (
	"math"
	"time"

	"github.com/rollupd/rollupd/internal/core/idtable"
)

// Retention says how long a series' ids and buckets stay in Redis.
type Retention struct {
	IDs     idtable.Policy
	Buckets time.Duration
}

// NoteChange records that Redis has a bucket that changed at a Unix second.
func (s *State) NoteChange(at int64) {
	if s.OldestChange == 0 || at < s.OldestChange {
		s.OldestChange = at
	}
}

// EvictionDue is when buckets should next leave Redis, in Unix ms. It trails
// the retention a little, so that each pass finds several.
func (s *State) EvictionDue(r Retention) int64 {
	if s.OldestChange == 0 {
		return math.MaxInt64
	}
	return (s.OldestChange+1)*1000 + (r.Buckets + r.Buckets/32).Milliseconds()
}

// Due is when the series next needs upkeep even if no event comes, in Unix ms.
func (s *State) Due(r Retention) int64 { return min(s.EvictionDue(r), s.IDs.Due(r.IDs)) }
