package calendar

import (
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
)

// Granularity is the length of a bucket.
type Granularity uint8

// Hour, Day and Month are stored. The others are derived from them.
const (
	Hour Granularity = iota
	Day
	Month
	Week
	Quarter
	Year
	Minute
	FiveMinutes
	FifteenMinutes
	// All has one bucket, Always.
	All
)

var granularityNames = []string{"hour", "day", "month", "week", "quarter", "year", "minute", "5m", "15m", "all"}

func (g Granularity) String() string { return granularityNames[g] }

// ParseGranularity reads a name that String gives.
func ParseGranularity(name string) (Granularity, error) {
	i := slices.Index(granularityNames, name)
	if i < 0 {
		return 0, fault.Field("granularity", "%.80q is unknown; use minute, 5m, 15m, hour, day, week, month, quarter, year or all", name)
	}
	return Granularity(i), nil
}

// Within returns the longest stored granularity whose buckets lie within g's, in one calendar.
func (g Granularity) Within() (stored Granularity, found bool) {
	switch g {
	case Hour, Day:
		return g, true
	case Week:
		return Day, true
	case Minute, FiveMinutes, FifteenMinutes:
		return Hour, false
	default:
		return Month, true
	}
}

func midnight(year int, month time.Month, day int) int64 {
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix()
}

// floor rounds n down to a multiple of step, before 1970 too.
func floor(n, step int64) int64 {
	return n - (n%step+step)%step
}
