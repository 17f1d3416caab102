// Package ledger reads a series' counted events back from SQL. Audits,
// corrections, rebuilds, restores and look-ups all go through it.
package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/internal/store/sums"
)

// ErrDamaged means that a ledger block is not as it was written, or is gone.
var ErrDamaged = errors.New("the ledger is damaged")

// Bounds of one query for blocks.
const (
	fetchBlocks = 256
	fetchBytes  = 4 << 20
)

// Ledger is one series' ledger, as a transaction sees it. It needs a snapshot
// or the series' lock, because housekeeping replaces blocks.
type Ledger struct {
	// CellsInMemory bounds each step of a fold.
	CellsInMemory int

	tx       *sqldb.Tx
	signCode string
	reader   codec.BlockReader
}

// In returns a series' ledger in tx.
func In(tx *sqldb.Tx, signCode string) *Ledger {
	return &Ledger{CellsInMemory: sums.DefaultLimit, tx: tx, signCode: signCode}
}

func damaged(position int64, cause error) error {
	// The cause is not wrapped: a caller must not take it for damage in Redis.
	return fmt.Errorf("%w: the block at position %d: %s", ErrDamaged, position, cause.Error())
}

// fetch visits the blocks that wanted picks. It asks wanted as late
// as it can, so that the answer may change as the blocks are read.
func (l *Ledger) fetch(ctx context.Context, extents []codec.Extent, wanted func(codec.Extent) bool, visit func(int64, []byte) error) error {
	for len(extents) > 0 {
		var positions []int64
		for size := 0; len(extents) > 0 && len(positions) < fetchBlocks && size < fetchBytes; extents = extents[1:] {
			if wanted == nil || wanted(extents[0]) {
				positions = append(positions, extents[0].Position)
				size += extents[0].Bytes
			}
		}
		if len(positions) == 0 {
			return nil
		}
		if err := sqlstore.EachBlock(ctx, l.tx, l.signCode, positions, visit); err != nil {
			return err
		}
	}
	return nil
}

// Blocks calls visit with the postings of each block, withdrawals included, or
// with the damage that hides them. The postings are valid only during the call,
// which must not use the transaction.
func (l *Ledger) Blocks(ctx context.Context, extents []codec.Extent, wanted func(codec.Extent) bool, visit func(position int64, postings []event.Event, damage error) error) error {
	return l.fetch(ctx, extents, wanted, func(position int64, data []byte) error {
		postings, err := l.reader.Read(data)
		if err != nil {
			return visit(position, nil, damaged(position, err))
		}
		return visit(position, postings, nil)
	})
}

// EachPosting calls visit with each posting of a span, in order. Those that a damaged
// or missing block hides are nil. It is valid only during the call, which must not use
// the transaction.
func (l *Ledger) EachPosting(ctx context.Context, span ids.Span, visit func(position int64, e *event.Event) error) error {
	extents, err := sqlstore.ExtentsHolding(ctx, l.tx, l.signCode, []ids.Span{span})
	if err != nil {
		return err
	}
	next := span.From
	upto := func(position int64, postings []event.Event) (err error) {
		for end := min(position+int64(len(postings)), span.To); next < end && err == nil; next++ {
			if next < position {
				err = visit(next, nil)
			} else {
				err = visit(next, &postings[next-position])
			}
		}
		return err
	}
	if err := l.Blocks(ctx, extents, nil, func(position int64, postings []event.Event, _ error) error { return upto(position, postings) }); err != nil {
		return err
	}
	return upto(span.To, nil)
}

// Check says whether the blocks hold each of the series' postings once.
func (l *Ledger) Check(ctx context.Context, postings int64) error {
	extents, err := sqlstore.Extents(ctx, l.tx, l.signCode, 0)
	if err != nil {
		return err
	}
	var position int64
	for _, x := range append(extents, codec.Extent{Position: postings}) {
		if x.Position != position {
			return fmt.Errorf("%w: a block should start at position %d, and the next starts at %d", ErrDamaged, position, x.Position)
		}
		position += int64(x.Postings)
	}
	return nil
}

