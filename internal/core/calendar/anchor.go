package calendar

import (
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
)

// Anchor is a wall time at which a day, a week, a month, a quarter and a year all
// start. The zero value is midnight on a Monday, the 1st of January.
type Anchor struct {
	// Each counts from zero: the seconds of the day, the days from Monday, the day
	// of the month and the month of the year.
	seconds, weekday, day, month int64
}

const (
	anchorLayout = "2006-01-02T15:04:05"
	firstMonday  = 4 * daySeconds // 1970-01-05
)

// ParseAnchor reads a local date, with or without a time. The empty text is the zero Anchor.
func ParseAnchor(text string) (Anchor, error) {
	if text == "" {
		return Anchor{}, nil
	}
	for _, layout := range []string{anchorLayout, "2006-01-02T15:04", "2006-01-02 15:04:05", "2006-01-02 15:04", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil && t.Nanosecond() == 0 {
			return Anchor{seconds: t.Unix() - floor(t.Unix(), daySeconds), weekday: int64(t.Weekday()+6) % 7, day: int64(t.Day() - 1), month: int64(t.Month() - 1)}, nil
		}
	}
	return Anchor{}, fault.Field("anchor", "%.40q is not a local date and time; write it like 2025-01-31T06:00, with no offset", text)
}

// OnHour says whether periods start on a full hour of the clock.
func (a Anchor) OnHour() bool { return a.seconds%hourSeconds == 0 }

// Anchored returns the zone with periods that start at an anchor.
func (z *Zone) Anchored(anchor Anchor) *Zone {
	if anchor == z.anchor {
		return z
	}
	return &Zone{location: z.location, anchor: anchor}
}

// Anchor returns where the zone's periods start.
func (z *Zone) Anchor() Anchor { return z.anchor }

// MonthNamed returns the month that starts in a month of the calendar.
func (z *Zone) MonthNamed(year int, month time.Month) Span {
	months := int64(year)*12 + int64(month-1)
	return Span{z.Reach(z.anchor.monthStart(months)), z.Reach(z.anchor.monthStart(months + 1))}
}

// period returns the wall times at which the day or longer period around wall
// begins and ends.
func (a Anchor) period(g Granularity, wall int64) (start, end int64) {
	every := func(length, first int64) (start, end int64) {
		start = floor(wall-first, length) + first
		return start, start + length
	}
	switch g {
	case Day:
		return every(daySeconds, a.seconds)
	case Week:
		return every(7*daySeconds, firstMonday+a.weekday*daySeconds+a.seconds)
	case Month:
		return a.monthsAround(wall, 1)
	case Quarter:
		return a.monthsAround(wall, 3)
	default:
		return a.monthsAround(wall, 12)
	}
}

func (a Anchor) monthsAround(wall, length int64) (start, end int64) {
	year, month, _ := time.Unix(wall, 0).UTC().Date()
	months := floor(int64(year)*12+int64(month-1)-a.month, length) + a.month
	start = a.monthStart(months)
	if start > wall {
		return a.monthStart(months - length), start
	}
	return start, a.monthStart(months + length)
}

// monthStart takes the months since the year 0. In one that is too short for the anchor's
// day, the period starts on the last.
func (a Anchor) monthStart(months int64) int64 {
	first := midnight(0, time.Month(months+1), 1)
	if a.day == 0 {
		return first + a.seconds
	}
	return min(first+a.day*daySeconds, midnight(0, time.Month(months+2), 0)) + a.seconds
}
