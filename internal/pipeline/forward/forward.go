// Package forward takes accepted events from the journal to the streams, and
// holds on to them until SQL has them.
//
// Stream ids cannot show that an entry survived, so the forwarder goes by the
// series' marks: it sends again by the mark in Redis, and releases by the mark
// in SQL. With Redis down, its parcels go through a table in SQL instead.
package forward

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/journal"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

// Config is what a forwarder needs.
type Config struct {
	Dir      string
	MaxBytes int64
	Redis    *redis.Store
	DB       *sqldb.DB
	Log      *slog.Logger
	Troubles *outage.Troubles
	// Added is told of each entry that reaches a stream.
	Added func(signCode string)
	pace.Clock
}

// Forwarder owns the journal. It is safe for concurrent use.
type Forwarder struct {
	Config
	journal *journal.Journal
	failure atomic.Pointer[failure]
	// wanted means that a sender waits for room in the journal.
	wanted atomic.Bool
	// detoured changes only under mu.
	detoured atomic.Bool

	sendNow, probeNow, releaseNow pace.Signal
	// pieces is sendLoop's own buffer, and recovered its list of the queues that it has
	// yet to look for in the streams.
	pieces    []journal.Piece
	recovered []*queue

	mu     sync.Mutex
	queues map[journal.ID]map[string]*queue
	// ready has the queues with unsent chunks, in the order that they got them.
	ready []*queue
	// urgent has the queues whose progress somebody waits for.
	urgent map[*queue]bool
	// crowded has the series whose senders are held back.
	crowded map[string]*queue
	// failing has the queues whose last parcel was refused.
	failing   map[*queue]bool
	nextRetry time.Time

	chunks, events, backlog int64
	flyingBytes             int
	appendedAt, releasedAt  time.Time
	// freedAt is the last release, or the last start of waiting for one.
	freedAt time.Time
	// hurry means that a caller waits, or that an entry is full.
	hurry bool
}

// Open recovers the journal in a folder.
func Open(config Config) (*Forwarder, error) {
	f := &Forwarder{
		Config: config, sendNow: pace.NewSignal(), probeNow: pace.NewSignal(), releaseNow: pace.NewSignal(),
		queues: map[journal.ID]map[string]*queue{}, urgent: map[*queue]bool{}, crowded: map[string]*queue{}, failing: map[*queue]bool{},
	}
	var err error
	f.journal, err = journal.Open(config.Dir, journal.Options{MaxBytes: config.MaxBytes, Logger: config.Log}, f.index)
	f.recovered = slices.Clone(f.ready)
	return f, err
}

// Run forwards until ctx ends.
func (f *Forwarder) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { f.sendLoop(ctx) })
	loops.Go(func() { f.probeLoop(ctx) })
	loops.Go(func() { f.releaseLoop(ctx) })
	loops.Wait()
}

// Close closes the journal. What it holds is sent after the next Open.
func (f *Forwarder) Close() error { return f.journal.Close() }

// index queues the chunks of a synced record, and returns how many it has.
func (f *Forwarder) index(id journal.ID, pos uint64, payload []byte) (chunks int, err error) {
	now := f.Now()
	f.mu.Lock()
	defer f.mu.Unlock()
	queues := f.queues[id]
	if queues == nil {
		queues = map[string]*queue{}
		f.queues[id] = queues
	}
	f.appendedAt = now
	err = codec.EachChunk(payload, func(c codec.Placed) {
		q := queues[string(c.SignCode)]
		if q == nil {
			q = &queue{signCode: string(c.SignCode), journal: id, freedAt: now}
			queues[q.signCode], f.freedAt = q, now
		}
		if q.backlog == 0 {
			q.movedAt = now
		}
		q.push(pos+uint64(c.Offset), c.Size, c.Count)
		q.backlog += int64(c.Count)
		f.backlog += int64(c.Count)
		f.events += int64(c.Count)
		chunks++
		if q.backlog > crowdedEvents || q.bytes > f.MaxBytes/2 {
			f.crowded[q.signCode] = q
		}
		f.makeReady(q)
	})
	f.chunks += int64(chunks)
	return chunks, err
}

func (f *Forwarder) makeReady(q *queue) {
	if q.ready || !q.retryAt.IsZero() {
		return
	}
	q.ready, f.ready = true, append(f.ready, q)
	if len(f.ready) == 1 || f.hurry {
		f.sendNow.Send()
	}
}

// setCounted moves a queue's counted position, in either direction.
func (f *Forwarder) setCounted(q *queue, pos uint64) {
	q.counted, q.sent, q.movedAt = pos, max(q.sent, pos), f.Now()
	backlog := q.eventsAfter(pos)
	f.backlog += backlog - q.backlog
	q.backlog = backlog
	landed := 0
	for landed < len(q.flights) && q.flights[landed].last <= pos {
		landed++
	}
	f.dropFlights(q, landed)
	for _, waiter := range q.waiters {
		close(waiter)
	}
	q.waiters = nil
	delete(f.urgent, q)
	if q.hasUnsent() {
		f.hurry = f.hurry || q.eventsAfter(q.sent) >= parcelEvents
		f.makeReady(q)
	}
}

// rewind has all that is past a position sent again.
func (f *Forwarder) rewind(q *queue, pos uint64) {
	f.dropFlights(q, len(q.flights))
	q.sent = 0
	f.setCounted(q, pos)
}

func (f *Forwarder) addFlight(q *queue, added flight) {
	if len(q.flights) == 0 {
		q.movedAt = f.Now()
	}
	q.flights = append(q.flights, added)
	q.flyingBytes += added.size
	f.flyingBytes += added.size
}

func (f *Forwarder) dropFlights(q *queue, n int) {
	for _, flight := range q.flights[:n] {
		q.flyingBytes -= flight.size
		f.flyingBytes -= flight.size
	}
	q.flights = q.flights[n:]
}

func (f *Forwarder) advance(q *queue, mark series.Mark) {
	q.rejectPos = max(q.rejectPos, mark.RejectPos)
	if mark.Pos > q.counted {
		f.setCounted(q, mark.Pos)
	}
}

// Counted takes the marks that a worker of this node has just written, which
// saves asking Redis for them.
func (f *Forwarder) Counted(signCode string, tally *series.Tally) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id, queues := range f.queues {
		if q := queues[signCode]; q != nil && !f.Detoured() {
			f.advance(q, tally.Mark(uint64(id)))
		}
	}
}

func (f *Forwarder) eachQueue(visit func(*queue)) {
	for _, queues := range f.queues {
		for _, q := range queues {
			visit(q)
		}
	}
}

// Load is what the journal holds.
type Load struct {
	// Events are not yet known to be in SQL, and Backlog of them not yet counted.
	Events, Backlog, Bytes int64
}

// Load returns what the journal holds now.
func (f *Forwarder) Load() Load {
	bytes := f.journal.Bytes()
	f.mu.Lock()
	defer f.mu.Unlock()
	return Load{Events: f.events, Backlog: f.backlog, Bytes: bytes}
}

// EachBacklog calls visit, which must be quick, for each series with events
// waiting to be counted. entries counts the stream entries that carry some of
// them. A series comes once for each journal.
func (f *Forwarder) EachBacklog(visit func(signCode string, events, entries int64)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.eachQueue(func(q *queue) {
		if q.backlog > 0 {
			visit(q.signCode, q.backlog, int64(len(q.flights)))
		}
	})
}

// Damage describes the journal's damaged files.
func (f *Forwarder) Damage() []string { return f.journal.Damage() }
