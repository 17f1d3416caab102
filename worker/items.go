package worker

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"

	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/idtable"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/scripts"
)

// item is one event or void of a slice.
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

	fp idtable.Fingerprint
	// met means that this worker may have met the id before.
	met bool
	// first is the slice's first item with the same id, which keeps the identity.
	first *item
	identity
}

// identity is what is known of one messageId.
type identity struct {
	// known means that an earlier slice has counted it.
	known bool
	// needsHistory means that a void or a revision names it.
	needsHistory bool
	history      *ledger.History
	standing
}

// gathered is a decoded slice. Its memory is used again.
type gathered struct {
	entries []scripts.Entry
	items   []item
	events  event.Reader
	// leads is an open-addressed index of the first item of each fingerprint.
	leads []*item
	// marks are where each forwarder's entry leaves its journal's mark.
	marks  []series.Mark
	cursor series.StreamID
	bytes  int
	large  bool
}

var (
	gatheredPool = sync.Pool{New: func() any { return new(gathered) }}
	// Large slices have their own pool, or every lane would end up holding one.
	gatheredHotPool = sync.Pool{New: func() any { return new(gathered) }}
)

func poolFor(large bool) *sync.Pool {
	if large {
		return &gatheredHotPool
	}
	return &gatheredPool
}

func newGathered(large bool) *gathered {
	g, _ := poolFor(large).Get().(*gathered)
	g.large = large
	return g
}

func (g *gathered) release() {
	clear(g.items)
	clear(g.entries)
	g.entries, g.items, g.marks, g.bytes = g.entries[:0], g.items[:0], g.marks[:0], 0
	g.events.Reset()
	poolFor(g.large || cap(g.items) > hotSlice/2).Put(g)
}

func (g *gathered) next(arrival int64) *item {
	if len(g.items) < cap(g.items) {
		g.items = g.items[:len(g.items)+1] // release left it zero
	} else {
		g.items = append(g.items, item{})
	}
	it := &g.items[len(g.items)-1]
	it.Arrival = arrival
	return it
}

// identify gives each item its fingerprint, and the first item that shares it.
func (g *gathered) identify(table *idtable.Table) {
	size := 1 << bits.Len(uint(2*len(g.items)))
	g.leads = slices.Grow(g.leads[:0], size)[:size]
	clear(g.leads)
	for i := range g.items {
		it := &g.items[i]
		if it.malformed {
			continue
		}
		it.fp = table.Fingerprint(it.ID)
		slot := g.leadSlot(it.fp)
		if *slot == nil {
			*slot = it
		}
		it.first = *slot
		it.first.needsHistory = it.first.needsHistory || it.Kind == event.Void || it.Revision > 0
	}
}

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
