package sqldb

import (
	"context"
	"database/sql"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rollupd/rollupd/internal/base/scratch"
)

const deadlockTries = 8

// Tx is an open transaction, for one goroutine. Once a statement has failed,
// every later one and the commit fail with the same error: after a deadlock
// MySQL would run them outside the transaction.
type Tx struct {
	db     *DB
	tx     *sql.Tx
	failed error
	// prepared has statements by their text.
	prepared map[string]*sql.Stmt
	// unprepared means that the server has no room for more of those.
	unprepared bool
}

// Write runs fn in one transaction, which any error rolls back. It is READ
// COMMITTED on MySQL, and the only writer on SQLite. fn runs again after a
// deadlock or a switchover, and must not write through the DB itself.
//
// A commit that fails with fault.Unavailable may still have happened.
func (db *DB) Write(ctx context.Context, fn func(tx *Tx) error) error {
	return db.write(ctx, func() error {
		return db.transact(ctx, db.writers, sql.TxOptions{Isolation: sql.LevelReadCommitted}, fn)
	})
}

// Read runs fn on one snapshot, taken at its first statement. It never waits
// for a writer. MySQL ends a snapshot that runs no statement for a minute.
func (db *DB) Read(ctx context.Context, fn func(tx *Tx) error) error {
	return db.transact(ctx, db.readers, sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}, fn)
}

func (db *DB) transact(ctx context.Context, pool *sql.DB, options sql.TxOptions, fn func(*Tx) error) error {
	tx := &Tx{db: db, prepared: map[string]*sql.Stmt{}}
	if err := db.call(ctx, func() (err error) {
		tx.tx, err = pool.BeginTx(ctx, &options)
		return err
	}); err != nil {
		return err
	}
	defer func() { _ = tx.tx.Rollback() }() // harmless after a commit
	if err := fn(tx); err != nil {
		return err
	}
	return tx.call(ctx, tx.tx.Commit)
}

// write makes the tries of one write.
func (db *DB) write(ctx context.Context, attempt func() error) error {
	if err := db.writable.Err(); err != nil {
		return err
	}
	err := redoOnDeadlock(ctx, attempt)
	if refusedAsReadOnly(err) {
		// After a switchover, a new connection reaches the new primary.
		db.primary.retireAll()
		err = redoOnDeadlock(ctx, attempt)
	}
	switch {
	case err == nil:
		db.disk.wrote()
	case isReadOnly(err):
		return db.writable.Do(func() error { return err })
	}
	return err
}

func redoOnDeadlock(ctx context.Context, attempt func() error) error {
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval = 5 * time.Millisecond
	var last error
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		last = attempt()
		if serverSaid(last, deadlock) {
			return struct{}{}, last
		}
		return struct{}{}, nil
	}, backoff.WithBackOff(pause), backoff.WithMaxTries(deadlockTries))
	if err != nil {
		return err
	}
	return last
}

// MySQL reports whether the database is MySQL or MariaDB.
func (tx *Tx) MySQL() bool { return tx.db.MySQL() }

// Scratch is that of the database.
func (tx *Tx) Scratch() scratch.Dir { return tx.db.Scratch }

// ForUpdate is the suffix of a SELECT that locks the rows it reads. It is empty
// on SQLite, where the writer is alone.
func (tx *Tx) ForUpdate() string {
	if tx.MySQL() {
		return " FOR UPDATE"
	}
	return ""
}

// Exec runs a statement that returns no rows.
func (tx *Tx) Exec(ctx context.Context, query string, args ...any) (sql.Result, error) {
	var result sql.Result
	err := tx.call(ctx, func() (err error) {
		result, err = tx.tx.ExecContext(ctx, query, args...)
		return err
	})
	return result, err
}

// Query calls row for each row of the result. row must not use tx, whose one
// connection is busy with the result.
func (tx *Tx) Query(ctx context.Context, query string, args []any, row func(*sql.Rows) error) error {
	return eachRow(ctx, tx.call, tx.tx.QueryContext, query, args, row)
}

func (tx *Tx) call(ctx context.Context, do func() error) error {
	if tx.failed == nil {
		tx.failed = tx.db.call(ctx, do)
	}
	return tx.failed
}
