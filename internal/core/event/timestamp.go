package event

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/decimal"
)

const (
	// firstEpoch is 1990. An earlier epoch time could not be told from a later
	// one in a coarser unit.
	firstEpoch = 631152000
	// endOfEpoch is in the year 5138. From there on a number is in the next finer unit.
	endOfEpoch = 100_000_000_000
	firstYear  = 1800
)

var (
	errNotATime   = errors.New("is not a time; send RFC 3339 such as 2024-10-11T22:51:51+08:00, or epoch seconds, ms, µs or ns")
	errEpochRange = errors.New("is not an epoch time from 1990 on in seconds, ms, µs or ns; send an earlier time as RFC 3339")
	errNoSuchTime = errors.New("is not on the calendar or the clock; the order is year-month-day, then hours:minutes:seconds")
	errTooEarly   = fmt.Errorf("is before the year %d; check that the sender sets it", firstYear)
)

// ParseTimestamp reads an epoch time, whose unit is told by its size, or RFC
// 3339 text. The text may have a space for the T, and may leave out the
// seconds, the time of day or the offset; local means that it has no offset.
// Digits below a nanosecond are dropped, so a time never rounds into the next bucket.
func ParseTimestamp(text []byte) (t Time, local bool, err error) {
	if t, local, err = parseTime(text); err != nil {
		return Time{}, false, fault.Field("timestamp", "%q %w", excerpt(text), err)
	}
	return t, local, nil
}

// lostPlus matches an offset whose "+" a query string has turned into a space.
var lostPlus = regexp.MustCompile(`(:\d\d(?:\.\d+)?) (\d\d(?::?\d\d)?)$`)

// ParseBound reads one end of a range: a timestamp, a date, a month or a year.
// Text with no offset stands for the first instant at which z's clocks reach
// it. The caller adds the parameter's name to an error.
func ParseBound(text string, z *calendar.Zone) (Time, error) {
	full := lostPlus.ReplaceAllString(text, "$1+$2")
	switch len(text) {
	case len("2024"):
		full += "-01-01"
	case len("2024-10"):
		full += "-01"
	}
	t, local, err := parseTime([]byte(full))
	if errors.Is(err, errNotATime) {
		return Time{}, fault.New(fault.Invalid, "%q is not a time; use 2024-10, 2024-10-11, 2024-10-11T22:00:00+08:00 or an epoch time", excerpt([]byte(text)))
	}
	if err != nil {
		return Time{}, fault.New(fault.Invalid, "%q %w", excerpt([]byte(text)), err)
	}
	if local {
		t.Sec = z.Reach(t.Sec)
	}
	return t, nil
}

func parseTime(text []byte) (t Time, local bool, err error) {
	text = bytes.TrimSpace(text)
	if len(text) > 4 && text[4] == '-' {
		return parseDateTime(text)
	}
	t, err = parseEpoch(text)
	return t, false, err
}

func parseEpoch(text []byte) (Time, error) {
	number, err := decimal.ParseTotal(text)
	if err != nil {
		return Time{}, errNotATime
	}
	whole, exact := number.Int64()
	var billionths int64
	if !exact {
		floor := number.Round(0, decimal.Floor)
		whole, exact = floor.Int64()
		if !exact {
			return Time{}, errEpochRange
		}
		billionths, _ = number.Sub(floor).Round(9, decimal.Floor).Mul(decimal.FromInt(1e9)).Int64()
	}
	var t Time
	switch {
	case whole < endOfEpoch:
		t = Time{whole, int32(billionths)}
	case whole < endOfEpoch*1e3:
		t = Time{whole / 1e3, int32(whole%1e3*1e6 + billionths/1e3)}
	case whole < endOfEpoch*1e6:
		t = Time{whole / 1e6, int32(whole%1e6*1e3 + billionths/1e6)}
	default:
		t = Time{whole / 1e9, int32(whole % 1e9)}
	}
	if t.Sec < firstEpoch {
		return Time{}, errEpochRange
	}
	return t, nil
}

// parseDateTime does in one pass, with no allocation, what would take
// time.Parse a dozen layouts.
func parseDateTime(text []byte) (t Time, local bool, err error) {
	s := timeScanner{text: text}
	year, month, day := s.digits(4), s.digitsAfter('-'), s.digitsAfter('-')
	var hour, minute, second, nanos, offset int
	local = true
	if s.take('T') || s.take('t') || s.take(' ') {
		hour, minute = s.digits(2), s.digitsAfter(':')
		if s.take(':') {
			second = s.digits(2)
			nanos = s.fraction()
		}
		local = s.ended()
		if !local {
			offset = s.offset()
		}
	}
	if s.failed || !s.ended() {
		return Time{}, false, errNotATime
	}
	if second == 60 { // a leap second stays in its minute
		second, nanos = 59, 999_999_999
	}
	wall := time.Date(year, time.Month(month), day, hour, minute, second, 0, time.UTC)
	if month < 1 || month > 12 || hour > 23 || minute > 59 || second > 59 || (day < 1 || day > 28) && wall.Day() != day {
		return Time{}, false, errNoSuchTime
	}
	t = Time{wall.Unix() - int64(offset), int32(nanos)}
	if t.Sec < startOfFirstYear {
		return Time{}, false, errTooEarly
	}
	return t, local, nil
}

var startOfFirstYear = time.Date(firstYear, 1, 1, 0, 0, 0, 0, time.UTC).Unix()

// timeScanner steps through the parts of a time, and remembers whether any was missing.
type timeScanner struct {
	text   []byte
	at     int
	failed bool
}

func (s *timeScanner) ended() bool { return s.at >= len(s.text) }

func (s *timeScanner) take(c byte) bool {
	if s.ended() || s.text[s.at] != c {
		return false
	}
	s.at++
	return true
}

func (s *timeScanner) atDigit() bool { return !s.ended() && s.text[s.at]-'0' <= 9 }

func (s *timeScanner) digits(count int) (n int) {
	if len(s.text)-s.at < count {
		s.failed = true
		return 0
	}
	for _, c := range s.text[s.at : s.at+count] {
		if c-'0' > 9 {
			s.failed = true
		}
		n = n*10 + int(c-'0')
	}
	s.at += count
	return n
}

func (s *timeScanner) digitsAfter(separator byte) int {
	s.failed = !s.take(separator) || s.failed
	return s.digits(2)
}

func (s *timeScanner) fraction() (nanos int) {
	if !s.take('.') && !s.take(',') {
		return 0
	}
	nanos = s.digits(1) * 1e8
	for weight := int(1e7); s.atDigit(); weight /= 10 {
		nanos += s.digits(1) * weight
	}
	return nanos
}

// offset reads Z, UTC, +08:00, +0800 or +08, as seconds.
func (s *timeScanner) offset() int {
	s.take(' ')
	if string(s.text[s.at:]) == "UTC" {
		s.at = len(s.text)
		return 0
	}
	sign := 1
	switch {
	case s.take('Z') || s.take('z'):
		return 0
	case s.take('-'):
		sign = -1
	case !s.take('+'):
		s.failed = true
	}
	hours, minutes := s.digits(2), 0
	if s.take(':') || s.atDigit() {
		minutes = s.digits(2)
	}
	s.failed = s.failed || hours > 23 || minutes > 59
	return sign * (hours*3600 + minutes*60)
}
