package forward

import (
	"cmp"
	"context"
	"time"

	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/store/journal"
	"github.com/rollupd/rollupd/internal/store/redis"
)

const (
	entryEvents = 2048
	entryBytes  = 256 << 10
	// A stream holds only a few slices that are not counted. The rest of a
	// backlog stays on disk.
	seriesFlyingBytes = 2 << 20
	allFlyingBytes    = 32 << 20

	pipelineEntries = 256
	pipelineBytes   = 1 << 20

	retryAfter = 100 * time.Millisecond
)

// parcel is the next entry of a queue.
type parcel struct {
	queue    *queue
	previous uint64
	// from is where the queue's sent position stood.
	from   uint64
	chunks []held
	size   int
	full   bool
}

func (f *Forwarder) sendLoop(ctx context.Context) {
	var rest rest
	for {
		appendedAt, idle := f.mood()
		if idle && !f.sendNow.Wait(ctx, time.Second) {
			return
		} else if idle {
			continue
		}
		resting := rest.lasts(time.Now(), appendedAt, shortOfCores())
		small, stuck, err := f.round(ctx, resting)
		f.Troubles.Note(ctx, "add events to the streams", "", err)
		if small > 0 && !resting {
			rest.begin(time.Now(), small)
		}
		if err != nil && !pace.Sleep(ctx, retryAfter) || stuck && !f.sendNow.Wait(ctx, pause) {
			return
		}
	}
}

// mood returns when the last record came, and whether there is nothing to send.
func (f *Forwarder) mood() (appendedAt time.Time, idle bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.appendedAt, len(f.ready) == 0
}

// round gives each ready queue one turn. It returns how many small entries it
// sent, and whether it sent nothing at all.
func (f *Forwarder) round(ctx context.Context, resting bool) (small int, stuck bool, err error) {
	if err := f.Redis.Breaker.Err(); err != nil {
		return 0, false, err
	}
	f.mu.Lock()
	turns := len(f.ready)
	// Looking for full entries among thousands of queues is worth doing only
	// when there is a sign of one.
	if resting && !f.hurry && turns > pipelineEntries {
		turns = 0
	}
	f.hurry = false
	f.mu.Unlock()
	stuck = true
	for turns > 0 {
		var parcels []parcel
		parcels, turns = f.pack(turns, resting)
		for _, p := range parcels {
			stuck = false
			if !p.full {
				small++
			}
		}
		if failure := f.send(ctx, parcels); failure != nil {
			err = failure
		}
	}
	return small, stuck, err
}

// pack takes up to turns queues from the front of the line, until it has a
// pipeline of parcels, and returns the turns that are left.
func (f *Forwarder) pack(turns int, resting bool) (parcels []parcel, left int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for size := 0; turns > 0 && len(parcels) < pipelineEntries && size < pipelineBytes; turns-- {
		q := f.ready[0]
		f.ready = f.ready[1:]
		if q.flyingBytes >= seriesFlyingBytes {
			// Its next progress puts it back in line.
			q.ready, f.urgent[q] = false, true
			f.probeNow.Send()
			continue
		}
		roomy := f.flyingBytes < allFlyingBytes || len(q.flights) == 0 && q.backlog < entryEvents
		if q.hasUnsent() && roomy && (!resting || f.urgent[q] || q.eventsAfter(q.sent) >= entryEvents) {
			p := q.nextParcel()
			parcels, size, q.sent = append(parcels, p), size+p.size, p.chunks[len(p.chunks)-1].pos
		}
		if q.ready = q.hasUnsent(); q.ready {
			f.ready = append(f.ready, q)
		}
	}
	return parcels, turns
}

func (q *queue) nextParcel() parcel {
	first := q.after(q.sent)
	p := parcel{queue: q, from: q.sent}
	if first > 0 {
		p.previous = q.chunks[first-1].pos
	}
	end := first
	for ; end < len(q.chunks) && !p.full; end++ {
		p.size += int(q.chunks[end].size)
		p.full = p.size >= entryBytes || q.chunks[end].upto-q.eventsBefore(first) >= entryEvents
	}
	// Chunks are only appended and cut off, so this part never changes.
	p.chunks = q.chunks[first:end]
	return p
}

func (f *Forwarder) send(ctx context.Context, parcels []parcel) error {
	if len(parcels) == 0 {
		return nil
	}
	additions, err := f.read(parcels)
	if err != nil {
		return f.sendReadable(ctx, parcels, err)
	}
	f.Redis.Add(ctx, additions)
	for i, a := range additions {
		if a.Err != nil {
			f.unsend(parcels[i])
			err = a.Err
			continue
		}
		f.launch(parcels[i], a)
		f.Added(a.SignCode)
	}
	return err
}

// sendReadable halves parcels that could not be read together, so that the one
// at fault holds up no other.
func (f *Forwarder) sendReadable(ctx context.Context, parcels []parcel, cause error) error {
	if half := len(parcels) / 2; half > 0 {
		return cmp.Or(f.send(ctx, parcels[:half]), f.send(ctx, parcels[half:]))
	}
	if f.unsend(parcels[0]) {
		return cause
	}
	return nil
}

func (f *Forwarder) read(parcels []parcel) ([]redis.Addition, error) {
	additions, pieces := make([]redis.Addition, len(parcels)), f.pieces
	for i, p := range parcels {
		entry := codec.NewEntryWriter(uint64(p.queue.journal), p.previous, len(p.chunks), p.size)
		for _, c := range p.chunks {
			pieces = append(pieces, journal.Piece{Journal: p.queue.journal, Pos: c.pos, Into: entry.Chunk(c.pos, int(c.size))})
		}
		additions[i] = redis.Addition{SignCode: p.queue.signCode, Entry: entry.Bytes()}
	}
	err := f.journal.Read(pieces...)
	clear(pieces)
	f.pieces = pieces[:0]
	return additions, err
}

// unsend puts a parcel back, and says whether it is still needed whole: one
// that was recovered may be released while it is being read.
func (f *Forwarder) unsend(p parcel) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	q := p.queue
	if q.sent = max(min(q.sent, p.from), q.counted); q.hasUnsent() {
		f.makeReady(q)
	}
	return q.counted < p.chunks[0].pos
}

func (f *Forwarder) launch(p parcel, a redis.Addition) {
	f.mu.Lock()
	defer f.mu.Unlock()
	q, last := p.queue, p.chunks[len(p.chunks)-1].pos
	if last <= q.counted || last > q.sent {
		return // counted already, or to be sent again
	}
	if len(q.flights) == 0 {
		q.movedAt = time.Now()
	}
	q.flights = append(q.flights, flight{id: a.ID, last: last, size: len(a.Entry)})
	q.flyingBytes += len(a.Entry)
	f.flyingBytes += len(a.Entry)
}
