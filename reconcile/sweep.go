package reconcile

import (
	"context"

	"github.com/rollupd/rollupd/internal/sqlstore"
	"github.com/rollupd/rollupd/internal/watch"
	"github.com/rollupd/rollupd/scripts"
)

// Each second the sweep takes one page, which costs about 0.5% of a core. After
// a gap it takes all.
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
	r.locked(ctx, "sweep", func() {
		gaps := r.Watcher.Gaps()
		whole := gaps != r.gaps
		if whole {
			r.after = ""
		}
		err := r.sweepPage(ctx)
		for whole && err == nil && r.after != "" && r.Watcher.Gaps() == gaps {
			err = r.sweepPage(ctx)
		}
		if err == nil && r.storesUp() {
			r.gaps, err = gaps, r.sweepUnknown(ctx)
		}
		r.Troubles.Note(ctx, "compare Redis with SQL", "", err)
	})
}

func (r *Reconciler) sweepPage(ctx context.Context) error {
	rows, err := sqlstore.SeriesAfter(ctx, r.DB, r.after, sweepPage)
	if err != nil {
		return err
	}
	scripts.ForEach(len(rows), func(i int) { r.verify(ctx, rows[i].SignCode, rows[i]) })
	if r.after = ""; len(rows) == sweepPage {
		r.after = rows[sweepPage-1].SignCode
	}
	return ctx.Err()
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
	left, err := r.Saver.Verify(ctx, signCode, row)
	if r.note(ctx, "restore", signCode, err); left {
		r.changed.Add(signCode)
	}
}
