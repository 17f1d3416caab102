package backup

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/test/testenv"
)

func open(t *testing.T, dsn, dir string, statements ...string) *sqldb.DB {
	db, err := sqldb.Open(dsn, dir, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	require.NoError(t, db.Migrate(t.Context()))
	for _, statement := range statements {
		_, err := db.Exec(t.Context(), statement)
		require.NoError(t, err)
	}
	return db
}

// column returns the first column of a query's rows.
func column(t *testing.T, db *sqldb.DB, query string, args ...any) (values []string) {
	require.NoError(t, db.Query(t.Context(), query, args, func(rows *sql.Rows) error {
		values = append(values, "")
		return rows.Scan(&values[len(values)-1])
	}))
	return values
}

func restored(t *testing.T, s *Service) *sqldb.DB {
	dir := t.TempDir()
	require.NoError(t, s.Take(t.Context(), func(file io.Reader, size int64) error {
		data, err := io.ReadAll(file)
		require.NoError(t, err)
		require.Len(t, data, int(size))
		return os.WriteFile(filepath.Join(dir, sqldb.FileName), data, 0o600)
	}))
	return open(t, "", dir)
}

func noFlush(context.Context) error { return nil }

func TestABackupHoldsWhatFlushSavedAndNoNode(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd ?#%20 name")
	db := open(t, "", dir, "CREATE TABLE saved (id TEXT)", "INSERT INTO nodes (id, report) VALUES ('this', '{}')")
	s := New(db, dir, func(ctx context.Context) error {
		_, err := db.Exec(ctx, "INSERT INTO saved VALUES ('accepted')")
		return err
	})
	require.NoError(t, os.WriteFile(s.scratch, []byte("left by a killed backup"), 0o600))
	copied := restored(t, s)
	assert.Equal(t, []string{"accepted"}, column(t, copied, "SELECT id FROM saved"))
	assert.Empty(t, column(t, copied, "SELECT id FROM nodes"))
	assert.Equal(t, []string{"this"}, column(t, db, "SELECT id FROM nodes"))
	assert.NoFileExists(t, s.scratch)
}

func TestABackupUnderWritesHasWholeTransactions(t *testing.T) {
	dir := t.TempDir()
	db := open(t, "", dir, "CREATE TABLE debit (n INT)", "CREATE TABLE credit (n INT)")
	transfer := func(ctx context.Context) error {
		return db.Write(ctx, func(tx *sqldb.Tx) error {
			_, err := tx.Exec(ctx, "INSERT INTO debit VALUES (1); INSERT INTO credit VALUES (1)")
			return err
		})
	}
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for ctx.Err() == nil {
			assert.NoError(t, transfer(t.Context()))
		}
	})
	defer writer.Wait()
	defer stop()
	for range 3 {
		counts := column(t, restored(t, New(db, dir, transfer)), "SELECT COUNT(*) FROM debit UNION ALL SELECT COUNT(*) FROM credit")
		assert.Equal(t, counts[0], counts[1])
		assert.NotEqual(t, "0", counts[0])
	}
}

func TestABackupIsRefusedRatherThanIncomplete(t *testing.T) {
	dir := t.TempDir()
	db := open(t, "", dir)
	unexpected := func(io.Reader, int64) error {
		t.Error("a backup was sent")
		return nil
	}
	stuck := New(db, dir, func(context.Context) error { return context.DeadlineExceeded })
	assert.Equal(t, fault.Unavailable, fault.KindOf(stuck.Take(t.Context(), unexpected)))

	s := New(db, dir, noFlush)
	overlapping := s.Take(t.Context(), func(io.Reader, int64) error { return s.Take(t.Context(), unexpected) })
	assert.Equal(t, fault.Conflict, fault.KindOf(overlapping))

	onMySQL := New(open(t, testenv.NewDatabase(t).DSN, ""), dir, noFlush)
	assert.ErrorContains(t, onMySQL.Take(t.Context(), unexpected), "mysqldump")
}

const (
	sqliteSamples = "CREATE TABLE samples (n INTEGER PRIMARY KEY, name TEXT, total TEXT, data BLOB)"
	mysqlSamples  = "CREATE TABLE samples (n BIGINT PRIMARY KEY, name VARBINARY(20), total DECIMAL(65,30), data MEDIUMBLOB)"
)

func TestMoveKeepsEveryValueExactly(t *testing.T) {
	to := open(t, testenv.NewDatabase(t).DSN, "", mysqlSamples)
	from := open(t, "", t.TempDir(), sqliteSamples)
	const total = "12345678901234567890123456789012345.123456789012345678901234567891"
	rows := [][]any{{int64(1<<53 + 1), "café🐔 ", total, []byte{0, 0xff, '\'', '\\'}}, {-1, "", nil, []byte{}}, {-2, nil, nil, nil}}
	for n := range 2*batchRows + 1 {
		rows = append(rows, []any{n, fmt.Sprint(n), nil, make([]byte, n)})
	}
	require.NoError(t, from.Write(t.Context(), func(tx *sqldb.Tx) error {
		return tx.Insert(t.Context(), sqldb.Insert{Table: "samples", Columns: []string{"n", "name", "total", "data"}}, rows)
	}))

	copied := map[string]int64{}
	require.NoError(t, Move(t.Context(), from, to, func(table string, rows int64) { copied[table] = rows }))
	assert.EqualValues(t, len(rows), copied["samples"])
	for _, value := range []string{"n", "name", "total", "data"} {
		query := "SELECT CASE WHEN " + value + " IS NULL THEN 'null' ELSE " + value + " END FROM samples ORDER BY n"
		assert.Equal(t, column(t, from, query), column(t, to, query), value)
	}

	err := Move(t.Context(), from, to, func(string, int64) { t.Error("copied into a database in use") })
	assert.Equal(t, fault.Conflict, fault.KindOf(err))
}

func TestAMoveThatFailsCopiesNothing(t *testing.T) {
	to := open(t, testenv.NewDatabase(t).DSN, "", mysqlSamples, "CREATE TABLE earlier (n INT)")
	from := open(t, "", t.TempDir(), sqliteSamples, "CREATE TABLE earlier (n INT)", "INSERT INTO earlier VALUES (1)",
		"INSERT INTO samples (n, name) VALUES (1, 'a name that does not fit its column')")
	require.ErrorContains(t, Move(t.Context(), from, to, func(string, int64) {}), "samples")
	assert.Empty(t, column(t, to, "SELECT n FROM earlier"))
}

// Move relies on this, for tables that no other test fills too.
func TestBothDialectsHaveTheSameColumns(t *testing.T) {
	mysql := column(t, open(t, testenv.NewDatabase(t).DSN, ""),
		"SELECT CONCAT(table_name, '.', column_name) FROM information_schema.columns WHERE table_schema = DATABASE()")
	sqlite := column(t, open(t, "", t.TempDir()), `SELECT t.name || '.' || c.name
		FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*'`)
	assert.ElementsMatch(t, sqlite, mysql)
}
