package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"

	"github.com/go-sql-driver/mysql"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/rollupd/rollupd/internal/base/fault"
)

var (
	// ErrNewerFormat means that a later version of rollupd wrote the schema.
	ErrNewerFormat = errors.New("the database was written by a newer rollupd")
	// ErrBusy is inside a fault.Unavailable when the database is up, and another
	// transaction held a row for too long. Work on other rows can go on.
	ErrBusy = errors.New("another transaction holds the rows")
)

// Error numbers of MySQL and MariaDB.
const (
	diskFull               = 1021
	tooManyConnections     = 1040
	badHandshake           = 1043
	notReady               = 1047
	unknownDatabase        = 1049
	shuttingDown           = 1053
	duplicateEntry         = 1062
	tableFull              = 1114
	noSuchTable            = 1146
	readError              = 1158
	readInterrupted        = 1159
	writeError             = 1160
	writeInterrupted       = 1161
	tooManyUserConnections = 1203
	lockWaitTimeout        = 1205
	deadlock               = 1213
	optionPrevents         = 1290
	queryInterrupted       = 1317
	tooManyPrepared        = 1461
	readOnlyTransaction    = 1792
	readOnlyMode           = 1836
	connectionKilled       = 1927
	diskFullNoWait         = 3675
	idleTimeout            = 4031
)

// IsDuplicate reports whether an insert failed because its key is taken.
func IsDuplicate(err error) bool {
	if lite, ok := errors.AsType[*sqlite.Error](err); ok {
		return lite.Code() == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY || lite.Code() == sqlite3.SQLITE_CONSTRAINT_UNIQUE
	}
	return serverSaid(err, duplicateEntry)
}

// call makes one call to a migrated database.
func (db *DB) call(ctx context.Context, do func() error) error {
	if !db.migrated.Load() {
		if err := db.breaker.Err(); err != nil {
			return err
		}
		return fault.New(fault.Unavailable, "SQL has not been reached since this node started; try again shortly")
	}
	return db.guard(ctx, do)
}

// guard passes a call through the breaker, and gives its error a kind.
func (db *DB) guard(ctx context.Context, do func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := db.breaker.Do(func() error {
		err := do()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case isReadOnly(err):
			return err
		// Once the server has let this node in, a refusal to connect is an outage too.
		case connectionLost(err), db.migrated.Load() && errors.Is(err, errConnect):
			return fault.New(fault.Unavailable, "SQL is unreachable: %w", err)
		}
		return err
	})
	// These pass too, but the database still answers, so the breaker stays closed.
	switch {
	case serverSaid(err, lockWaitTimeout, deadlock), sqliteSaid(err, sqlite3.SQLITE_BUSY):
		return fault.New(fault.Unavailable, "SQL is busy: %w; try again shortly: %w", ErrBusy, err)
	case isReadOnly(err):
		return fault.New(fault.Unavailable, "SQL is read-only; make it writable, or point --mysql at the primary: %w", err)
	case sqliteSaid(err, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
		return db.disk.failed(db.path, err)
	case serverSaid(err, diskFull, diskFullNoWait, tableFull):
		return db.disk.failed("MySQL at "+db.server.Addr, err)
	}
	return err
}

func refusedAsReadOnly(err error) bool {
	return serverSaid(err, optionPrevents, readOnlyTransaction, readOnlyMode)
}

func isReadOnly(err error) bool { return refusedAsReadOnly(err) || errors.Is(err, errReadOnly) }

func connectionLost(err error) bool {
	if _, ok := errors.AsType[net.Error](err); ok {
		return true
	}
	for _, lost := range []error{driver.ErrBadConn, mysql.ErrInvalidConn, sql.ErrConnDone, io.EOF, io.ErrUnexpectedEOF} {
		if errors.Is(err, lost) {
			return true
		}
	}
	return serverSaid(err, tooManyConnections, badHandshake, notReady, shuttingDown, readError, readInterrupted,
		writeError, writeInterrupted, tooManyUserConnections, queryInterrupted, connectionKilled, idleTimeout)
}

func serverSaid(err error, numbers ...uint16) bool {
	reply, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, reply.Number)
}

func sqliteSaid(err error, codes ...int) bool {
	reply, ok := errors.AsType[*sqlite.Error](err)
	// The low byte of an extended code is the primary one.
	return ok && slices.Contains(codes, reply.Code()&0xff)
}
