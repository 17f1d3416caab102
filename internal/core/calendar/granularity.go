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
)

var granularityNames = []string{"hour", "day", "month", "week", "quarter", "year"}

func (g Granularity) String() string { return granularityNames[g] }

// ParseGranularity reads a name that String gives.
func ParseGranularity(name string) (Granularity, error) {
	i := slices.Index(granularityNames, name)
	if i < 0 {
		return 0, fault.Field("granularity", "%.80q is unknown; use hour, day, week, month, quarter or year", name)
	}
	return Granularity(i), nil
}

// period returns the wall times at which the day or longer period around wall
// begins and ends.
func (g Granularity) period(wall int64) (start, end int64) {
	switch g {
	case Day:
		start = floor(wall, daySeconds)
		return start, start + daySeconds
	case Week:
		const firstMonday = 4 * daySeconds // 1970-01-05
		start = floor(wall-firstMonday, 7*daySeconds) + firstMonday
		return start, start + 7*daySeconds
	case Month:
		return monthsAround(wall, 1)
	case Quarter:
		return monthsAround(wall, 3)
	default:
		return monthsAround(wall, 12)
	}
}

func monthsAround(wall int64, months time.Month) (start, end int64) {
	year, month, _ := time.Unix(wall, 0).UTC().Date()
	month -= (month - 1) % months
	return midnight(year, month, 1), midnight(year, month+months, 1)
}

func midnight(year int, month time.Month, day int) int64 {
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix()
}

// floor rounds n down to a multiple of step, before 1970 too.
func floor(n, step int64) int64 {
	return n - (n%step+step)%step
}
