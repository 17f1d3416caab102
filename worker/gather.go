package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/redis"
)

// gatherer cuts a turn's entries into batches, and does all the work on them that
// does not depend on what is counted. So it can run a batch ahead of the turn.
type gatherer struct {
	signCode string
	stream   *backlog
	logic    *stats.Logic
	large    bool
	now      time.Time
	// taken counts the entries so far.
	taken int
	// state is the series as it was read, with the marks moved on.
	state       *series.State
	deletedUpTo series.StreamID
}

var errVanished = errors.New("the stream entry was deleted before it was counted")

// gather decodes the next batch, which the caller releases.
func (g *gatherer) gather(ctx context.Context) (*batch, error) {
	b, now := newBatch(g.large), g.now
	for len(b.items) < fullBatch && len(b.entries) < fullBatch && b.bytes < batchBytes {
		entry, found, err := g.stream.next(ctx)
		if !found {
			return b, err
		}
		if b.cursor, err = series.ParseStreamID(entry.ID); err != nil {
			return b, err
		}
		b.entries, b.bytes = append(b.entries, entry), b.bytes+entry.Size()
		g.taken++
		if data, isParcel := entry.Parcel(); isParcel {
			if err = g.gatherParcel(b, data); err == nil {
				continue
			} else if errors.Is(err, packed.ErrNewerFormat) {
				return b, err
			}
		}
		g.gatherEntry(b, entry, now, err)
	}
	return b, nil
}

// gatherEntry decodes a producer's entry, or sets aside one that cannot be read.
func (g *gatherer) gatherEntry(b *batch, entry redis.Entry, now time.Time, damage error) {
	// A producer may choose its own ids, which then say nothing of the time.
	const firstStreams = 1_500_000_000_000
	arrival := int64(b.cursor.Millis)
	if arrival < firstStreams || arrival > now.UnixMilli()+time.Hour.Milliseconds() {
		arrival = now.UnixMilli()
	}
	if b.cursor.Compare(g.deletedUpTo) <= 0 {
		return
	}
	it := b.next(arrival)
	it.pos, it.index = b.cursor.Millis, b.cursor.Seq
	switch lost, vanished := entry.Vanished(); {
	case damage != nil:
		it.err = fmt.Errorf("%s: %s", entry.ID, damage.Error())
	case vanished:
		it.err = fmt.Errorf("%w: its id was %.50s", errVanished, lost)
	default:
		it.err = event.FromStream(entry.Fields, g.signCode, arrival, &it.Event)
		if it.err != nil {
			it.fields = entry.Fields
		}
		it.Arrival = arrival
	}
	it.malformed = it.err != nil
}

// gatherParcel decodes a forwarder's entry. It skips the chunks that the
// journal's mark covers, and moves the mark only if nothing before is missing.
func (g *gatherer) gatherParcel(b *batch, data []byte) error {
	parcel, err := codec.DecodeParcel(data)
	if err != nil {
		return err
	}
	mark, start := g.state.Mark(parcel.Journal), len(b.items)
	count := 0
	for _, chunk := range parcel.Chunks {
		count += min(chunk.Count, codec.MaxChunkEvents)
	}
	if b.large && len(b.items)+count > cap(b.items) {
		count = max(count, 2*fullBatch-len(b.items)) // once, and not by steps
	}
	b.items = slices.Grow(b.items, count)
	gapless := parcel.Previous <= mark.Pos
	for _, chunk := range parcel.Chunks {
		if chunk.Pos <= mark.Pos {
			continue
		}
		events := packed.NewReader(chunk.Events)
		for i := 0; i < chunk.Count && chunk.Arrival > g.state.DeletedAt; i++ {
			it := b.next(chunk.Arrival)
			it.raw = b.events.Read(events, &it.Event)
			it.journal, it.pos, it.index = parcel.Journal, chunk.Pos, uint64(i)
		}
		if events.Err() != nil {
			clear(b.items[start:])
			b.items = b.items[:start]
			return events.Err()
		}
		if gapless {
			mark.Pos, mark.Arrival = chunk.Pos, chunk.Arrival
		}
	}
	g.state.SetMark(mark)
	b.marks = append(b.marks, mark)
	return nil
}

// prepare turns each event into a sample, or notes why it cannot be counted, and
// finds the items that share an id.
func (g *gatherer) prepare(b *batch) {
	sampler := g.logic.NewSampler()
	for i := range b.items {
		it := &b.items[i]
		if it.err != nil || it.Kind == event.Void {
			continue
		}
		if it.Local {
			it.raw, it.err = nil, it.Resolve(g.logic.Zone, it.Arrival)
		}
		if it.err == nil {
			it.err = g.logic.Admit(&it.Event)
		}
		if it.err == nil {
			it.err = sampler.Sample(&it.Event, &it.sample)
		}
	}
	b.identify(g.state.Log.Key)
}

// ahead starts on the next batch, and returns a function that waits for it.
func (g *gatherer) ahead(ctx context.Context) func() (*batch, error) {
	var b *batch
	done := make(chan error, 1)
	go func() {
		var err error
		if b, err = g.gather(ctx); err == nil {
			g.prepare(b)
		}
		done <- err
	}()
	return func() (*batch, error) {
		err := <-done
		return b, err
	}
}
