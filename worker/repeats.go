package worker

import (
	"context"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/rollupd/rollupd/internal/block"
	"github.com/rollupd/rollupd/internal/event"
	"github.com/rollupd/rollupd/internal/idtable"
	"github.com/rollupd/rollupd/internal/ledger"
	"github.com/rollupd/rollupd/internal/sqldb"
	"github.com/rollupd/rollupd/internal/sqlstore"
)

// leadSlot returns the place in leads that has, or would have, fp's first item.
func (g *gathered) leadSlot(fp idtable.Fingerprint) **item {
	mask := uint32(len(g.leads) - 1)
	for i := binary.LittleEndian.Uint32(fp[4:]); ; i++ {
		if slot := &g.leads[i&mask]; *slot == nil || (*slot).fp == fp {
			return slot
		}
	}
}

func (g *gathered) lead(fp idtable.Fingerprint) *item { return *g.leadSlot(fp) }

// findRepeats marks the ids that earlier slices have counted, as far as that can
// be known cheaply. The script checks all the others.
func (t *turn) findRepeats(ctx context.Context) error {
	size := 1 << bits.Len(uint(2*len(t.items)))
	t.leads = slices.Grow(t.leads[:0], size)[:size]
	clear(t.leads)
	table := &t.slice.State.IDs
	for i := range t.items {
		it := &t.items[i]
		if it.malformed {
			continue
		}
		it.fp = table.Fingerprint(it.ID)
		slot := t.leadSlot(it.fp)
		if *slot == nil {
			*slot = it
		}
		it.first = *slot
		it.first.needsHistory = it.first.needsHistory || it.Kind == event.Void || it.Revision > 0
	}
	if err := t.askRedis(ctx); err != nil {
		return err
	}
	if table.Forgotten == idtable.NoHorizon() {
		return nil
	}
	return t.askLedger(ctx)
}

// askRedis looks up the ids that are likely repeats, and those that the script
// will not see, since a repeat is dropped whatever it holds.
func (t *turn) askRedis(ctx context.Context) error {
	table := &t.slice.State.IDs
	var suspects []*item
	var shards []uint32
	var unexpected []bool
	half := t.seen.half(len(t.items))
	for i := range t.items {
		t.seen.warm(t.items[i].fp)
	}
	for i := range t.items {
		it := &t.items[i]
		if it.first != it {
			continue
		}
		if met := t.seen.meet(it.fp, half); met || t.repeating || it.err != nil || it.needsHistory {
			suspects, shards, unexpected = append(suspects, it), append(shards, table.Shard(it.fp)), append(unexpected, !met)
		}
	}
	t.repeating = false
	if table.Count() == 0 {
		return nil
	}
	values, err := t.Scripts.ReadShards(ctx, t.signCode, shards)
	for i, value := range values {
		if suspects[i].known = idtable.Holds(value, suspects[i].fp); suspects[i].known && unexpected[i] {
			t.repeating = true
		}
	}
	return err
}

// askLedger looks up the ids that Redis may have forgotten.
func (t *turn) askLedger(ctx context.Context) error {
	table := &t.slice.State.IDs
	var ids [][]byte
	var times []int64
	since := int64(math.MaxInt64)
	for i := range t.items {
		it := &t.items[i]
		if it.malformed || it.first.known || !table.MayHaveForgotten(t.retention.IDs, &it.Event) && it.Kind != event.Void {
			continue
		}
		ids, times = append(ids, it.ID), append(times, it.Time.Sec)
		if since = min(since, it.Arrival-t.retention.IDs.Window.Milliseconds()); it.first.needsHistory {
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
		extents = slices.DeleteFunc(extents, func(x block.Extent) bool {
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
			if lead.history = found[string(lead.ID)]; lead.history == nil {
				lead.history = new(ledger.History)
			}
			if lead.history.Damage != nil {
				t.failID(lead, lead.history.Damage)
			}
		}
		return err
	})
}
