package reconcile

import (
	"context"

	"github.com/rollupd/rollupd/internal/pipeline/watch"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/scripts"
)

// Each second the sweep takes one page. After a gap it takes all.
const sweepPage = 128

// sweeper is how far the comparison of Redis with SQL has got.
type sweeper struct {
	after string
	// gaps is the watcher's count at the last whole sweep.
	gaps int64
	// unknown has the series that Redis has and the catalog does not.
	unknown watch.Set
}

// sweep finds the series that Redis has lost, or has an old state of, although
// nothing new has come for them.
func (r *Reconciler) sweep(ctx context.Context) {
	if !r.storesUp() {
		return
	}
	gaps := r.Watcher.Gaps()
	if gaps == r.gaps {
		// Asking for the lock would cost as much as a page.
		r.sweepOn(ctx, gaps)
	} else {
		r.locked(ctx, "sweep", func() { r.after = ""; r.sweepOn(ctx, gaps) })
	}
}

func (r *Reconciler) sweepOn(ctx context.Context, gaps int64) {
	err := r.sweepPage(ctx)
	for gaps != r.gaps && err == nil && r.after != "" && r.Watcher.Gaps() == gaps {
		err = r.sweepPage(ctx)
	}
	if err == nil && r.storesUp() {
		r.gaps, err = gaps, r.sweepUnknown(ctx)
	}
	r.Troubles.Note(ctx, "compare Redis with SQL", "", err)
}

func (r *Reconciler) sweepPage(ctx context.Context) error {
	rows, err := sqlstore.SeriesAfter(ctx, r.DB, r.after, sweepPage)
	if err != nil {
		return err
	}
	signCodes := make([]string, len(rows))
	for i, row := range rows {
		signCodes[i] = row.SignCode
		r.noteLoose(row.SignCode, row.LooseBlocks)
	}
	var doubtful []*sqlstore.Series
	for i, peek := range r.Watcher.Look(ctx, signCodes) {
		if row := rows[i]; atRest(peek, row) {
			r.note(ctx, "restore", row.SignCode, nil)
		} else {
			doubtful = append(doubtful, row)
		}
	}
	scripts.ForEach(len(doubtful), func(i int) { r.verify(ctx, doubtful[i].SignCode, doubtful[i]) })
	if r.after = ""; len(rows) == sweepPage {
		r.after = rows[sweepPage-1].SignCode
	}
	return ctx.Err()
}

// atRest says whether Redis has a series whole, at SQL's checkpoint, with no work left.
func atRest(peek scripts.Peek, row *sqlstore.Series) bool {
	return peek.State != nil && peek.State.Checkpoint == row.Checkpoint && peek.Waiting == 0 && peek.Blocks == 0 && !row.Deleted
}

func (r *Reconciler) sweepUnknown(ctx context.Context) error {
	signCodes := r.unknown.Take()
	rows, err := sqlstore.ReadSeries(ctx, r.DB, signCodes)
	if err == nil {
		scripts.ForEach(len(signCodes), func(i int) { r.verify(ctx, signCodes[i], rows[signCodes[i]]) })
	}
	return err
}

func (r *Reconciler) verify(ctx context.Context, signCode string, row *sqlstore.Series) {
	left, err := r.Verify(ctx, signCode, row)
	if r.note(ctx, "restore", signCode, err); left {
		r.changed.Add(signCode)
	}
}
