package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/internal/store/totals"
	"github.com/rollupd/rollupd/scripts"
)

type rowRequest struct {
	signCode string
	// saved is the last checkpoint that Redis has seen saved.
	saved  int64
	row    *sqlstore.Series
	halted string
	key    ids.Key
}

// readRows reads many series' rows at once. It creates those of new series, and takes
// back those that a stand-in has counted.
func (s *Stores) readRows(requests []*rowRequest) error {
	ctx := context.Background() // the connection's timeouts bound the calls
	signCodes := make([]string, len(requests))
	for i, request := range requests {
		signCodes[i] = request.signCode
	}
	key, err := sqlstore.IDKey(ctx, s.DB)
	if err != nil {
		return err
	}
	halts, err := sqlstore.Halts(ctx, s.DB, signCodes)
	if err != nil {
		return err
	}
	for written := false; ; written = true {
		rows, err := sqlstore.ReadSeries(ctx, s.DB, signCodes)
		if err != nil {
			return err
		}
		var missing, taken []string
		saved := map[string]int64{}
		for _, r := range requests {
			r.row, r.halted, r.key = rows[r.signCode], halts[r.signCode], key
			if r.row == nil && r.saved == 0 {
				missing = append(missing, r.signCode)
			} else if s.takenOver(r.row) && r.halted == "" {
				taken, saved[r.signCode] = append(taken, r.signCode), max(saved[r.signCode], r.saved)
			}
		}
		if written || len(missing)+len(taken) == 0 {
			return nil
		}
		err = s.DB.Write(ctx, func(tx *sqldb.Tx) error {
			if err := s.takeBack(ctx, tx, taken, saved); err != nil || len(missing) == 0 {
				return err
			}
			return sqlstore.CreateSeries(ctx, tx, missing, s.Catalog.Default().Definition)
		})
		if err != nil {
			return err
		}
	}
}

// Rechain gives a locked row a new token, as the last step of a transaction that
// changes what the series' totals are. It takes the state out of Redis first, so
// that no read shows the old totals after the commit. The caller then calls
// Rechained.
func (s *Stores) Rechain(ctx context.Context, tx *sqldb.Tx, row *sqlstore.Series) error {
	row.Checkpoint = row.Next()
	if err := sqlstore.SaveProgress(ctx, tx, row); err != nil {
		return err
	}
	if s.paired.Load() {
		// Should this fail, the next checkpoint or sweep finds the old chain.
		_, _ = s.Scripts.Claim(ctx, row.SignCode, scripts.Always)
	}
	return nil
}

// Rechained restores a series after Rechain. A worker or the sweep makes up for a failure.
func (s *Stores) Rechained(ctx context.Context, signCode string, why scripts.When) {
	_ = s.Restore(context.WithoutCancel(ctx), signCode, why)
}

// Restore replaces a series' state in Redis with SQL's. It returns
// scripts.ErrBusy if another restore is under way or has taken over, and
// scripts.ErrHalted if the series needs an operator.
func (s *Stores) Restore(ctx context.Context, signCode string, when scripts.When) error {
	if err := s.RequirePaired(ctx); err != nil {
		return err
	}
	if when == scripts.Anew {
		if err := sqlstore.DeleteHalt(ctx, s.DB, signCode); err != nil {
			return err
		}
	}
	claim, err := s.Scripts.Claim(ctx, signCode, when)
	if errors.Is(err, scripts.ErrNothingToDo) {
		return nil
	} else if err != nil {
		return err
	}
	if err = s.MendRuns(ctx, signCode, s.restore(ctx, signCode, claim)); errors.Is(err, scripts.ErrConflict) {
		return scripts.ErrBusy
	}
	if when != scripts.IfMissing || err == nil {
		s.restored(signCode)
	}
	return err
}

