// Package sqltest runs a test on a fresh database of each dialect.
package sqltest

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/test/testenv"
)

// Each runs test on SQLite and, where real servers are wanted, on MySQL.
func Each(t *testing.T, test func(t *testing.T, db *sqldb.DB)) {
	t.Run("sqlite", func(t *testing.T) { test(t, Open(t, "")) })
	t.Run("mysql", func(t *testing.T) { test(t, Open(t, testenv.NewDatabase(t).DSN)) })
}

// Open returns a migrated database, which is a new SQLite file for an empty dsn.
func Open(t testing.TB, dsn string) *sqldb.DB {
	db := Unmigrated(t, dsn)
	require.NoError(t, db.Migrate(t.Context()))
	return db
}

// Unmigrated is Open without the migration. Every call to the result fails as
// it does during an outage.
func Unmigrated(t testing.TB, dsn string) *sqldb.DB {
	db, err := sqldb.Open(dsn, t.TempDir(), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// Exec runs a statement that must succeed.
func Exec(t testing.TB, q sqldb.Querier, query string, args ...any) {
	t.Helper()
	_, err := q.Exec(t.Context(), query, args...)
	require.NoError(t, err)
}

// Value returns the one value that a query selects.
func Value[T any](t testing.TB, q sqldb.Querier, query string, args ...any) (value T) {
	t.Helper()
	found, err := sqldb.Row(t.Context(), q, query, args, &value)
	require.NoError(t, err)
	require.True(t, found, "no row for %s", query)
	return value
}
