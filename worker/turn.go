package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rollupd/rollupd/internal/block"
	"github.com/rollupd/rollupd/internal/fault"
	"github.com/rollupd/rollupd/internal/packed"
	"github.com/rollupd/rollupd/internal/series"
	"github.com/rollupd/rollupd/internal/sqldb"
	"github.com/rollupd/rollupd/internal/sqlstore"
	"github.com/rollupd/rollupd/internal/stats"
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
	// trickling means that it had only a few entries, straight from producers.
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
		return t.Restorer.Restore(ctx, t.signCode, scripts.IfMissing)
	case err == nil:
		err = t.work(ctx)
	}
	if errors.Is(err, packed.ErrDamaged) {
		// Something has written over the series' keys.
		return errors.Join(err, t.Restorer.Restore(ctx, t.signCode, scripts.Always))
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
			t.wary, t.more, t.trickling, err = warySlices, true, false, nil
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
		size: size, large: t.hot, state: t.slice.State.Clone(),
	}
	defer func() {
		t.more = t.more || t.hot || source.stream.More()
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
	t.trickling = !forwarded && !t.hot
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

func (t *turn) count(ctx context.Context) error {
	t.now, t.saved = time.Now(), false
	if err := t.findRepeats(ctx); err != nil {
		return err
	}
	// Each pass that does not end the loop has ruled out at least one event.
	for {
		if err := t.loadHistories(ctx); err != nil {
			return err
		}
		p := t.decide()
		if failed, err := t.compute(ctx, p); err != nil {
			return err
		} else if failed {
			continue
		}
		if err := t.makeRoom(ctx, len(p.ids)); err != nil {
			return err
		}
		t.apply(p)
		return t.keepUp(ctx)
	}
}

// choose lets the first event of an undefined or deleted series define it, which
// starts a new chain. It says whether it did.
func (t *turn) choose(ctx context.Context) (bool, error) {
	state := t.slice.State
	if !state.Open && !state.Deleted {
		return false, nil
	}
	for i := range t.items {
		it := &t.items[i]
		logicType := stats.SeriesLogicType(it.Logic)
		if _, err := stats.KindOf(logicType); err != nil || it.malformed || logicType == t.logic.LogicType {
			logicType = ""
		}
		if logicType == "" && !state.Deleted {
			if !it.malformed && t.logic.Admit(&it.Event) == nil {
				break
			}
			continue
		}
		err := t.Definer.Choose(ctx, t.signCode, logicType)
		if fault.KindOf(err) != fault.Invalid {
			return true, err
		}
		if it.err = err; state.Deleted {
			return true, t.Definer.Choose(ctx, t.signCode, "")
		}
	}
	return false, nil
}

// apply adds the plan to the turn's writes.
func (t *turn) apply(p *plan) {
	before := t.slice.State
	next := before.Clone()
	next.Checkpoint, next.Tally, next.Cursor = before.Next(), p.tally, t.cursor
	next.Open = before.Open && p.tally.Entries == 0
	next.Groups += int64(p.newGroups)
	if len(p.change.Set) > 0 {
		next.CorrectedSeq = next.Seq
	}
	if p.tally.Entries > before.Entries {
		next.NoteChange(t.now.Unix())
	}
	p.tagIDs(next, t.retention.IDs)
	outcome := scripts.Outcome{
		Entries: t.entries, State: next, IDs: next.IDs.Arrange(p.ids), Edits: &p.edits,
		Head: block.EncodeHead(before.Token, next, t.now.Unix(), p.change), Body: p.body.Bytes(),
	}
	entered, oldest := len(p.entered), time.Time{}
	if len(t.items) > 0 {
		oldest = time.UnixMilli(t.items[0].Arrival)
	}
	t.chain.Apply(outcome, func(took time.Duration) {
		t.Counted(t.signCode, &next.Tally)
		t.Metrics.ScriptSeconds.Observe(took.Seconds())
		t.Metrics.Counted.Add(float64(entered))
		t.Metrics.Repeated.Add(float64(next.Duplicates - before.Duplicates))
		t.Metrics.Rejected.Add(float64(next.Rejected - before.Rejected))
		if !oldest.IsZero() {
			t.Metrics.LagSeconds.Observe(time.Since(oldest).Seconds())
		}
	})
}

// leaveRedis finishes the turn's writes, and leaves the hot pool, which is for work
// that does not wait.
func (t *turn) leaveRedis(ctx context.Context) error {
	defer t.leavePool()
	t.usedSQL = true
	return t.chain.Flush(ctx)
}

// inSQL runs read on a snapshot.
func (t *turn) inSQL(ctx context.Context, read func(tx *sqldb.Tx) error) error {
	if err := t.leaveRedis(ctx); err != nil {
		return err
	}
	if err := t.Restorer.Require(ctx); err != nil {
		return err
	}
	return t.DB.Read(ctx, read)
}

// inSavedSQL runs read on a snapshot that has all that Redis has counted, so that
// SQL alone can answer.
func (t *turn) inSavedSQL(ctx context.Context, read func(tx *sqldb.Tx) error) error {
	if err := t.leaveRedis(ctx); err != nil {
		return err
	}
	if !t.saved && t.slice.Saved < t.slice.State.Seq {
		if err := t.Saver.Save(ctx, t.signCode); err != nil {
			return err
		}
	}
	t.saved = true
	var row *sqlstore.Series
	err := t.inSQL(ctx, func(tx *sqldb.Tx) (err error) {
		if row, err = sqlstore.GetSeries(ctx, tx, t.signCode); err != nil {
			return err
		}
		if row == nil || row.Checkpoint != t.slice.State.Checkpoint {
			return scripts.ErrConflict
		}
		return read(tx)
	})
	if errors.Is(err, scripts.ErrConflict) {
		if _, err := t.Saver.Verify(ctx, t.signCode, row); err != nil {
			return fmt.Errorf("compare Redis with SQL: %w", err)
		}
	}
	return err
}
