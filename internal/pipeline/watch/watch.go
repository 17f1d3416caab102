// Package watch finds the series that have work, without reading idle streams.
//
// Redis reports each changed stream where it allows client tracking. A slow
// sweep over all streams is the safety net, and a quick one follows any gap in
// the reports.
package watch

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/pipeline/catalog"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/scripts"
)

// Reason is why a series needs a look.
type Reason int

// The reasons.
const (
	// Changed means that it may have entries to count or blocks to save.
	Changed Reason = iota
	// Due means that ids or buckets should leave Redis.
	Due
	// Unknown means that Redis has it and the catalog does not.
	Unknown
)

// A slow sweep rests this many times as long as it works.
const (
	restTracked   = 200
	restUntracked = 10
	longestRest   = 3 * time.Second
	// With tracking it also rests this long for each series, even one it skips.
	restPerSeries = time.Second / 128
	// retryAfter follows a quick sweep that failed.
	retryAfter = 250 * time.Millisecond
)

// Watcher is safe for concurrent use once it runs.
type Watcher struct {
	scripts  *scripts.Scripts
	catalog  *catalog.Catalog
	troubles *outage.Troubles
	tracker  *redis.Tracker

	mu          sync.RWMutex
	subscribers map[*func(string, Reason)]bool

	// owed has the series that the slow sweep has left to Look, which was last called
	// at lookedAt, in Unix ms.
	owed     Set
	lookedAt atomic.Int64

	sweepNow pace.Signal
	// asked and swept count the quick sweeps that were asked for and are done.
	asked, swept atomic.Int64
	gaps         atomic.Int64
}

// New returns a watcher whose reports last until ctx ends.
func New(ctx context.Context, s *scripts.Scripts, c *catalog.Catalog, troubles *outage.Troubles) *Watcher {
	w := &Watcher{scripts: s, catalog: c, troubles: troubles, sweepNow: pace.NewSignal(), subscribers: map[*func(string, Reason)]bool{}}
	w.SweepNow()
	w.tracker = s.Track(ctx, s.StreamPrefix(), func(keys []string) {
		for _, key := range keys {
			if signCode, ok := s.SignCodeOf(key); ok && event.CheckSignCode([]byte(signCode)) == nil {
				w.Hint(signCode)
			}
		}
	}, w.Gap)
	return w
}

// Subscribe has hint called, quickly and from any goroutine, until cancel.
func (w *Watcher) Subscribe(hint func(signCode string, why Reason)) (cancel func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.subscribers[&hint] = true
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.subscribers, &hint)
	}
}

func (w *Watcher) tell(signCode string, why Reason) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	for hint := range w.subscribers {
		(*hint)(signCode, why)
	}
}

// Hint reports a changed series.
func (w *Watcher) Hint(signCode string) { w.tell(signCode, Changed) }

// Added reports an entry that this node has added, unless Redis does.
func (w *Watcher) Added(signCode string) {
	if !w.tracker.Active() {
		w.Hint(signCode)
	}
}

// SweepNow asks for a quick sweep.
func (w *Watcher) SweepNow() {
	w.asked.Add(1)
	w.sweepNow.Send()
}

// Gap reports that Redis may have lost data, or changes may have gone unreported.
func (w *Watcher) Gap() {
	w.gaps.Add(1)
	w.SweepNow()
}

// Gaps counts the calls of Gap.
func (w *Watcher) Gaps() int64 { return w.gaps.Load() }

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

// Run sweeps until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	var slow sync.WaitGroup
	defer slow.Wait()
	slow.Go(func() {
		for pace.Sleep(ctx, time.Second) {
			w.troubles.Note(ctx, "sweep the streams", "", w.sweep(ctx, true))
		}
	})
	for wait := retryAfter; w.sweepNow.Wait(ctx, wait); {
		wait = time.Hour
		switch asked := w.asked.Load(); {
		case asked <= w.swept.Load():
		case w.sweep(ctx, false) == nil:
			w.swept.Store(asked)
		default:
			wait = retryAfter
		}
	}
}

func (w *Watcher) sweep(ctx context.Context, slowly bool) error {
	started := time.Now()
	return w.scripts.EachStream(ctx, func(found []string) error {
		signCodes, blind := found[:0], w.blind()
		shared := slowly && !blind && time.Since(time.UnixMilli(w.lookedAt.Load())) < longestRest
		for _, signCode := range found {
			if err := event.CheckSignCode([]byte(signCode)); err != nil {
				w.troubles.Note(ctx, "count", signCode, fmt.Errorf("its stream is left alone: %w", err))
			} else if !shared || !w.leaveToLook(signCode) {
				signCodes = append(signCodes, signCode)
			}
		}
		for i, peek := range w.scripts.PeekAll(ctx, signCodes) {
			w.report(signCodes[i], peek)
		}
		if slowly {
			rest := max(restTracked*time.Since(started), time.Duration(len(found))*restPerSeries)
			if blind {
				rest = restUntracked * time.Since(started)
			}
			// The cap keeps one slow reply from stopping the sweep for long.
			pace.Sleep(ctx, min(rest, longestRest))
			started = time.Now()
		}
		return ctx.Err()
	})
}

// leaveToLook says whether the slow sweep may pass a series by: one that Look is
// to meet, and has not missed since the last lap.
func (w *Watcher) leaveToLook(signCode string) bool {
	if _, known := w.catalog.Lookup(signCode); w.owed.Remove(signCode) || !known {
		return false
	}
	w.owed.Add(signCode)
	return true
}

// Look peeks at some series for a caller that goes round them all. It reports what
// the slow sweep would, which spares that its own look at them.
func (w *Watcher) Look(ctx context.Context, signCodes []string) []scripts.Peek {
	peeks := w.scripts.PeekAll(ctx, signCodes)
	for i, peek := range peeks {
		if w.owed.Remove(signCodes[i]); !peek.Absent && fault.KindOf(peek.Err) != fault.Unavailable {
			w.report(signCodes[i], peek)
		}
	}
	w.lookedAt.Store(time.Now().UnixMilli())
	return peeks
}

func (w *Watcher) report(signCode string, peek scripts.Peek) {
	if peek.State == nil || peek.Waiting > 0 || peek.Blocks > 0 {
		w.tell(signCode, Changed)
	}
	if peek.State == nil || !w.catalog.Loaded() {
		return
	}
	if _, known := w.catalog.Lookup(signCode); !known {
		w.tell(signCode, Unknown)
	}
	if peek.State.Due(w.catalog.Retention(signCode)) <= time.Now().UnixMilli() {
		w.tell(signCode, Due)
	}
}
