package worker

import (
	"context"
	"maps"
	"slices"
	"sort"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// correct sets the cells that the plan's withdrawn copies leave, and returns the
// samples of those copies. A minimum cannot be subtracted, so where need be an
// hour is folded again from the ledger, a day from its hours, and a month from
// its days.
func (t *turn) correct(ctx context.Context, p *plan) ([]*stats.Sample, error) {
	if len(p.withdrawn) == 0 {
		return nil, nil
	}
	sampler, folder := t.logic.NewSampler(), t.logic.NewFolder()
	removed := make([]*stats.Sample, len(p.withdrawn))
	losses := map[stats.Key][]*stats.Sample{}
	for i, e := range p.withdrawn {
		removed[i] = new(stats.Sample)
		if err := sampler.Sample(e, removed[i]); err != nil {
			return nil, &ledger.EventError{MessageID: string(e.ID), Cause: err}
		}
		for _, key := range t.logic.Parents(folder.Leaf(removed[i])) {
			losses[key] = append(losses[key], removed[i])
		}
	}
	return removed, t.inSavedSQL(ctx, func(tx *sqldb.Tx) (err error) {
		if p.change.Set, err = sqlstore.Cells(ctx, tx, t.signCode, t.logic, slices.Collect(maps.Keys(losses))); err != nil {
			return err
		}
		var stale [len(stats.Stored)][]stats.Key
		for key, samples := range losses {
			cell := p.change.Set.At(key)
			if slices.ContainsFunc(samples, func(s *stats.Sample) bool { return !cell.Withdraw(s) }) {
				// Growth is corrected by difference, so it is carried over.
				*cell = stats.Cell{Growth: cell.Growth}
				stale[key.Granularity] = append(stale[key.Granularity], key)
			}
		}
		if err := t.refoldHours(ctx, tx, p, stale[calendar.Hour]); err != nil {
			return err
		}
		for _, key := range slices.Concat(stale[calendar.Day], stale[calendar.Month]) {
			if err := t.remerge(ctx, tx, p.change.Set, key); err != nil {
				return err
			}
		}
		return nil
	})
}

// replay calls visit with the ledger's counted samples in some hours, but for
// the withdrawn ones. They are valid only during the call.
func (t *turn) replay(ctx context.Context, tx *sqldb.Tx, hours []stats.Key, withdrawn []*event.Event, visit func([]*stats.Sample) error) error {
	if len(hours) == 0 {
		return nil
	}
	var spans []calendar.Span
	for _, key := range slices.SortedFunc(slices.Values(hours), stats.Key.Compare) {
		if len(spans) == 0 || spans[len(spans)-1].Start != key.Start {
			spans = append(spans, t.logic.Span(key))
		}
	}
	// reaching returns the first span that ends after sec.
	reaching := func(sec int64, of func(calendar.Span) calendar.Span) (calendar.Span, bool) {
		at := sort.Search(len(spans), func(i int) bool { return of(spans[i]).End > sec })
		return of(spans[min(at, len(spans)-1)]), at < len(spans)
	}
	whole := t.logic.Stamped(calendar.Span{Start: spans[0].Start, End: spans[len(spans)-1].End})
	live, err := ledger.In(tx, t.signCode).Live(ctx, whole, func(x codec.Extent) bool {
		span, found := reaching(x.MinTime, t.logic.Stamped)
		return found && span.Start <= x.MaxTime
	})
	if err != nil {
		return err
	}
	for _, e := range withdrawn {
		live.Withdraw(e)
	}
	samples := ledger.NewSamples(t.logic)
	return live.Each(ctx, nil, func(events []event.Event) error {
		picked, err := samples.Of(events, func(sec int64) bool {
			span, found := reaching(sec, func(span calendar.Span) calendar.Span { return span })
			return found && span.Start <= sec
		})
		if err != nil {
			return err
		}
		return visit(picked)
	})
}

func (t *turn) refoldHours(ctx context.Context, tx *sqldb.Tx, p *plan, hours []stats.Key) error {
	stale := make(map[stats.Key]bool, len(hours))
	for _, key := range hours {
		stale[key] = true
	}
	folder := t.logic.NewFolder()
	err := t.replay(ctx, tx, hours, p.withdrawn, func(samples []*stats.Sample) error {
		return ledger.FoldAll(folder, slices.DeleteFunc(samples, func(s *stats.Sample) bool {
			leaf := folder.Leaf(s)
			return !stale[leaf] && !stale[stats.Key{Start: leaf.Start}]
		}))
	})
	if err != nil {
		return err
	}
	for leaf, cell := range folder.Leaves {
		for _, key := range slices.Compact([]stats.Key{leaf, {Start: leaf.Start}}) {
			if !stale[key] {
				continue
			}
			if err := p.change.Set[key].Merge(cell); err != nil {
				return err
			}
		}
	}
	return nil
}

// remerge fills a day's or month's cell from its parts: the corrected ones in
// set, and the others in SQL.
func (t *turn) remerge(ctx context.Context, tx *sqldb.Tx, set stats.Cells, key stats.Key) error {
	cell, growth := set[key], set[key].Growth
	parts := sqlstore.Range{SignCode: t.signCode, Granularity: key.Granularity - 1, Span: t.logic.Span(key)}.Of(key.Group)
	err := parts.Each(ctx, tx, func(row *sqlstore.Row) (err error) {
		part := set[row.Key]
		if part == nil {
			if part, err = sqlstore.DecodeState(t.logic, row.Key, row.State); err != nil {
				return err
			}
			if err := sqlstore.LoadMembers(ctx, tx, t.signCode, row.Key, part.Members); err != nil {
				return err
			}
		}
		return cell.Merge(part)
	})
	cell.Growth = growth
	return err
}
