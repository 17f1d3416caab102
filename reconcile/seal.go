package reconcile

import (
	"context"
	"sync"
	"time"

	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/pipeline/watch"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// A series with few new postings is sealed only this often, so that its runs are larger.
var smallRunRest = pace.Rule{Times: 10, Least: 5 * time.Second, Most: time.Minute}

// seals holds the series whose ids should be sealed into runs.
type seals struct {
	urgent, waiting watch.Set
	sealNow         pace.Signal
	// smallAt is when the waiting series have their next turn.
	smallAt time.Time
	// sealed has how far each series' runs reached at its last step.
	sealed sync.Map
}

// noteRow is told of a series' row by each checkpoint and by the sweep.
func (r *Reconciler) noteRow(row *sqlstore.Series, restoring bool) {
	if row.LooseBlocks >= mergeBlocks {
		r.loose.Add(row.SignCode)
	}
	policy, unsealed := r.Catalog.Retention(row.SignCode).IDs, row.Tally.Postings
	// A restore may be waiting for runs that have been deleted since.
	if sealed, known := r.sealed.Load(row.SignCode); known && !restoring && sealed.(int64) <= unsealed {
		unsealed -= sealed.(int64)
	}
	switch {
	case unsealed >= policy.UrgentRun():
		r.urgent.Add(row.SignCode)
		r.sealNow.Send()
	case unsealed >= policy.LeastRun():
		r.waiting.Add(row.SignCode)
	}
}

const sealing = "index the ids of"

// seal is woken by checkpoints, since a log grows until its runs are there.
func (r *Reconciler) seal(ctx context.Context) {
	if r.smallAt.IsZero() {
		r.smallAt = time.Now().Add(smallRunRest.Least)
	}
	if r.urgent.Empty() && (r.waiting.Empty() || time.Now().Before(r.smallAt)) {
		return
	}
	r.locked(ctx, "seal", func() {
		var sealer ledger.Sealer
		// Series take turns step by step, so that a long merge holds up no other.
		for more := true; more && ctx.Err() == nil && r.storesUp(); {
			urgent := r.due(&r.urgent, sealing)
			r.sealEach(ctx, &sealer, urgent, true)
			more = len(urgent) > 0
			if started := time.Now(); !started.Before(r.smallAt) {
				r.sealEach(ctx, &sealer, r.due(&r.waiting, sealing), false)
				r.smallAt, more = time.Now().Add(smallRunRest.After(time.Since(started))), true
			}
		}
	})
}

func (r *Reconciler) sealEach(ctx context.Context, sealer *ledger.Sealer, signCodes []string, patient bool) {
	for _, signCode := range signCodes {
		worked, err := r.sealStep(ctx, sealer, signCode, patient)
		r.note(ctx, sealing, signCode, r.MendRuns(ctx, signCode, err))
		switch {
		case worked && err == nil:
			r.urgent.Add(signCode) // a merge may follow
		case patient || err != nil:
			r.waiting.Add(signCode)
		}
	}
}

func (r *Reconciler) sealStep(ctx context.Context, sealer *ledger.Sealer, signCode string, patient bool) (worked bool, err error) {
	var step *ledger.Step
	var postings int64
	policy := r.Catalog.Retention(signCode).IDs
	if err := r.RequirePaired(ctx); err != nil {
		return false, err
	}
	err = r.DB.Read(ctx, func(tx *sqldb.Tx) error {
		row, err := sqlstore.GetSeries(ctx, tx, signCode)
		if err == nil && row != nil {
			postings = row.Tally.Postings
			step, err = sealer.Next(ctx, ledger.In(tx, signCode), &row.Tally, policy, patient, r.Now())
		}
		return err
	})
	if err != nil || step == nil {
		return false, err
	}
	if !step.Empty() {
		if err := r.DB.Write(ctx, func(tx *sqldb.Tx) error { return step.Write(ctx, tx) }); err != nil {
			return false, err
		}
	}
	r.sealed.Store(signCode, step.Sealed)
	var progress redis.Progress
	if postings-step.Sealed > ids.MaxLog {
		progress = redis.Progress{Done: step.Sealed, Total: postings}
	}
	r.Scripts.SetProgress(ctx, redis.Indexing, signCode, progress)
	return !step.Empty(), nil
}
