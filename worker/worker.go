// Package worker counts the streams. A scheduler gives each series with work a
// bounded turn, in which batches of its entries are computed and applied.
//
// A worker keeps nothing that matters: every write is fenced by the version
// that it was computed from, so two workers on one series only waste effort.
package worker

import (
	"context"
	"errors"
	"time"

	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/pipeline/dedup"
	"github.com/rollupd/rollupd/internal/pipeline/metrics"
	"github.com/rollupd/rollupd/internal/pipeline/watch"
	"github.com/rollupd/rollupd/internal/service/define"
	"github.com/rollupd/rollupd/scripts"
)

const (
	// work is what the status calls counting.
	work = "count"

	// How long a series waits at most after a fault that has only just begun and
	// passes by itself, and after any other.
	passingBackoff = 250 * time.Millisecond
	lastingBackoff = 5 * time.Second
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
	// Counted is told of each batch that has been applied.
	Counted func(signCode string, tally *series.Tally)
}

type worker struct {
	Config
	scheduler *scheduler
	memory    *dedup.Memory
}

func newWorker(ctx context.Context, config Config) *worker {
	w := &worker{Config: config, memory: dedup.NewMemory(config.Stores)}
	w.scheduler = newScheduler(func(t *ticket) outcome { return w.take(ctx, t) }, func(signCode string) time.Duration {
		defined, _ := w.Catalog.Lookup(signCode)
		return defined.Slice
	})
	return w
}

// Run counts until ctx ends.
func Run(ctx context.Context, config Config) {
	w := newWorker(ctx, config)
	defer w.memory.Wait()
	defer w.scheduler.stop()
	defer w.Watcher.Subscribe(watch.Subscriber{Changed: w.changed, Swept: w.swept})()
	w.Watcher.SweepNow()
	<-ctx.Done()
}

func (w *worker) changed(signCode string) {
	if w.Owns(signCode) {
		w.scheduler.hint(signCode, false)
	}
}

func (w *worker) swept(signCode string, peek scripts.Peek) {
	if peek.State != nil && w.Catalog.Loaded() && peek.State.NeedsUpkeep(w.Catalog.Retention(signCode), w.Now()) && w.Owns(signCode) {
		w.scheduler.hint(signCode, true)
	}
}

func (w *worker) take(ctx context.Context, held *ticket) outcome {
	if !w.Owns(held.signCode) {
		w.Troubles.Note(ctx, work, held.signCode, nil)
		return outcome{}
	}
	t, wasHot := &turn{worker: w, ticket: held}, held.hot
	err := t.run(ctx)
	if err == nil {
		err = t.setback
	}
	if errors.Is(err, scripts.ErrHalted) {
		w.Troubles.Note(ctx, work, held.signCode, nil) // the status names the halt
		return outcome{}
	}
	// A turn that fails may still have counted its first batches.
	if err != nil && t.opening != nil && t.opening.State.Seq != held.seq {
		held.failures, held.seq = 0, t.opening.State.Seq
		w.Troubles.Note(ctx, work, held.signCode, nil)
	}
	w.Troubles.Note(ctx, work, held.signCode, err)
	switch {
	case err == nil:
		t.eager = held.hot || wasHot
		return t.outcome
	case outage.IsPassing(err):
		return outcome{more: t.setback != nil, retryWithin: max(passingBackoff, w.Troubles.Rest(work, held.signCode))}
	}
	return outcome{retryWithin: lastingBackoff}
}
