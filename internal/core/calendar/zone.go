// Package calendar cuts the time line into the hours, days and longer periods
// of a time zone.
//
// An instant is Unix seconds. A wall time is what the zone's clocks show,
// counted as if it were UTC. Everything is derived from the offset at an
// instant, because time.Date guesses around a clock change.
package calendar

import (
	"slices"
	"sort"
	"time"
)

const (
	hourSeconds = 3600
	daySeconds  = 24 * hourSeconds
)

// Zone is an IANA time zone, and where its periods start. It is safe for concurrent use.
type Zone struct {
	location *time.Location
	anchor   Anchor
}

// Name returns the name that the zone was loaded by.
func (z *Zone) Name() string { return z.location.String() }

// Offset returns how far the clocks are ahead of UTC at an instant, in seconds.
func (z *Zone) Offset(sec int64) int64 {
	_, offset := time.Unix(sec, 0).In(z.location).Zone()
	return int64(offset)
}

// Time returns an instant in the zone, for writing as RFC 3339. That format has
// no seconds in an offset, so an old offset that has them is rounded up to the
// minute: the instant stays exact, and a midnight keeps its date.
func (z *Zone) Time(sec int64, nanos int32) time.Time {
	t := time.Unix(sec, int64(nanos)).In(z.location)
	if name, offset := t.Zone(); offset%60 != 0 {
		return t.In(time.FixedZone(name, int(floor(int64(offset), 60))+60))
	}
	return t
}

// Resolve returns the instants at which the clocks show wall, earliest first:
// none if they skip it, two if they repeat it.
func (z *Zone) Resolve(wall int64) []int64 { return z.resolve(nil, wall) }

// resolve puts its result in an empty slice of the caller's.
func (z *Zone) resolve(instants []int64, wall int64) []int64 {
	// No offset reaches a day, so these meet the offsets on each side of a change.
	for _, near := range [...]int64{wall - daySeconds, wall, wall + daySeconds} {
		offset := z.Offset(near)
		if sec := wall - offset; !slices.Contains(instants, sec) && z.Offset(sec) == offset {
			instants = append(instants, sec)
		}
	}
	slices.Sort(instants)
	return instants
}

// DateStart returns the first instant of a date, or of the next if it was skipped.
func (z *Zone) DateStart(year int, month time.Month, day int) int64 {
	return z.Reach(midnight(year, month, day))
}

// Reach returns the first instant at which the clocks show wall or later.
func (z *Zone) Reach(wall int64) int64 {
	if instants := z.resolve(make([]int64, 0, 3), wall); len(instants) > 0 {
		return instants[0]
	}
	return firstWhere(wall-daySeconds, wall+daySeconds, func(sec int64) bool {
		return sec+z.Offset(sec) >= wall
	})
}

// firstWhere returns the instant in [from, to] from which holds stays true.
func firstWhere(from, to int64, holds func(sec int64) bool) int64 {
	return from + int64(sort.Search(int(to-from), func(i int) bool { return holds(from + int64(i)) }))
}
