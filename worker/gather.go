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
	"github.com/rollupd/rollupd/scripts"
)

// gatherer cuts a turn's entries into slices, and does all the work on them that
// does not depend on what is counted. So it can run a slice ahead of the turn.
type gatherer struct {
	signCode string
	stream   *scripts.Cursor
	logic    *stats.Logic
	seen     *seenFilter
	// size is the events after which a slice ends.
	size  int
	large bool
	// taken counts the entries so far.
	taken int
	// state is the series as it was read, with the marks moved on.
	state       *series.State
	deletedUpTo series.StreamID
}

var errVanished = errors.New("the stream entry was deleted before it was counted")

// gather decodes the next slice, which the caller releases.
func (r *gatherer) gather(ctx context.Context) (*gathered, error) {
	g, now := newGathered(r.large), time.Now()
	for len(g.items) < r.size && len(g.entries) < r.size && g.bytes < sliceBytes {
		entry, found, err := r.stream.Next(ctx)
		if !found {
			return g, err
		}
		if g.cursor, err = series.ParseStreamID(entry.ID); err != nil {
			return g, err
		}
		g.entries, g.bytes = append(g.entries, entry), g.bytes+entry.Size()
		r.taken++
		if data, isPacked := entry.Packed(); isPacked {
			if err = r.gatherChunks(g, data); err == nil {
				continue
			} else if errors.Is(err, packed.ErrNewerFormat) {
				return g, err
			}
		}
		r.gatherEntry(g, entry, now, err)
	}
	return g, nil
}

// gatherEntry decodes a producer's entry, or sets aside one that cannot be read.
func (r *gatherer) gatherEntry(g *gathered, entry scripts.Entry, now time.Time, damage error) {
	// A producer may choose its own ids, which then say nothing of the time.
	const firstStreams = 1_500_000_000_000
	arrival := int64(g.cursor.Millis)
	if arrival < firstStreams || arrival > now.UnixMilli()+time.Hour.Milliseconds() {
		arrival = now.UnixMilli()
	}
	if g.cursor.Compare(r.deletedUpTo) <= 0 {
		return
	}
	it := g.next(arrival)
	it.pos, it.index = g.cursor.Millis, g.cursor.Seq
	switch lost, vanished := entry.Vanished(); {
	case damage != nil:
		it.err = fmt.Errorf("%s: %s", entry.ID, damage.Error())
	case vanished:
		it.err = fmt.Errorf("%w: its id was %.50s", errVanished, lost)
	default:
		if it.err = event.FromStream(entry.Fields, r.signCode, arrival, &it.Event); it.err != nil {
			it.fields = entry.Fields
		}
		it.Arrival = arrival
	}
	it.malformed = it.err != nil
}

// gatherChunks decodes a forwarder's entry. It skips the chunks that the
// journal's mark covers, and moves the mark only if nothing before is missing.
func (r *gatherer) gatherChunks(g *gathered, data []byte) error {
	entry, err := codec.DecodeEntry(data)
	if err != nil {
		return err
	}
	mark, start := r.state.Mark(entry.Journal), len(g.items)
	count := 0
	for _, chunk := range entry.Chunks {
		count += min(chunk.Count, codec.MaxChunkEvents)
	}
	g.items = slices.Grow(g.items, count)
	gapless := entry.Previous <= mark.Pos
	for _, chunk := range entry.Chunks {
		if chunk.Pos <= mark.Pos {
			continue
		}
		events := packed.NewReader(chunk.Events)
		for i := 0; i < chunk.Count && chunk.Arrival > r.state.DeletedAt; i++ {
			it := g.next(chunk.Arrival)
			it.raw = events.Event(&g.events, &it.Event)
			it.journal, it.pos, it.index = entry.Journal, chunk.Pos, uint64(i)
		}
		if events.Err() != nil {
			clear(g.items[start:])
			g.items = g.items[:start]
			return events.Err()
		}
		if gapless {
			mark.Pos, mark.Arrival = chunk.Pos, chunk.Arrival
		}
	}
	r.state.SetMark(mark)
	g.marks = append(g.marks, mark)
	return nil
}

// prepare turns each event into a sample, or notes why it cannot be counted, and
// finds the ids that are likely repeats.
func (r *gatherer) prepare(g *gathered) {
	sampler := r.logic.NewSampler()
	for i := range g.items {
		it := &g.items[i]
		if it.err != nil || it.Kind == event.Void {
			continue
		}
		if it.Local {
			it.raw, it.err = nil, it.Resolve(r.logic.Zone, it.Arrival)
		}
		if it.err == nil {
			it.err = r.logic.Admit(&it.Event)
		}
		if it.err == nil {
			it.err = sampler.Sample(&it.Event, &it.sample)
		}
	}
	g.identify(&r.state.IDs)
	r.seen.meetAll(g.items)
}

// ahead starts on the next slice, and returns a function that waits for it.
func (r *gatherer) ahead(ctx context.Context) func() (*gathered, error) {
	var g *gathered
	done := make(chan error, 1)
	go func() {
		var err error
		if g, err = r.gather(ctx); err == nil {
			r.prepare(g)
		}
		done <- err
	}()
	return func() (*gathered, error) {
		err := <-done
		return g, err
	}
}
