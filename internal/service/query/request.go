// Package query answers reads: rollups, series and events.
package query

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
)

// Limits on one query.
const (
	PageBuckets = 50_000
	// MaxCells bounds the stored rows that one page or export reads, and the
	// buckets that it writes.
	MaxCells = 10_000_000
	MaxTop   = 100
	// MaxFolded bounds the events that one query reads from the ledger: about 20 s of two cores.
	MaxFolded = 100_000_000
	// MaxExact is the same for exact percentiles, which hold a few bytes of each in memory.
	MaxExact = 25_000_000
)

// Request is a query for rollups, as its parameters were written.
type Request struct {
	SignCode                                string
	Granularity, From, To, Timezone, Anchor string
	GroupBy, Filter                         []string
	Fill, Exact                             bool
	Top                                     string
	Cursor                                  string
}

// Fields returns the names in GroupBy, whose items may be lists with commas.
func (r Request) Fields() (fields []string) {
	for field := range strings.SplitSeq(strings.Join(r.GroupBy, ","), ",") {
		if field != "" && !slices.Contains(fields, field) {
			fields = append(fields, field)
		}
	}
	return fields
}

// The ends of a range that was left open.
var (
	earliest = event.Time{Sec: calendar.Always.Start}
	latest   = event.Time{Sec: calendar.Always.End}
)

// ParseRange reads the ends of a range, of which an empty one is open.
func ParseRange(fromText, toText string, zone *calendar.Zone) (from, to event.Time, err error) {
	from, to = earliest, latest
	if fromText != "" {
		if from, err = event.ParseBound(fromText, zone); err != nil {
			return from, to, fault.Field("from", "%w", err)
		}
	}
	if toText != "" {
		if to, err = event.ParseBound(toText, zone); err != nil {
			return from, to, fault.Field("to", "%w", err)
		}
	}
	if from.Compare(to) > 0 {
		return from, to, fault.Field("from", "%q is after to, which is %q", fromText, toText)
	}
	return from, to, nil
}

// MonthNamed returns the span of a month such as "2024-10".
func MonthNamed(period string, zone *calendar.Zone) (calendar.Span, error) {
	const firstYear = 1800 // that an event can have
	month, err := time.Parse("2006-01", period)
	if err != nil || month.Year() < firstYear {
		return calendar.Span{}, fault.Field("period", "%.40q is not a month from %d on; write it like 2024-10", period, firstYear)
	}
	return zone.MonthNamed(month.Year(), month.Month()), nil
}

// Months returns the span of the months that overlap a range.
func Months(fromText, toText string, zone *calendar.Zone) (calendar.Span, error) {
	from, to, err := ParseRange(fromText, toText, zone)
	return widen(from, to, calendar.Month, zone), err
}

// widen returns the span of the buckets that overlap [from, to).
func widen(from, to event.Time, g calendar.Granularity, zone *calendar.Zone) calendar.Span {
	span := calendar.Always
	if from.Sec > span.Start {
		span.Start = zone.Bucket(g, from.Sec).Start
	}
	if to.Sec < span.End {
		last := to.Sec
		if to.Nanos == 0 {
			last--
		}
		span.End = zone.Bucket(g, last).End
	}
	if from == to {
		span.End = span.Start
	}
	return span
}

// ParseLimit reads a parameter that is a whole number from 1 to most.
func ParseLimit(name, text string, fallback, most int) (int, error) {
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		return 0, fault.Field(name, "%.40q is not a whole number from 1 to %d", text, most)
	}
	return n, nil
}

// condition has, for each field, the values of which an event must have one.
type condition map[string][]*string

// parseFilter reads terms such as region:eu. A field alone stands for null.
func parseFilter(terms []string) (condition, error) {
	c := condition{}
	for _, term := range terms {
		field, text, hasValue := strings.Cut(term, ":")
		var value *string
		if hasValue {
			value = &text
		}
		c[field] = append(c[field], value)
	}
	return c, series.CheckFields("filter", c.fields())
}

// CheckFilter says whether terms are a filter.
func CheckFilter(terms []string) error {
	_, err := parseFilter(terms)
	return err
}

func (c condition) fields() []string { return slices.Sorted(maps.Keys(c)) }

// on returns the test of an event. It is for one goroutine.
func (c condition) on(logic *stats.Logic) func(*event.Event) bool {
	if len(c) == 0 {
		return func(*event.Event) bool { return true }
	}
	recut := logic.Recut(c.fields(), logic.Zone, false)
	sampler, filter := recut.NewSampler(), recut.FilterOf(c)
	var key []byte
	return func(e *event.Event) bool {
		key = sampler.AppendGroup(key[:0], e)
		return filter.Has(key)
	}
}
