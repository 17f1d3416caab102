package checkpoint

import (
	"cmp"
	"context"
	"errors"

	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/internal/store/totals"
	"github.com/rollupd/rollupd/scripts"
)

// A checkpoint merges a series' log itself while that is too short to be worth
// putting off, and once it is as long as a read should have to lay over the pages.
const (
	shortLog = 8 << 10
	longLog  = 40 << 20
)

// addChanges merges a checkpoint's changes, or appends them to the series' log.
func (s *Stores) addChanges(ctx context.Context, tx *sqldb.Tx, writes *sqlstore.Writes, j *job, changes [][]byte) (err error) {
	view := totals.In(tx, j.row, j.logic, changes)
	if !j.logic.Logged() {
		j.patch, err = view.OwnPatch(ctx)
		return err
	}
	size := j.row.Logged
	for _, change := range changes {
		size += int64(len(change))
	}
	switch {
	case j.row.Logged >= longLog:
		return s.merge(ctx, tx, writes, j, view, sqlstore.WaitForLock)
	case size <= shortLog:
		if err := s.merge(ctx, tx, writes, j, view, sqlstore.SkipLocked); !errors.Is(err, totals.ErrHeld) {
			return err
		}
	}
	edits := 0
	if err := j.logic.EachEdit(changes, func(stats.Edit) error { edits++; return nil }); err != nil {
		return err
	}
	if j.logic.Kind != stats.Unique {
		j.patch, err = view.OwnPatch(ctx)
	}
	writes.AddChanges(j.row, changes, edits)
	return err
}

func (s *Stores) merge(ctx context.Context, tx *sqldb.Tx, writes *sqlstore.Writes, j *job, view *totals.View, lock sqlstore.Lock) (err error) {
	watch := s.watch(tx, j)
	if err := view.MergeGroups(ctx, writes, lock, func(key stats.Key, cell *stats.Cell) error { return watch.add(ctx, key, cell) }); err != nil {
		return err
	}
	if j.patch, err = view.OwnPatch(ctx); err != nil {
		return err
	}
	if err := watch.flush(ctx); err != nil || j.row.Logged == 0 {
		return err
	}
	return sqlstore.DeleteChanges(ctx, tx, j.row)
}

// MergeLog merges a series' log into its buckets. It waits for no other transaction.
func (s *Stores) MergeLog(ctx context.Context, signCode string) error {
	return s.DB.Write(ctx, func(tx *sqldb.Tx) error {
		rows, err := sqlstore.LockFreeSeries(ctx, tx, []string{signCode})
		if err != nil || len(rows) == 0 {
			return cmp.Or(err, scripts.ErrBusy)
		}
		j := &job{signCode: signCode, row: rows[signCode], before: rows[signCode].Tally}
		if j.row.Err != nil {
			return j.row.Err
		}
		if j.logic, err = s.Catalog.Logic(ctx, j.row.Definition.Key()); err != nil {
			return err
		}
		writes := sqlstore.NewWrites(tx)
		if err := s.merge(ctx, tx, writes, j, totals.In(tx, j.row, j.logic, nil), sqlstore.SkipLocked); err != nil {
			return err
		}
		return s.finish(ctx, tx, writes, []*job{j})
	})
}
