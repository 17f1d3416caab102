package checkpoint

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/idtable"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/scripts"
)

const (
	fieldsPerCall = 4096
	// Each pass over the ledger holds this many ids, at 11 bytes each.
	idsPerPass = 5_000_000
)

// load copies one snapshot of a series into Redis.
type load struct {
	tx        *sqldb.Tx
	signCode  string
	claim     *scripts.Restore
	logic     *stats.Logic
	retention series.Retention
	now       time.Time
	log       *slog.Logger

	state  *series.State
	edits  redis.Edits
	sentAt time.Time
}

func (l *load) run(ctx context.Context) error {
	l.sentAt = time.Now()
	for _, step := range []func(context.Context) error{l.buckets, l.groups, l.ids} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return l.claim.Finish(ctx, l.state, &l.edits)
}

// send passes on the edits when they fill a call, or the lease needs renewing.
func (l *load) send(ctx context.Context) error {
	if l.edits.Size < fieldsPerCall && time.Since(l.sentAt) < time.Second {
		return nil
	}
	err := l.claim.Load(ctx, &l.edits)
	l.edits, l.sentAt = redis.Edits{}, time.Now()
	return err
}

func (l *load) buckets(ctx context.Context) error {
	expired := l.now.Add(-l.retention.Buckets).Unix()
	for _, g := range stats.Stored {
		err := sqlstore.Range{SignCode: l.signCode, Granularity: g, Span: sqlstore.Always}.Each(ctx, l.tx, func(row *sqlstore.Row) error {
			if cell, err := l.logic.DecodeCell(row.State); err != nil || row.ChangedAt < expired {
				l.state.Floor[g] = row.Start
			} else {
				l.edits.PutBucket(g, l.logic.Label(row.Key), stats.Cached{Cell: cell, Start: row.Start, Changed: row.ChangedAt})
				l.state.NoteChange(row.ChangedAt)
			}
			return l.send(ctx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// groups lists the groups, with their latest readings in an increase series.
func (l *load) groups(ctx context.Context) error {
	meter := l.logic.Kind == stats.Increase
	if !l.logic.Grouped() && !meter {
		return nil
	}
	seen := map[string]bool{}
	months := sqlstore.Range{SignCode: l.signCode, Granularity: calendar.Month, Span: sqlstore.Always, Grouped: l.logic.Grouped()}
	err := months.Each(ctx, l.tx, func(row *sqlstore.Row) error {
		if meter {
			cell, err := sqlstore.DecodeState(l.logic, row.Key, row.State)
			if err != nil {
				return err
			}
			l.edits.PutGroup(row.Group, &cell.Last)
		} else if !seen[row.Group] {
			l.edits.PutGroup(row.Group, nil)
		}
		seen[row.Group] = true
		return l.send(ctx)
	})
	l.state.Groups = int64(len(seen))
	return err
}

// ids loads the newest ids that are inside the window and the cap, and all
// that are pinned.
func (l *load) ids(ctx context.Context) error {
	extents, err := sqlstore.Extents(ctx, l.tx, l.signCode, 0)
	if err != nil {
		return err
	}
	policy := l.retention.IDs
	expired := l.now.UnixMilli() - policy.Keep()
	recent, forgotten := map[int64]bool{}, idtable.NoHorizon()
	var held, pinned int64
	for _, x := range slices.Backward(extents) {
		pinned += int64(x.Corrections)
		if x.MaxArrival >= expired && held+int64(x.Postings) <= policy.MaxIDs {
			recent[x.Position] = true
			held += int64(x.Postings - x.Corrections)
		} else if x.Postings > x.Corrections {
			forgotten.Raise(horizonOf(x))
		}
	}
	table := &l.state.IDs
	*table = idtable.New(held + pinned)
	table.Pinned, table.Forgotten = pinned, forgotten
	tags := map[int64]byte{}
	for _, x := range extents {
		if recent[x.Position] {
			tags[x.Position] = table.Admit(policy, int64(x.Postings-x.Corrections), l.state.Seq, horizonOf(x))
		}
	}
	passes := int((held+pinned)/idsPerPass + 1)
	for pass := range passes {
		if err := l.idPass(ctx, extents, tags, table.NewLoader(pass, passes)); err != nil {
			return err
		}
	}
	return nil
}

func horizonOf(x codec.Extent) idtable.Horizon {
	return idtable.Horizon{Time: x.MaxTime, Arrival: x.MaxArrival}
}

func (l *load) idPass(ctx context.Context, extents []codec.Extent, tags map[int64]byte, loader *idtable.Loader) error {
	wanted := func(x codec.Extent) bool { _, recent := tags[x.Position]; return recent || x.Corrections > 0 }
	err := ledger.In(l.tx, l.signCode).Blocks(ctx, extents, wanted, func(position int64, postings []event.Event, damage error) error {
		if damage != nil {
			// Its ids count as forgotten, so the ledger is asked about any repeat of them.
			l.log.Error("restoring without a block", "signCode", l.signCode, "error", damage)
			at := slices.IndexFunc(extents, func(x codec.Extent) bool { return x.Position == position })
			l.state.IDs.Forgotten.Raise(horizonOf(extents[at]))
		}
		tag, recent := tags[position]
		for i := range postings {
			if e := &postings[i]; e.Kind != event.Counted || e.Revision > 0 {
				loader.Add(e.ID, idtable.TagPinned)
			} else if recent {
				loader.Add(e.ID, tag)
			}
		}
		return l.send(ctx)
	})
	if err != nil {
		return err
	}
	return loader.Each(func(name, value []byte) error {
		l.edits.PutShard(name, value)
		return l.send(ctx)
	})
}
