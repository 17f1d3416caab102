package ledger

import (
	"context"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// Relocate reads the times that were sent with no offset again, in another zone,
// and moves tally's bounds with them. A withdrawn copy stays, beside the posting that
// withdraws it. Unless strict, so does a time that the zone skips or repeats.
//
// The caller holds the series' lock.
func (l *Ledger) Relocate(ctx context.Context, zone *calendar.Zone, strict bool, tally *series.Tally) error {
	live, err := l.Live(ctx, calendar.Always)
	if err != nil {
		return err
	}
	var bounds series.Tally
	var writer codec.BlockWriter
	anyMoved := false
	for _, x := range live.Extents {
		writer.Reset(x.Position)
		err := l.Blocks(ctx, []codec.Extent{x}, nil, func(_ int64, postings []event.Event, damage error) error {
			moved := false
			for i := range postings {
				e := &postings[i]
				if before := e.Time; e.Resolved && live.counts(e) {
					if err := e.Relocate(zone); err != nil && strict {
						return &EventError{string(e.ID), err}
					}
					moved = moved || e.Time != before
				}
				bounds.Record(e)
			}
			for i := 0; moved && i < len(postings); i++ {
				writer.Add(&postings[i])
			}
			anyMoved = anyMoved || moved
			return damage
		})
		if err == nil {
			err = l.replace(ctx, writer.Blocks())
		}
		if err != nil {
			return err
		}
	}
	tally.First, tally.Last = bounds.First, bounds.Last
	if anyMoved {
		return sqlstore.DeleteRuns(ctx, l.tx, l.signCode) // they hold the latest timestamps
	}
	return nil
}
