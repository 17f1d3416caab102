package worker

import (
	"cmp"
	"context"
	"slices"

	"github.com/rollupd/rollupd/internal/pipeline/dedup"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

// Up to scriptSearch comparisons, the script searches the log faster than a worker could
// copy it. Bringing the log into Lua costs as much as searching it for scriptLoad ids.
const (
	scriptSearch = 1 << 14
	scriptLoad   = 8
)

// findRepeats marks the ids that earlier batches have counted. It leaves a few plain
// ids and a short log to the script.
func (t *turn) findRepeats(ctx context.Context) (err error) {
	// The script sees only the ids that enter the ledger.
	special := func(it item) bool { return it.err != nil || it.Corrects() }
	if t.mirror == nil && (t.wary || t.hot || int64(len(t.items)+scriptLoad)*t.state.LogLength() > scriptSearch || slices.ContainsFunc(t.items, special)) {
		if t.mirror, err = t.memory.ReadMirror(ctx, t.signCode, t.state, t.reader); err != nil {
			return err
		}
	}
	t.wary = false
	for i := 0; i < len(t.items) && t.mirror != nil; i++ {
		t.mirror.Touch(&t.items[i].fp)
	}
	for i := 0; i < len(t.items) && t.mirror != nil; i++ {
		if it := &t.items[i]; it.first == it {
			it.known = t.mirror.Has(&it.fp)
		}
	}
	if t.state.Log.Start == 0 {
		return nil
	}
	return t.askRuns(ctx)
}

// askRuns looks for the ids among those that have left the log.
func (t *turn) askRuns(ctx context.Context) error {
	filters, start, window := t.memory.Filters(t.signCode, t.state), t.state.Log.Start, t.retention.IDs.Window
	if filters.Reach() < start {
		t.leavePool(ctx)
		if err := filters.Require(ctx, start, window); err != nil {
			return err
		}
	}
	t.filtered = filters.Reach()
	t.questions = t.questions[:0]
	for i := range t.items {
		if it := &t.items[i]; !it.malformed && !it.first.known {
			t.questions = append(t.questions, dedup.Question{Fingerprint: it.fp, Time: it.Time.Sec, Arrival: it.Arrival, Corrects: it.Corrects(), Tag: int32(i)})
		}
	}
	suspects := filters.Sift(t.questions, start, window)
	if suspects.Empty() {
		return nil
	}
	t.leavePool(ctx)
	return filters.Confirm(ctx, suspects, func(i int32) { t.items[i].first.known = true })
}

// failID rejects every item with one id.
func (t *turn) failID(lead *item, cause error) {
	for i := range t.items {
		if it := &t.items[i]; it.first == lead {
			it.err = cause
		}
	}
}

// loadHistories reads the ledger's copies of the known ids that a void or a
// revision names.
func (t *turn) loadHistories(ctx context.Context) error {
	var leads []*item
	var messageIDs [][]byte
	for i := range t.items {
		if it := &t.items[i]; it.known && it.needsHistory && it.history == nil {
			leads, messageIDs = append(leads, it), append(messageIDs, it.ID)
		}
	}
	if len(leads) == 0 {
		return nil
	}
	return t.MendRuns(ctx, t.signCode, t.inSavedSQL(ctx, func(tx *sqldb.Tx) error {
		found, err := ledger.In(tx, t.signCode).Find(ctx, &t.state.Tally, messageIDs, t.mirror)
		for _, lead := range leads {
			lead.history = cmp.Or(found[string(lead.ID)], new(ledger.History))
			if lead.history.Damage != nil {
				t.failID(lead, lead.history.Damage)
			}
		}
		return err
	}))
}
