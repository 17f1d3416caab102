package spelling

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/event"
)

const secondsPerDay = 24 * 60 * 60

var errNoTime = errors.New("is not a date or time; mend it, or describe the column with --time-format")

// Stamp is what a cell says about a time.
type Stamp struct {
	// Time is an instant or, if Local, a wall clock counted as if it were UTC.
	Time  event.Time
	Local bool
	// DateOnly means that the cell has no time of day.
	DateOnly bool
	// Abbreviation is a zone's, such as CEST, beside a local time.
	Abbreviation string
	// Zone is that of a local time, if its row names one.
	Zone *calendar.Zone
}

// The orders of a date's numbers, and the meanings of a cell that is one number.
const (
	dayFirst   = "dmy"
	monthFirst = "mdy"
	yearFirst  = "ymd"

	epoch   = "epoch"
	compact = "compact"
	serial  = "excel"
)

// TimeFormat is how one column writes its times. The zero value reads every
// spelling that has one reading.
type TimeFormat struct {
	order, numeric string
	pattern        pattern
	// clockSpans means that 10:00-11:00 is an interval, and not a time with an offset.
	clockSpans bool
}

// ParseTimeFormat reads the value of --time-format.
func ParseTimeFormat(text string) (TimeFormat, error) {
	switch lower := strings.ToLower(text); {
	case lower == "":
		return TimeFormat{}, nil
	case lower == dayFirst || lower == monthFirst || lower == yearFirst:
		return TimeFormat{order: lower}, nil
	case lower == epoch || lower == compact || lower == serial:
		return TimeFormat{numeric: lower}, nil
	case strings.Contains(text, "%"):
		p, err := newPattern(text)
		return TimeFormat{pattern: p}, err
	case strings.Contains(lower, "yy") && strings.Contains(lower, "m") && strings.Contains(lower, "d"):
		// The usual spellings differ only in their order, so DD/MM/YYYY says no more than dmy.
		order := map[byte]string{'d': dayFirst, 'm': monthFirst, 'y': yearFirst}[lower[strings.IndexAny(lower, "dmy")]]
		if order != yearFirst || strings.Index(lower, "m") < strings.Index(lower, "d") {
			return TimeFormat{order: order}, nil
		}
	}
	return TimeFormat{}, fmt.Errorf("%q is none of dmy, mdy, ymd, epoch, compact and excel, nor a pattern such as %%d/%%m/%%Y", text)
}

// OrderOnly keeps what the format says about day and month, for another
// column of the same file.
func (f TimeFormat) OrderOnly() TimeFormat { return TimeFormat{order: f.order} }

// InEachOrder returns the format with the day first and with the month first,
// unless it has an order already.
func (f TimeFormat) InEachOrder() []TimeFormat {
	day, month := f, f
	day.order, month.order = cmp.Or(f.order, dayFirst), cmp.Or(f.order, monthFirst)
	return []TimeFormat{day, month}
}

// String describes what the format settles, or is empty.
func (f TimeFormat) String() string {
	return cmp.Or(f.pattern.text, map[string]string{dayFirst: "day first", monthFirst: "month first", yearFirst: "year first"}[f.order],
		map[string]string{epoch: "epoch", compact: "compact dates", serial: "spreadsheet day numbers"}[f.numeric])
}

// Parse reads a cell. An error follows the quoted cell in a sentence.
func (f TimeFormat) Parse(cell string) (Stamp, error) {
	if f.pattern.text != "" {
		return f.pattern.parse(cell)
	}
	if _, to, isSpan := clockSpan(cell); isSpan && f.clockSpans {
		cell = cell[:len(cell)-len(to)-1]
	}
	if isISO(cell) {
		if t, local, err := event.ParseTimestamp([]byte(cell)); err == nil {
			return Stamp{Time: t, Local: local, DateOnly: len(cell) == len(time.DateOnly)}, nil
		}
	}
	if numeric := numericKind(cell); numeric != "" {
		numeric = cmp.Or(f.numeric, numeric)
		if numeric != compact || len(cell) < 8 {
			return f.parseNumber(numeric, cell)
		}
	}
	p, ok := scan(cell)
	if !ok {
		return Stamp{}, errNoTime
	}
	return p.stamp(f.order)
}

func isISO(cell string) bool {
	return len(cell) >= len(time.DateOnly) && cell[4] == '-' && cell[7] == '-'
}

// numericKind tells by its size what a cell that is one number may be, or
// returns "" for any other cell.
func numericKind(cell string) string {
	size := digitRun(cell)
	if size < len(cell) {
		if size == 1 && strings.ContainsAny(cell, "eE") && LooksLikeNumber(cell) {
			return epoch
		}
		if size < 5 || cell[size] != '.' && cell[size] != ',' || !IsDigits(cell[size+1:]) {
			return ""
		}
	}
	switch {
	case size == 0:
		return ""
	case size == 5:
		return serial
	case size <= 8:
		return compact
	case cell[:2] == "19" || cell[:2] == "20":
		if p, ok := scan(cell); ok {
			if _, err := p.stamp(""); err == nil {
				return compact
			}
		}
	}
	return epoch
}

