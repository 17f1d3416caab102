// Package ledger reads a series' counted events back from SQL. Audits,
// corrections, rebuilds, restores and look-ups all go through it.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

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
	// Unsaved are blocks that follow those in SQL, for Live.
	Unsaved []codec.Block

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
	saved := extents
	if len(l.Unsaved) > 0 {
		saved = slices.DeleteFunc(slices.Clone(extents), func(x codec.Extent) bool { return x.Position >= l.Unsaved[0].Position })
	}
	for len(saved) > 0 {
		var positions []int64
		for size := 0; len(saved) > 0 && len(positions) < fetchBlocks && size < fetchBytes; saved = saved[1:] {
			if wanted == nil || wanted(saved[0]) {
				positions = append(positions, saved[0].Position)
				size += saved[0].Bytes
			}
		}
		if len(positions) == 0 {
			break
		}
		if err := sqlstore.EachBlock(ctx, l.tx, l.signCode, positions, visit); err != nil {
			return err
		}
	}
	for _, block := range l.Unsaved {
		if slices.Contains(extents, block.Extent) && (wanted == nil || wanted(block.Extent)) {
			if err := visit(block.Position, block.Data); err != nil {
				return err
			}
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

// Keep returns a copy of e that outlives the block it was read from.
func Keep(e *event.Event) *event.Event {
	kept := *e
	for _, part := range [...]*[]byte{&kept.ID, &kept.Text, &kept.Fields, &kept.Transfer, &kept.Logic} {
		*part = slices.Clone(*part)
	}
	return &kept
}
