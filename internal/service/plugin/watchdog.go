package plugin

import (
	"context"
	"fmt"
	"time"
)

// The limits of time.
const (
	// MaxStepTime is for one event, one merge or one value.
	MaxStepTime = time.Second
	// A Fold stops trying events once it has used foldTime, and eventTime for each.
	foldTime  = 3 * time.Second
	eventTime = 2 * time.Millisecond
	startTime = 10 * time.Second

	// tick is the unit in which time is counted. Counting a timer's ticks, and
	// not the clock, keeps a paused or starved process from blaming the plug-in.
	tick = 25 * time.Millisecond
)

var (
	errSpins   = fmt.Errorf("it ran for more than %s on one step", MaxStepTime)
	errTooSlow = fmt.Errorf("it used up the time for a batch (%s, and %s for each event)", foldTime, eventTime)
)

// watch returns the context for a call, which ends when the module takes stall
// without moving to another event, or uses up the exchange's allowance.
func watch(x *exchange, stall time.Duration) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(context.WithValue(context.Background(), exchangeKey{}, x))
	// Most calls end within a tick, and start no goroutine.
	timer := time.AfterFunc(tick, func() {
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		var steps int64
		for stalled := time.Duration(0); ctx.Err() == nil; stalled += tick {
			if now := x.steps.Load(); now != steps {
				steps, stalled = now, 0
			}
			if spent := x.spent.Add(1); stalled >= stall {
				cancel(errSpins)
			} else if x.allowed > 0 && spent >= x.allowed {
				cancel(errTooSlow)
			}
			select {
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
	})
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}
