package worker

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rollupd/rollupd/internal/block"
	"github.com/rollupd/rollupd/internal/event"
	"github.com/rollupd/rollupd/internal/idtable"
	"github.com/rollupd/rollupd/internal/ledger"
	"github.com/rollupd/rollupd/internal/packed"
	"github.com/rollupd/rollupd/internal/series"
	"github.com/rollupd/rollupd/internal/stats"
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
	items  []item
	events event.Reader
	// leads is an open-addressed index of the first item of each fingerprint.
	leads []*item
	// tally has the marks of this slice, and none of its counts.
	tally  series.Tally
	cursor series.StreamID
	bytes  int
}

var (
	gatheredPool = sync.Pool{New: func() any { return new(gathered) }}
	// Large slices have their own pool, or every lane would end up holding one.
	gatheredHotPool = sync.Pool{New: func() any { return new(gathered) }}
)

func poolFor(full bool) *sync.Pool {
	if full {
		return &gatheredHotPool
	}
	return &gatheredPool
}

func (t *turn) take() {
	t.gathered, _ = poolFor(t.slice.Full).Get().(*gathered)
}

func (t *turn) release() {
	clear(t.items)
	t.items, t.bytes = t.items[:0], 0
	t.events.Reset()
	poolFor(cap(t.items) > quietSlice).Put(t.gathered)
	t.gathered = nil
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

var errVanished = errors.New("the stream entry was deleted before it was counted")

// gather decodes the slice's entries.
func (t *turn) gather() error {
	t.tally = t.slice.State.Tally.Clone()
	for _, entry := range t.slice.Entries {
		id, err := series.ParseStreamID(entry.ID)
		if err != nil {
			return err
		}
		t.cursor = id
		data, isPacked := entry.Packed()
		if isPacked {
			if err = t.gatherChunks(data); err == nil {
				continue
			} else if errors.Is(err, packed.ErrNewerFormat) {
				return err
			}
		}
		t.gatherEntry(entry, id, err)
	}
	return nil
}

// gatherEntry decodes a producer's entry, or sets aside one that cannot be read.
func (t *turn) gatherEntry(entry scripts.Entry, id series.StreamID, damage error) {
	// A producer may choose its own ids, which then say nothing of the time.
	const firstStreams = 1_500_000_000_000
	arrival := int64(id.Millis)
	if arrival < firstStreams || arrival > t.now.Add(time.Hour).UnixMilli() {
		arrival = t.now.UnixMilli()
	}
	if arrival <= t.tally.DeletedAt {
		return
	}
	it := t.next(arrival)
	it.pos, it.index = id.Millis, id.Seq
	switch lost, vanished := entry.Vanished(); {
	case damage != nil:
		it.err = fmt.Errorf("%s: %s", entry.ID, damage.Error())
	case vanished:
		it.err = fmt.Errorf("%w: its id was %.50s", errVanished, lost)
	default:
		if it.err = event.FromStream(entry.Fields, t.signCode, arrival, &it.Event); it.err != nil {
			it.fields = entry.Fields
		}
		it.Arrival = arrival
		t.bytes += len(it.ID) + len(it.Fields) + 16
	}
	it.malformed = it.err != nil
}

// gatherChunks decodes a forwarder's entry. It skips the chunks that the
// journal's mark covers, and moves the mark only if nothing before is missing.
func (t *turn) gatherChunks(data []byte) error {
	entry, err := block.DecodeEntry(data)
	if err != nil {
		return err
	}
	mark, start := t.tally.Mark(entry.Journal), len(t.items)
	gapless := entry.Previous <= mark.Pos
	for _, chunk := range entry.Chunks {
		if chunk.Pos <= mark.Pos {
			continue
		}
		r := packed.NewReader(chunk.Events)
		for i := 0; i < chunk.Count && chunk.Arrival > t.tally.DeletedAt; i++ {
			it := t.next(chunk.Arrival)
			it.raw = r.Event(&t.events, &it.Event)
			it.journal, it.pos, it.index = entry.Journal, chunk.Pos, uint64(i)
		}
		if r.Err() != nil {
			clear(t.items[start:])
			t.items = t.items[:start]
			return r.Err()
		}
		if gapless {
			mark.Pos, mark.Arrival = chunk.Pos, chunk.Arrival
		}
	}
	t.bytes += len(data)
	t.tally.SetMark(mark)
	return nil
}

// evaluate turns each event into a sample, or notes why it cannot be counted.
func (t *turn) evaluate() {
	sampler := t.logic.NewSampler()
	for i := range t.items {
		it := &t.items[i]
		if it.err != nil || it.Kind == event.Void {
			continue
		}
		if it.Local {
			it.raw, it.err = nil, it.Resolve(t.logic.Zone, it.Arrival)
		}
		if it.err == nil {
			it.err = t.logic.Admit(&it.Event)
		}
		if it.err == nil {
			it.err = sampler.Sample(&it.Event, &it.sample)
		}
	}
}
