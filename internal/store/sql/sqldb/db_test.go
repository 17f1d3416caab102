package sqldb_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqltest"
	"github.com/rollupd/rollupd/test/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var things = sqldb.Insert{Table: "things", Columns: []string{"name", "count", "data"}}

func createThings(t *testing.T, db *sqldb.DB) {
	name := "TEXT"
	if db.MySQL() {
		name = "VARBINARY(20)"
	}
	sqltest.Exec(t, db, "CREATE TABLE things (name "+name+" PRIMARY KEY, `count` INT, data MEDIUMBLOB)")
}

func insert(t *testing.T, db *sqldb.DB, spec sqldb.Insert, rows ...[]any) error {
	return db.Write(t.Context(), func(tx *sqldb.Tx) error { return tx.Insert(t.Context(), spec, rows) })
}

func countThings(t *testing.T, q sqldb.Querier) int {
	return sqltest.Value[int](t, q, "SELECT COUNT(*) FROM things")
}

func TestKeysAndBlobsKeepEveryByte(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqldb.DB) {
		createThings(t, db)
		var everyByte []byte
		for b := range 256 {
			everyByte = append(everyByte, byte(b), '\\', byte(b), '\'')
		}
		names := []string{"cafe", "Cafe", "café", "cafe ", "cafe🐔", "cafe🔒", `'?\`, "1", "01"}
		for i, name := range names {
			require.NoError(t, insert(t, db, things, []any{name, i, everyByte}))
		}
		for i, name := range names {
			assert.Equal(t, i, sqltest.Value[int](t, db, "SELECT SUM(`count`) FROM things WHERE name = ?", name))
			assert.Equal(t, everyByte, sqltest.Value[[]byte](t, db, "SELECT data FROM things WHERE name = ?", name))
		}
	})
}

func TestPreparedInsertKeepsEveryByte(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqldb.DB) {
		createThings(t, db)
		large := make([]byte, 40_000)
		for i := range large {
			large[i] = byte(i)
		}
		require.NoError(t, insert(t, db, things, []any{"cafe🐔 ", 1, large}, []any{"empty", 2, []byte{}}, []any{"null", 3, nil}))
		assert.Equal(t, large, sqltest.Value[[]byte](t, db, "SELECT data FROM things WHERE name = ?", "cafe🐔 "))
		assert.Equal(t, "null", sqltest.Value[string](t, db, "SELECT name FROM things WHERE data IS NULL"))
	})
}

func TestInsertHandlesAConflictAsTold(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqldb.DB) {
		createThings(t, db)
		row := func() string {
			return fmt.Sprint(sqltest.Value[int](t, db, "SELECT `count` FROM things"), sqltest.Value[string](t, db, "SELECT data FROM things"))
		}
		require.NoError(t, insert(t, db, things, []any{"a", 1, "x"}))
		assert.True(t, sqldb.IsDuplicate(insert(t, db, things, []any{"a", 2, "y"})))

		spec := things
		spec.Key = []string{"name"}
		require.NoError(t, insert(t, db, spec, []any{"a", 3, "y"}))
		assert.Equal(t, "1x", row())

		spec.Update = []string{"count"}
		require.NoError(t, insert(t, db, spec, []any{"a", 4, "y"}))
		assert.Equal(t, "4x", row())

		assert.ErrorContains(t, insert(t, db, things, []any{"b", 1}), "2 values for 3 columns")
	})
}

func TestInsertSplitsPastThePlaceholderLimit(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqldb.DB) {
		createThings(t, db)
		const n = 30_000 // 90,000 values
		rows := make([][]any, n)
		for i := range rows {
			rows[i] = []any{fmt.Sprint(i), i, nil}
		}
		require.NoError(t, insert(t, db, things, rows...))
		assert.Equal(t, n, countThings(t, db))
		assert.Equal(t, n*(n-1)/2, sqltest.Value[int](t, db, "SELECT SUM(`count`) FROM things"))
	})
}

func TestFailedStatementFailsTheTransactionEvenIfIgnored(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqldb.DB) {
		createThings(t, db)
		err := db.Write(t.Context(), func(tx *sqldb.Tx) error {
			for _, name := range []string{"a", "a", "b"} {
				_ = tx.Insert(t.Context(), things, [][]any{{name, 1, nil}})
			}
			return nil
		})
		assert.True(t, sqldb.IsDuplicate(err))
		assert.Zero(t, countThings(t, db))
	})
}

func TestCallersOwnErrorRollsBackAndIsNoOutage(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqldb.DB) {
		createThings(t, db)
		redisDown := fault.New(fault.Unavailable, "another store is down")
		err := db.Write(t.Context(), func(tx *sqldb.Tx) error {
			require.NoError(t, tx.Insert(t.Context(), things, [][]any{{"a", 1, nil}}))
			return tx.Query(t.Context(), "SELECT 1", nil, func(*sql.Rows) error { return redisDown })
		})
		assert.ErrorIs(t, err, redisDown)

		ctx, cancel := context.WithCancel(t.Context())
		err = db.Write(ctx, func(tx *sqldb.Tx) error {
			defer cancel()
			return tx.Insert(ctx, things, [][]any{{"b", 1, nil}})
		})
		assert.ErrorIs(t, err, context.Canceled)
		assert.NoError(t, db.Breaker().Err())
		assert.Zero(t, countThings(t, db))
	})
}

func TestReadIsOneSnapshotAndWaitsForNoWriter(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqldb.DB) {
		createThings(t, db)
		require.NoError(t, db.Read(t.Context(), func(snapshot *sqldb.Tx) error {
			require.NoError(t, db.Write(t.Context(), func(tx *sqldb.Tx) error {
				err := tx.Insert(t.Context(), things, [][]any{{"a", 1, nil}})
				assert.Zero(t, countThings(t, snapshot))
				return err
			}))
			assert.Zero(t, countThings(t, snapshot))
			return nil
		}))
		assert.Equal(t, 1, countThings(t, db))
	})
}

func TestStampChangesOnlyWithACommit(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqldb.DB) {
		restamp := func(outcome error) string {
			err := db.Write(t.Context(), func(tx *sqldb.Tx) error {
				require.NoError(t, tx.Restamp(t.Context(), "things"))
				return outcome
			})
			require.Equal(t, outcome, err)
			stamp, err := sqldb.Stamp(t.Context(), db, "things")
			require.NoError(t, err)
			return stamp
		}
		first := restamp(nil)
		assert.NotEmpty(t, first)
		assert.Equal(t, first, restamp(errors.New("undo")))
		assert.NotEqual(t, first, restamp(nil))
	})
}

func TestNewerSchemaIsRefused(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqldb.DB) {
		sqltest.Exec(t, db, "INSERT INTO schema_versions (version_id, is_applied) VALUES (9999, true)")
		err := db.Migrate(t.Context())
		assert.ErrorIs(t, err, sqldb.ErrNewerFormat)
		assert.NotEqual(t, fault.Unavailable, fault.KindOf(err))
	})
}

func TestCallsAreUnavailableUntilMigrated(t *testing.T) {
	db := sqltest.Unmigrated(t, "")
	_, err := db.Exec(t.Context(), "SELECT 1")
	assert.Equal(t, fault.Unavailable, fault.KindOf(err))
	assert.Equal(t, fault.Unavailable, fault.KindOf(db.Read(t.Context(), func(*sqldb.Tx) error { return nil })))
}

func TestSQLiteIsDurablePrivateAndCopiedWhole(t *testing.T) {
	open := func(dir string) *sqldb.DB {
		db, err := sqldb.Open("", dir, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		t.Cleanup(func() { _ = db.Close() })
		require.NoError(t, db.Migrate(t.Context()))
		return db
	}
	dir, copyDir := filepath.Join(t.TempDir(), "odd ?#%20 name"), t.TempDir()
	db := open(dir)
	info, err := os.Stat(filepath.Join(dir, sqldb.FileName))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	assert.Positive(t, info.Size())

	createThings(t, db)
	require.NoError(t, insert(t, db, things, []any{"saved", 1, nil}))
	require.NoError(t, db.Write(t.Context(), func(tx *sqldb.Tx) error {
		const full = 2
		assert.Equal(t, full, sqltest.Value[int](t, tx, "PRAGMA synchronous"))
		assert.Equal(t, "wal", sqltest.Value[string](t, tx, "PRAGMA journal_mode"))
		require.NoError(t, tx.Insert(t.Context(), things, [][]any{{"not yet", 1, nil}}))
		return db.CopyTo(t.Context(), filepath.Join(copyDir, sqldb.FileName))
	}))
	assert.Equal(t, 1, countThings(t, open(copyDir)))
}

func TestFileThatIsNoDatabaseStopsTheStart(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, sqldb.FileName), bytes.Repeat([]byte("text "), 500), 0o600))
	db, err := sqldb.Open("", dir, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer db.Close()
	err = db.Migrate(t.Context())
	assert.ErrorContains(t, err, sqldb.FileName)
	assert.NotEqual(t, fault.Unavailable, fault.KindOf(err))
}

func TestMalformedDSNIsRefusedWithoutItsPassword(t *testing.T) {
	for _, dsn := range []string{
		"user:hunter2", "user:hunter2/db", "user:hunter2@db.invalid/db", "user:hunter2/x@tcp(db.invalid)",
		"user:hunter2@tcp(db.invalid)/", "user:hunter2@tcp(db.invalid/db", "user:x@tcp(db.invalid)/db?tls=hunter2",
		"mysql://user:hunter2%zz@db.invalid/db", "mysql://user:1/hunter2@db.invalid/db", "mysql://user:hunter2#@db.invalid/db",
		"mysql://user:hunter2@db.invalid", "postgres://user:hunter2@db.invalid/db",
	} {
		_, err := sqldb.Open(dsn, "", slog.New(slog.DiscardHandler))
		require.Equal(t, fault.Invalid, fault.KindOf(err), dsn)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestRacingNodesCreateTheDatabaseAndMigrateIt(t *testing.T) {
	d := testenv.NewDatabase(t)
	var nodes errgroup.Group
	for range 4 {
		db := sqltest.Unmigrated(t, "mysql://root@"+d.Addr+"/"+d.Name+"-new")
		nodes.Go(func() error { return db.Migrate(t.Context()) })
	}
	require.NoError(t, nodes.Wait())
	var repeats int
	require.NoError(t, d.DB.QueryRow("SELECT COUNT(*) - COUNT(DISTINCT version_id) FROM `"+d.Name+"-new`.schema_versions").Scan(&repeats))
	assert.Zero(t, repeats)
}

func TestMigrationsCanBeRepeatedAfterAKill(t *testing.T) {
	db := sqltest.Open(t, testenv.NewDatabase(t).DSN)
	want := sqltest.Value[int](t, db, "SELECT MAX(version_id) FROM schema_versions")
	// Every step has run, and none was recorded.
	sqltest.Exec(t, db, "DELETE FROM schema_versions")
	require.NoError(t, db.Migrate(t.Context()))
	assert.Equal(t, want, sqltest.Value[int](t, db, "SELECT MAX(version_id) FROM schema_versions"))
}

func TestDSNCannotLoosenTheSession(t *testing.T) {
	d := testenv.NewDatabase(t)
	db := sqltest.Open(t, "root@tcp("+d.Addr+")/"+d.Name+"?sql_mode=%27%27&clientFoundRows=true&wait_timeout=9999&autocommit=0&charset=latin1")
	createThings(t, db)
	assert.Error(t, insert(t, db, things, []any{"a name of more than twenty bytes", 1, nil}))

	sqltest.Exec(t, db, "INSERT INTO things (name, `count`) VALUES ('a', 1)")
	assert.Equal(t, 1, countThings(t, db))
	changed, err := sqldb.Changed(t.Context(), db, "UPDATE things SET `count` = 1")
	require.NoError(t, err)
	assert.Zero(t, changed)
	assert.Equal(t, 60, sqltest.Value[int](t, db, "SELECT @@wait_timeout"))
}

func TestDeadlockedTransactionIsRedoneWhole(t *testing.T) {
	db := sqltest.Open(t, testenv.NewDatabase(t).DSN)
	createThings(t, db)
	require.NoError(t, insert(t, db, things, []any{"a", 0, nil}, []any{"b", 0, nil}))
	var bothLocked sync.WaitGroup
	bothLocked.Add(2)
	var runs atomic.Int32
	var writers errgroup.Group
	for _, order := range [][]string{{"a", "b"}, {"b", "a"}} {
		meet := sync.OnceFunc(func() { bothLocked.Done(); bothLocked.Wait() })
		writers.Go(func() error {
			return db.Write(t.Context(), func(tx *sqldb.Tx) error {
				runs.Add(1)
				for _, name := range order {
					if _, err := tx.Exec(t.Context(), "UPDATE things SET `count` = `count` + 1 WHERE name = ?", name); err != nil {
						return err
					}
					meet()
				}
				return nil
			})
		})
	}
	require.NoError(t, writers.Wait())
	assert.Greater(t, runs.Load(), int32(2))
	assert.Equal(t, 2, sqltest.Value[int](t, db, "SELECT COUNT(*) FROM things WHERE `count` = 2"))
}

func TestHeldRowIsBusyAndNoOutage(t *testing.T) {
	db := sqltest.Open(t, testenv.NewDatabase(t).DSN)
	createThings(t, db)
	require.NoError(t, db.Write(t.Context(), func(holder *sqldb.Tx) error {
		require.NoError(t, holder.Insert(t.Context(), things, [][]any{{"a", 1, nil}}))
		err := db.Write(t.Context(), func(tx *sqldb.Tx) error {
			sqltest.Exec(t, tx, "SET innodb_lock_wait_timeout = 1")
			return tx.Insert(t.Context(), things, [][]any{{"a", 2, nil}})
		})
		assert.ErrorIs(t, err, sqldb.ErrBusy)
		assert.Equal(t, fault.Unavailable, fault.KindOf(err))
		return db.Breaker().Err()
	}))
}

func TestOnAServerOfItsOwn(t *testing.T) {
	server := testenv.StartMySQL(t, "--max-allowed-packet=1M")
	d := server.NewDatabase(t)
	db := sqltest.Open(t, "root@tcp("+d.Addr+")/"+d.Name+"?timeout=2s&readTimeout=2s")
	createThings(t, db)
	for _, statement := range []string{
		"CREATE USER app@'127.0.0.1' IDENTIFIED BY 'p@ss/hunter2'", "GRANT ALL ON `" + d.Name + "`.* TO app@'127.0.0.1'",
	} {
		_, err := d.DB.Exec(statement)
		require.NoError(t, err)
	}
	goodURL := "mysql://app:p%40ss%2Fhunter2@" + d.Addr + "/" + d.Name
	wrongPassword := "mysql://app:hunter2@" + d.Addr + "/" + d.Name
	ping := func() error { return db.Query(t.Context(), "SELECT 1", nil, func(*sql.Rows) error { return nil }) }

	t.Run("a URL's password is decoded", func(t *testing.T) { sqltest.Open(t, goodURL) })

	t.Run("an insert is split by the packet limit", func(t *testing.T) {
		rows := make([][]any, 40)
		for i := range rows {
			rows[i] = []any{fmt.Sprint(i), i, make([]byte, 100<<10)} // zeros double when escaped
		}
		require.NoError(t, insert(t, db, things, rows...))
		assert.Equal(t, 40*100<<10, sqltest.Value[int](t, db, "SELECT SUM(LENGTH(data)) FROM things"))
	})

	t.Run("a wrong password, database or parameter is no outage", func(t *testing.T) {
		for _, dsn := range []string{wrongPassword, goodURL + "_other", goodURL + "?nonsense=1"} {
			err := sqltest.Unmigrated(t, dsn).Migrate(t.Context())
			require.Equal(t, fault.Invalid, fault.KindOf(err), "%v", err)
			assert.NotContains(t, err.Error(), "hunter2")
			assert.NotContains(t, err.Error(), "\n")
		}
	})

	t.Run("a frozen server is an outage", func(t *testing.T) {
		server.Pause()
		assert.Equal(t, fault.Unavailable, fault.KindOf(ping()))
		assert.Error(t, db.Breaker().Err())
		assert.Equal(t, fault.Unavailable, fault.KindOf(sqltest.Unmigrated(t, goodURL+"?timeout=200ms").Migrate(t.Context())))
		server.Resume()
		testenv.Eventually(t, "the recovery", ping)
	})

	t.Run("a dead server is an outage, and a wrong password shows once it is back", func(t *testing.T) {
		err := db.Write(t.Context(), func(*sqldb.Tx) error { server.Kill(); return nil })
		assert.Equal(t, fault.Unavailable, fault.KindOf(err))
		good, bad := sqltest.Unmigrated(t, goodURL), sqltest.Unmigrated(t, wrongPassword)
		assert.Equal(t, fault.Unavailable, fault.KindOf(good.Migrate(t.Context())))
		assert.Equal(t, fault.Unavailable, fault.KindOf(bad.Migrate(t.Context())))

		server.Start()
		testenv.Eventually(t, "the recovery", ping)
		testenv.Eventually(t, "the migration", func() error { return good.Migrate(t.Context()) })
		testenv.Eventually(t, "the refusal", func() error {
			if err := bad.Migrate(t.Context()); fault.KindOf(err) != fault.Invalid {
				return fmt.Errorf("got %w", err)
			}
			return nil
		})
	})
}