func (f TimeFormat) parseNumber(kind, cell string) (Stamp, error) {
	cell = strings.Replace(cell, ",", ".", 1)
	switch kind {
	case epoch:
		if mantissa, _, rounded := strings.Cut(cell, "E+"); rounded && len(mantissa) <= len("1.72866") {
			return Stamp{}, errors.New("was rounded by a spreadsheet; save the column with all its digits")
		}
		t, _, err := event.ParseTimestamp([]byte(cell))
		if err != nil {
			return Stamp{}, errors.New("is not an epoch time from 1990 on")
		}
		return Stamp{Time: t}, nil
	case serial:
		// Before 1970, it is more likely a duration or a count than a day.
		if s, ok := Serial(cell, false); ok && s.Time.Sec >= 0 {
			return s, nil
		}
	default:
		if IsDigits(cell) && (len(cell) == 4 || len(cell) == 6) {
			return pieces{numbers: [3]string{cell[:4], cmp.Or(cell[4:], "1"), "1"}, count: 3}.stamp("")
		}
	}
	return Stamp{}, errNoTime
}

// Serial reads a spreadsheet's count of days since 1900 or 1904.
func Serial(cell string, since1904 bool) (Stamp, bool) {
	const unixDay, unixDay1904, lastDay = 25569, 24107, 2958465
	days, err := strconv.ParseFloat(cell, 64)
	if err != nil || !(days >= 0 && days <= lastDay) {
		return Stamp{}, false
	}
	// 10:00 is 0.41666…, so a cut fraction must be rounded, or it falls in
	// hour 9. Only nine decimals or more can hold milliseconds.
	_, fraction, _ := strings.Cut(cell, ".")
	ms := int64(math.Round(days*secondsPerDay)) * 1000
	if len(fraction) >= 9 {
		ms = int64(math.Round(days * secondsPerDay * 1000))
	}
	origin := int64(unixDay)
	if since1904 {
		origin = unixDay1904
	}
	return Stamp{Time: event.TimeOfMillis(ms - origin*secondsPerDay*1000), Local: true, DateOnly: ms%(secondsPerDay*1000) == 0}, true
}

// needsOrder reports whether the date is three numbers that start with no year.
func (p pieces) needsOrder() bool { return p.count == 3 && len(p.numbers[0]) <= 2 }

func (p pieces) date(order string) (year string, month, day int, ok bool) {
	a, b, c := p.numbers[0], p.numbers[1], p.numbers[2]
	switch {
	case p.month != 0 && p.count == 1:
		return a, p.month, 1, len(a) == 4 && !p.hasClock
	case p.month != 0 && (len(a) == 4 || order == yearFirst && len(b) == 2):
		return a, p.month, atoi(b), true
	case p.month != 0:
		return b, p.month, atoi(a), true
	case p.count == 2 && len(a) == 4:
		return a, atoi(b), 1, !p.hasClock
	case p.count == 2:
		return b, atoi(a), 1, len(b) == 4 && !p.hasClock
	case p.count == 1:
	case !p.needsOrder() || order == yearFirst:
		return a, atoi(b), atoi(c), true
	case order == dayFirst:
		return c, atoi(b), atoi(a), true
	case order == monthFirst:
		return c, atoi(a), atoi(b), true
	}
	return "", 0, 0, false
}

func (p pieces) stamp(order string) (Stamp, error) {
	yearText, month, day, ok := p.date(order)
	if !ok || len(yearText) == 1 {
		return Stamp{}, errNoTime
	}
	year := atoi(yearText)
	if len(yearText) == 2 {
		year += 2000
		if year >= 2069 { // as POSIX has it
			year -= 100
		}
	}
	midnight := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	clock := p.hour*3600 + p.minute*60 + p.second
	if year < 1800 || month < 1 || month > 12 || midnight.Day() != day || p.minute > 59 || p.second > 59 || clock > secondsPerDay {
		return Stamp{}, errors.New("is not on the calendar or the clock")
	}
	s := Stamp{Time: event.Time{Sec: midnight.Unix() + int64(clock-p.offset), Nanos: int32(p.nanos)}, Local: !p.hasOffset, DateOnly: !p.hasClock}
	if s.Local {
		s.Abbreviation = p.abbreviation
	}
	return s, nil
}

// LooksLikeTime reports whether a cell is a date in some order, or an epoch
// time. It says no to day numbers, which look like any other number.
func LooksLikeTime(cell string) bool {
	if kind := numericKind(cell); kind != "" {
		s, err := TimeFormat{}.Parse(cell)
		return kind != serial && len(cell) >= 8 && err == nil && s.Time.UTC().Year() >= 1970 && s.Time.UTC().Year() < 2100
	}
	p, ok := scan(cell)
	if _, plain := Plain(cell); !ok || plain {
		return false
	}
	for _, order := range []string{dayFirst, monthFirst, yearFirst} {
		if _, err := p.stamp(order); err == nil {
			return true
		}
	}
	return false
}

// AddClock moves a date to the time of day in another cell: an hour such as
// 13, or 13:30, 1:30 PM or 13:00-14:00, which stands for its start.
func (s Stamp) AddClock(cell string) (Stamp, error) {
	// Without seconds, what follows a dash is an end, and no offset.
	if start, end, isRange := strings.Cut(typed(cell), "-"); isRange && start != "" && (len(start) <= len("13:00 ") || strings.Contains(strings.ToLower(start), "m")) {
		cell = start + " - " + end
	}
	p, ok := scan("1970-01-01 " + cell)
	clock, err := p.stamp("")
	// 10.50 may be ten to eleven, or half past ten.
	if !ok || err != nil || clock.DateOnly || strings.Contains(cell, ".") && strings.Trim(cell, "0123456789") == "." || cell[0] == '-' {
		return s, errors.New("has no time of day such as 13 or 13:30")
	}
	if !s.Local || s.Time.Sec%secondsPerDay != 0 {
		return s, errors.New("has two times of day; map only one column")
	}
	clock.Time.Sec += s.Time.Sec
	return clock, nil
}
