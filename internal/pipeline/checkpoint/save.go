package checkpoint

import (
	"context"
	"errors"
	"time"

	"github.com/rollupd/rollupd/internal/base/coalesce"
	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/scripts"
)

// What one transaction takes of a series: little where it shares with others,
// and enough where it is alone that each bucket is written once for many events.
const (
	sharedBytes = 96 << 10
	aloneBytes  = 16 << 20
	// SharedSeries is the most series in one transaction.
	SharedSeries = 256
	// lockPatience is how long Save waits for a series that is being rebuilt.
	lockPatience = 10 * time.Second
)

// Result is how saving one series ended.
type Result struct {
	// Left means that the series still has receipts, or entries that will be receipts.
	Left bool
	// Large means that the series had more than SaveShared takes. That call then
	// does nothing for it.
	Large bool
	// Row is the series' row after a checkpoint, or nil if there was none.
	Row *sqlstore.Series
	Err error
}

// SaveShared saves many series in one transaction. One that cannot be saved
// holds up no other.
func (s *Stores) SaveShared(ctx context.Context, signCodes []string) []Result {
	jobs := make([]*job, len(signCodes))
	coalesce.ForEach(len(jobs), func(i int) {
		jobs[i] = s.read(ctx, signCodes[i], sharedBytes)
		if j := jobs[i]; j.pending() && !j.unsaved.Complete() {
			j.Result, j.unsaved = Result{Left: true, Large: true}, nil
		}
	})
	s.save(ctx, jobs)
	results := make([]Result, len(jobs))
	for i, j := range jobs {
		results[i] = j.Result
	}
	return results
}

// SaveAlone saves the next part of one series. done means that SQL now has all
// that was counted before the call.
func (s *Stores) SaveAlone(ctx context.Context, signCode string) (result Result, done bool) {
	j := s.read(ctx, signCode, aloneBytes)
	s.save(ctx, []*job{j})
	j.Large = j.unsaved != nil && j.unsaved.Bytes >= sharedBytes
	return j.Result, j.Err == nil && (j.unsaved == nil || j.unsaved.Complete())
}

// Save returns once SQL has all that was counted of a series before the call.
func (s *Stores) Save(ctx context.Context, signCode string) error {
	deadline := time.Now().Add(lockPatience)
	return pace.Until(ctx, func() (bool, error) {
		result, done := s.SaveAlone(ctx, signCode)
		switch {
		case errors.Is(result.Err, scripts.ErrHalted):
			return true, nil // SQL has all that it is going to get
		case !errors.Is(result.Err, scripts.ErrBusy) && !errors.Is(result.Err, scripts.ErrConflict):
			return done, result.Err
		case time.Now().After(deadline):
			return false, fault.New(fault.Unavailable, "series %q is being rebuilt, repaired or restored; try again when that is done", signCode)
		}
		return false, nil
	})
}

func (s *Stores) read(ctx context.Context, signCode string, maxBytes int) *job {
	j := &job{signCode: signCode}
	unsaved, err := s.Scripts.Unsaved(ctx, signCode, maxBytes, true)
	switch {
	case errors.Is(err, scripts.ErrNeedsRestore):
		// The worker that takes the entries restores it.
		j.Left = unsaved.StreamLength > 0
	case err != nil:
		j.Left, j.Err = true, err
	case len(unsaved.Heads) == 0:
		j.Left = unsaved.StreamLength > 0
	default:
		j.unsaved, j.Left = unsaved, true
		j.Err = s.RequirePaired(ctx)
		if j.Err == nil {
			j.logic, j.Err = s.Catalog.Logic(ctx, unsaved.State.Shape)
		}
	}
	return j
}

func (s *Stores) save(ctx context.Context, jobs []*job) {
	var pending []*job
	for _, j := range jobs {
		if j.pending() {
			pending = append(pending, j)
		}
	}
	s.commit(ctx, pending)
	coalesce.ForEach(len(jobs), func(i int) { s.settle(ctx, jobs[i]) })
}

// commit writes the jobs, and halves a failing batch until it has found the
// series at fault.
func (s *Stores) commit(ctx context.Context, jobs []*job) {
	if len(jobs) == 0 {
		return
	}
	err := s.DB.Write(ctx, func(tx *sqldb.Tx) error { return s.write(ctx, tx, jobs) })
	switch {
	case err == nil:
	case len(jobs) > 1 && ctx.Err() == nil && (fault.KindOf(err) != fault.Unavailable || errors.Is(err, sqldb.ErrBusy)):
		s.commit(ctx, jobs[:len(jobs)/2])
		s.commit(ctx, jobs[len(jobs)/2:])
	default:
		// The commit may have happened. The next round finds its token.
		for _, j := range jobs {
			j.Err = err
		}
	}
}

// settle tells Redis what SQL now holds.
func (s *Stores) settle(ctx context.Context, j *job) {
	switch {
	case errors.Is(j.Err, packed.ErrDamaged):
		// The stream still has the receipt's entries, to be counted again.
		j.Err = errors.Join(j.Err, s.Restore(ctx, j.signCode, scripts.Always))
	case !j.pending():
	case j.saved:
		j.Row = j.row
		j.Left, j.Err = s.Scripts.Trim(ctx, j.signCode, &j.unsaved.Heads[len(j.unsaved.Heads)-1])
		if errors.Is(j.Err, scripts.ErrAhead) || errors.Is(j.Err, scripts.ErrNeedsRestore) {
			j.Left, j.Err = true, nil
		}
	default:
		if j.row == nil {
			j.row, j.Err = sqlstore.GetSeries(ctx, s.DB, j.signCode)
		}
		if j.Err == nil {
			_, j.Err = s.Verify(ctx, j.signCode, j.row)
		}
		if j.Err == nil {
			j.Err = scripts.ErrBusy
		}
	}
}

// Verify checks that Redis continues a row just read from SQL, or nil for a
// series that SQL lacks. It restores or halts the series if not, and says
// whether receipts or entries are left.
func (s *Stores) Verify(ctx context.Context, signCode string, row *sqlstore.Series) (left bool, err error) {
	if row == nil {
		// It may be new, and have got its row since.
		var err error
		if row, err = sqlstore.GetSeries(ctx, s.DB, signCode); err != nil {
			return true, err
		}
	}
	if row == nil {
		if peek := s.Scripts.Peek(ctx, signCode); peek.State == nil {
			return !peek.Absent, peek.Err // its first turn creates it
		}
		return true, s.Restore(ctx, signCode, scripts.Always)
	}
	if err := s.RequirePaired(ctx); err != nil {
		return false, err
	}
	left, err = s.Scripts.Verify(ctx, signCode, row.Checkpoint)
	switch {
	case errors.Is(err, scripts.ErrNeedsRestore):
		// A series that has been silent that long would have nothing in Redis.
		if row.Deleted || s.Now().Sub(time.UnixMilli(row.Tally.LastArrival)) > s.Catalog.RedisRetention && row.Tally.Postings > 0 {
			return false, nil
		}
		return true, s.Restore(ctx, signCode, scripts.IfMissing)
	case errors.Is(err, scripts.ErrAhead):
		// SQL is read again, after Redis: if it has not moved, it has moved back.
		current, err := sqlstore.GetSeries(ctx, s.DB, signCode)
		if err != nil || current != nil && current.Seq > row.Seq {
			return true, err
		}
		return true, s.Restore(ctx, signCode, scripts.Always)
	case err == nil && row.Deleted && !left:
		return false, s.Restore(ctx, signCode, scripts.Always) // removes its last keys
	}
	return left, err
}
