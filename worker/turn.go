package worker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/scripts"
)

const (
	// A series is hot once this much waits for it.
	quietEntries = 256
	quietBytes   = 16 << 10
	fullBatch    = 4096
	batchBytes   = 1 << 20
	turnBatches  = 16
)

// turn counts one batch of one series, or a few if it has a backlog.
type turn struct {
	// Shared with every other turn.
	*worker
	// Carried over from the series' last turn to its next.
	*ticket
	// Pooled: the batch in hand, which is released when it is counted.
	*batch

	// The turn's own.
	writer
	outcome
	opening   *scripts.Opening
	logic     *stats.Logic
	retention series.Retention
	now       time.Time
	// mirror is nil while the script searches the log. filtered is how far the
	// filters reach that the batch was checked against.
	mirror   *ids.Mirror
	filtered int64
	// saved means that SQL has all that came before the batch.
	saved bool
	// setback is why the turn has only prepared for another.
	setback error
}

var (
	errRepeats  = outage.Passing("Redis refuses its events as repeats that the worker does not know of; if this lasts, check that all nodes run one release")
	errRestored = outage.Passing("it had to be restored from SQL; if this lasts, check that nothing else deletes or writes its keys in Redis")
)

// habits is what one turn of a series tells its next.
type habits struct {
	hot bool
	// upkeep means that ids or buckets should leave Redis.
	upkeep bool
	// wary means that the script has found a repeat, so the worker must look for them.
	wary   bool
	groups seenGroups
}

func (t *turn) run(ctx context.Context) (err error) {
	wasWary := t.wary
	t.opening, err = t.Scripts.Read(ctx, t.signCode, quietBytes, t.upkeep)
	if err == nil {
		err = t.work(ctx)
	}
	switch {
	case errors.Is(err, scripts.ErrNothingToDo):
		t.upkeep, t.hot = false, false
		return nil
	case errors.Is(err, scripts.ErrRepeats) && !wasWary:
		t.wary, t.more, t.setback = true, true, errRepeats
		return nil
	case errors.Is(err, scripts.ErrNeedsRestore):
		t.more, t.setback = true, errRestored
		return t.Restore(ctx, t.signCode, scripts.IfMissing)
	// A wary turn has looked everywhere, so a repeat means that the state is unsound.
	case errors.Is(err, scripts.ErrOutdated), errors.Is(err, scripts.ErrRepeats):
		// What is counted has been seen, so it is kept as it is.
		if err := t.Save(ctx, t.signCode); err != nil {
			return err
		}
		t.more, t.setback = true, errRestored
		return t.Restore(ctx, t.signCode, scripts.Always)
	case errors.Is(err, packed.ErrDamaged):
		// Something has written over the series' keys.
		return errors.Join(err, t.Restore(ctx, t.signCode, scripts.Always))
	}
	return err
}

func (t *turn) work(ctx context.Context) (err error) {
	o := t.opening
	t.now, t.retention, t.hot = t.Now(), t.Catalog.Retention(t.signCode), isHot(o)
	if t.logic, err = t.Catalog.Logic(ctx, o.State.Shape); err != nil {
		return err
	}
	t.writer = writer{scripts: t.Scripts, series: t.signCode, state: o.State, version: o.Version, reader: o.Reader}
	if t.hot {
		t.known = map[field]string{}
	}
	t.mirror = t.memory.TakeMirror(t.signCode, o.State)
	if len(o.Entries) == 0 {
		err = t.keepUp(ctx)
	} else {
		err = t.countBatches(ctx)
	}
	if t.mirror != nil {
		t.memory.PutMirror(t.signCode, t.mirror)
	}
	// The batches before a failure still count.
	return cmp.Or(t.flush(ctx), err)
}

// isHot takes the entries that wait to be like those that were read.
func isHot(o *scripts.Opening) bool {
	bytes := 0
	for _, entry := range o.Entries {
		bytes += entry.Size()
	}
	return bytes > 0 && bytes*max(o.Waiting/len(o.Entries), 1) >= quietBytes || o.Waiting >= quietEntries
}

// countBatches decodes each batch while it computes the one before.
func (t *turn) countBatches(ctx context.Context) (err error) {
	// A plug-in may spin, and must not do so in a place that others need.
	if t.hot && t.logic.Kind != stats.Plugin {
		t.scheduler.enterPool(t.ticket)
	}
	source := &gatherer{
		signCode: t.signCode, stream: newBacklog(t.Scripts.Store, t.signCode, t.opening), logic: t.logic,
		large: t.hot, now: t.now, state: t.state.Clone(), deletedUpTo: t.opening.DeletedUpTo,
	}
	defer func() {
		t.more = t.more || source.stream.more() || t.opening.Waiting > source.taken
		t.release()
	}()
	if t.batch, err = source.gather(ctx); err != nil {
		return err
	}
	if chosen, err := t.choose(ctx); err != nil {
		return err
	} else if chosen {
		return scripts.ErrConflict
	}
	source.prepare(t.batch)
	// A forwarder paces its own parcels.
	_, forwarded := t.entries[0].Parcel()
	t.trickling = !forwarded && len(t.entries) < fullBatch
	// While a series is open, each batch may choose its logic.
	for left := turnBatches - 1; left > 0 && t.hot && !t.scheduler.crowded() && source.stream.more() && !source.state.Open; left-- {
		next := source.ahead(ctx)
		err = t.count(ctx)
		t.release()
		var aheadErr error
		t.batch, aheadErr = next()
		if err != nil || aheadErr != nil || len(t.entries) == 0 {
			return cmp.Or(err, aheadErr)
		}
	}
	return t.count(ctx)
}
