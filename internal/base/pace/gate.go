package pace

import (
	"context"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
)

// Gate lets so many callers work at once. The others queue, and are refused after a while.
type Gate struct {
	what     string
	places   chan struct{}
	patience time.Duration
}

// NewGate returns a gate for what, which is in the plural.
func NewGate(what string, places int, patience time.Duration) *Gate {
	return &Gate{what: what, places: make(chan struct{}, places), patience: patience}
}

// Do runs work in its turn.
func (g *Gate) Do(ctx context.Context, work func() error) error {
	select {
	case g.places <- struct{}{}:
		defer func() { <-g.places }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(g.patience):
		busy := fault.New(fault.Unavailable, "this node is busy with other %s, of which it runs %d at once; try again, or add a node", g.what, cap(g.places))
		busy.RetryAfter = g.patience / 4
		return busy
	}
}
