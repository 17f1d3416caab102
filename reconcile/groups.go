package reconcile

import (
	"cmp"
	"context"
	"time"

	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/internal/store/totals"
)

const (
	mergingLog = "merge the changes of"
	publishing = "publish the groups of"
	// publishRows is a transaction of about 50 ms, which is how long it holds SQLite's one writer.
	publishRows = 4000
	// floodMerge is the least time between merges during a flood.
	floodMerge = 3 * time.Second
)

// During a flood, merging and publishing each rest for this long after their work.
// The next merge then writes each page once for more events.
var floodRest = pace.Rule{Times: 9, Most: time.Minute}

// groups paces the way of groups' changes from the log to group_rollups.
type groups struct {
	// mergedAt is when the logs were last looked at, and mergeTook how long that took.
	mergedAt   time.Time
	mergeTook  time.Duration
	publishNow pace.Signal
}

func (r *Reconciler) mergeLogs(ctx context.Context) {
	if rest := time.Since(r.mergedAt); rest < time.Second || r.flooded() && rest < max(floodRest.After(r.mergeTook), floodMerge) {
		return
	}
	started := time.Now()
	defer func() { r.mergedAt, r.mergeTook = time.Now(), time.Since(started) }()
	signCodes, err := sqlstore.SeriesWithChanges(ctx, r.DB)
	r.Troubles.Note(ctx, "find the changes to merge", "", err)
	if len(signCodes) == 0 {
		return
	}
	r.locked(ctx, "merge-logs", func() {
		for _, signCode := range signCodes {
			if r.Troubles.Due(mergingLog, signCode) {
				r.note(ctx, mergingLog, signCode, r.MergeLog(ctx, signCode))
				r.publishNow.Send()
			}
		}
	})
}

// publish fills group_rollups. The series take turns step by step, and one that gets
// rows meanwhile joins them.
func (r *Reconciler) publish(ctx context.Context) {
	rounds := map[string]totals.Round{}
	r.addRounds(ctx, rounds)
	if len(rounds) == 0 {
		return
	}
	r.locked(ctx, "publish", func() {
		for listedAt := time.Now(); len(rounds) > 0 && ctx.Err() == nil && r.storesUp(); {
			for _, round := range rounds {
				started := time.Now()
				r.publishStep(ctx, rounds, round)
				if r.flooded() {
					pace.Sleep(ctx, floodRest.After(time.Since(started)))
				}
			}
			if time.Since(listedAt) > time.Second {
				r.addRounds(ctx, rounds)
				listedAt = time.Now()
			}
		}
	})
}

func (r *Reconciler) addRounds(ctx context.Context, rounds map[string]totals.Round) {
	waiting, err := sqlstore.WaitingBuckets(ctx, r.DB)
	r.Troubles.Note(ctx, "find the groups to publish", "", err)
	for signCode, buckets := range waiting {
		if _, begun := rounds[signCode]; !begun && err == nil && r.Troubles.Due(publishing, signCode) {
			rounds[signCode] = totals.NewRound(signCode, buckets)
		}
	}
}

func (r *Reconciler) publishStep(ctx context.Context, rounds map[string]totals.Round, round totals.Round) {
	logicOf := func(row *sqlstore.Series) (*stats.Logic, error) { return r.Catalog.Logic(ctx, row.Definition.Key()) }
	var rest totals.Round
	err := r.DB.Write(ctx, func(tx *sqldb.Tx) (err error) {
		rest, err = round.Step(ctx, tx, publishRows, logicOf)
		return err
	})
	if err == nil && !rest.Done() {
		rounds[round.SignCode] = rest
		return
	}
	delete(rounds, round.SignCode)
	r.note(ctx, publishing, round.SignCode, cmp.Or(err, rest.Skipped))
}
