package query

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/sdk/wire"
)

// PeriodRequest asks for the figures of a statement.
type PeriodRequest struct {
	SignCode string
	// Month is one such as "2024-10". Without it, the period is From and To.
	Month    string
	From, To event.Time
	Filter   []string
	// GroupBy is the shape's own if nil.
	GroupBy []string
	// Estimated allows estimated percentiles, and LedgerOnly trusts no stored bucket.
	Estimated, LedgerOnly bool
	// Shape picks the shape to use, given the series' own.
	Shape func(own series.Shape) series.Shape
	// Line gets each group's figures, in order of its key.
	Line func(group string, figures wire.Stats) error
}

// Period is a period's figures as of one moment.
type Period struct {
	// Definition is the series' own at that moment.
	Definition series.Definition
	From, To   time.Time
	Total      wire.Stats
	// Rejects counts those that wait in the whole series.
	Rejects int64
	// Uncountable counts the events that the shape asked for cannot evaluate.
	Uncountable int64
}

var errStale = fault.New(fault.Unavailable, "Redis is down, so the period's latest events cannot be seen; try again when it is back")

// Period answers a request. It has no limit on the events that it folds.
func (s *Service) Period(ctx context.Context, r PeriodRequest) (figures Period, err error) {
	err = s.inSnapshot(ctx, s.large, r.SignCode, withHeads, func(v *snapshot) error {
		if v.stale {
			return errStale
		}
		p, err := s.planPeriod(ctx, v, r)
		if err != nil {
			return err
		}
		if p.ledgerOnly {
			if err := ledger.In(v.tx, r.SignCode).Check(ctx, v.row.Tally.Postings); err != nil {
				return err
			}
		}
		inRange := func(cell *stats.Cell) error {
			return p.logic.CheckRange(stats.Key{Granularity: calendar.Month, Start: p.from.Sec}, cell)
		}
		total, leftOut, err := p.answer(ctx, v, math.MaxInt, func(_ calendar.Span, group string, cell *stats.Cell) error {
			if err := inRange(cell); err != nil || group == "" {
				return err
			}
			return r.Line(group, p.logic.Report(cell))
		})
		if err != nil {
			return err
		}
		figures = Period{
			Definition: v.row.Definition, Total: p.logic.Report(total), Uncountable: leftOut,
			From: p.zone.Time(p.from.Sec, p.from.Nanos), To: p.zone.Time(p.to.Sec, p.to.Nanos),
		}
		figures.Rejects, err = sqlstore.CountRejects(ctx, v.tx, r.SignCode)
		return cmp.Or(err, inRange(total))
	})
	return figures, err
}

func (s *Service) planPeriod(ctx context.Context, v *snapshot, r PeriodRequest) (_ *plan, err error) {
	shape, logic := r.Shape(v.logic.Shape), v.logic
	shape.Rules = logic.Rules
	q := question{granularity: calendar.All, from: r.From, to: r.To, groupBy: r.GroupBy, exact: !r.Estimated, foreign: shape.Key() != logic.ShapeKey}
	if q.foreign {
		if logic, err = s.Catalog.Logic(ctx, shape.Under(s.Catalog.Rules()).Key()); err != nil {
			return nil, err
		}
	}
	q.zone, q.ledgerOnly = logic.Zone, q.foreign || r.LedgerOnly
	if q.groupBy == nil {
		q.groupBy = logic.GroupBy
	}
	if r.Month != "" {
		span, err := MonthNamed(r.Month, logic.Zone)
		if err != nil {
			return nil, err
		}
		q.from, q.to = event.Time{Sec: span.Start}, event.Time{Sec: span.End}
	}
	q.after, _ = parseCursor("")
	q.condition, err = parseFilter(r.Filter)
	return q.plan(logic), err
}
