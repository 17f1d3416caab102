// Package watch finds the series that have work, without reading idle streams.
//
// Redis reports each changed stream where it allows client tracking. The sweep is
// the safety net: it goes round all series slowly, and quickly after any gap in the
// reports.
package watch

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/scripts"
)

// Subscriber is called quickly, and from any goroutine. Either call may be nil.
type Subscriber struct {
	// Changed means that a series may have entries to count or receipts to save.
	Changed func(signCode string)
	// Swept is what the sweep has found of a series.
	Swept func(signCode string, peek scripts.Peek)
}

// Catalog names the series that Redis should have, in order.
type Catalog interface{ SignCodes() []string }

// Watcher is safe for concurrent use once it runs.
type Watcher struct {
	scripts  *scripts.Scripts
	catalog  Catalog
	troubles *outage.Troubles
	tracker  *redis.Tracker

	mu          sync.RWMutex
	subscribers map[*Subscriber]bool

	sweepNow pace.Signal
	// asked and swept count the quick sweeps that were asked for and are done.
	asked, swept atomic.Int64
}

// New returns a watcher whose reports last until ctx ends.
func New(ctx context.Context, s *scripts.Scripts, c Catalog, troubles *outage.Troubles) *Watcher {
	w := &Watcher{scripts: s, catalog: c, troubles: troubles, sweepNow: pace.NewSignal(), subscribers: map[*Subscriber]bool{}}
	w.SweepNow()
	w.tracker = s.Track(ctx, s.StreamPrefix(), func(keys []string) {
		for _, key := range keys {
			if signCode, ok := s.SignCodeOf(key); ok && event.CheckSignCode([]byte(signCode)) == nil {
				w.Hint(signCode)
			}
		}
	}, w.SweepNow)
	return w
}

// Subscribe adds a subscriber until cancel.
func (w *Watcher) Subscribe(s Subscriber) (cancel func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.subscribers[&s] = true
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.subscribers, &s)
	}
}

// Hint reports a changed series.
func (w *Watcher) Hint(signCode string) { w.tell(signCode, true, nil) }

func (w *Watcher) tell(signCode string, changed bool, swept *scripts.Peek) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	for s := range w.subscribers {
		if changed && s.Changed != nil {
			s.Changed(signCode)
		}
		if swept != nil && s.Swept != nil {
			s.Swept(signCode, *swept)
		}
	}
}

// Added reports an entry that this node has added, unless Redis does.
func (w *Watcher) Added(signCode string) {
	if !w.tracker.Active() {
		w.Hint(signCode)
	}
}

// SweepNow asks for a quick sweep, as when Redis may have lost data or changes may
// have gone unreported.
func (w *Watcher) SweepNow() {
	w.asked.Add(1)
	w.sweepNow.Send()
}

// blind says whether others can add entries that nothing reports.
func (w *Watcher) blind() bool {
	return !w.tracker.Active() && w.scripts.Kind != redis.KindEmbedded
}

// Barrier returns once every entry added before the call has been reported.
func (w *Watcher) Barrier(ctx context.Context) error {
	if err := w.tracker.Barrier(ctx); err != nil {
		return err
	}
	if w.blind() {
		w.SweepNow()
	}
	asked := w.asked.Load()
	return pace.Until(ctx, func() (bool, error) { return w.swept.Load() >= asked, w.scripts.Breaker.Err() })
}
