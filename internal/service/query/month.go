package query

import (
	"context"
	"errors"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/sdk/wire"
)

// Month is a month's figures as of one moment.
type Month struct {
	// Definition is the series' own at that moment.
	Definition series.Definition
	Total      wire.Stats
	// Lines has one for each group.
	Lines []wire.StatementLine
	// Rejects counts those that wait in the whole series.
	Rejects int64
	// Uncountable counts the events that the shape asked for cannot evaluate.
	Uncountable int64
}

var (
	errStale     = fault.New(fault.Unavailable, "Redis is down, so the month's latest events cannot be seen; try again when it is back")
	errNeedSaved = errors.New("the ledger is needed")
)

// Month returns a month under the shape that pick makes of the series' own. Where
// the two differ, it folds the ledger.
func (s *Service) Month(ctx context.Context, signCode, period string, pick func(own series.Shape) series.Shape) (Month, error) {
	month, err := s.month(ctx, signCode, period, pick, false)
	if errors.Is(err, errNeedSaved) {
		return s.month(ctx, signCode, period, pick, true)
	}
	return month, err
}

func (s *Service) month(ctx context.Context, signCode, period string, pick func(series.Shape) series.Shape, saved bool) (m Month, err error) {
	err = s.inSnapshot(ctx, signCode, saved, func(v *snapshot) (err error) {
		if v.stale {
			return errStale
		}
		m.Definition = v.row.Definition
		if m.Rejects, err = sqlstore.CountRejects(ctx, v.tx, signCode); err != nil {
			return err
		}
		shape := pick(v.logic.Shape)
		shape.Rules = v.logic.Rules
		switch {
		case shape.Key() == v.logic.ShapeKey:
			return m.read(ctx, v, period)
		case !saved:
			return errNeedSaved
		}
		logic, err := s.Catalog.Logic(ctx, shape.Under(s.Catalog.Rules()).Key())
		if err != nil {
			return err
		}
		return m.refold(ctx, v, logic, period)
	})
	return m, err
}

func monthOf(period string, zone *calendar.Zone) (calendar.Span, error) {
	onward, err := Months(period, "", zone)
	return zone.Bucket(calendar.Month, onward.Start), err
}

// read takes the month from the stored buckets.
func (m *Month) read(ctx context.Context, v *snapshot, period string) error {
	span, err := monthOf(period, v.logic.Zone)
	if err != nil {
		return err
	}
	m.Total = v.logic.Report(new(stats.Cell))
	for _, grouped := range []bool{false, true} {
		err := (&stored{snapshot: v}).each(ctx, calendar.Month, span, grouped, func(p part) error { return m.add(v.logic, p.key, p.cell) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *Month) refold(ctx context.Context, v *snapshot, logic *stats.Logic, period string) error {
	span, err := monthOf(period, logic.Zone)
	if err != nil {
		return err
	}
	m.Total = logic.Report(new(stats.Cell))
	m.Uncountable, err = ledger.In(v.tx, v.signCode).Refold(ctx, logic, span, func(window ledger.Window) error {
		for _, key := range window.Cells.Keys() {
			if key.Granularity != calendar.Month || key.Start != span.Start {
				continue
			}
			if err := m.add(logic, key, window.Cells[key]); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

func (m *Month) add(logic *stats.Logic, key stats.Key, cell *stats.Cell) error {
	if err := logic.CheckRange(key, cell); err != nil {
		return err
	}
	if key.Group == "" {
		m.Total = logic.Report(cell)
		return nil
	}
	group, err := stats.ParseGroup(key.Group)
	m.Lines = append(m.Lines, wire.StatementLine{Group: group, Stats: logic.Report(cell)})
	return err
}
