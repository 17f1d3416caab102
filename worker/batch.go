package worker

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"

	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/pipeline/dedup"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/redis"
)

// item is one event or void of a batch.
type item struct {
	event.Event
	// raw is its packed form, while that is still true of it.
	raw    []byte
	sample stats.Sample
	// err is why it cannot be counted. If malformed, its id means nothing either.
	err       error
	malformed bool
	// fields are those of a malformed stream entry.
	fields []string
	// journal, pos and index are its origin, as in block.Reject.
	journal, pos, index uint64

	fp ids.Fingerprint
	// first is the batch's first item with the same id, which keeps the identity.
	first *item
	identity
}

// identity is what is known of one messageId.
type identity struct {
	// known means that an earlier batch has counted it.
	known bool
	// needsHistory means that a void or a revision names it.
	needsHistory bool
	history      *ledger.History
	standing
}

// batch is the entries that one apply counts, decoded. Its memory is used again.
type batch struct {
	entries []redis.Entry
	items   []item
	events  event.Reader
	// leads is an open-addressed index of the first item of each fingerprint.
	leads     []*item
	questions []dedup.Question
	// marks are where each forwarder's entry leaves its journal's mark.
	marks  []series.Mark
	cursor series.StreamID
	bytes  int
	large  bool
}

var (
	batchPool = sync.Pool{New: func() any { return new(batch) }}
	// Large batches have their own pool, or every lane would end up holding one.
	largeBatchPool = sync.Pool{New: func() any { return new(batch) }}
)

func poolFor(large bool) *sync.Pool {
	if large {
		return &largeBatchPool
	}
	return &batchPool
}

func newBatch(large bool) *batch {
	b, _ := poolFor(large).Get().(*batch)
	b.large = large
	return b
}

func (b *batch) release() {
	clear(b.items)
	clear(b.entries)
	b.entries, b.items, b.marks, b.bytes = b.entries[:0], b.items[:0], b.marks[:0], 0
	b.events.Reset()
	poolFor(b.large || cap(b.items) > fullBatch/2).Put(b)
}

func (b *batch) next(arrival int64) *item {
	if len(b.items) < cap(b.items) {
		b.items = b.items[:len(b.items)+1] // release left it zero
	} else {
		b.items = append(b.items, item{})
	}
	it := &b.items[len(b.items)-1]
	it.Arrival = arrival
	return it
}

// identify gives each item its fingerprint, and the first item that shares it.
func (b *batch) identify(key ids.Key) {
	size := 1 << bits.Len(uint(2*len(b.items)))
	b.leads = slices.Grow(b.leads[:0], size)[:size]
	clear(b.leads)
	for i := range b.items {
		it := &b.items[i]
		if it.malformed {
			continue
		}
		it.fp = key.Fingerprint(it.ID)
		slot := b.leadSlot(it.fp)
		if *slot == nil {
			*slot = it
		}
		it.first = *slot
		it.first.needsHistory = it.first.needsHistory || it.Corrects()
	}
}

// leadSlot returns the place in leads that has, or would have, fp's first item.
func (b *batch) leadSlot(fp ids.Fingerprint) **item {
	mask := uint32(len(b.leads) - 1)
	for i := binary.LittleEndian.Uint32(fp[4:]); ; i++ {
		if slot := &b.leads[i&mask]; *slot == nil || (*slot).fp == fp {
			return slot
		}
	}
}
