package query

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
)

// question is what a query, or a statement, asks of a series.
type question struct {
	granularity calendar.Granularity
	// zone is the reply's calendar, and from and to are its range.
	zone        *calendar.Zone
	from, to    event.Time
	groupBy     []string
	condition   condition
	exact, fill bool
	top         int
	after       cursor
	// ledgerOnly leaves all that is stored aside. With foreign, the logic is not the series'
	// own: times with no offset are read in its zone, and events that it cannot count are left out.
	ledgerOnly, foreign bool
}

// plan is a question, and how the stored buckets fit it.
type plan struct {
	question
	// logic is the series', and replies that of the reply's cells.
	logic, replies *stats.Logic
	// span is the range, widened to the series' hours.
	span calendar.Span
	// unstored is the way out, if no stored bucket can answer.
	unstored string
	// filter is the condition, if its fields are declared.
	filter stats.Filter
	// nested means that the reply's buckets start and end where stored ones do.
	nested bool
	// stored is the longest granularity that the range starts and ends on, if onHours.
	// With native, its buckets are the longest that lie within the reply's.
	stored          calendar.Granularity
	onHours, native bool
}

func (p *plan) needsGroups() bool { return len(p.groupBy) > 0 || len(p.condition) > 0 }

func parseRequest(r Request, logic *stats.Logic, rules *calendar.Rules) (_ *plan, err error) {
	q := question{zone: logic.Zone, fill: r.Fill, exact: r.Exact, groupBy: r.Fields()}
	if q.granularity, err = calendar.ParseGranularity(cmp.Or(r.Granularity, "day")); err != nil {
		return nil, err
	}
	if r.Timezone != "" && r.Timezone != logic.Timezone {
		if q.zone, err = rules.Load(r.Timezone); err != nil {
			return nil, fault.AsField("timezone", err)
		}
	}
	anchor, err := calendar.ParseAnchor(cmp.Or(r.Anchor, logic.Anchor))
	if err != nil {
		return nil, err
	}
	q.zone = q.zone.Anchored(anchor)
	if q.from, q.to, err = ParseRange(r.From, r.To, q.zone); err != nil {
		return nil, err
	}
	if q.condition, err = parseFilter(r.Filter); err != nil {
		return nil, err
	}
	if q.top, err = ParseLimit("top", r.Top, 0, MaxTop); err != nil {
		return nil, err
	}
	if q.top > 0 && len(q.groupBy) == 0 {
		return nil, fault.Field("top", "it picks among groups, so add groupBy")
	}
	if q.after, err = parseCursor(r.Cursor); err != nil {
		return nil, err
	}
	return q.plan(logic), series.CheckFields("groupBy", q.groupBy)
}

func (q question) plan(logic *stats.Logic) *plan {
	q.exact = q.exact && logic.Kind == stats.Percentile
	p := &plan{question: q, logic: logic, replies: logic.Recut(q.groupBy, q.zone, q.exact), span: widen(q.from, q.to, calendar.Hour, logic.Zone)}
	undeclared := slices.DeleteFunc(slices.Concat(q.groupBy, q.condition.fields()), logic.Declares)
	if len(undeclared) == 0 {
		p.filter = logic.FilterOf(q.condition)
	}
	longest, holdsHours := q.granularity.Within()
	switch {
	case len(undeclared) > 0:
		p.unstored = fmt.Sprintf("add %.80q to the series' groupBy with PUT ?rebuild=true", undeclared[0])
	case !holdsHours:
		p.unstored = "ask by hour"
	case q.exact || q.ledgerOnly:
		p.unstored = "leave out exact"
	}
	p.nested = q.zone == logic.Zone || q.granularity == calendar.All
	if p.nested {
		p.stored = longest
	}
	for p.stored > calendar.Hour && !p.endsOn(p.stored) {
		p.stored--
	}
	p.onHours = p.endsOn(p.stored)
	p.native = p.onHours && p.stored == longest && p.nested
	return p
}

// endsOn says whether the range starts and ends where the series' buckets do.
func (p *plan) endsOn(g calendar.Granularity) bool {
	span := widen(p.from, p.to, g, p.logic.Zone)
	return p.from == event.Time{Sec: span.Start} && p.to == event.Time{Sec: span.End}
}
