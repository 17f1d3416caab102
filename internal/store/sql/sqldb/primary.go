package sqldb

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"
)

// recheckAfter is how long a connection can stay on a demoted server, if nothing
// else in this process finds out.
const recheckAfter = time.Second

var errReadOnly = errors.New("has read_only set")

// primary keeps both pools on the server that takes writes. A switchover moves the
// address and leaves open connections where they are, on what is now a replica. So
// a connection asks again before it is reused, and is replaced if it is read-only.
type primary struct {
	// found counts the connections made to a writable server. Each may be a new
	// one, whose writes no read must miss, so all older connections ask again.
	found atomic.Int64
	// refusals counts the writes refused as read-only. Each ends all older connections.
	refusals atomic.Int64
}

func (p *primary) retireAll() { p.refusals.Add(1) }

// follower makes the connections of one pool. Where the address itself leads to a
// read-only server, it still connects readers.
type follower struct {
	boundedConnector
	primary *primary
	writes  bool
}

func (f follower) Connect(ctx context.Context) (driver.Conn, error) {
	c := &followingConn{follower: f, refusals: f.primary.refusals.Load()}
	conn, err := f.boundedConnector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	c.driverConn = conn.(driverConn)
	err = c.check(ctx)
	switch {
	case err == nil:
		c.found = f.primary.found.Add(1)
	case f.writes || !errors.Is(err, errReadOnly):
		_ = conn.Close()
		return nil, err
	}
	return c, nil
}

// driverConn is all that database/sql uses of the driver's connection.
type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

type followingConn struct {
	driverConn
	follower follower

	// What primary had counted at the last check, and at the dial.
	found, refusals int64
	checkedAt       time.Time
}

// ResetSession is called before each reuse. ErrBadConn makes the pool take another.
func (c *followingConn) ResetSession(ctx context.Context) error {
	if err := c.driverConn.ResetSession(ctx); err != nil {
		return err
	}
	p := c.follower.primary
	current := c.found == p.found.Load() && time.Since(c.checkedAt) < recheckAfter
	if c.refusals != p.refusals.Load() || !current && c.check(ctx) != nil {
		return driver.ErrBadConn
	}
	return nil
}

// check does not wait for a refusal, which an account with all privileges never gets.
func (c *followingConn) check(ctx context.Context) error {
	cfg := c.follower.cfg
	c.found, c.checkedAt = c.follower.primary.found.Load(), time.Now()
	ctx, cancel := context.WithTimeout(ctx, cfg.Timeout)
	defer cancel()
	values, err := ask(ctx, c.driverConn, "SELECT @@read_only, @@innodb_read_only")
	if err != nil {
		// Callers must not take a timeout for the end of their own context.
		return fmt.Errorf("%w to MySQL at %s: %s", errConnect, cfg.Addr, err.Error())
	}
	if slices.ContainsFunc(values, func(value string) bool { return value != "0" && value != "OFF" }) {
		return fmt.Errorf("MySQL at %s %w", cfg.Addr, errReadOnly)
	}
	return nil
}

// ask returns every value of a small result, as text.
func ask(ctx context.Context, conn driver.Conn, query string) (values []string, err error) {
	rows, err := conn.(driver.QueryerContext).QueryContext(ctx, query, nil)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	row := make([]driver.Value, len(rows.Columns()))
	for {
		if err := rows.Next(row); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		for _, value := range row {
			if text, isText := value.([]byte); isText {
				value = string(text)
			}
			values = append(values, fmt.Sprint(value))
		}
	}
}
