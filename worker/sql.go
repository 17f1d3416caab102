package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/internal/store/totals"
	"github.com/rollupd/rollupd/scripts"
)

// leavePool sends the turn's writes, and leaves the hot pool, which is for work that
// does not wait.
func (t *turn) leavePool(ctx context.Context) {
	t.send(ctx)
	t.scheduler.leavePool(t.ticket)
}

// leaveRedis also waits for the writes.
func (t *turn) leaveRedis(ctx context.Context) error {
	t.leavePool(ctx)
	return t.flush(ctx)
}

// inSQL runs read on a snapshot.
func (t *turn) inSQL(ctx context.Context, read func(tx *sqldb.Tx) error) error {
	if err := t.leaveRedis(ctx); err != nil {
		return err
	}
	if err := t.RequirePaired(ctx); err != nil {
		return err
	}
	return t.DB.Read(ctx, read)
}

// inTotals runs read on the saved buckets.
func (t *turn) inTotals(ctx context.Context, read func(*sqldb.Tx, *totals.View) error) error {
	return t.inSQL(ctx, func(tx *sqldb.Tx) error {
		row, err := sqlstore.GetSeries(ctx, tx, t.signCode)
		if err != nil || row == nil {
			return cmp.Or(err, scripts.ErrConflict)
		}
		return read(tx, totals.In(tx, row, t.logic, nil))
	})
}

// inSavedSQL runs read on a snapshot that has all that Redis has counted, so that
// SQL alone can answer.
func (t *turn) inSavedSQL(ctx context.Context, read func(tx *sqldb.Tx) error) error {
	return t.inSavedTotals(ctx, func(tx *sqldb.Tx, _ *totals.View) error { return read(tx) })
}

// inSavedTotals is inSavedSQL with the buckets.
func (t *turn) inSavedTotals(ctx context.Context, read func(*sqldb.Tx, *totals.View) error) error {
	if err := t.leaveRedis(ctx); err != nil {
		return err
	}
	if !t.saved && t.opening.Saved < t.state.Seq {
		if err := t.Save(ctx, t.signCode); err != nil {
			return err
		}
	}
	t.saved = true
	var row *sqlstore.Series
	err := t.inSQL(ctx, func(tx *sqldb.Tx) (err error) {
		if row, err = sqlstore.GetSeries(ctx, tx, t.signCode); err != nil {
			return err
		}
		if row == nil || row.Checkpoint != t.state.Checkpoint {
			return scripts.ErrConflict
		}
		return read(tx, totals.In(tx, row, t.logic, nil))
	})
	if errors.Is(err, scripts.ErrConflict) {
		if _, err := t.Verify(ctx, t.signCode, row); err != nil {
			return fmt.Errorf("compare Redis with SQL: %w", err)
		}
	}
	return err
}
