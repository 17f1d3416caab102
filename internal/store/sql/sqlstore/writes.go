package sqlstore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/pages"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

var (
	publicColumns = []string{"sign_code", "granularity", "bucket_start", "bucket_label", "value", "count", "sum", "min", "max", "changed_at"}
	rollupUpsert  = sqldb.Insert{
		Table: "rollups", Columns: slices.Concat(publicColumns, []string{"state"}),
		Key: publicColumns[:3], Update: slices.Concat(publicColumns[3:], []string{"state"}),
	}
	groupUpsert = sqldb.Insert{
		Table: "group_rollups", Columns: slices.Concat(publicColumns, []string{"group_key", "dimensions"}),
		Key: slices.Concat(publicColumns[:3], []string{"group_key"}), Update: publicColumns[4:],
	}
)

const whereBucket = "sign_code = ? AND granularity = ? AND bucket_start = ?"

func bucketArgs(signCode string, key stats.Key) []any {
	return []any{signCode, key.Granularity.String(), datetime(key.Start)}
}

// Bounds of the rows that wait in memory.
const (
	flushRows  = 10_000
	flushBytes = 4 << 20
)

// Writes gathers the rows of a transaction, of any number of series, into few
// statements.
type Writes struct {
	tx  *sqldb.Tx
	now any

	ledger, rejects, rollups, groups, pages, buckets, changes [][]any
	// bytes counts the blobs of the groups' pages and contents.
	bytes int

	// columns name the bucket of the last row, which its other groups share.
	bucket  Address
	columns []any
}

// NewWrites returns an empty batch for tx. The caller ends with Flush.
func NewWrites(tx *sqldb.Tx) *Writes { return &Writes{tx: tx, now: time.Now().Unix()} }

// Flush sends the rows that wait.
func (w *Writes) Flush(ctx context.Context) error {
	for _, table := range []struct {
		insert sqldb.Insert
		rows   *[][]any
	}{
		{ledgerInsert, &w.ledger}, {rejectInsert, &w.rejects}, {rollupUpsert, &w.rollups}, {groupUpsert, &w.groups},
		{pageUpsert, &w.pages}, {bucketUpsert, &w.buckets}, {changeInsert, &w.changes},
	} {
		if len(*table.rows) == 0 {
			continue
		}
		if err := w.tx.Insert(ctx, table.insert, *table.rows); err != nil {
			return err
		}
		*table.rows = nil
	}
	w.bytes = 0
	return nil
}

// MakeRoom is Flush, once many rows wait.
func (w *Writes) MakeRoom(ctx context.Context) error {
	if len(w.rollups)+len(w.groups) < flushRows && w.bytes < flushBytes {
		return nil
	}
	return w.Flush(ctx)
}

// Public is the columns of a bucket that users read. They are written from the
// cell, and only an audit reads them, so an edit to one reaches no other total.
type Public struct {
	Label           string
	Count           int64
	Value, Min, Max *string
	Sum             string
}

// PublicOf returns the public columns of a cell.
func PublicOf(logic *stats.Logic, key stats.Key, cell *stats.Cell) Public {
	p := numbersOf(logic, cell)
	p.Label = logic.Label(key)
	return p
}

func numbersOf(logic *stats.Logic, cell *stats.Cell) Public {
	p := Public{Count: cell.Count, Sum: cell.Sum.String()}
	if value, ok := logic.Value(cell); ok && value.IntegerDigits() <= decimal.MaxTotalDigits {
		p.Value = new(value.String())
	}
	if cell.Valued > 0 {
		p.Min, p.Max = new(cell.Min.String()), new(cell.Max.String())
	}
	return p
}

func nullable(text *string) any {
	if text == nil {
		return nil
	}
	return *text
}

// PutCell stores the cell of one of a series' own buckets, or removes the bucket if
// the cell is empty. A large set leaves the cell.
func (w *Writes) PutCell(ctx context.Context, signCode string, logic *stats.Logic, key stats.Key, cell *stats.Cell) error {
	if cell.Count == 0 {
		_, err := w.tx.Exec(ctx, "DELETE FROM rollups WHERE "+whereBucket, bucketArgs(signCode, key)...)
		return err
	}
	if err := SpillMembers(ctx, w.tx, signCode, key, cell); err != nil {
		return err
	}
	w.rollups = append(w.rollups, append(w.publicRow(signCode, logic, key, cell), cell.Encode()))
	return w.MakeRoom(ctx)
}

// Publish is PutCell for a group's row in group_rollups.
func (w *Writes) Publish(ctx context.Context, signCode string, logic *stats.Logic, key stats.Key, cell *stats.Cell) error {
	if cell.Count == 0 {
		_, err := w.tx.Exec(ctx, "DELETE FROM group_rollups WHERE "+whereBucket+" AND group_key = ?", append(bucketArgs(signCode, key), key.Group)...)
		return err
	}
	w.groups = append(w.groups, append(w.publicRow(signCode, logic, key, cell), key.Group, key.Group))
	return w.MakeRoom(ctx)
}

func (w *Writes) publicRow(signCode string, logic *stats.Logic, key stats.Key, cell *stats.Cell) []any {
	key.Group = ""
	if w.bucket != (Address{signCode, key}) {
		w.bucket, w.columns = Address{signCode, key}, append(bucketArgs(signCode, key), logic.Label(key))
	}
	p := numbersOf(logic, cell)
	row := append(make([]any, 0, len(groupUpsert.Columns)), w.columns...)
	return append(row, nullable(p.Value), p.Count, p.Sum, nullable(p.Min), nullable(p.Max), w.now)
}

// DeleteBucket removes one of a series' buckets, with all its groups.
func DeleteBucket(ctx context.Context, tx *sqldb.Tx, signCode string, key stats.Key) error {
	id := pages.IDOf(key.Granularity, key.Start)
	return cmp.Or(
		deleteWhere(ctx, tx, "sign_code = ? AND bucket = ?", []any{signCode, int64(id)}, "group_buckets"),
		deleteWhere(ctx, tx, "sign_code = ? AND page >= ? AND page < ?", []any{signCode, int64(id), int64(id.Next())}, "group_pages"),
		deleteWhere(ctx, tx, whereBucket, bucketArgs(signCode, key), "rollups", "group_rollups", "members"),
	)
}
