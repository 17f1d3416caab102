package reconcile

import (
	"context"
	"time"

	"github.com/rollupd/rollupd/internal/ledger"
	"github.com/rollupd/rollupd/internal/pace"
	"github.com/rollupd/rollupd/internal/sqldb"
	"github.com/rollupd/rollupd/internal/sqlstore"
)

const (
	mergeEvery = 15 * time.Second
	// A series is merged once it has this many new small blocks.
	mergeBlocks = 8
	// Merging rests this many times as long as it works.
	mergeRest = 10
)

// merge joins small ledger blocks, so that a trickle of events takes about as much
// disk as a flood.
func (r *Reconciler) merge(ctx context.Context) {
	if !r.storesUp() {
		return
	}
	r.locked(ctx, "merge", func() {
		rows, err := sqlstore.SeriesWithLooseBlocks(ctx, r.DB, mergeBlocks)
		r.Troubles.Note(ctx, "find ledger blocks to merge", "", err)
		for _, row := range rows {
			started := time.Now()
			err := r.DB.Write(ctx, func(tx *sqldb.Tx) error { return mergeSeries(ctx, tx, row.SignCode) })
			if r.note(ctx, "merge the ledger of", row.SignCode, err); !pace.Sleep(ctx, mergeRest*time.Since(started)) {
				return
			}
		}
	})
}

func mergeSeries(ctx context.Context, tx *sqldb.Tx, signCode string) error {
	rows, err := sqlstore.LockFreeSeries(ctx, tx, []string{signCode})
	row := rows[signCode]
	if err != nil || row == nil || row.Err != nil {
		return err
	}
	more, err := ledger.In(tx, signCode).Merge(ctx)
	if err != nil || more {
		return err
	}
	row.LooseBlocks = 0
	return sqlstore.SaveProgress(ctx, tx, row)
}
