package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/event"
)

const (
	sweepPage  = 128
	lapRest    = time.Second
	retryAfter = 250 * time.Millisecond
)

// The rest after each page of a slow lap. Its cap keeps one slow reply from stopping
// the sweep for long.
var (
	trackedRest = pace.Rule{Times: 200, Least: time.Second, Most: 3 * time.Second}
	blindRest   = pace.Rule{Times: 10, Most: 3 * time.Second}
)

var errHurried = errors.New("a quick sweep is wanted")

// Run sweeps until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	for ctx.Err() == nil {
		asked := w.asked.Load()
		quick := asked > w.swept.Load()
		err := w.lap(ctx, quick)
		if errors.Is(err, errHurried) {
			continue
		}
		w.troubles.Note(ctx, "sweep the streams", "", err)
		if err != nil {
			pace.Sleep(ctx, retryAfter)
			continue
		}
		w.swept.Store(asked)
		w.rest(ctx, lapRest)
	}
}

// rest waits, and returns false as soon as a quick sweep is wanted.
func (w *Watcher) rest(ctx context.Context, length time.Duration) bool {
	wanted := func() bool { return w.asked.Load() > w.swept.Load() }
	return !wanted() && w.sweepNow.Wait(ctx, length) && !wanted()
}

// lap looks at every series once: the streams that the catalog lacks, which only a
// scan can find, and then the catalog's series, which Redis may have lost.
func (w *Watcher) lap(ctx context.Context, quick bool) error {
	known, started := w.catalog.SignCodes(), time.Now()
	look := func(signCodes []string, last bool) error {
		for i, peek := range w.scripts.PeekAll(ctx, signCodes) {
			// Any other fault is one series' own, and is met by the worker that is told of it.
			if outage.IsOutage(peek.Err) {
				return peek.Err
			}
			w.tell(signCodes[i], !peek.Absent && (peek.State == nil || peek.Waiting > 0 || peek.Receipts > 0), &peek)
		}
		rule := trackedRest
		if w.blind() {
			rule = blindRest
		}
		if !quick && !last && !w.rest(ctx, rule.After(time.Since(started))) {
			return errHurried
		}
		started = time.Now()
		return ctx.Err()
	}
	err := w.scripts.EachStream(ctx, func(found []string, last bool) error {
		return look(slices.DeleteFunc(found, func(signCode string) bool {
			_, listed := slices.BinarySearch(known, signCode)
			return listed || !w.usable(ctx, signCode)
		}), last)
	})
	for len(known) > 0 && err == nil {
		page := min(sweepPage, len(known))
		if quick {
			page = min(32*sweepPage, len(known))
		}
		err = look(known[:page], page == len(known))
		known = known[page:]
	}
	return err
}

func (w *Watcher) usable(ctx context.Context, signCode string) bool {
	err := event.CheckSignCode([]byte(signCode))
	if err != nil {
		w.troubles.Note(ctx, "count", signCode, fmt.Errorf("its stream is left alone: %w", err))
	}
	return err == nil
}
