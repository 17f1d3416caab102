// Package query answers reads: rollups, series and events.
package query

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// Limits on one query.
const (
	PageBuckets = 50_000
	// MaxCells bounds the stored rows that one page or export reads, and the
	// buckets that it writes.
	MaxCells = 10_000_000
	MaxTop   = 100
)

// Request is a query for rollups, as its parameters were written.
type Request struct {
	SignCode                        string
	Granularity, From, To, Timezone string
	GroupBy, Filter                 []string
	Fill                            bool
	Top                             string
	Cursor                          string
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

// plan is a checked request.
type plan struct {
	logic       *stats.Logic
	granularity calendar.Granularity
	zone        *calendar.Zone
	// stored is the granularity that the reply is made from.
	stored calendar.Granularity
	// span is widened to whole buckets, and open where the request left it open.
	span    calendar.Span
	groupBy []string
	filter  stats.Filter
	fill    bool
	top     int
	after   cursor
}

func (p *plan) needsGroups() bool { return len(p.groupBy) > 0 || !p.filter.Free() }

func newPlan(r Request, logic *stats.Logic, rules *calendar.Rules) (p *plan, err error) {
	p = &plan{logic: logic, granularity: calendar.Day, zone: logic.Zone, fill: r.Fill, groupBy: r.Fields()}
	if r.Granularity != "" {
		if p.granularity, err = calendar.ParseGranularity(r.Granularity); err != nil {
			return nil, fault.AsField("granularity", err)
		}
	}
	p.stored = map[calendar.Granularity]calendar.Granularity{
		calendar.Hour: calendar.Hour, calendar.Day: calendar.Day, calendar.Week: calendar.Day,
		calendar.Month: calendar.Month, calendar.Quarter: calendar.Month, calendar.Year: calendar.Month,
	}[p.granularity]
	if r.Timezone != "" && r.Timezone != logic.Timezone {
		if p.zone, err = rules.Load(r.Timezone); err != nil {
			return nil, fault.AsField("timezone", err)
		}
		p.stored = calendar.Hour
	}
	from, to, err := parseRange(r.From, r.To, p.zone)
	if err != nil {
		return nil, err
	}
	p.span = Widen(from, to, p.granularity, p.zone)
	if p.filter, err = parseFilter(r.Filter, logic); err != nil {
		return nil, err
	}
	if err := checkDeclared("groupBy", p.groupBy, logic); err != nil {
		return nil, err
	}
	if p.top, err = ParseLimit("top", r.Top, 0, MaxTop); err != nil {
		return nil, err
	}
	if p.top > 0 && len(p.groupBy) == 0 {
		return nil, fault.Field("top", "it picks among groups, so add groupBy")
	}
	p.after, err = parseCursor(r.Cursor)
	return p, err
}

// The ends of a range that was left open.
var (
	earliest = event.Time{Sec: sqlstore.Always.Start}
	latest   = event.Time{Sec: sqlstore.Always.End}
)

func parseRange(fromText, toText string, zone *calendar.Zone) (from, to event.Time, err error) {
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

// Months returns the span of the months that overlap a range.
func Months(fromText, toText string, zone *calendar.Zone) (calendar.Span, error) {
	from, to, err := parseRange(fromText, toText, zone)
	return Widen(from, to, calendar.Month, zone), err
}

// Widen returns the span of the buckets that overlap [from, to).
func Widen(from, to event.Time, g calendar.Granularity, zone *calendar.Zone) calendar.Span {
	span := sqlstore.Always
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

func checkDeclared(parameter string, fields []string, logic *stats.Logic) error {
	for _, field := range fields {
		if !logic.Declares(field) {
			return fault.Field(parameter, "the series is not grouped by %.80q; its groupBy is %q, and PUT with ?rebuild=true changes that", field, logic.GroupBy)
		}
	}
	return nil
}

// parseFilter reads terms such as region:eu. A field alone stands for null.
func parseFilter(terms []string, logic *stats.Logic) (stats.Filter, error) {
	values := map[string][]*string{}
	for _, term := range terms {
		field, text, hasValue := strings.Cut(term, ":")
		if err := checkDeclared("filter", []string{field}, logic); err != nil {
			return stats.Filter{}, err
		}
		var value *string
		if hasValue {
			value = &text
		}
		values[field] = append(values[field], value)
	}
	return logic.FilterOf(values), nil
}
