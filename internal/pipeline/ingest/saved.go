package ingest

import (
	"context"
	"maps"
	"slices"

	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
)

// Wait is what a request waits for, once its events are in the journal.
type Wait int

// The kinds of waiting.
const (
	// NoWait waits for nothing more.
	NoWait Wait = iota
	// Counted waits until queries show the events.
	Counted
	// Saved waits until SQL holds them too.
	Saved
)

// awaitSaved returns once SQL holds each series up to a chunk of this journal, which is
// counted. Unless patient, it gives up when SQL is down.
func (s *Service) awaitSaved(ctx context.Context, lasts map[string]uint64, patient bool) error {
	return pace.Until(ctx, func() (bool, error) {
		maps.DeleteFunc(lasts, s.forwarder.Saved)
		if len(lasts) == 0 {
			return true, nil
		}
		if err := s.saves.Do(ctx, slices.Collect(maps.Keys(lasts))...); err != nil && !patient {
			return false, err
		}
		maps.DeleteFunc(lasts, s.forwarder.Saved)
		return len(lasts) == 0, nil
	})
}

// save takes a checkpoint for all the requests that wait, ahead of the reconciler's next.
// Only the marks in SQL tell whether it, or another, has worked.
func (s *Service) save(signCodes []string) error {
	ctx := context.Background() // the connections' timeouts bound the calls
	signCodes = slices.Compact(slices.Sorted(slices.Values(signCodes)))
	for some := range slices.Chunk(signCodes, checkpoint.SharedSeries) {
		if s.forwarder.Detoured() {
			break
		}
		for i, result := range s.SaveShared(ctx, some) {
			if result.Large {
				s.SaveAlone(ctx, some[i])
			}
		}
	}
	return s.forwarder.ReleaseSeries(ctx, signCodes)
}
