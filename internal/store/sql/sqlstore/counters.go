package sqlstore

import (
	"context"
	"math/rand/v2"

	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

var counterInsert = sqldb.Insert{Table: "counters", Columns: []string{"name", "value"}, Key: []string{"name"}}

func counter(ctx context.Context, q sqldb.Querier, name string) (value int64, err error) {
	_, err = sqldb.Row(ctx, q, "SELECT value FROM counters WHERE name = ?", []any{name}, &value)
	return value, err
}

// CatalogVersion returns the version of the latest change of a definition.
func CatalogVersion(ctx context.Context, q sqldb.Querier) (int64, error) {
	return counter(ctx, q, "catalog")
}

// nextVersion holds the counter until the commit, so versions commit in order.
func nextVersion(ctx context.Context, tx *sqldb.Tx) (int64, error) {
	if err := tx.Insert(ctx, counterInsert, [][]any{{"catalog", 0}}); err != nil {
		return 0, err
	}
	if _, err := tx.Exec(ctx, "UPDATE counters SET value = value + 1 WHERE name = 'catalog'"); err != nil {
		return 0, err
	}
	return CatalogVersion(ctx, tx)
}

// DatabaseID returns the random number that tells this database from others.
func DatabaseID(ctx context.Context, db *sqldb.DB) (int64, error) {
	return counterOr(ctx, db, "database", rand.Int64()|1)
}

// counterOr returns a counter, which it first sets if it has never been set.
func counterOr(ctx context.Context, db *sqldb.DB, name string, initial int64) (int64, error) {
	value, err := counter(ctx, db, name)
	if value != 0 || err != nil {
		return value, err
	}
	err = db.Write(ctx, func(tx *sqldb.Tx) error {
		return tx.Insert(ctx, counterInsert, [][]any{{name, initial}})
	})
	if err != nil {
		return 0, err
	}
	return counter(ctx, db, name)
}
