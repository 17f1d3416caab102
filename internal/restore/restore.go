// Package restore builds a series' state in Redis from SQL. Nothing else
// creates that state, so a new series starts here too.
package restore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/rollupd/rollupd/internal/batch"
	"github.com/rollupd/rollupd/internal/catalog"
	"github.com/rollupd/rollupd/internal/idtable"
	"github.com/rollupd/rollupd/internal/redisstore"
	"github.com/rollupd/rollupd/internal/series"
	"github.com/rollupd/rollupd/internal/sqldb"
	"github.com/rollupd/rollupd/internal/sqlstore"
	"github.com/rollupd/rollupd/scripts"
)

// Restores of series with history hold a snapshot and their ids in memory.
const concurrentLoads = 4

// Restorer is safe for concurrent use.
type Restorer struct {
	*Pairing
	scripts *scripts.Scripts
	catalog *catalog.Catalog
	log     *slog.Logger
	// restored is told of each series whose stream is to be counted again.
	restored func(signCode string)

	rows  *batch.Batcher[*rowRequest]
	loads chan struct{}
}

// New returns a restorer.
func New(pairing *Pairing, s *scripts.Scripts, c *catalog.Catalog, log *slog.Logger, restored func(string)) *Restorer {
	r := &Restorer{Pairing: pairing, scripts: s, catalog: c, log: log, restored: restored, loads: make(chan struct{}, concurrentLoads)}
	r.rows = batch.New(1000, 1, r.readRows)
	return r
}

type rowRequest struct {
	signCode string
	create   bool
	row      *sqlstore.Series
}

// readRows reads many series' rows at once, and creates those of new series.
func (r *Restorer) readRows(requests []*rowRequest) error {
	ctx := context.Background() // the connection's timeouts bound the calls
	signCodes := make([]string, len(requests))
	for i, request := range requests {
		signCodes[i] = request.signCode
	}
	for {
		rows, err := sqlstore.ReadSeries(ctx, r.db, signCodes)
		if err != nil {
			return err
		}
		var missing []string
		for _, request := range requests {
			if request.row = rows[request.signCode]; request.row == nil && request.create {
				missing, request.create = append(missing, request.signCode), false
			}
		}
		if len(missing) == 0 {
			return nil
		}
		err = r.db.Write(ctx, func(tx *sqldb.Tx) error {
			return sqlstore.CreateSeries(ctx, tx, missing, r.catalog.Default().Definition)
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
func (r *Restorer) Rechain(ctx context.Context, tx *sqldb.Tx, row *sqlstore.Series) error {
	row.Checkpoint = row.Next()
	if err := sqlstore.SaveProgress(ctx, tx, row); err != nil {
		return err
	}
	if r.paired.Load() {
		// Should this fail, the next checkpoint or sweep finds the old chain.
		_, _ = r.scripts.Claim(ctx, row.SignCode, scripts.Always)
	}
	return nil
}

// Rechained restores a series after Rechain. A worker or the sweep makes up for a failure.
func (r *Restorer) Rechained(ctx context.Context, signCode string, why scripts.When) {
	_ = r.Restore(context.WithoutCancel(ctx), signCode, why)
}

// Restore replaces a series' state in Redis with SQL's. It returns
// scripts.ErrBusy if another restore is under way or has taken over, and
// scripts.ErrHalted if the series needs an operator.
func (r *Restorer) Restore(ctx context.Context, signCode string, when scripts.When) error {
	if err := r.Require(ctx); err != nil {
		return err
	}
	claim, err := r.scripts.Claim(ctx, signCode, when)
	if errors.Is(err, scripts.ErrNothingToDo) {
		return nil
	} else if err != nil {
		return err
	}
	if err = r.restore(ctx, signCode, claim); errors.Is(err, scripts.ErrConflict) {
		return scripts.ErrBusy
	}
	if when != scripts.IfMissing || err == nil {
		r.restored(signCode)
	}
	return err
}

func (r *Restorer) restore(ctx context.Context, signCode string, claim *scripts.Restore) error {
	request := &rowRequest{signCode: signCode, create: claim.Saved == 0}
	if err := r.rows.Do(ctx, request); err != nil {
		return err
	}
	row := request.row
	switch {
	case row == nil || row.Seq < claim.Saved:
		return r.halt(ctx, signCode, claim, row)
	case row.Err != nil:
		return row.Err
	case row.Tally.Entries == 0:
		return claim.Finish(ctx, emptyState(row), new(redisstore.Edits))
	}
	select {
	case r.loads <- struct{}{}:
		defer func() { <-r.loads }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// Compiled first, since a plug-in's module is read on another connection.
	logic, err := r.catalog.Logic(ctx, row.Definition.Key())
	if err != nil {
		return err
	}
	return r.db.Read(ctx, func(tx *sqldb.Tx) error {
		current, err := sqlstore.GetSeries(ctx, tx, signCode)
		if err != nil {
			return err
		}
		if current == nil || current.Definition.Key() != logic.ShapeKey {
			return scripts.ErrConflict
		}
		l := load{tx: tx, signCode: signCode, claim: claim, logic: logic, log: r.log, state: emptyState(current), retention: r.catalog.Retention(signCode)}
		return l.run(ctx)
	})
}

func (r *Restorer) halt(ctx context.Context, signCode string, claim *scripts.Restore, row *sqlstore.Series) error {
	var held int64
	if row != nil {
		held = row.Seq
	}
	reason := fmt.Sprintf("the database has lost saved work: it holds this series up to checkpoint %d, and Redis has seen checkpoint %d saved. "+
		"Bring back the newer database, or accept the loss; then run `rollupd series resume`", held, claim.Saved)
	if err := claim.Halt(ctx, reason); err != nil {
		return err
	}
	r.log.Error("series halted", "signCode", signCode, "reason", reason)
	return scripts.ErrHalted
}

func emptyState(row *sqlstore.Series) *series.State {
	return &series.State{
		Checkpoint: row.Checkpoint, Tally: row.Tally, Shape: row.Definition.Key(),
		Open: !row.Definition.Chosen && row.Tally.Entries == 0, Deleted: row.Deleted,
		Floor: [...]int64{series.NoFloor, series.NoFloor, series.NoFloor}, IDs: idtable.New(0),
	}
}
