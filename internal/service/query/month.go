package query

import (
	"cmp"
	"context"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/internal/store/totals"
	"github.com/rollupd/rollupd/sdk/wire"
)

// Month is a month's figures as of one moment.
type Month struct {
	// Definition is the series' own at that moment.
	Definition series.Definition
	Total      wire.Stats
	// Rejects counts those that wait in the whole series.
	Rejects int64
	// Uncountable counts the events that the shape asked for cannot evaluate.
	Uncountable int64
}

// MonthRequest asks for a month such as "2024-10".
type MonthRequest struct {
	SignCode, Period string
	// Shape picks the shape to use, given the series' own.
	Shape func(own series.Shape) series.Shape
	// Line gets each group's figures, in order of its key.
	Line func(group string, figures wire.Stats) error
}

var errStale = fault.New(fault.Unavailable, "Redis is down, so the month's latest events cannot be seen; try again when it is back")

// Month returns a month. Under a shape that is not the series' own, it folds the ledger.
func (s *Service) Month(ctx context.Context, r MonthRequest) (m Month, err error) {
	err = s.inSnapshot(ctx, s.large, r.SignCode, false, func(v *snapshot) (err error) {
		if v.stale {
			return errStale
		}
		m.Definition = v.row.Definition
		if m.Rejects, err = sqlstore.CountRejects(ctx, v.tx, r.SignCode); err != nil {
			return err
		}
		shape, logic := r.Shape(v.logic.Shape), v.logic
		shape.Rules = logic.Rules
		foreign := shape.Key() != logic.ShapeKey
		if foreign && !v.saved {
			return errNeedSaved
		} else if foreign {
			if logic, err = s.Catalog.Logic(ctx, shape.Under(s.Catalog.Rules()).Key()); err != nil {
				return err
			}
		}
		onward, err := Months(r.Period, "", logic.Zone)
		if err != nil {
			return err
		}
		span := logic.Zone.Bucket(calendar.Month, onward.Start)
		m.Total = logic.Report(new(stats.Cell))
		add := func(key stats.Key, cell *stats.Cell) error {
			if key.Granularity != calendar.Month {
				return nil
			}
			if err := logic.CheckRange(key, cell); err != nil {
				return err
			}
			if key.Group != "" {
				return r.Line(key.Group, logic.Report(cell))
			}
			m.Total = logic.Report(cell)
			return nil
		}
		if foreign {
			folded, err := ledger.In(v.tx, r.SignCode).Fold(ctx, ledger.Fold{Logic: logic, Span: span, GroupMonths: true, Foreign: true, Emit: add})
			m.Uncountable = folded.LeftOut
			return err
		}
		addPart := func(p totals.Part) error { return add(p.Key, p.Cell) }
		return cmp.Or(v.totals.Of(nil).Each(ctx, calendar.Month, span, addPart), v.totals.Of(stats.Filter{}).Each(ctx, calendar.Month, span, addPart))
	})
	return m, err
}
