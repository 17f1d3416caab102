package sqldb

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/database"

	"github.com/rollupd/rollupd/internal/base/fault"
)

// MySQL commits each DDL statement at once, so every step must be safe to repeat.
//
//go:embed migrations
var migrations embed.FS

const (
	versionTable     = "schema_versions"
	migrationTimeout = 10 * time.Minute
	// maxStatementBytes bounds an INSERT even where the server allows more. The driver
	// builds a larger one by growing a new buffer.
	maxStatementBytes = 1 << 20
)

// Migrate creates the database if it is missing, and brings its schema up to
// date. Nodes may race to do so.
//
// An error of kind fault.Unavailable means that the server is down, and a later
// call may succeed. Any other needs an operator: a wrong password, a missing
// privilege, a damaged file or ErrNewerFormat.
func (db *DB) Migrate(ctx context.Context) error {
	err := db.guard(ctx, func() error {
		if db.MySQL() {
			return db.migrateMySQL(ctx)
		}
		db.statementBytes.Store(maxStatementBytes)
		if err := db.upgrade(ctx, goose.DialectSQLite3, db.writers); err != nil {
			return fmt.Errorf("%s: %w", db.path, err)
		}
		return nil
	})
	if err == nil {
		db.migrated.Store(true)
	} else if errors.Is(err, errConnect) && fault.KindOf(err) == fault.Internal {
		return fault.New(fault.Invalid, "%w; check the user, password, database and parameters in --mysql", err)
	}
	return err
}

func (db *DB) migrateMySQL(ctx context.Context) error {
	cfg := db.server.Clone()
	cfg.ReadTimeout = migrationTimeout
	pool, err := mysqlPool(cfg, 1)
	if err != nil {
		return err
	}
	defer pool.Close()

	if err := pool.PingContext(ctx); serverSaid(err, unknownDatabase) {
		if err := db.createDatabase(ctx); err != nil {
			return fmt.Errorf("the database %q does not exist and could not be created; create it, or grant CREATE: %w", cfg.DBName, err)
		}
	} else if err != nil {
		return err
	}
	var packet int64
	if err := pool.QueryRowContext(ctx, "SELECT @@max_allowed_packet").Scan(&packet); err != nil {
		return err
	}
	db.statementBytes.Store(min(packet*3/4, maxStatementBytes))

	// A lock's name is at most 64 characters, and is shared by the whole server.
	digest := sha256.Sum256([]byte(cfg.DBName))
	lock := schemaLock(fmt.Sprintf("rollupd-schema-%x", digest[:16]))
	return db.upgrade(ctx, goose.DialectMySQL, pool, goose.WithSessionLocker(lock))
}

func (db *DB) createDatabase(ctx context.Context) error {
	cfg := db.server.Clone()
	cfg.DBName = ""
	pool, err := mysqlPool(cfg, 1)
	if err != nil {
		return err
	}
	defer pool.Close()
	_, err = pool.ExecContext(ctx, "CREATE DATABASE IF NOT EXISTS "+quote(db.server.DBName)+" CHARACTER SET utf8mb4 COLLATE utf8mb4_bin")
	return err
}

func (db *DB) upgrade(ctx context.Context, dialect goose.Dialect, pool *sql.DB, options ...goose.ProviderOption) error {
	files, err := fs.Sub(migrations, "migrations/"+db.Kind())
	if err != nil {
		return err
	}
	options = append(options, goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true), goose.WithGoMigrations(db.packGroups()))
	provider, err := goose.NewProvider(dialect, pool, files, options...)
	if err != nil {
		return err
	}
	// Unlike Up, this takes the lock before it touches the version table.
	found, err := provider.GetDBVersion(ctx)
	if err != nil {
		return fmt.Errorf("read the schema's version: %w", err)
	}
	sources := provider.ListSources()
	known := sources[len(sources)-1].Version
	if found > known {
		return fmt.Errorf("%w: its schema is version %d and this program knows up to %d; upgrade rollupd", ErrNewerFormat, found, known)
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate the schema: %w", err)
	}
	return nil
}

// schemaLock is a named lock of MySQL, held by the connection that migrates.
type schemaLock string

func (name schemaLock) SessionLock(ctx context.Context, conn *sql.Conn) error {
	for held := false; !held; {
		if err := conn.QueryRowContext(ctx, "SELECT COALESCE(GET_LOCK(?, 5), 0)", string(name)).Scan(&held); err != nil {
			return err
		}
	}
	// goose creates its table, then its first row. A kill between the two would
	// leave a table that goose refuses for good.
	store, err := database.NewStore(database.DialectMySQL, versionTable)
	if err != nil {
		return err
	}
	applied, err := store.ListMigrations(ctx, conn)
	switch {
	case serverSaid(err, noSuchTable):
		return nil
	case err == nil && len(applied) == 0:
		return store.Insert(ctx, conn, database.InsertRequest{Version: 0})
	}
	return err
}

func (name schemaLock) SessionUnlock(ctx context.Context, conn *sql.Conn) error {
	_, err := conn.ExecContext(ctx, "DO RELEASE_LOCK(?)", string(name))
	return err
}
