package ledger

import (
	"fmt"
	"slices"

	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/stats"
)

// EventError is an event of the ledger that a logic cannot count.
type EventError struct {
	MessageID string
	Cause     error
}

func (e *EventError) Error() string { return fmt.Sprintf("event %q: %s", e.MessageID, e.Cause) }

// Samples evaluates blocks of ledger events, and uses its memory again for each.
type Samples struct {
	sampler *stats.Sampler
	store   []stats.Sample
	picked  []*stats.Sample
	logic   *stats.Logic
}

// NewSamples returns an evaluator for a logic.
func NewSamples(logic *stats.Logic) *Samples {
	return &Samples{logic: logic, sampler: logic.NewSampler()}
}

// Of returns the samples of the events whose shifted time is wanted.
func (s *Samples) Of(events []event.Event, wanted func(sec int64) bool) ([]*stats.Sample, error) {
	s.store, s.picked = slices.Grow(s.store[:0], len(events))[:len(events)], s.picked[:0]
	for i := range events {
		if e := &events[i]; wanted(s.logic.Shifted(e.Time).Sec) {
			if err := s.sampler.Sample(e, &s.store[i]); err != nil {
				return nil, &EventError{string(e.ID), err}
			}
			s.picked = append(s.picked, &s.store[i])
		}
	}
	return s.picked, nil
}

// FoldAll folds samples that have been counted before, so that none may fail.
func FoldAll(fold func([]*stats.Sample) (map[*stats.Sample]error, error), samples []*stats.Sample) error {
	failed, err := fold(samples)
	for s, cause := range failed {
		return &EventError{string(s.ID), cause}
	}
	return err
}
