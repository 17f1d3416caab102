// Package pace has the clock, the rule for resting, and the ways of waiting that
// the background loops share.
package pace

import (
	"context"
	"time"
)

// Sleep waits for d, and returns false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool { return Signal(nil).Wait(ctx, d) }

// Every calls do now and then after each rest, until ctx ends.
func Every(ctx context.Context, rest time.Duration, do func()) {
	for ok := ctx.Err() == nil; ok; ok = Sleep(ctx, rest) {
		do()
	}
}

// Until calls done, at intervals that grow from a millisecond, until it says
// so or fails. It returns ctx's error if that ends first.
func Until(ctx context.Context, done func() (bool, error)) error {
	const longest = 50 * time.Millisecond
	for rest := time.Millisecond; ; rest = min(2*rest, longest) {
		if finished, err := done(); finished || err != nil {
			return err
		}
		if !Sleep(ctx, rest) {
			return ctx.Err()
		}
	}
}

// Signal wakes one loop. Signals sent while it is busy count as one.
type Signal chan struct{}

// NewSignal returns a signal that has not been sent.
func NewSignal() Signal { return make(Signal, 1) }

// Send never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait returns after a signal or after d, and false if ctx ended first.
func (s Signal) Wait(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-s:
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
