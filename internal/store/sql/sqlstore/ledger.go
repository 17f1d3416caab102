package sqlstore

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

var ledgerInsert = sqldb.Insert{Table: "ledger", Columns: []string{
	"sign_code", "position", "entries", "corrections", "min_time", "max_time", "min_arrival", "max_arrival", "bytes", "ids", "data",
}}

// AddBlocks queues ledger blocks.
func (w *Writes) AddBlocks(signCode string, blocks []codec.Block) {
	for _, b := range blocks {
		w.ledger = append(w.ledger, []any{
			signCode, b.Position, b.Postings, b.Corrections, b.MinTime, b.MaxTime, b.MinArrival, b.MaxArrival, b.Bytes, []byte{}, b.Data,
		})
	}
}

// Extents describes a series' ledger blocks from a position on, in order.
func Extents(ctx context.Context, q sqldb.Querier, signCode string, from int64) ([]codec.Extent, error) {
	return extents(ctx, q, "", "position >= ?", signCode, from)
}

// ExtentsOverlapping describes the blocks that may have timestamps in
// [from, to), in order.
func ExtentsOverlapping(ctx context.Context, q sqldb.Querier, signCode string, from, to int64) ([]codec.Extent, error) {
	// Left to itself, each database would read all of the series' rows in order.
	index := " INDEXED BY ledger_by_time"
	if q.MySQL() {
		index = " FORCE INDEX (ledger_by_time)"
	}
	return extents(ctx, q, index, "max_time >= ? AND min_time < ?", signCode, from, to)
}

// ExtentsHolding describes the blocks that hold a posting of some spans, in order. The
// spans are in order too.
func ExtentsHolding(ctx context.Context, q sqldb.Querier, signCode string, spans []ids.Span) (found []codec.Extent, _ error) {
	for some := range slices.Chunk(spans, maxIn/4) {
		args := []any{signCode}
		for _, span := range some {
			args = append(args, span.From-codec.MaxBlockPostings, span.To, span.From)
		}
		holding, err := extents(ctx, q, "", "("+strings.Repeat(" OR position > ? AND position < ? AND position + entries > ?", len(some))[len(" OR "):]+")", args...)
		if err != nil {
			return nil, err
		}
		found = slices.Compact(append(found, holding...))
	}
	return found, nil
}

func extents(ctx context.Context, q sqldb.Querier, index, where string, args ...any) ([]codec.Extent, error) {
	var found []codec.Extent
	err := q.Query(ctx, "SELECT position, entries, corrections, min_time, max_time, min_arrival, max_arrival, bytes FROM ledger"+index+" WHERE sign_code = ? AND "+
		where+" ORDER BY position", args, func(rows *sql.Rows) error {
		var x codec.Extent
		err := rows.Scan(&x.Position, &x.Postings, &x.Corrections, &x.MinTime, &x.MaxTime, &x.MinArrival, &x.MaxArrival, &x.Bytes)
		found = append(found, x)
		return err
	})
	return found, err
}

// EachBlock calls visit with up to 500 blocks, in order. The bytes are valid only
// during the call, which must not use q.
func EachBlock(ctx context.Context, q sqldb.Querier, signCode string, positions []int64, visit func(position int64, content []byte) error) error {
	query := "SELECT position, data FROM ledger WHERE sign_code = ? AND position IN (" + sqldb.Placeholders(len(positions)) + ") ORDER BY position"
	return eachBlob(ctx, q, query, append([]any{signCode}, anys(positions)...), visit)
}

// eachBlob runs a query that selects a number and a blob.
func eachBlob(ctx context.Context, q sqldb.Querier, query string, args []any, visit func(int64, []byte) error) error {
	var number int64
	var content sql.RawBytes
	return q.Query(ctx, query, args, func(rows *sql.Rows) error {
		if err := rows.Scan(&number, &content); err != nil {
			return err
		}
		return visit(number, content)
	})
}

// DeleteBlocks removes the blocks at positions in [from, to).
func DeleteBlocks(ctx context.Context, tx *sqldb.Tx, signCode string, from, to int64) error {
	_, err := tx.Exec(ctx, "DELETE FROM ledger WHERE sign_code = ? AND position >= ? AND position < ?", signCode, from, to)
	return err
}
