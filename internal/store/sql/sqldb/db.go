// Package sqldb is rollupd's connection to SQL: MySQL, MariaDB or an SQLite
// file, behind one small interface.
//
// It owns the settings that exactness and durability depend on, the schema's
// migrations, and the line between a fault of the connection, which is
// fault.Unavailable, and a fault of a statement.
package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"

	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/base/scratch"
)

// Querier runs statements, on a DB or inside a Tx.
type Querier interface {
	// Exec runs a statement that returns no rows.
	Exec(ctx context.Context, query string, args ...any) (sql.Result, error)
	// Query calls row for each row of the result, and stops at its first error.
	Query(ctx context.Context, query string, args []any, row func(*sql.Rows) error) error
	// MySQL tells the dialect: MySQL and MariaDB, or else SQLite.
	MySQL() bool
}

// DB is a database. It is safe for concurrent use.
type DB struct {
	// Writers have their own pool, so that long reads cannot starve them.
	writers, readers *sql.DB

	server *mysql.Config // nil on SQLite
	path   string        // empty on MySQL
	// Scratch is where work on the database puts what does not fit in memory.
	Scratch scratch.Dir

	// breaker is open while the server is out of reach, and writable while it is read-only.
	breaker, writable *outage.Breaker
	primary           primary
	disk              disk

	migrated atomic.Bool
	// statementBytes bounds the values of one INSERT. Migrate sets it.
	statementBytes atomic.Int64
}

// Open prepares the database that dsn names, which is a DSN of the Go MySQL
// driver or a mysql:// URL. An empty dsn means SQLite in dataDir. Open does not
// dial, and every call fails with fault.Unavailable until Migrate has succeeded.
func Open(dsn, dataDir string, log *slog.Logger) (*DB, error) {
	db := &DB{breaker: outage.New("SQL", log), writable: outage.New("SQL", log), Scratch: scratch.Dir(dataDir)}
	var err error
	if dsn == "" {
		err = db.openSQLite(dataDir)
	} else {
		err = db.openMySQL(dsn)
	}
	if err != nil {
		return nil, err
	}
	return db, nil
}

// Kind is "mysql" or "sqlite".
func (db *DB) Kind() string {
	if db.MySQL() {
		return "mysql"
	}
	return "sqlite"
}

// MySQL reports whether the database is MySQL or MariaDB.
func (db *DB) MySQL() bool { return db.server != nil }

// Breaker knows whether the database is reachable.
func (db *DB) Breaker() *outage.Breaker { return db.breaker }

// Writable returns nil unless the database is known to be out of reach or read-only.
// Reads go on while it is read-only.
func (db *DB) Writable() error { return cmp.Or(db.breaker.Err(), db.writable.Err()) }

// Health is Writable, and also tells of a disk that has just been refusing writes.
func (db *DB) Health() error { return cmp.Or(db.Writable(), db.disk.err()) }

// Migrated reports whether Migrate has succeeded.
func (db *DB) Migrated() bool { return db.migrated.Load() }

// Close closes every connection.
func (db *DB) Close() error {
	// The last SQLite connection folds the WAL into the file, so it must be the writer.
	return errors.Join(db.readers.Close(), db.writers.Close())
}

// Exec runs one statement in a transaction of its own.
func (db *DB) Exec(ctx context.Context, query string, args ...any) (sql.Result, error) {
	var result sql.Result
	err := db.write(ctx, func() error {
		return db.call(ctx, func() (err error) {
			result, err = db.writers.ExecContext(ctx, query, args...)
			return err
		})
	})
	return result, err
}

// Query runs one read, and calls row for each row of its result.
func (db *DB) Query(ctx context.Context, query string, args []any, row func(*sql.Rows) error) error {
	return eachRow(ctx, db.call, db.readers.QueryContext, query, args, row)
}

// Row scans the first row of a query into dest, and reports whether there was one.
func Row(ctx context.Context, q Querier, query string, args []any, dest ...any) (found bool, err error) {
	err = q.Query(ctx, query, args, func(rows *sql.Rows) error {
		if found {
			return nil
		}
		found = true
		return rows.Scan(dest...)
	})
	return found, err
}

// Changed runs a statement and returns the number of rows that it changed. On
// MySQL a row that keeps all its values does not count, and on SQLite it does,
// so a fenced update must always change a column.
func Changed(ctx context.Context, q Querier, query string, args ...any) (int64, error) {
	result, err := q.Exec(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// eachRow keeps row outside of call: what row returns, and how long it takes,
// say nothing about the database.
func eachRow(
	ctx context.Context,
	call func(context.Context, func() error) error,
	open func(context.Context, string, ...any) (*sql.Rows, error),
	query string, args []any, row func(*sql.Rows) error,
) error {
	var rows *sql.Rows
	if err := call(ctx, func() (err error) {
		rows, err = open(ctx, query, args...) //nolint:rowserrcheck // it is checked below
		return err
	}); err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows); err != nil {
			return err
		}
	}
	if rows.Err() != nil {
		return call(ctx, rows.Err)
	}
	return nil
}