// copyOf tells one copy of a messageId from its others.
type copyOf struct {
	time     event.Time
	revision uint64
}

// Live reads the events of a span of timestamps that are still counted.
type Live struct {
	// Extents are the blocks that may hold them, in ledger order.
	Extents   []codec.Extent
	ledger    *Ledger
	withdrawn map[string][]copyOf
}

// Live prepares to read a span. A withdrawal has its event's timestamp, so the
// span's own blocks hold all that matter.
func (l *Ledger) Live(ctx context.Context, span calendar.Span, wanted func(codec.Extent) bool) (*Live, error) {
	extents, err := sqlstore.ExtentsOverlapping(ctx, l.tx, l.signCode, span.Start, span.End)
	if err != nil {
		return nil, err
	}
	if wanted != nil {
		extents = slices.DeleteFunc(extents, func(x codec.Extent) bool { return !wanted(x) })
	}
	live := &Live{Extents: extents, ledger: l, withdrawn: map[string][]copyOf{}}
	corrected := func(x codec.Extent) bool { return x.Corrections > 0 }
	return live, l.Blocks(ctx, extents, corrected, func(_ int64, postings []event.Event, damage error) error {
		for i := range postings {
			if e := &postings[i]; e.Kind != event.Counted {
				live.Withdraw(e)
			}
		}
		return damage
	})
}

// Withdraw leaves a copy out of what Each gives.
func (v *Live) Withdraw(e *event.Event) {
	v.withdrawn[string(e.ID)] = append(v.withdrawn[string(e.ID)], copyOf{e.Time, e.Revision})
}

func (v *Live) counts(e *event.Event) bool {
	return e.Kind == event.Counted && !slices.Contains(v.withdrawn[string(e.ID)], copyOf{e.Time, e.Revision})
}

// Each calls visit with the counted events of each wanted block, which may reach
// outside the span. They are valid only during the call, which must not use the
// transaction.
func (v *Live) Each(ctx context.Context, wanted func(codec.Extent) bool, visit func([]event.Event) error) error {
	return v.ledger.Blocks(ctx, v.Extents, wanted, func(_ int64, postings []event.Event, damage error) error {
		if damage != nil {
			return damage
		}
		return visit(v.counted(postings))
	})
}

func (v *Live) counted(postings []event.Event) []event.Event {
	if len(v.withdrawn) == 0 {
		return postings
	}
	return slices.DeleteFunc(postings, func(e event.Event) bool { return !v.counts(&e) })
}

// inParallel is Each on two goroutines, in no order. Each has a visitor of its own.
func (v *Live) inParallel(ctx context.Context, wanted func(codec.Extent) bool, newVisitor func() func([]event.Event) error) error {
	blocks := make(chan heldBlock, 8)
	// The transaction must outlive a visitor's failure, so it does not get this context.
	readers, failed := errgroup.WithContext(ctx)
	for range 2 {
		readers.Go(func() error {
			var reader codec.BlockReader
			visit := newVisitor()
			for b := range blocks {
				postings, err := reader.Read(b.data)
				if err != nil {
					return damaged(b.position, err)
				}
				if err := visit(v.counted(postings)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := v.ledger.fetch(ctx, v.Extents, wanted, func(position int64, data []byte) error {
		select {
		case blocks <- heldBlock{position, slices.Clone(data)}:
			return nil
		case <-failed.Done():
			return failed.Err()
		}
	})
	close(blocks)
	return cmp.Or(readers.Wait(), err)
}

// Keep returns a copy of e that outlives the block it was read from.
func Keep(e *event.Event) *event.Event {
	kept := *e
	for _, part := range [...]*[]byte{&kept.ID, &kept.Text, &kept.Fields, &kept.Transfer, &kept.Logic} {
		*part = slices.Clone(*part)
	}
	return &kept
}
