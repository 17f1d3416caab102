package reconcile

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/pipeline/watch"
	"github.com/rollupd/rollupd/scripts"
)

// A round over many small series costs SQL several rows for each, however few
// their events. Resting in proportion keeps that to a share of the machine.
var smallRest = pace.Rule{Times: 4, Most: 10 * time.Second}

// Under a steady flow, at least a tenth of the waiting series have had an event in
// the last second. A sample of this size misses them once in 800 times.
const restSample = 64

const saving = "save"

// saves holds the series that may have receipts to save.
type saves struct {
	changed, large watch.Set
	// alone has the series that saveLarge has in hand.
	alone     sync.Map
	restUntil time.Time
	largeNow  pace.Signal
	// floodedAt is when a large series was last saved.
	floodedAt atomic.Pointer[time.Time]
}

// flooded says whether events come so fast that housekeeping should leave them room.
func (s *saves) flooded() bool {
	at := s.floodedAt.Load()
	return at != nil && time.Since(*at) < 1200*time.Millisecond
}

func (r *Reconciler) saveSmall(ctx context.Context) {
	if r.changed.Empty() || time.Now().Before(r.restUntil) && r.stillCounting(ctx) {
		return
	}
	r.locked(ctx, "save", func() {
		started := time.Now()
		r.saveShared(ctx)
		r.restUntil = time.Now().Add(smallRest.After(time.Since(started)))
	})
}

// stillCounting says whether events are coming for the series that wait. If not,
// resting on would save no row and make room for nothing.
func (r *Reconciler) stillCounting(ctx context.Context) bool {
	lately := time.Now().Add(-time.Second).UnixMilli()
	return slices.ContainsFunc(r.Scripts.PeekAll(ctx, r.changed.Sample(restSample)), func(peek scripts.Peek) bool {
		return peek.Waiting > 0 || peek.State != nil && peek.State.LastArrival > lately
	})
}

func (r *Reconciler) saveShared(ctx context.Context) {
	signCodes := slices.DeleteFunc(r.due(&r.changed, saving), func(signCode string) bool {
		_, taken := r.alone.Load(signCode)
		return taken
	})
	for some := range slices.Chunk(signCodes, checkpoint.SharedSeries) {
		for i, result := range r.SaveShared(ctx, some) {
			r.noteSaved(result)
			if result.Large {
				r.alone.Store(some[i], true)
				r.large.Add(some[i])
				r.largeNow.Send()
			} else {
				r.settle(ctx, some[i], result)
			}
		}
	}
}

func (r *Reconciler) noteSaved(result checkpoint.Result) {
	if result.Row == nil {
		return
	}
	r.noteRow(result.Row, false)
	if result.Row.Definition.Logged() && result.Row.Logged == 0 {
		r.publishNow.Send()
	}
}

func (r *Reconciler) settle(ctx context.Context, signCode string, result checkpoint.Result) {
	r.note(ctx, saving, signCode, result.Err)
	if (result.Left || result.Err != nil) && !errors.Is(result.Err, scripts.ErrHalted) {
		r.changed.Add(signCode)
	}
}

// saveLarge merges the logs too, so that the two do not meet at a series' lock.
func (r *Reconciler) saveLarge(ctx context.Context) {
	if !r.large.Empty() {
		r.locked(ctx, "save-large", func() { r.saveAlone(ctx) })
	}
	r.mergeLogs(ctx)
}

// saveAlone gives each large series a transaction, and goes round again at once
// while any is behind. One that stays busy stays in the set.
func (r *Reconciler) saveAlone(ctx context.Context) {
	for behind := true; behind && ctx.Err() == nil; {
		behind = false
		for _, signCode := range r.large.Take() {
			result, done := r.SaveAlone(ctx, signCode)
			r.noteSaved(result)
			if result.Err == nil && result.Large {
				r.floodedAt.Store(new(time.Now()))
				behind = behind || !done
				r.large.Add(signCode)
				continue
			}
			// It may have changed while it was in hand, and that hint was dropped.
			result.Left = true
			r.alone.Delete(signCode)
			r.settle(ctx, signCode, result)
		}
	}
}