func (s *Stores) restore(ctx context.Context, signCode string, claim *scripts.Restore) error {
	request := &rowRequest{signCode: signCode, saved: claim.Saved}
	if err := s.rows.Do(ctx, request); err != nil {
		return err
	}
	row, retention := request.row, s.Catalog.Retention(signCode)
	switch {
	case request.halted != "":
		return cmp.Or(claim.Halt(ctx, request.halted), scripts.ErrHalted)
	case row == nil || s.lastShared(row) < claim.Saved:
		return s.halt(ctx, signCode, claim)
	case row.Err != nil:
		return row.Err
	case s.takenOver(row):
		return scripts.ErrConflict
	case row.Tally.Postings == 0:
		return claim.Finish(ctx, s.emptyState(row, ids.NewLog(request.key, retention.IDs, 0)), new(redis.Edits))
	}
	select {
	case s.loads <- struct{}{}:
		defer func() { <-s.loads }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// Compiled first, since a plug-in's module is read on another connection.
	logic, err := s.Catalog.Logic(ctx, row.Definition.Key())
	if err != nil {
		return err
	}
	return s.DB.Read(ctx, func(tx *sqldb.Tx) error {
		current, err := sqlstore.GetSeries(ctx, tx, signCode)
		if err != nil {
			return err
		}
		if current == nil || current.Seq < row.Seq || s.takenOver(current) || current.Definition.Key() != logic.ShapeKey {
			return scripts.ErrConflict
		}
		runs, err := ledger.In(tx, signCode).Runs(ctx, current.Tally.DeletedAt)
		if err != nil {
			return err
		}
		// Counting stops before a log is this long, so the reconciler is still
		// building the runs of a ledger that had none.
		if current.Tally.Postings-runs.Sealed() > ids.MaxLog+ids.MostRun {
			return scripts.ErrBusy
		}
		state := s.emptyState(current, ids.NewLog(request.key, retention.IDs, runs.Sealed()))
		l := load{tx: tx, signCode: signCode, claim: claim, logic: logic, now: s.Now(), state: state, retention: retention, totals: totals.In(tx, current, logic, nil)}
		return l.run(ctx)
	})
}

// halt stops a series that the database has lost checkpoints of. A read may have gone to a
// replica that lags, so it asks again in a write, which only the primary takes.
func (s *Stores) halt(ctx context.Context, signCode string, claim *scripts.Restore) error {
	var reason string
	if err := s.DB.Write(ctx, func(tx *sqldb.Tx) error {
		var held int64
		row, err := sqlstore.LockSeries(ctx, tx, signCode)
		if row != nil {
			held = s.lastShared(row)
		}
		if err != nil || held >= claim.Saved {
			return cmp.Or(err, scripts.ErrConflict)
		}
		reason = fmt.Sprintf("the database has lost saved work: it holds this series up to checkpoint %d, and Redis has seen checkpoint %d saved. "+
			"Bring back the newer database, or accept the loss; then run `rollupd series resume`", held, claim.Saved)
		if s.StandIn && row != nil {
			// So that the real Redis must restore the series, and meets the halt.
			row.Checkpoint = row.Next()
			err = sqlstore.SaveProgress(ctx, tx, row)
		}
		// In SQL too, the halt holds for any Redis that follows this one.
		return cmp.Or(err, sqlstore.SaveHalt(ctx, tx, signCode, reason))
	}); err != nil {
		return err
	}
	if err := claim.Halt(ctx, reason); err != nil {
		return err
	}
	s.log.Error("series halted", "signCode", signCode, "reason", reason)
	return scripts.ErrHalted
}

func (s *Stores) emptyState(row *sqlstore.Series, log ids.Log) *series.State {
	return s.noteTakeover(&series.State{
		Checkpoint: row.Checkpoint, Tally: row.Tally, Shape: row.Definition.Key(),
		Open: !row.Definition.Chosen && row.Tally.Postings == 0, Deleted: row.Deleted,
		Floor: [...]int64{series.NoFloor, series.NoFloor, series.NoFloor}, Log: log,
	})
}

// MendRuns returns err, unless that is damage to a series' runs. Those are then
// deleted, to be built again from the ledger, and the caller should try again.
func (s *Stores) MendRuns(ctx context.Context, signCode string, err error) error {
	if !errors.Is(err, ledger.ErrRunsDamaged) {
		return err
	}
	s.log.Error("building the index of ids again", "signCode", signCode, "error", err)
	if err := s.DB.Write(ctx, func(tx *sqldb.Tx) error { return sqlstore.DeleteRuns(ctx, tx, signCode) }); err != nil {
		return err
	}
	s.restored(signCode)
	return fault.New(fault.Unavailable, "the index of the ids of series %q was damaged, and is being built again; try again", signCode)
}
