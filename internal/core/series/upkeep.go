package series

import (
	"math"
	"time"

	"github.com/rollupd/rollupd/internal/core/ids"
)

// Retention says how long a series' ids and buckets stay in Redis.
type Retention struct {
	IDs     ids.Policy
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

// idleAfter is how long a series keeps a long log after its last event.
const idleAfter = time.Hour

// LogLength counts the fingerprints in Redis.
func (s *State) LogLength() int64 { return s.Postings - s.Log.Start }

// LogLimit is the length past which the log should be trimmed.
func (s *State) LogLimit(r Retention, now time.Time) int64 {
	if now.Sub(time.UnixMilli(s.LastArrival)) > idleAfter {
		return r.IDs.ShortLog()
	}
	return r.IDs.MaxIDs
}

// NeedsUpkeep says whether the series needs a turn even if no event comes.
func (s *State) NeedsUpkeep(r Retention, now time.Time) bool {
	return s.Outdated || s.EvictionDue(r) <= now.UnixMilli() || s.LogLength() > s.LogLimit(r, now)
}
