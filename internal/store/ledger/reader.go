package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// readerBytes bounds the blocks that a Reader holds.
const readerBytes = 512 << 10

// Reader goes on with a Live after its snapshot has ended, a few blocks at a time.
// Blocks may be merged meanwhile, but a posting keeps its position.
type Reader struct {
	*Live
	// spans are the postings that were fetched, and blocks hold them.
	spans   []ids.Span
	blocks  []heldBlock
	decoder codec.BlockReader
}

type heldBlock struct {
	position int64
	data     []byte
}

// More says whether there are blocks left to fetch.
func (r *Reader) More() bool { return len(r.Extents) > 0 }

// Fetch takes the next blocks from a transaction, for Each.
func (r *Reader) Fetch(ctx context.Context, tx *sqldb.Tx) error {
	r.spans, r.blocks = nil, nil
	for size := 0; r.More() && size < readerBytes && len(r.spans) < fetchBlocks; r.Extents = r.Extents[1:] {
		x := r.Extents[0]
		end := x.Position + int64(x.Postings)
		if last := len(r.spans) - 1; last >= 0 && r.spans[last].To == x.Position {
			r.spans[last].To = end
		} else {
			r.spans = append(r.spans, ids.Span{From: x.Position, To: end})
		}
		size += x.Bytes
	}
	extents, err := sqlstore.ExtentsHolding(ctx, tx, r.ledger.signCode, r.spans)
	if err != nil {
		return err
	}
	return In(tx, r.ledger.signCode).fetch(ctx, extents, nil, func(position int64, data []byte) error {
		r.blocks = append(r.blocks, heldBlock{position, slices.Clone(data)})
		return nil
	})
}

// Each calls visit with the counted events that were fetched. They are valid only during the call.
func (r *Reader) Each(visit func([]event.Event) error) error {
	spans := r.spans
	for _, block := range r.blocks {
		postings, err := r.decoder.Read(block.data)
		if err != nil {
			return damaged(block.position, err)
		}
		end := block.position + int64(len(postings))
		for len(spans) > 0 && block.position <= spans[0].From && spans[0].From < end {
			from, to := spans[0].From, min(spans[0].To, end)
			if err := visit(r.counted(postings[from-block.position : to-block.position])); err != nil {
				return err
			}
			spans[0].From = to
			if to == spans[0].To {
				spans = spans[1:]
			}
		}
	}
	if len(spans) > 0 {
		return damaged(spans[0].From, errors.New("it is gone"))
	}
	return nil
}
