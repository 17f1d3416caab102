// Package worker counts the streams. Each series with work stands in one line
// and gets a bounded turn.
//
// A worker keeps nothing that matters: every write is fenced by the version
// that it was computed from, so two workers on one series only waste effort.
package worker

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/pipeline/metrics"
	"github.com/rollupd/rollupd/internal/pipeline/watch"
	"github.com/rollupd/rollupd/internal/service/define"
	"github.com/rollupd/rollupd/scripts"
)

const (
	// Lanes are goroutines that exist while there is a line. Their calls to Redis
	// share pipelines.
	maxLanes = 96
	// A turn with a large slice leaves its lane and waits for a place in the hot
	// pool, so that quiet series neither queue behind it nor share Redis with many.
	maxAside = 256

	// A slice is large from either of these on.
	quietEntries = 256
	quietBytes   = 16 << 10
	// A slice of hotSlice events holds Redis for 10 to 15 ms.
	hotSlice = 4096
	// A look in the ledger costs about the same for any number of events.
	ledgerSlice = 4 * hotSlice
	sliceBytes  = 1 << 20
	turnSlices  = 16
	warySlices  = 4

	// A turn has a fixed cost of about 250 µs. After a trickle, a series rests this
	// long for each series that has work, so that the fixed costs take a small share
	// of the machine. A forwarder paces its own entries.
	restPerSeries = 750 * time.Microsecond
	longestRest   = time.Second

	longestBackoff = 5 * time.Second
)

// Config is what a worker needs.
type Config struct {
	*checkpoint.Stores
	Definer  *define.Definer
	Watcher  *watch.Watcher
	Metrics  *metrics.Metrics
	Troubles *outage.Troubles
	// Owns says whether this node is the one to count a series.
	Owns func(signCode string) bool
	// Counted is told of each slice that has been applied.
	Counted func(signCode string, tally *series.Tally)
}

type worker struct {
	Config
	seen    *seenFilter
	hotPool chan struct{}
	// queuing counts the turns that wait for the pool, which ends the others early.
	queuing atomic.Int32
	running sync.WaitGroup

	mu           sync.Mutex
	slots        map[string]*slot
	line         []*slot
	lanes, aside int
	stopped      bool
}

// slot is a series that is in line, in a turn, or waiting to be.
type slot struct {
	signCode string
	// again and upkeep record the hints since its turn began.
	again, upkeep bool
	habits
	failures int
}

// habits is what one turn of a series tells its next.
type habits struct {
	hot bool
	// wary is the number of slices for which to look up every id, after a repeat
	// that the filter did not know.
	wary int
	// usedSQL means that its last turn had to.
	usedSQL bool
}

// Run counts until ctx ends.
func Run(ctx context.Context, config Config) {
	w := &worker{Config: config, seen: newSeenFilter(), hotPool: make(chan struct{}, runtime.GOMAXPROCS(0)+1), slots: map[string]*slot{}}
	defer w.Watcher.Subscribe(func(signCode string, why watch.Reason) { w.hint(ctx, signCode, why) })()
	w.Watcher.SweepNow()
	<-ctx.Done()
	w.mu.Lock()
	w.stopped = true
	w.mu.Unlock()
	w.running.Wait()
}

func (w *worker) hint(ctx context.Context, signCode string, why watch.Reason) {
	if why == watch.Unknown || !w.Owns(signCode) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.slots[signCode]
	if s == nil {
		s = &slot{signCode: signCode}
		w.slots[signCode] = s
		w.enqueue(ctx, s, w.gatherTime(signCode))
	}
	s.again, s.upkeep = true, s.upkeep || why == watch.Due
}

func (w *worker) gatherTime(signCode string) time.Duration {
	entry, _ := w.Catalog.Lookup(signCode)
	return entry.Slice
}

// enqueue is called with the lock held.
func (w *worker) enqueue(ctx context.Context, s *slot, delay time.Duration) {
	if delay > 0 {
		time.AfterFunc(delay, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.enqueue(ctx, s, 0)
		})
		return
	}
	w.line = append(w.line, s)
	w.addLane(ctx)
}

// rest keeps a series out of the line for a while, whatever hints come.
func (w *worker) rest(ctx context.Context, s *slot, delay time.Duration) {
	time.AfterFunc(delay, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if s.again {
			w.enqueue(ctx, s, 0)
		} else {
			delete(w.slots, s.signCode)
		}
	})
}

func (w *worker) addLane(ctx context.Context) {
	if !w.stopped && w.lanes < maxLanes && len(w.line) > 0 {
		w.lanes++
		w.running.Go(func() { w.lane(ctx) })
	}
}

func (w *worker) lane(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.line) > 0 && !w.stopped {
		s := w.line[0]
		w.line = w.line[1:]
		t := &turn{worker: w, signCode: s.signCode, upkeep: s.upkeep, habits: s.habits}
		s.again, s.upkeep = false, false
		w.mu.Unlock()
		var err error
		if w.Owns(s.signCode) {
			err = t.run(ctx)
		}
		w.mu.Lock()
		w.finish(ctx, s, t, err)
		if t.aside {
			w.aside--
			return
		}
	}
	w.lanes--
}

// stepAside hands a turn's lane to another goroutine, and says whether few turns
// have done so.
func (w *worker) stepAside(ctx context.Context, t *turn) (few bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.aside < maxAside {
		t.aside = true
		w.aside++
		w.lanes--
		w.addLane(ctx)
	}
	return w.aside <= cap(w.hotPool)
}

// finish decides when a series has its next turn.
func (w *worker) finish(ctx context.Context, s *slot, t *turn, err error) {
	wasHot := s.hot
	s.habits, s.upkeep = t.habits, s.upkeep || t.upkeep
	passing := errors.Is(err, scripts.ErrConflict) || errors.Is(err, scripts.ErrBusy) || fault.KindOf(err) == fault.Unavailable
	if !passing && !errors.Is(err, scripts.ErrHalted) {
		w.Troubles.Note(ctx, "count", s.signCode, err)
	}
	switch {
	case errors.Is(err, scripts.ErrHalted):
		delete(w.slots, s.signCode)
	case err != nil:
		longest := longestBackoff
		if passing {
			longest = 250 * time.Millisecond
		}
		// Jitter parts two workers that keep undoing each other's reads.
		backoff := min(5*time.Millisecond<<min(s.failures, 10), longest)
		s.failures++
		w.enqueue(ctx, s, backoff/2+rand.N(backoff/2))
	case t.trickling && !t.more:
		s.failures = 0
		w.rest(ctx, s, max(min(time.Duration(len(w.slots))*restPerSeries, longestRest), w.gatherTime(s.signCode)))
	case t.more || s.again && (s.hot || wasHot):
		s.failures = 0
		w.enqueue(ctx, s, 0)
	case s.again:
		s.failures = 0
		w.enqueue(ctx, s, w.gatherTime(s.signCode))
	default:
		delete(w.slots, s.signCode)
	}
}
