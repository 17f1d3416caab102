package redis

import "context"

// A rebuild holds its series' row in SQL, so it tells its progress here.
const rebuildsKey = "rebuilds"

// SetRebuildProgress records how many events a rebuild has folded; 0 clears it.
// Progress is only shown, so a failure is ignored.
func (s *Store) SetRebuildProgress(ctx context.Context, signCode string, events int64) {
	if events == 0 {
		s.Client.HDel(ctx, s.Shared(rebuildsKey), signCode)
	} else {
		s.Client.HSet(ctx, s.Shared(rebuildsKey), signCode, events)
	}
}

// RebuildProgress returns what SetRebuildProgress recorded, or 0.
func (s *Store) RebuildProgress(ctx context.Context, signCode string) int64 {
	events, _ := s.Client.HGet(ctx, s.Shared(rebuildsKey), signCode).Int64()
	return events
}
