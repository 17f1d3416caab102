package worker

import (
	"context"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/scripts"
)

// count takes one prepared batch through to the turn's writes.
func (t *turn) count(ctx context.Context) error {
	t.now, t.saved = t.Now(), false
	if err := t.makeRoom(ctx); err != nil {
		return err
	}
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
		t.record(p)
		return t.keepUp(ctx)
	}
}

// choose lets the first event of an undefined or deleted series define it, which
// starts a new chain. It says whether it did.
func (t *turn) choose(ctx context.Context) (bool, error) {
	state := t.state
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
		it.err = err
		if state.Deleted {
			return true, t.Definer.Choose(ctx, t.signCode, "")
		}
	}
	return false, nil
}

// record adds the plan to the turn's writes.
func (t *turn) record(p *plan) {
	before := t.state
	next := before.Clone()
	next.Checkpoint, next.Tally, next.Cursor = before.Next(), p.tally, t.cursor
	next.Open = before.Open && p.tally.Postings == 0
	next.Groups += int64(p.newGroups)
	t.noteGroups(p.groups, next.Token)
	if len(p.change.Set) > 0 {
		next.CorrectedSeq = next.Seq
	}
	if p.tally.Postings > before.Postings {
		next.NoteChange(t.now.Unix())
	}
	counting := &scripts.Counting{
		Fingerprints: p.fingerprints, Filtered: t.filtered,
		Head: codec.EncodeHead(before.Token, next, t.now.Unix(), p.change), Body: p.body.Bytes(),
	}
	if t.mirror != nil {
		// Should the write fail, no state has this token, and the mirror is dropped.
		counting.Mirrored = codec.Token(t.mirror.Token)
		t.mirror.Append(p.fingerprints)
		t.mirror.Token = next.Token
	}
	entered, oldest := len(p.entered), time.Time{}
	if len(t.items) > 0 {
		oldest = time.UnixMilli(t.items[0].Arrival)
	}
	t.apply(next, &p.edits, t.entries, counting, func(took time.Duration) {
		t.Counted(t.signCode, &next.Tally)
		t.Metrics.ScriptSeconds.Observe(took.Seconds())
		t.Metrics.Counted.Add(float64(entered))
		t.Metrics.Repeated.Add(float64(next.Duplicates - before.Duplicates))
		t.Metrics.Rejected.Add(float64(next.Rejected - before.Rejected))
		if !oldest.IsZero() {
			t.Metrics.LagSeconds.Observe(t.Now().Sub(oldest).Seconds())
		}
	})
}
