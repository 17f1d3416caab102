package audit

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/internal/store/totals"
	"github.com/rollupd/rollupd/scripts"
)

const progressEvery = 200 * time.Millisecond

// Rebuild recomputes a series under the definition that waits for it, and under the
// newest zone rules.
//
// It is one transaction, so readers see the old totals until they see all the new
// ones, and a crash leaves the request for the next try. Meanwhile counting goes
// on in Redis under the old definition. None of that is saved or trimmed, so the
// restore that follows counts it again under the new one.
func (a *Auditor) Rebuild(ctx context.Context, signCode string) error {
	if err := a.Save(ctx, signCode); a.stops(ctx, err) {
		return err
	}
	// This node's rules must be no older than those that the series has.
	if err := a.Catalog.Refresh(ctx); err != nil {
		return err
	}
	defer a.Scripts.SetProgress(ctx, redis.Rebuilding, signCode, redis.Progress{})
	var asked *series.Definition
	var needed bool
	err := a.folds.Do(ctx, func() error {
		return a.DB.Write(ctx, func(tx *sqldb.Tx) error {
			row, err := sqlstore.LockSeries(ctx, tx, signCode)
			needed = err == nil && row != nil && !row.Deleted && a.Catalog.NeedsRebuild(row.Definition)
			if !needed {
				return err
			}
			asked = row.Definition.Next
			return a.rebuild(ctx, tx, row)
		})
	})
	switch {
	case err == nil && needed:
		a.Rechained(ctx, signCode, scripts.Always)
	case err != nil && asked != nil && ctx.Err() == nil && fault.KindOf(err) != fault.Unavailable:
		err = a.DB.Write(ctx, func(tx *sqldb.Tx) error { return giveUp(ctx, tx, signCode, asked, err) })
	}
	return errors.Join(err, a.Catalog.Refresh(ctx))
}

func (a *Auditor) rebuild(ctx context.Context, tx *sqldb.Tx, row *sqlstore.Series) error {
	before := row.Definition
	row.Definition = *cmp.Or(before.Next, &before)
	row.Definition.Shape = row.Definition.Under(a.Catalog.Rules())
	logic, err := a.Catalog.Logic(ctx, row.Definition.Key())
	if err != nil {
		return err
	}
	moves := before.Next != nil
	if !moves {
		if moves, err = rulesMove(ctx, tx, row.SignCode, logic); err != nil {
			return err
		}
	}
	if moves && (before.Timezone != logic.Timezone || before.Rules != logic.Rules) {
		// Nobody asked for new rules, so a time that they leave in doubt must not stop them.
		strict := before.Timezone != logic.Timezone
		if err := ledger.In(tx, row.SignCode).Relocate(ctx, logic.Zone, strict, &row.Tally); err != nil {
			return err
		}
	}
	if moves {
		if err := refold(ctx, tx, row, logic, a.showProgress(ctx, row)); err != nil {
			return err
		}
	}
	if err := sqlstore.SaveDefinition(ctx, tx, row); err != nil {
		return err
	}
	return a.Rechain(ctx, tx, row)
}

// rulesMove says whether new zone rules cut any of a series' stored buckets
// differently. An hour's label has its offset, so it shows any change.
func rulesMove(ctx context.Context, tx *sqldb.Tx, signCode string, logic *stats.Logic) (bool, error) {
	// The labels say nothing of the offset at a shifted event's own time.
	moves := logic.TimeShift != 0
	for _, g := range stats.Stored {
		rows := sqlstore.Range{SignCode: signCode, Granularity: g, Span: calendar.Always, Public: true}
		err := rows.Each(ctx, tx, func(row *sqlstore.Row) error {
			moves = moves || row.Public.Label != logic.Label(row.Key) || row.Start != logic.Span(row.Key).Start
			return nil
		})
		if err != nil {
			return false, err
		}
	}
	return moves, nil
}

// showProgress returns what a fold tells of its progress.
func (a *Auditor) showProgress(ctx context.Context, row *sqlstore.Series) func(int64) {
	var shownAt time.Time
	return func(events int64) {
		if time.Since(shownAt) > progressEvery {
			shownAt = time.Now()
			a.Scripts.SetProgress(ctx, redis.Rebuilding, row.SignCode, redis.Progress{Done: events, Total: row.Tally.Counted})
		}
	}
}

// refold replaces a series' rollups with the fold of its ledger. It publishes the groups
// too, so that group_rollups is never seen without them.
func refold(ctx context.Context, tx *sqldb.Tx, row *sqlstore.Series, logic *stats.Logic, progress func(int64)) error {
	if err := sqlstore.DeleteRollups(ctx, tx, row); err != nil {
		return err
	}
	writer := totals.In(tx, row, logic, nil).NewWriter()
	row.NoteChange(logic.Shifted(row.Tally.First).Sec)
	_, err := fold(ctx, tx, row, ledger.Fold{Logic: logic, Span: calendar.Always, Progress: progress, Emit: func(key stats.Key, cell *stats.Cell) error {
		return cmp.Or(logic.CheckRange(key, cell), writer.Add(ctx, key, cell))
	}})
	if err != nil {
		return err
	}
	return writer.Finish(ctx)
}

// giveUp keeps the old definition, and records why.
func giveUp(ctx context.Context, tx *sqldb.Tx, signCode string, asked *series.Definition, cause error) error {
	row, err := sqlstore.LockSeries(ctx, tx, signCode)
	if err != nil || row == nil || row.Definition.Next == nil || row.Definition.Next.Key() != asked.Key() {
		return err
	}
	row.Definition.Next, row.RebuildError = nil, cause.Error()+"; the series keeps its definition and totals"
	if _, uncountable := errors.AsType[*ledger.EventError](cause); uncountable {
		row.RebuildError += ", so void that event or allow for it, and rebuild again"
	}
	return sqlstore.SaveDefinition(ctx, tx, row)
}
