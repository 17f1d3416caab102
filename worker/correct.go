package worker

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/totals"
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
	return removed, t.inSavedTotals(ctx, func(tx *sqldb.Tx, saved *totals.View) (err error) {
		if p.change.Set, err = saved.Cells(ctx, slices.Collect(maps.Keys(losses))); err != nil {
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
		return cmp.Or(t.remerge(ctx, saved, p.change.Set, stale[calendar.Day]), t.remerge(ctx, saved, p.change.Set, stale[calendar.Month]))
	})
}

// replay calls visit with the ledger's counted samples in some hours, but for
// the withdrawn ones. They are valid only during the call.
func (t *turn) replay(ctx context.Context, tx *sqldb.Tx, hours []stats.Key, withdrawn []*event.Event, visit func([]*stats.Sample) error) error {
	if len(hours) == 0 {
		return nil
	}
	var spans, stamped ledger.Spans
	for _, key := range slices.SortedFunc(slices.Values(hours), stats.Key.Compare) {
		spans.Add(t.logic.Span(key))
		stamped.Add(t.logic.Stamped(t.logic.Span(key)))
	}
	live, err := ledger.In(tx, t.signCode).Live(ctx, stamped...)
	if err != nil {
		return err
	}
	for _, e := range withdrawn {
		live.Withdraw(e)
	}
	samples := ledger.NewSamples(t.logic)
	return live.Each(ctx, nil, func(events []event.Event) error {
		picked, err := samples.Of(events, spans.Has)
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
		return ledger.FoldAll(folder.Add, slices.DeleteFunc(samples, func(s *stats.Sample) bool {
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

// remerge fills the cells of days, or of months, from their parts: the corrected ones
// in set, and the others in SQL.
func (t *turn) remerge(ctx context.Context, saved *totals.View, set stats.Cells, keys []stats.Key) error {
	type batch struct {
		bucket  stats.Key
		grouped bool
	}
	batches := map[batch][]string{}
	for _, key := range keys {
		b := batch{stats.Key{Granularity: key.Granularity, Start: key.Start}, key.Group != ""}
		batches[b] = append(batches[b], key.Group)
	}
	for b, groups := range batches {
		err := saved.Named(groups).Each(ctx, b.bucket.Granularity-1, t.logic.Span(b.bucket), func(p totals.Part) error {
			if corrected := set[p.Key]; corrected != nil {
				p.Cell = corrected
			} else if err := saved.Complete(ctx, p.Key, p.Cell); err != nil {
				return err
			}
			cell := set[stats.Key{Granularity: b.bucket.Granularity, Start: b.bucket.Start, Group: p.Group}]
			growth := cell.Growth
			err := cell.Merge(p.Cell)
			cell.Growth = growth
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
