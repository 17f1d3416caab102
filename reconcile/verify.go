package reconcile

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/rollupd/rollupd/internal/base/coalesce"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/scripts"
)

const verifyRows = 500

// swept has the series that the sweep has met since they were last compared with
// SQL. Each has its checkpoint in Redis, or the zero one unless it was at rest.
type swept struct {
	mu          sync.Mutex
	checkpoints map[string]series.Checkpoint
}

func (s *swept) add(signCode string, peek scripts.Peek) {
	var atRest series.Checkpoint
	if peek.State != nil && peek.Waiting == 0 && peek.Receipts == 0 {
		atRest = peek.State.Checkpoint
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checkpoints[signCode] = atRest
}

func (s *swept) take() map[string]series.Checkpoint {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.checkpoints
	s.checkpoints = map[string]series.Checkpoint{}
	return taken
}

// verify finds the series that Redis has lost, or has an old state of, although
// nothing new has come for them.
func (r *Reconciler) verify(ctx context.Context) {
	inRedis := r.swept.take()
	for signCodes := range slices.Chunk(slices.Sorted(maps.Keys(inRedis)), verifyRows) {
		rows, err := sqlstore.ReadSeries(ctx, r.DB, signCodes)
		r.Troubles.Note(ctx, "compare Redis with SQL", "", err)
		coalesce.ForEach(len(signCodes), func(i int) {
			if err != nil {
				r.swept.add(signCodes[i], scripts.Peek{})
			} else {
				r.verifySeries(ctx, signCodes[i], rows[signCodes[i]], inRedis[signCodes[i]])
			}
		})
	}
}

func (r *Reconciler) verifySeries(ctx context.Context, signCode string, row *sqlstore.Series, inRedis series.Checkpoint) {
	if row != nil {
		r.noteRow(row, row.Checkpoint != inRedis)
	}
	var left bool
	var err error
	if row == nil || row.Deleted || row.Checkpoint != inRedis {
		left, err = r.Verify(ctx, signCode, row)
	}
	r.note(ctx, "restore", signCode, err)
	if left {
		r.changed.Add(signCode)
	}
}
