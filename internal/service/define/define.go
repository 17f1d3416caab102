// Package define creates, changes and deletes series.
//
// A change that the totals depend on gives the series a new token in SQL. The
// state in Redis then no longer continues SQL's, and is restored.
package define

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/pipeline/catalog"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/service/cluster"
	"github.com/rollupd/rollupd/internal/service/notify"
	"github.com/rollupd/rollupd/internal/service/plugin"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/scripts"
	"github.com/rollupd/rollupd/sdk/wire"
)

// Definer is safe for concurrent use.
type Definer struct {
	*checkpoint.Stores
	Plugins *plugin.Registry
	Alerts  *notify.Service
	Cluster *cluster.Cluster
}

// change runs edit on a series' locked row. A new row is marked as deleted. If edit
// returns true, the series starts a new chain, and is restored.
func (d *Definer) change(ctx context.Context, signCode string, why scripts.When, edit func(tx *sqldb.Tx, row *sqlstore.Series) (bool, error)) error {
	var rechained bool
	err := d.DB.Write(ctx, func(tx *sqldb.Tx) error {
		row, err := sqlstore.LockSeries(ctx, tx, signCode)
		if row == nil && err == nil {
			if err = sqlstore.CreateSeries(ctx, tx, []string{signCode}, d.Catalog.Default().Definition); err == nil {
				row, err = sqlstore.LockSeries(ctx, tx, signCode)
			}
			if err == nil {
				// Another node may have made the row first, and saved events since.
				row.Deleted = row.Deleted || row.Seq == 0
			}
		}
		if err != nil {
			return err
		}
		if rechained, err = edit(tx, row); err != nil {
			return err
		}
		if err := sqlstore.SaveDefinition(ctx, tx, row); err != nil || !rechained {
			return err
		}
		return d.Rechain(ctx, tx, row)
	})
	if err != nil {
		return err
	}
	if rechained {
		d.Rechained(ctx, signCode, why)
	}
	return d.Catalog.Refresh(ctx)
}

// Put applies a patch, and says whether a rebuild has to follow.
func (d *Definer) Put(ctx context.Context, signCode string, patch wire.SeriesPatch, rebuild bool) (rebuilding bool, err error) {
	if _, exists := d.Catalog.Lookup(signCode); !exists && int64(d.Catalog.Len()) >= d.Catalog.MaxSeries {
		return false, d.Catalog.Full(signCode)
	}
	var module string
	if patch.LogicType != nil {
		if module, err = d.Plugins.ModuleFor(ctx, *patch.LogicType); err != nil {
			return false, err
		}
	}
	// Events that are counted and not yet saved have been seen in totals too.
	peek := d.Scripts.Peek(ctx, signCode)
	err = d.change(ctx, signCode, scripts.Always, func(_ *sqldb.Tx, row *sqlstore.Series) (bool, error) {
		current, pending := row.Definition, row.Definition.Next
		current.Next = nil
		// A patch goes on top of the rebuild that waits, if there is one.
		next, err := d.patched(*cmp.Or(pending, &current), patch, module)
		if err != nil {
			return false, err
		}
		// The present totals keep their own labels until they are replaced.
		stays, err := d.patched(current, patch, module)
		if err != nil || stays.Key() != current.Key() {
			stays = current
		}
		revived := row.Deleted
		row.Deleted, row.RebuildError, rebuilding = false, "", false
		counted := row.Tally.Postings > 0 || peek.State != nil && peek.State.Postings > 0 && peek.State.DeletedAt == row.Tally.DeletedAt
		switch reshaped := next.Key() != current.Key(); {
		case !counted:
			row.Definition = next
			return reshaped || revived, nil
		case rebuild || pending != nil && next.Key() == pending.Key():
			row.Definition, rebuilding = stays, true
			row.Definition.Next = &next
		case reshaped:
			return false, fault.New(fault.Conflict, "this change would alter the totals of series %q; add ?rebuild=true to recompute them from its events", signCode)
		default:
			row.Definition = stays
		}
		return false, nil
	})
	return rebuilding, err
}

func (d *Definer) patched(before series.Definition, patch wire.SeriesPatch, module string) (series.Definition, error) {
	after, err := before.Patched(patch, d.Catalog.Default().Definition)
	if err != nil {
		return after, err
	}
	if patch.LogicType != nil {
		after.Module = module
	}
	if after.Timezone != before.Timezone {
		after.Shape = after.Under(d.Catalog.Rules())
	}
	_, err = stats.Compile(after.Shape, d.Catalog.Rules(), nil)
	return after, err
}

// Choose lets a series' first event set its logicType, unless that is settled,
// and brings back a deleted series. An empty logicType chooses nothing.
func (d *Definer) Choose(ctx context.Context, signCode, logicType string) error {
	module, err := d.Plugins.ModuleFor(ctx, logicType)
	if err != nil {
		return err
	}
	return d.change(ctx, signCode, scripts.Always, func(_ *sqldb.Tx, row *sqlstore.Series) (bool, error) {
		row.Deleted = false
		if logicType != "" && !row.Definition.Chosen && row.Tally.Postings == 0 {
			row.Definition.LogicType, row.Definition.Module, row.Definition.Chosen = logicType, module, true
		}
		return true, nil
	})
}

// Delete removes a series with its events. Those on their way are dropped.
func (d *Definer) Delete(ctx context.Context, signCode string) error {
	err := d.delete(ctx, signCode, false)
	if fault.KindOf(err) != fault.NotFound {
		return err
	}
	// Its first events may still be on their way. If that cannot be ruled out, the
	// deletion is recorded all the same.
	doubt := d.Cluster.AwaitAccepted(ctx, signCode)
	return d.delete(ctx, signCode, doubt != nil)
}

func (d *Definer) delete(ctx context.Context, signCode string, evenIfAbsent bool) error {
	var deletedAt time.Time
	err := d.change(ctx, signCode, scripts.Deleted, func(tx *sqldb.Tx, row *sqlstore.Series) (bool, error) {
		if row.Deleted && !evenIfAbsent {
			return false, catalog.NotFound(signCode)
		}
		deletedAt = d.Now()
		*row = sqlstore.Series{
			SignCode: signCode, Definition: d.Catalog.Default().Definition, Deleted: true, Checkpoint: row.Checkpoint,
			Tally: series.Tally{DeletedAt: deletedAt.UnixMilli(), Marks: row.Tally.Marks},
		}
		return true, errors.Join(sqlstore.DeleteRollups(ctx, tx, row), sqlstore.DeleteEvents(ctx, tx, signCode), d.Alerts.SeriesDeleted(ctx, tx, signCode))
	})
	// An event sent after the reply must arrive in a later millisecond.
	pace.Sleep(ctx, deletedAt.Add(2*time.Millisecond).Sub(d.Now()))
	return err
}

// Resume lets a halted series go on from what SQL holds now.
func (d *Definer) Resume(ctx context.Context, signCode string) error {
	peek := d.Scripts.Peek(ctx, signCode)
	if peek.Err != nil {
		return peek.Err
	}
	if peek.Halted == "" {
		_, err := d.Catalog.Require(ctx, signCode)
		return err
	}
	if err := d.Restore(ctx, signCode, scripts.Anew); err != nil && !errors.Is(err, scripts.ErrBusy) {
		return err
	}
	return d.Catalog.Refresh(ctx)
}
