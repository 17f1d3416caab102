package calendar

import (
	"bytes"
	"fmt"
	"time"
)

// Span is the instants from Start up to, but not including, End.
type Span struct{ Start, End int64 }

// Always spans every bucket, within the years that SQL's DATETIME holds.
var Always = Span{Start: -30_000_000_000, End: 250_000_000_000}

// Bucket returns the bucket that holds an instant. The buckets of a granularity
// tile the time line; hours nest in days, and days in every longer period.
//
// A day begins when the clocks first reach its date, and does not end again if
// they are then set back across midnight.
func (z *Zone) Bucket(g Granularity, sec int64) Span {
	switch g {
	case Minute:
		return z.clock(60, sec)
	case FiveMinutes:
		return z.clock(5*60, sec)
	case FifteenMinutes:
		return z.clock(15*60, sec)
	case Hour:
		return z.clock(hourSeconds, sec)
	case All:
		return Always
	default:
	}
	start, end := z.anchor.period(g, sec+z.Offset(sec))
	span := Span{z.Reach(start), z.Reach(end)}
	for sec >= span.End {
		_, end = z.anchor.period(g, end)
		span = Span{span.End, z.Reach(end)}
	}
	return span
}

// clock cuts at each multiple of a length on the clock, and at each change of offset.
// Time.ZoneBounds would also cut where only a zone's abbreviation changes.
func (z *Zone) clock(length, sec int64) Span {
	offset := z.Offset(sec)
	start := floor(sec+offset, length) - offset
	span := Span{start, start + length}
	if z.Offset(span.Start) != offset {
		span.Start = firstWhere(span.Start, sec, func(at int64) bool { return z.Offset(at) == offset })
	}
	if z.Offset(span.End-1) != offset {
		span.End = firstWhere(sec, span.End, func(at int64) bool { return z.Offset(at) != offset })
	}
	return span
}

// Label names the bucket that begins at start: 2024-10-11T22+08:00, 2024-10-11,
// 2024-10, 2024-Q4 or 2024. A week has the date of its first day.
func (z *Zone) Label(g Granularity, start int64) string {
	t := time.Unix(start, 0).In(z.location)
	_, offset := t.Zone()
	if g == Hour {
		// RFC 3339 is several times quicker to write than any other layout.
		text := t.AppendFormat(make([]byte, 0, 40), time.RFC3339)
		return string(appendOffset(text[:bytes.IndexByte(text, ':')], offset))
	}
	// Where the clocks skip its start, a period may begin on a later date than its own.
	wall, _ := z.anchor.period(g, start+int64(offset))
	t = time.Unix(wall, 0).UTC()
	switch g {
	case Day, Week:
		return t.Format(time.DateOnly)
	case Month:
		return t.Format("2006-01")
	case Quarter:
		return fmt.Sprintf("%d-Q%d", t.Year(), (t.Month()+2)/3)
	default:
		return t.Format("2006")
	}
}

// appendOffset stands in for time's layouts, which garble the sign of an offset
// of less than a minute, such as Accra's until 1915.
func appendOffset(dst []byte, offset int) []byte {
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	part := func(before byte, n int) { dst = append(dst, before, byte('0'+n/10), byte('0'+n%10)) }
	part(sign, offset/3600)
	part(':', offset/60%60)
	if offset%60 != 0 {
		part(':', offset%60)
	}
	return dst
}
