package reference

import "time"

// anchoredStart returns the wall time at which the period around t began, by going back
// day by day. The anchor must not be at a time that the clocks repeat.
func (d Definition) anchoredStart(granularity string, t time.Time) (time.Time, bool) {
	anchor, err := time.Parse("2006-01-02T15:04", d.Anchor)
	months := map[string]time.Month{"month": 1, "quarter": 3, "year": 12}[granularity]
	if err != nil || months == 0 && granularity != "day" && granularity != "week" {
		return t, false
	}
	wall := time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, time.UTC)
	for start := time.Date(t.Year(), t.Month(), t.Day(), anchor.Hour(), anchor.Minute(), 0, 0, time.UTC); ; start = start.AddDate(0, 0, -1) {
		lastDay := start.AddDate(0, 0, 1).Day() == 1
		switch {
		case start.After(wall):
		case granularity == "day", granularity == "week" && start.Weekday() == anchor.Weekday():
			return start, true
		case months > 0 && (start.Month()-anchor.Month())%months == 0 && (start.Day() == anchor.Day() || lastDay && start.Day() < anchor.Day()):
			return start, true
		}
	}
}
