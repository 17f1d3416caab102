package forward

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/store/journal"
	"github.com/rollupd/rollupd/internal/store/redis"
)

const (
	parcelEvents = 2048
	parcelBytes  = 256 << 10
	// A stream holds only a few batches that are not counted. The rest of a
	// backlog stays on disk.
	seriesFlyingBytes = 2 << 20
	allFlyingBytes    = 32 << 20
	// A parcel in SQL lands only with a checkpoint, about once a second.
	detourFlyingBytes = 16 << 20
	detourFlights     = 256

	// The chunks of many series lie mixed in the journal, so the more parcels are read
	// together, the fewer times each part of it is read.
	readParcels = 2048
	readBytes   = 4 << 20
	// Past this many waiting queues, a rest does not look for full parcels unasked.
	manyQueues = 256

	retryAfter = 100 * time.Millisecond
)

// parcel is the next stream entry of a queue.
type parcel struct {
	queue    *queue
	previous uint64
	// from is where the queue's sent position stood.
	from   uint64
	chunks []held
	size   int
	full   bool
}

// A pause in the requests ends a rest. A busy node has shorter ones all the time.
const pause = 10 * time.Millisecond

func (f *Forwarder) sendLoop(ctx context.Context) {
	var rest rest
	for f.awaitReady(ctx) {
		resting := f.resting(rest.until(shortOfCores()))
		small, stuck, err := f.round(ctx, resting)
		if small > 0 && !resting {
			rest.began, rest.small = f.Now(), small
		}
		if err != nil {
			pace.Sleep(ctx, retryAfter)
		} else if stuck {
			f.sendNow.Wait(ctx, pause/4)
		}
	}
}

// awaitReady returns once there is something to send, or false if ctx has ended.
func (f *Forwarder) awaitReady(ctx context.Context) bool {
	for {
		f.mu.Lock()
		wait := f.retryDue(ctx)
		idle := len(f.ready) == 0
		f.mu.Unlock()
		if !idle || !f.sendNow.Wait(ctx, wait) {
			return ctx.Err() == nil
		}
	}
}

func (f *Forwarder) resting(until time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	// The longer the rest, the longer the pause that ends it.
	now := f.Now()
	left := until.Sub(now)
	return left > 0 && now.Sub(f.appendedAt) < pause+left/32
}

// round sends a parcel for each ready queue. It returns how many small parcels it
// sent, and whether it sent nothing at all. An error means that no queue can go on.
func (f *Forwarder) round(ctx context.Context, resting bool) (small int, stuck bool, err error) {
	to, err := f.route()
	if err == nil && !f.Detoured() {
		err = f.adopt(ctx)
	}
	if err != nil {
		return 0, false, err
	}
	f.recovered = nil
	f.mu.Lock()
	waiting := len(f.ready)
	// Looking for full parcels among thousands of queues is worth doing only
	// when there is a sign of one.
	if resting && !f.hurry && waiting > manyQueues {
		waiting = 0
	}
	f.hurry = false
	f.mu.Unlock()
	stuck = true
	for waiting > 0 {
		var parcels []parcel
		parcels, waiting = f.pack(waiting, resting)
		for _, p := range parcels {
			stuck = false
			if !p.full {
				small++
			}
		}
		f.send(ctx, to, parcels)
	}
	return small, stuck, nil
}

// pack takes up to so many waiting queues from the front of the line, until it has as
// many parcels as are read together, and returns how many are left.
func (f *Forwarder) pack(waiting int, resting bool) (parcels []parcel, left int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for size := 0; waiting > 0 && len(parcels) < readParcels && size < readBytes; waiting-- {
		q := f.ready[0]
		f.ready = f.ready[1:]
		// A row costs much whatever it holds, so in SQL a small parcel waits for the last
		// to land. That, a new chunk or a retry puts the queue back in line.
		gathering := f.Detoured() && len(q.flights) > 0 && !f.urgent[q] && q.eventsAfter(q.sent) < parcelEvents
		if gathering || !q.retryAt.IsZero() {
			q.ready = false
			continue
		}
		if f.saturated(q) {
			// Its next progress puts it back in line.
			q.ready, f.urgent[q] = false, true
			f.probeNow.Send()
			continue
		}
		// Streams that do not move can take up the first bound, and must not stop the rest.
		roomy := f.flyingBytes < allFlyingBytes || len(q.flights) == 0 && (q.backlog < parcelEvents || f.flyingBytes < 2*allFlyingBytes)
		if q.hasUnsent() && roomy && (!resting || f.urgent[q] || q.eventsAfter(q.sent) >= parcelEvents) {
			p := q.nextParcel()
			parcels, size, q.sent = append(parcels, p), size+p.size, p.chunks[len(p.chunks)-1].pos
		}
		q.ready = q.hasUnsent()
		if q.ready {
			f.ready = append(f.ready, q)
		}
	}
	return parcels, waiting
}

func (f *Forwarder) saturated(q *queue) bool {
	if f.Detoured() {
		return q.flyingBytes >= detourFlyingBytes || len(q.flights) >= detourFlights
	}
	return q.flyingBytes >= seriesFlyingBytes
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
		p.full = p.size >= parcelBytes || q.chunks[end].upto-q.eventsBefore(first) >= parcelEvents
	}
	// Chunks are only appended and cut off, so this part never changes.
	p.chunks = q.chunks[first:end]
	return p
}

func (f *Forwarder) send(ctx context.Context, to streams, parcels []parcel) {
	if len(parcels) == 0 {
		return
	}
	additions, err := f.read(parcels)
	// Parcels that cannot be read together are halved, so that the one at fault holds up no other.
	if half := len(parcels) / 2; err != nil && half > 0 {
		f.send(ctx, to, parcels[:half])
		f.send(ctx, to, parcels[half:])
		return
	} else if err != nil {
		f.refused(ctx, parcels[0], fmt.Errorf("%w; check the disk under --data", err))
		return
	}
	for some := range slices.Chunk(additions, manyQueues) {
		to.Add(ctx, some)
	}
	_, inRedis := to.(*redis.Store)
	for i, a := range additions {
		switch {
		case a.Err != nil && inRedis:
			f.refused(ctx, parcels[i], f.Redis.ExplainAdd(a))
		case a.Err != nil:
			f.refused(ctx, parcels[i], a.Err)
		default:
			f.launch(ctx, parcels[i], a)
			if inRedis {
				f.Added(a.SignCode)
			}
		}
	}
}

func (f *Forwarder) read(parcels []parcel) ([]redis.Addition, error) {
	additions, pieces := make([]redis.Addition, len(parcels)), f.pieces
	for i, p := range parcels {
		entry := codec.NewParcelWriter(uint64(p.queue.journal), p.previous, len(p.chunks), p.size)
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

func (f *Forwarder) launch(ctx context.Context, p parcel, a redis.Addition) {
	f.mu.Lock()
	defer f.mu.Unlock()
	q, last := p.queue, p.chunks[len(p.chunks)-1].pos
	if q.failures > 0 {
		f.recover(ctx, q)
	}
	// Otherwise it is counted already, or to be sent again.
	if last > q.counted && last <= q.sent {
		f.addFlight(q, flight{id: a.ID, last: last, size: len(a.Entry)})
	}
}
