package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // registers the driver

	"github.com/rollupd/rollupd/internal/base/durable"
	"github.com/rollupd/rollupd/internal/base/fault"
)

// FileName is the SQLite database's name in the data folder.
const FileName = "rollupd.db"

const (
	sqliteReaders     = 64
	sqliteIdleReaders = 8

	// Pragmas belong to a connection, so they go in the DSN. WAL with FULL is
	// the pair that keeps a commit through a loss of power, and on macOS only
	// with fullfsync. Even a reader syncs, if it is the last to close.
	sqliteCommon = "_pragma=busy_timeout(10000)&_pragma=synchronous(FULL)&_pragma=fullfsync(1)"
	// A transaction that takes the write lock late can fail despite the busy timeout.
	sqliteWriter = sqliteCommon + "&_pragma=journal_mode(WAL)&_pragma=journal_size_limit(67108864)&_pragma=cache_size(-16384)&_txlock=immediate"
	sqliteReader = sqliteCommon + "&_pragma=query_only(1)"
	sqliteCopier = sqliteCommon
)

func (db *DB) openSQLite(dataDir string) (err error) {
	if db.path, err = filepath.Abs(filepath.Join(dataDir, FileName)); err != nil {
		return err
	}
	if err := durable.MakeDir(filepath.Dir(db.path)); err != nil {
		return fmt.Errorf("create the data folder: %w", err)
	}
	// The file holds webhook secrets, and SQLite would create it readable by all.
	// O_EXCL keeps this off an open database, whose locks a close would drop.
	file, err := os.OpenFile(db.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		return fmt.Errorf("create the database: %w", err)
	}
	if db.writers, err = db.sqlitePool(sqliteWriter); err != nil {
		return err
	}
	db.writers.SetMaxOpenConns(1)
	if db.readers, err = db.sqlitePool(sqliteReader); err != nil {
		return errors.Join(err, db.writers.Close())
	}
	db.readers.SetMaxOpenConns(sqliteReaders)
	db.readers.SetMaxIdleConns(sqliteIdleReaders)
	return nil
}

func (db *DB) sqlitePool(settings string) (*sql.DB, error) {
	// A URI's path starts with a slash, on Windows too.
	path := "/" + strings.TrimPrefix(filepath.ToSlash(db.path), "/")
	return sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: settings}).String())
}

// CopyTo writes a consistent copy of an SQLite database to a new or empty file,
// while writers go on.
func (db *DB) CopyTo(ctx context.Context, path string) error {
	if db.MySQL() {
		return fault.New(fault.Conflict, "the database is MySQL; back it up with mysqldump, as docs/operations.md shows")
	}
	pool, err := db.sqlitePool(sqliteCopier)
	if err != nil {
		return err
	}
	defer pool.Close()
	return db.call(ctx, func() error {
		_, err := pool.ExecContext(ctx, "VACUUM INTO ?", path)
		return err
	})
}
