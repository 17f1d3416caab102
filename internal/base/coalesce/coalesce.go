// Package coalesce joins concurrent calls into one round trip, so that code for
// one series can be sequential while many series share a pipeline or a query.
package coalesce

import (
	"context"
	"sync"
)

// Runner runs the inputs that wait, together. It never delays a call to fill
// a group: groups grow only while all lanes are busy.
type Runner[In any] struct {
	run         func([]In) error
	size, lanes int

	mu      sync.Mutex
	waiting []*group[In]
	busy    int
}

type group[In any] struct {
	inputs []In
	done   chan struct{}
	err    error
}

// New returns a runner that gives run up to size inputs, on up to lanes
// goroutines at once. run leaves each result in its input.
func New[In any](size, lanes int, run func([]In) error) *Runner[In] {
	return &Runner[In]{run: run, size: size, lanes: lanes}
}

// Do runs inputs in one group and returns that group's error. If ctx ends
// first, the group still runs, and the caller must leave inputs alone.
func (b *Runner[In]) Do(ctx context.Context, inputs ...In) error {
	b.mu.Lock()
	if n := len(b.waiting); n == 0 || len(b.waiting[n-1].inputs) >= b.size {
		b.waiting = append(b.waiting, &group[In]{done: make(chan struct{})})
	}
	joined := b.waiting[len(b.waiting)-1]
	joined.inputs = append(joined.inputs, inputs...)
	if b.busy < b.lanes && len(joined.inputs) == len(inputs) {
		b.busy++
		go b.drain()
	}
	b.mu.Unlock()
	select {
	case <-joined.done:
		return joined.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *Runner[In]) drain() {
	for {
		b.mu.Lock()
		if len(b.waiting) == 0 {
			b.busy--
			b.mu.Unlock()
			return
		}
		next := b.waiting[0]
		b.waiting[0] = nil
		b.waiting = b.waiting[1:]
		b.mu.Unlock()
		next.err = b.run(next.inputs)
		close(next.done)
	}
}

// ForEach calls do for 0 to n-1, on enough goroutines to fill a group.
func ForEach(n int, do func(i int)) { InLanes(n, 128, do) }

// InLanes calls do for 0 to n-1, on up to width goroutines.
func InLanes(n, width int, do func(i int)) {
	var lanes sync.WaitGroup
	for lane := range min(n, width) {
		lanes.Go(func() {
			for i := lane; i < n; i += width {
				do(i)
			}
		})
	}
	lanes.Wait()
}
