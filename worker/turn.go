package worker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/scripts"
)

// turn counts one slice of one series, or a few if it has a backlog.
type turn struct {
	*worker
	signCode string
	habits
	// upkeep asks for upkeep, and is still set afterwards if more is needed.
	upkeep bool
	// more asks for another turn at once.
	more bool
	// trickling means that it had less than a slice of entries, straight from producers.
	trickling     bool
	aside, inPool bool
	saved         bool

	slice     *scripts.Slice
	chain     *scripts.Chain
	logic     *stats.Logic
	retention series.Retention
	now       time.Time
	*gathered
}

func (t *turn) run(ctx context.Context) error {
	defer t.leavePool()
	var err error
	t.slice, err = t.Scripts.Read(ctx, t.signCode, quietBytes, t.upkeep)
	switch {
	case errors.Is(err, scripts.ErrNothingToDo):
		t.upkeep, t.hot = false, false
		return nil
	case errors.Is(err, scripts.ErrNeedsRestore):
		t.more = true
		return t.Restore(ctx, t.signCode, scripts.IfMissing)
	case errors.Is(err, scripts.ErrMissedDeletion):
		t.more = true
		return t.Restore(ctx, t.signCode, scripts.Always)
	case err == nil:
		err = t.work(ctx)
	}
	if errors.Is(err, packed.ErrDamaged) {
		// Something has written over the series' keys.
		return errors.Join(err, t.Restore(ctx, t.signCode, scripts.Always))
	}
	return err
}

func (t *turn) work(ctx context.Context) (err error) {
	t.now, t.retention = time.Now(), t.Catalog.Retention(t.signCode)
	t.hot = isLarge(t.slice)
	if t.logic, err = t.Catalog.Logic(ctx, t.slice.State.Shape); err != nil {
		return err
	}
	t.chain = t.Scripts.Chain(t.slice, t.hot)
	defer func() {
		// The slices before a failure still count.
		if err = cmp.Or(t.chain.Flush(ctx), err); errors.Is(err, scripts.ErrRepeats) {
			t.wary, t.more, err = warySlices, true, nil
		}
	}()
	if len(t.slice.Entries) == 0 {
		return t.keepUp(ctx)
	}
	size, usedSQL := hotSlice, t.usedSQL
	t.usedSQL = false
	// A plug-in may spin, and must not do so in a place that others need.
	if t.hot && t.logic.Kind != stats.Plugin {
		// Turns leave the pool to use SQL, so the pool does not bound their memory.
		if few := t.stepAside(ctx, t); few && usedSQL {
			size = ledgerSlice
		}
		t.queuing.Add(1)
		t.hotPool <- struct{}{}
		t.queuing.Add(-1)
		t.inPool = true
	}
	return t.countSlices(ctx, size)
}

// isLarge takes the entries that wait to be like those that were read.
func isLarge(slice *scripts.Slice) bool {
	bytes := 0
	for _, entry := range slice.Entries {
		bytes += entry.Size()
	}
	return bytes > 0 && bytes*max(slice.Waiting/len(slice.Entries), 1) >= quietBytes || slice.Waiting >= quietEntries
}

func (t *turn) leavePool() {
	if t.inPool {
		t.inPool = false
		<-t.hotPool
	}
}

// countSlices decodes each slice while it computes the one before.
func (t *turn) countSlices(ctx context.Context, size int) (err error) {
	source := &gatherer{
		signCode: t.signCode, stream: t.Scripts.Cursor(t.slice), logic: t.logic, seen: t.seen,
		size: size, large: t.hot, state: t.slice.State.Clone(), deletedUpTo: t.slice.DeletedUpTo,
	}
	defer func() {
		t.more = t.more || source.stream.More() || t.slice.Waiting > source.taken
		t.release()
	}()
	if t.gathered, err = source.gather(ctx); err != nil {
		return err
	}
	if chosen, err := t.choose(ctx); err != nil {
		return err
	} else if chosen {
		return scripts.ErrConflict
	}
	source.prepare(t.gathered)
	_, forwarded := t.entries[0].Packed()
	t.trickling = !forwarded && len(t.entries) < hotSlice
	// While a series is open, each slice may choose its logic.
	for left := turnSlices - 1; left > 0 && t.hot && t.queuing.Load() == 0 && source.stream.More() && !source.state.Open; left-- {
		next := source.ahead(ctx)
		if err = t.count(ctx); err == nil {
			// Growing now, for the next slice, is done while Redis applies this one.
			err = t.makeRoom(ctx, len(t.items))
		}
		t.release()
		var aheadErr error
		t.gathered, aheadErr = next()
		if err = cmp.Or(err, aheadErr); err != nil || len(t.entries) == 0 {
			return err
		}
	}
	return t.count(ctx)
}
