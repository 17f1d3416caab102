package sqlstore

import (
	"context"
	"database/sql"

	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

var ledgerInsert = sqldb.Insert{Table: "ledger", Columns: []string{
	"sign_code", "position", "entries", "corrections", "min_time", "max_time", "min_arrival", "max_arrival", "bytes", "ids", "data",
}}

// AddBlocks queues ledger blocks.
func (w *Writes) AddBlocks(signCode string, blocks []codec.Block) {
	for _, b := range blocks {
		w.ledger = append(w.ledger, []any{
			signCode, b.Position, b.Postings, b.Corrections, b.MinTime, b.MaxTime, b.MinArrival, b.MaxArrival, b.Bytes, b.Index, b.Data,
		})
	}
}

// Extents describes a series' ledger blocks from a position on, in order.
func Extents(ctx context.Context, q sqldb.Querier, signCode string, from int64) ([]codec.Extent, error) {
	return extents(ctx, q, "position >= ?", signCode, from)
}

// ExtentsOverlapping describes the blocks that may have timestamps in
// [from, to), in order.
func ExtentsOverlapping(ctx context.Context, q sqldb.Querier, signCode string, from, to int64) ([]codec.Extent, error) {
	return extents(ctx, q, "max_time >= ? AND min_time < ?", signCode, from, to)
}

// ExtentsForgotten describes the blocks that have an arrival up to forgotten,
// and either a timestamp in [from, to] or an arrival from since on.
func ExtentsForgotten(ctx context.Context, q sqldb.Querier, signCode string, forgotten, from, to, since int64) ([]codec.Extent, error) {
	return extents(ctx, q, "min_arrival <= ? AND (max_time >= ? AND min_time <= ? OR max_arrival >= ?)", signCode, forgotten, from, to, since)
}

func extents(ctx context.Context, q sqldb.Querier, where string, args ...any) ([]codec.Extent, error) {
	var found []codec.Extent
	err := q.Query(ctx, "SELECT position, entries, corrections, min_time, max_time, min_arrival, max_arrival, bytes FROM ledger WHERE sign_code = ? AND "+
		where+" ORDER BY position", args, func(rows *sql.Rows) error {
		var x codec.Extent
		err := rows.Scan(&x.Position, &x.Postings, &x.Corrections, &x.MinTime, &x.MaxTime, &x.MinArrival, &x.MaxArrival, &x.Bytes)
		found = append(found, x)
		return err
	})
	return found, err
}

// BlockPart is one of the two blobs of a ledger row.
type BlockPart string

// The parts.
const (
	BlockIndex BlockPart = "ids"
	BlockData  BlockPart = "data"
)

// EachBlock calls visit with one part of up to 500 blocks, in order. The bytes
// are valid only during the call, which must not use q.
func EachBlock(ctx context.Context, q sqldb.Querier, signCode string, part BlockPart, positions []int64, visit func(position int64, content []byte) error) error {
	query := "SELECT position, " + string(part) + " FROM ledger WHERE sign_code = ? AND position IN (" + sqldb.Placeholders(len(positions)) + ") ORDER BY position"
	return q.Query(ctx, query, append([]any{signCode}, anys(positions)...), func(rows *sql.Rows) error {
		var position int64
		var content sql.RawBytes
		if err := rows.Scan(&position, &content); err != nil {
			return err
		}
		return visit(position, content)
	})
}

// DeleteBlocks removes the blocks at positions in [from, to).
func DeleteBlocks(ctx context.Context, tx *sqldb.Tx, signCode string, from, to int64) error {
	_, err := tx.Exec(ctx, "DELETE FROM ledger WHERE sign_code = ? AND position >= ? AND position < ?", signCode, from, to)
	return err
}
