package spelling

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// intervalMarks stand between a start and an end.
var intervalMarks = []string{" - ", " to ", " bis ", " until ", "--", "~", "→", "—", "/"}

// scan takes apart a time, or the start of an interval.
func scan(cell string) (pieces, bool) {
	start, _, ok := scanEnds(cell)
	return start, ok
}

// scanEnds also gives an interval's end, where it has one.
func scanEnds(cell string) (start, end pieces, ok bool) {
	cell = typed(cell)
	if _, to, isSpan := clockSpan(cell); isSpan && atoi(to[:2]) > maxOffsetHours {
		cell = cell[:len(cell)-len(to)-1]
	}
	if len(cell) < len("2024-01/P1M") {
		start, ok = scanTime(cell)
		return start, end, ok
	}
	for _, mark := range intervalMarks {
		before, after, found := strings.Cut(cell, mark)
		if !found || strings.Contains(after, mark) {
			continue
		}
		if start, end, isInterval := scanInterval(before, after); isInterval {
			return start, end, start.count > 0
		}
	}
	// Dates have dashes of their own, so only one between equal halves divides them.
	if half := len(cell) / 2; half >= len("20240131") && len(cell)%2 == 1 && cell[half] == '-' {
		if start, end, isInterval := scanInterval(cell[:half], cell[half+1:]); isInterval && end.hasDate() {
			return start, end, start.count > 0
		}
	}
	start, ok = scanTime(cell)
	return start, end, ok
}

// scanInterval gives an empty start for an interval whose start is in doubt.
func scanInterval(before, after string) (start, end pieces, isInterval bool) {
	if isoDuration.MatchString(before) {
		end, isInterval = scanTime(after)
		return end.minus(before), end, isInterval
	}
	start, ok := scanTime(before)
	if !ok || isoDuration.MatchString(after) {
		return start, end, ok
	}
	end, ok = scanTime(after)
	switch {
	case ok && end.hasDate() && end.month != 0 && start.count == 1 && len(start.numbers[0]) <= 2:
		start = start.completedBy(end)
	case ok && (end.hasDate() && start.hasDate() || end.isMonth() && start.isMonth()):
	case start.hasDate() && start.hasClock:
		end, ok = scanTime("1970-01-01 " + after)
		if !ok {
			return start, end, false
		}
	default: // such as a date, a dash and its time of day
		return start, end, false
	}
	if end.hasMeridiem && start.hasClock && !start.hasMeridiem {
		return pieces{}, end, true
	}
	if !start.hasOffset && start.abbreviation == "" {
		start.hasOffset, start.offset, start.abbreviation = end.hasOffset, end.offset, end.abbreviation
	}
	return start, end, true
}

func (p pieces) isMonth() bool {
	return !p.hasDate() && (p.count == 2 || p.month != 0) && (len(p.numbers[0]) == 4 || len(p.numbers[1]) == 4)
}

// completedBy gives the start of "1 - 15 Jan 2025" or "Dec 15 - Jan 14, 2025" its month and year.
func (p pieces) completedBy(end pieces) pieces {
	year, month, day, _ := end.date("")
	if len(year) != 4 || p.month == 0 && atoi(p.numbers[0]) > day {
		return pieces{}
	}
	if p.month == 0 {
		p.month = month
	}
	if p.month > month || p.month == month && atoi(p.numbers[0]) > day {
		year = strconv.Itoa(atoi(year) - 1)
	}
	p.numbers[1], p.count = year, 2
	return p
}

var isoDuration = regexp.MustCompile(`^P(?:(\d{1,4})Y)?(?:(\d{1,4})M)?(?:(\d{1,4})W)?(?:(\d{1,4})D)?(?:T(?:(\d{1,6})H)?(?:(\d{1,6})M)?(?:(\d{1,9})S)?)?$`)

// minus returns the start of an interval that is given by its duration and its end.
func (p pieces) minus(duration string) pieces {
	parts := isoDuration.FindStringSubmatch(duration)
	n := func(i int) int { return atoi(parts[i]) }
	if _, err := p.stamp(""); err != nil || p.count < 3 {
		return pieces{}
	}
	day := atoi(p.numbers[2])
	t := time.Date(atoi(p.numbers[0])-n(1), time.Month(atoi(p.numbers[1])-n(2)), day, 0, 0, 0, 0, time.UTC)
	if t.Day() != day { // No day is a month before 31 March.
		return pieces{}
	}
	t = time.Date(t.Year(), t.Month(), day-7*n(3)-n(4), p.hour-n(5), p.minute-n(6), p.second-n(7), 0, time.UTC)
	p.numbers = [3]string{t.Format("2006"), t.Format("01"), t.Format("02")}
	p.hour, p.minute, p.second = t.Clock()
	p.hasClock = p.hasClock || strings.Contains(duration, "T")
	return p
}

// clockSpan finds the two times that end "2024-01-31 10:00-11:00". The second
// may also be an offset, which only the whole column can tell.
func clockSpan(cell string) (from, to string, ok bool) {
	tail := cell[max(0, len(cell)-len(" 10:00-11:00")):]
	if len(tail) < len(" 10:00-11:00") || tail[0] != ' ' || tail[3] != ':' || tail[6] != '-' || tail[9] != ':' {
		return "", "", false
	}
	return tail[1:6], tail[7:], IsDigits(tail[7:9])
}

// maxOffsetHours is the largest offset from UTC.
const maxOffsetHours = 14
