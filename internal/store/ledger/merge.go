package ledger

import (
	"context"

	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// maxMerged bounds the postings that one transaction rewrites.
const maxMerged = 32 * codec.MaxBlockPostings

// Loose says whether a block is small enough to be worth merging. A row costs
// about 150 bytes beside its events, and a short block compresses poorly.
func Loose(x codec.Extent) bool {
	return x.Postings < codec.MaxBlockPostings/8 && x.Bytes < codec.MaxBlockBytes/32
}

// Merge rewrites runs of loose blocks as full ones, and says whether it has left
// any for another transaction. The caller holds the series' lock.
func (l *Ledger) Merge(ctx context.Context) (more bool, err error) {
	extents, err := sqlstore.Extents(ctx, l.tx, l.signCode, 0)
	if err != nil {
		return false, err
	}
	merged := 0
	for start := 0; start < len(extents); {
		end := start
		for end < len(extents) && Loose(extents[end]) && merged < maxMerged &&
			(end == start || extents[end].Position == extents[end-1].Position+int64(extents[end-1].Postings)) {
			merged += extents[end].Postings
			end++
		}
		if end-start == 1 {
			merged -= extents[start].Postings
		} else if end > start {
			if err := l.rewrite(ctx, extents[start:end]); err != nil {
				return false, err
			}
		}
		start = max(end, start+1)
	}
	return merged >= maxMerged, nil
}

func (l *Ledger) rewrite(ctx context.Context, run []codec.Extent) error {
	var writer codec.BlockWriter
	writer.Reset(run[0].Position)
	err := l.Blocks(ctx, run, nil, func(_ int64, postings []event.Event, damage error) error {
		for i := range postings {
			writer.Add(&postings[i])
		}
		return damage
	})
	if err != nil {
		return err
	}
	return l.replace(ctx, writer.Blocks())
}

// replace stores blocks in place of those that hold the same positions.
func (l *Ledger) replace(ctx context.Context, blocks []codec.Block) error {
	if len(blocks) == 0 {
		return nil
	}
	last := blocks[len(blocks)-1]
	if err := sqlstore.DeleteBlocks(ctx, l.tx, l.signCode, blocks[0].Position, last.Position+int64(last.Postings)); err != nil {
		return err
	}
	writes := sqlstore.NewWrites(l.tx)
	writes.AddBlocks(l.signCode, blocks)
	return writes.Flush(ctx)
}
