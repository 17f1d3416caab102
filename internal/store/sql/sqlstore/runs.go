package sqlstore

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

// IDKey returns the key of the database's fingerprints.
func IDKey(ctx context.Context, q sqldb.Querier) (ids.Key, error) {
	id, err := counter(ctx, q, "database")
	return ids.KeyOf(id), err
}

// RunList returns a series' encoded list of runs, which is empty if it has none.
func RunList(ctx context.Context, q sqldb.Querier, signCode string) (list []byte, err error) {
	_, err = sqldb.Row(ctx, q, "SELECT runs FROM id_runs WHERE sign_code = ?", []any{signCode}, &list)
	return list, err
}

// SwapRunList replaces a series' list if it is still the one that was read, and says
// whether it was. That holds the list's row, under which all pages and filters change.
func SwapRunList(ctx context.Context, tx *sqldb.Tx, signCode string, read, next []byte) (bool, error) {
	insert := sqldb.Insert{Table: "id_runs", Columns: []string{"sign_code", "runs"}, Key: []string{"sign_code"}}
	if err := tx.Insert(ctx, insert, [][]any{{signCode, []byte{}}}); err != nil {
		return false, err
	}
	var held []byte
	if _, err := sqldb.Row(ctx, tx, "SELECT runs FROM id_runs WHERE sign_code = ?"+tx.ForUpdate(), []any{signCode}, &held); err != nil || !bytes.Equal(held, read) {
		return false, err
	}
	_, err := tx.Exec(ctx, "UPDATE id_runs SET runs = ? WHERE sign_code = ?", next, signCode)
	return err == nil, err
}

// DeleteRuns removes all of a series' runs. It leaves a list that no earlier reader
// has seen, so that no work that began before can be added.
func DeleteRuns(ctx context.Context, tx *sqldb.Tx, signCode string) error {
	none := ids.Runs{DeletedAt: -1 - rand.Int64()}
	insert := sqldb.Insert{Table: "id_runs", Columns: []string{"sign_code", "runs"}, Key: []string{"sign_code"}, Update: []string{"runs"}}
	if err := tx.Insert(ctx, insert, [][]any{{signCode, none.Encode()}}); err != nil {
		return err
	}
	return DeleteShards(ctx, tx, signCode)
}

// DeleteShards removes the pages and filters of all of a series' runs.
func DeleteShards(ctx context.Context, tx *sqldb.Tx, signCode string) error {
	return deleteFrom(ctx, tx, signCode, "id_pages", "id_filters")
}

// AddShard stores a shard of a run.
func AddShard(ctx context.Context, tx *sqldb.Tx, signCode string, run, number int64, shard ids.Shard) error {
	rows := make([][]any, len(shard.Pages))
	for i, page := range shard.Pages {
		rows[i] = []any{signCode, run, shard.FirstPage + int64(i), page}
	}
	if err := tx.Insert(ctx, sqldb.Insert{Table: "id_pages", Columns: []string{"sign_code", "run", "page", "data"}}, rows); err != nil {
		return err
	}
	filters := sqldb.Insert{Table: "id_filters", Columns: []string{"sign_code", "run", "shard", "corrections", "everything"}}
	return tx.Insert(ctx, filters, [][]any{{signCode, run, number, shard.Corrections, shard.Filter}})
}

// EachPage calls visit with some pages of a run. The bytes are valid only during the
// call, which must not use q.
func EachPage(ctx context.Context, q sqldb.Querier, signCode string, run int64, pages []int64, visit func(page int64, data []byte) error) error {
	for some := range slices.Chunk(pages, maxIn) {
		query := "SELECT page, data FROM id_pages WHERE sign_code = ? AND run = ? AND page IN (" + sqldb.Placeholders(len(some)) + ")"
		if err := eachBlob(ctx, q, query, append([]any{signCode, run}, anys(some)...), visit); err != nil {
			return err
		}
	}
	return nil
}

// EachPageBetween is EachPage for the pages from first to last.
func EachPageBetween(ctx context.Context, q sqldb.Querier, signCode string, run, first, last int64, visit func(page int64, data []byte) error) error {
	return eachBlob(ctx, q, "SELECT page, data FROM id_pages WHERE sign_code = ? AND run = ? AND page BETWEEN ? AND ?", []any{signCode, run, first, last}, visit)
}

// DeletePages removes a run's pages from first to last.
func DeletePages(ctx context.Context, tx *sqldb.Tx, signCode string, run, first, last int64) error {
	_, err := tx.Exec(ctx, "DELETE FROM id_pages WHERE sign_code = ? AND run = ? AND page BETWEEN ? AND ?", signCode, run, first, last)
	return err
}

// EachFilter calls visit with the filter of each shard of a run, in order: that of all
// its ids, or of its corrections. The bytes are valid only during the call.
func EachFilter(ctx context.Context, q sqldb.Querier, signCode string, run int64, corrections bool, visit func(shard int64, data []byte) error) error {
	column := "everything"
	if corrections {
		column = "corrections"
	}
	return eachBlob(ctx, q, "SELECT shard, "+column+" FROM id_filters WHERE sign_code = ? AND run = ? ORDER BY shard", []any{signCode, run}, visit)
}

// DeleteFilters removes a run's filters.
func DeleteFilters(ctx context.Context, tx *sqldb.Tx, signCode string, run int64) error {
	_, err := tx.Exec(ctx, "DELETE FROM id_filters WHERE sign_code = ? AND run = ?", signCode, run)
	return err
}
