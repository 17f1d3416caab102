package audit

import (
	"context"
	"errors"
	"time"

	"github.com/rollupd/rollupd/internal/fault"
	"github.com/rollupd/rollupd/internal/ledger"
	"github.com/rollupd/rollupd/internal/series"
	"github.com/rollupd/rollupd/internal/sqldb"
	"github.com/rollupd/rollupd/internal/sqlstore"
)

const progressEvery = 200 * time.Millisecond

// Rebuild recomputes a series under the definition that waits for it.
//
// It is one transaction, so readers see the old totals until they see all the new
// ones, and a crash leaves the request for the next try. Meanwhile counting goes
// on in Redis under the old definition. None of that is saved or trimmed, so the
// restore that follows counts it again under the new one.
func (a *Auditor) Rebuild(ctx context.Context, signCode string) error {
	if err := a.saver.Save(ctx, signCode); a.stops(ctx, err) {
		return err
	}
	defer a.scripts.SetRebuildProgress(ctx, signCode, 0)
	var target series.ShapeKey
	err := a.inTurn(ctx, func() error {
		return a.db.Write(ctx, func(tx *sqldb.Tx) error {
			row, err := sqlstore.LockSeries(ctx, tx, signCode)
			if target = ""; err != nil || row == nil || row.Rebuild == "" {
				return err
			}
			target = row.Rebuild
			return a.rebuild(ctx, tx, row)
		})
	})
	switch {
	case err == nil && target != "":
		a.restorer.Rechained(ctx, signCode)
	case err != nil && target != "" && ctx.Err() == nil && fault.KindOf(err) != fault.Unavailable:
		err = a.db.Write(ctx, func(tx *sqldb.Tx) error { return giveUp(ctx, tx, signCode, target, err) })
	}
	return errors.Join(err, a.catalog.Refresh(ctx))
}

func (a *Auditor) rebuild(ctx context.Context, tx *sqldb.Tx, row *sqlstore.Series) error {
	logic, err := a.catalog.Logic(ctx, row.Rebuild)
	if err != nil {
		return err
	}
	if err := sqlstore.DeleteRollups(ctx, tx, row.SignCode); err != nil {
		return err
	}
	var shownAt time.Time
	progress := func(events int64) {
		if time.Since(shownAt) > progressEvery {
			shownAt = time.Now()
			a.scripts.SetRebuildProgress(ctx, row.SignCode, events)
		}
	}
	writes := sqlstore.NewWrites(tx)
	_, err = fold(ctx, tx, row, logic, sqlstore.Always, progress, func(window ledger.Window) error {
		for _, key := range window.Cells.Keys() {
			if err := writes.AddCell(ctx, row.SignCode, logic, key, window.Cells[key]); err != nil {
				return err
			}
		}
		return writes.Flush(ctx)
	})
	if err != nil {
		return err
	}
	row.Definition.Shape, row.Rebuild = logic.Shape, ""
	row.NoteChange(logic.Shifted(row.Tally.First).Sec)
	if err := sqlstore.SaveDefinition(ctx, tx, row); err != nil {
		return err
	}
	return a.restorer.Rechain(ctx, tx, row)
}

// giveUp keeps the old definition, and records why.
func giveUp(ctx context.Context, tx *sqldb.Tx, signCode string, target series.ShapeKey, cause error) error {
	row, err := sqlstore.LockSeries(ctx, tx, signCode)
	if err != nil || row == nil || row.Rebuild != target {
		return err
	}
	row.Rebuild, row.RebuildError = "", cause.Error()+"; the series keeps its definition and totals"
	if _, uncountable := errors.AsType[*ledger.EventError](cause); uncountable {
		row.RebuildError += ", so void that event or allow for it, and rebuild again"
	}
	return sqlstore.SaveDefinition(ctx, tx, row)
}
