package reconcile

import (
	"context"
	"time"

	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

const (
	mergeEvery = 15 * time.Second
	// A series is merged once it has this many new small blocks.
	mergeBlocks = 8
)

var mergeRest = pace.Rule{Times: 10, Most: time.Minute}

// mergeLedgers joins small ledger blocks, so that a trickle of events takes about as much
// disk as a flood.
func (r *Reconciler) mergeLedgers(ctx context.Context) {
	if r.loose.Empty() {
		return
	}
	r.locked(ctx, "merge", func() {
		for _, signCode := range r.loose.Take() {
			started := time.Now()
			var done bool
			err := r.DB.Write(ctx, func(tx *sqldb.Tx) (err error) {
				done, err = mergeSeries(ctx, tx, signCode)
				return err
			})
			if !done || err != nil {
				r.loose.Add(signCode)
			}
			r.note(ctx, "merge the ledger of", signCode, err)
			if !pace.Sleep(ctx, mergeRest.After(time.Since(started))) {
				return
			}
		}
	})
}

func mergeSeries(ctx context.Context, tx *sqldb.Tx, signCode string) (done bool, err error) {
	rows, err := sqlstore.LockFreeSeries(ctx, tx, []string{signCode})
	row := rows[signCode]
	if err != nil || row == nil || row.Err != nil || row.LooseBlocks < mergeBlocks {
		return true, err // the sweep meets a held row again
	}
	more, err := ledger.In(tx, signCode).Merge(ctx)
	if err != nil || more {
		return false, err
	}
	row.LooseBlocks = 0
	return true, sqlstore.SaveProgress(ctx, tx, row)
}
