package sqlstore

import (
	"context"
	"time"

	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

var (
	rollupColumns = []string{"sign_code", "granularity", "bucket_start", "bucket_label", "value", "count", "sum", "min", "max", "changed_at", "state"}
	rollupUpsert  = sqldb.Insert{Table: "rollups", Columns: rollupColumns, Key: rollupColumns[:3], Update: rollupColumns[3:]}
	groupUpsert   = sqldb.Insert{
		Table:   "group_rollups",
		Columns: append(rollupColumns[:len(rollupColumns):len(rollupColumns)], "group_key", "dimensions"),
		Key:     []string{"sign_code", "granularity", "bucket_start", "group_key"},
		Update:  append(rollupColumns[3:len(rollupColumns):len(rollupColumns)], "dimensions"),
	}
)

// flushRows bounds the rows that wait in memory.
const flushRows = 10_000

// Writes gathers the rows of a transaction, of any number of series, into few
// statements.
type Writes struct {
	tx  *sqldb.Tx
	now any

	ledger, rejects, rollups, groups, terms [][]any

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
	}{{ledgerInsert, &w.ledger}, {rejectInsert, &w.rejects}, {rollupUpsert, &w.rollups}, {groupUpsert, &w.groups}, {termInsert, &w.terms}} {
		if len(*table.rows) == 0 {
			continue
		}
		if err := w.tx.Insert(ctx, table.insert, *table.rows); err != nil {
			return err
		}
		*table.rows = nil
	}
	return nil
}

// Public is the columns of a bucket that users read. They are written from the
// cell and never read back, so an edit to one reaches no other total.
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

// PutCell stores a whole cell in place of whatever its bucket held, and
// removes the bucket if the cell is empty.
func (w *Writes) PutCell(ctx context.Context, signCode string, logic *stats.Logic, key stats.Key, cell *stats.Cell) error {
	if logic.Kind == stats.Unique {
		if err := deleteMembers(ctx, w.tx, signCode, key); err != nil {
			return err
		}
	}
	if cell.Count == 0 {
		where, args := whereBucket(signCode, key)
		_, err := w.tx.Exec(ctx, "DELETE FROM "+tableOf(key.Group != "")+" WHERE "+where, args...)
		return err
	}
	return w.AddCell(ctx, signCode, logic, key, cell)
}

// AddCell stores the cell of a bucket that had none.
func (w *Writes) AddCell(ctx context.Context, signCode string, logic *stats.Logic, key stats.Key, cell *stats.Cell) error {
	if err := w.addTerms(signCode, logic, key); err != nil {
		return err
	}
	return w.putRow(ctx, signCode, logic, key, cell)
}

// MergeCell adds a change to a bucket's stored cell, and stores that.
func (w *Writes) MergeCell(ctx context.Context, signCode string, logic *stats.Logic, key stats.Key, stored, change *stats.Cell) error {
	if stored.Members != nil && stored.Members.Spilled > 0 && change.Members != nil {
		if err := addMembers(ctx, w.tx, signCode, key, stored.Members, change.Members); err != nil {
			return err
		}
		change = change.WithoutMembers()
	}
	if err := stored.Merge(change); err != nil {
		return err
	}
	return w.putRow(ctx, signCode, logic, key, stored)
}

func (w *Writes) bucketColumns(signCode string, logic *stats.Logic, key stats.Key) []any {
	key.Group = ""
	if w.bucket != (Address{signCode, key}) {
		w.bucket, w.columns = Address{signCode, key}, []any{signCode, key.Granularity.String(), datetime(key.Start), logic.Label(key)}
	}
	return w.columns
}

func (w *Writes) putRow(ctx context.Context, signCode string, logic *stats.Logic, key stats.Key, cell *stats.Cell) error {
	stored := *cell
	if cell.Members != nil && len(cell.Members.Set) > maxInlineMembers {
		if err := writeMembers(ctx, w.tx, signCode, key, cell.Members, cell.Members.Len()); err != nil {
			return err
		}
		stored.Members = &stats.Members{Spilled: cell.Members.Len()}
	}
	p := numbersOf(logic, cell)
	row := append(make([]any, 0, len(groupUpsert.Columns)), w.bucketColumns(signCode, logic, key)...)
	row = append(row, nullable(p.Value), p.Count, p.Sum, nullable(p.Min), nullable(p.Max), w.now, stored.Encode())
	if key.Group == "" {
		w.rollups = append(w.rollups, row)
	} else {
		w.groups = append(w.groups, append(row, key.Group, key.Group))
	}
	if len(w.rollups)+len(w.groups) < flushRows {
		return nil
	}
	return w.Flush(ctx)
}
