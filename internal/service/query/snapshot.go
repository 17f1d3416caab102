package query

import (
	"context"
	"errors"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/pipeline/catalog"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/internal/store/totals"
	"github.com/rollupd/rollupd/scripts"
)

// snapshot is a series at one moment: SQL's rows, and the receipts that Redis has
// counted on top of them.
type snapshot struct {
	tx       *sqldb.Tx
	signCode string
	row      *sqlstore.Series
	logic    *stats.Logic
	totals   *totals.View
	heads    []codec.Head
	bodies   [][]byte
	// large means that it has a place among the large reads.
	large bool
	// stale means that Redis could not be asked for its receipts.
	stale bool
}

// freshness is how a read gets at what is counted and not yet saved.
type freshness int

const (
	withHeads freshness = iota
	withBodies
	allSaved
)

// A read that has sent nothing yet returns one of these to be run again.
var (
	errNeedBodies = errors.New("the unsaved postings are needed")
	errNeedSaved  = errors.New("the receipts are too many to lay over SQL")
	errNeedLarge  = errors.New("the read is a large one")
)

// inSnapshot runs read on a snapshot of a series, in its turn.
func (s *Service) inSnapshot(ctx context.Context, queue *pace.Gate, signCode string, fresh freshness, read func(*snapshot) error) error {
	v := &snapshot{signCode: signCode, large: queue == s.large}
	if fresh == allSaved {
		// Saving may wait for a rebuild, and so holds no place.
		v.stale = fault.KindOf(s.Save(ctx, signCode)) == fault.Unavailable
	}
	err := queue.Do(ctx, func() (err error) {
		var unsaved *scripts.Unsaved
		if fresh != allSaved {
			// Redis is read first: SQL then has at least what Redis has let go of.
			unsaved, err = s.Scripts.Unsaved(ctx, signCode, maxOverlayBytes, fresh == withBodies)
			if errors.Is(err, scripts.ErrConflict) || err == nil && !unsaved.Complete() {
				return errNeedSaved
			} else if err != nil {
				unsaved, v.stale = nil, fault.KindOf(err) == fault.Unavailable
			}
		}
		v.stale = v.stale || s.Stale()
		return s.DB.Read(ctx, func(tx *sqldb.Tx) error {
			if err := s.open(ctx, v, tx, unsaved); err != nil {
				return err
			}
			return read(v)
		})
	})
	switch {
	case errors.Is(err, errNeedBodies):
		return s.inSnapshot(ctx, queue, signCode, withBodies, read)
	case errors.Is(err, errNeedSaved):
		return s.inSnapshot(ctx, queue, signCode, allSaved, read)
	case errors.Is(err, errNeedLarge):
		return s.inSnapshot(ctx, s.large, signCode, fresh, read)
	}
	return s.MendRuns(ctx, signCode, err)
}

func (s *Service) open(ctx context.Context, v *snapshot, tx *sqldb.Tx, unsaved *scripts.Unsaved) (err error) {
	if v.row, err = sqlstore.GetSeries(ctx, tx, v.signCode); err != nil {
		return err
	}
	if v.row == nil || v.row.Deleted {
		return catalog.NotFound(v.signCode)
	}
	if v.logic, err = s.Catalog.Logic(ctx, v.row.Definition.Key()); err != nil {
		return err
	}
	if unsaved != nil {
		if first, continues := unsaved.After(v.row.Checkpoint); continues {
			v.heads, v.bodies = unsaved.Heads[first:], unsaved.Bodies[min(first, len(unsaved.Bodies)):]
		}
	}
	v.tx, v.totals = tx, totals.In(tx, v.row, v.logic, codec.Changes(v.heads))
	return nil
}

// tally counts the receipts too.
func (v *snapshot) tally() *series.Tally {
	if len(v.heads) > 0 {
		return &v.heads[len(v.heads)-1].Tally
	}
	return &v.row.Tally
}
