package worker

import (
	"context"
	"math"
	"slices"

	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/idtable"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// findRepeats marks the ids that earlier batches have counted, as far as that can
// be known cheaply. The script checks all the others.
func (t *turn) findRepeats(ctx context.Context) error {
	if err := t.askRedis(ctx); err != nil {
		return err
	}
	if t.state.IDs.Forgotten == idtable.NoHorizon() {
		return nil
	}
	return t.askLedger(ctx)
}

// askRedis looks up the ids that are likely repeats, and those that the script
// will not see, since a repeat is dropped whatever it holds.
func (t *turn) askRedis(ctx context.Context) error {
	table := &t.state.IDs
	var suspects []*item
	var shards []uint32
	for i := range t.items {
		if it := &t.items[i]; it.first == it && (it.met || t.wary > 0 || it.err != nil || it.needsHistory) {
			suspects, shards = append(suspects, it), append(shards, table.Shard(it.fp))
		}
	}
	t.wary = max(t.wary-1, 0)
	if table.Count() == 0 {
		return nil
	}
	values, err := t.readShards(ctx, shards)
	for i, value := range values {
		suspects[i].known = idtable.Holds(value, suspects[i].fp)
		if suspects[i].known && !suspects[i].met {
			t.wary = waryBatches
		}
	}
	return err
}

// askLedger looks up the ids that Redis may have forgotten.
func (t *turn) askLedger(ctx context.Context) error {
	table := &t.state.IDs
	var ids [][]byte
	var times []int64
	since := int64(math.MaxInt64)
	for i := range t.items {
		it := &t.items[i]
		if it.malformed || it.first.known || !table.MayHaveForgotten(t.retention.IDs, &it.Event) && it.Kind != event.Void {
			continue
		}
		ids, times = append(ids, it.ID), append(times, it.Time.Sec)
		since = min(since, it.Arrival-t.retention.IDs.Window.Milliseconds())
		if it.first.needsHistory {
			since = math.MinInt64
		}
	}
	if len(ids) == 0 {
		return nil
	}
	slices.Sort(times)
	return t.inSQL(ctx, func(tx *sqldb.Tx) error {
		extents, err := sqlstore.ExtentsForgotten(ctx, tx, t.signCode, table.Forgotten.Arrival, times[0], times[len(times)-1], since)
		if err != nil {
			return err
		}
		extents = slices.DeleteFunc(extents, func(x codec.Extent) bool {
			at, _ := slices.BinarySearch(times, x.MinTime)
			return x.MaxArrival < since && (at == len(times) || times[at] > x.MaxTime)
		})
		found, err := ledger.In(tx, t.signCode).FindIn(ctx, extents, ids)
		for id, history := range found {
			if lead := t.lead(table.Fingerprint([]byte(id))); history.Damage == nil {
				lead.known = true
			} else {
				t.failID(lead, history.Damage)
			}
		}
		return err
	})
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
	var ids [][]byte
	for i := range t.items {
		if it := &t.items[i]; it.known && it.needsHistory && it.history == nil {
			leads, ids = append(leads, it), append(ids, it.ID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	return t.inSavedSQL(ctx, func(tx *sqldb.Tx) error {
		found, err := ledger.In(tx, t.signCode).Find(ctx, ids)
		for _, lead := range leads {
			lead.history = found[string(lead.ID)]
			if lead.history == nil {
				lead.history = new(ledger.History)
			}
			if lead.history.Damage != nil {
				t.failID(lead, lead.history.Damage)
			}
		}
		return err
	})
}
