package outage

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/rollupd/rollupd/internal/base/fault"
)

// Troubles keeps the lasting faults of background work, so that each is logged
// once, and shown in the status until it ends.
type Troubles struct {
	log *slog.Logger

	mu      sync.Mutex
	current map[task]string
}

type task struct{ work, signCode string }

// NewTroubles returns an empty list.
func NewTroubles(log *slog.Logger) *Troubles {
	return &Troubles{log: log, current: map[task]string{}}
}

// Note records how a piece of work last ended; signCode is empty unless it was
// for one series. An outage is left to the store's breaker, which logs it once
// for all work.
func (t *Troubles) Note(ctx context.Context, work, signCode string, err error) {
	if ctx.Err() != nil || fault.KindOf(err) == fault.Unavailable {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	key := task{work, signCode}
	switch _, known := t.current[key]; {
	case err != nil:
		if !known {
			t.log.Error("cannot "+key.String(), "error", err)
		}
		t.current[key] = err.Error()
	case known:
		t.log.Info("can " + key.String() + " again")
		delete(t.current, key)
	}
}

func (k task) String() string {
	if k.signCode == "" {
		return k.work
	}
	return fmt.Sprintf("%s series %.200q", k.work, k.signCode)
}

// List returns a sentence for each fault, but for those of other callers' series.
func (t *Troubles) List(allows func(signCode string) bool) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var sentences []string
	for key, cause := range t.current {
		if key.signCode == "" || allows(key.signCode) {
			sentences = append(sentences, "cannot "+key.String()+": "+cause)
		}
	}
	return sentences
}
