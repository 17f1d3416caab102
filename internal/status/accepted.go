package status

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/fault"
	"github.com/rollupd/rollupd/internal/pace"
	"github.com/rollupd/rollupd/internal/series"
	"github.com/rollupd/rollupd/internal/sqlstore"
)

const acceptedWait = 20 * time.Second

// AwaitAccepted returns once SQL has every event of a series that any node had
// accepted, or a producer had added, before the call. If it cannot be sure of that
// soon, the error is a fault.Conflict that says why.
func (s *Service) AwaitAccepted(ctx context.Context, signCode string) error {
	ctx, cancel := context.WithTimeout(ctx, acceptedWait)
	defer cancel()
	err := s.awaitAccepted(ctx, signCode)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) && fault.KindOf(err) != fault.Conflict {
		return fault.New(fault.Conflict, "series %q has accepted events that are not counted yet; see /v1/status, and try again", signCode)
	}
	return err
}

func (s *Service) awaitAccepted(ctx context.Context, signCode string) error {
	held, err := s.Nodes.Held(ctx, signCode)
	if err != nil {
		return err
	}
	lastEntry, err := s.Scripts.LastEntry(ctx, signCode)
	if err != nil {
		return err
	}
	covers := func(tally *series.Tally) bool {
		return !slices.ContainsFunc(held, func(last series.Mark) bool { return tally.Mark(last.Journal).Pos < last.Pos })
	}
	return pace.Until(ctx, func() (bool, error) {
		switch peek := s.Scripts.Peek(ctx, signCode); {
		case peek.Err != nil:
			return false, peek.Err
		case peek.Halted != "":
			return false, fault.New(fault.Conflict, "series %q is halted: %s", signCode, peek.Halted)
		case peek.State == nil && peek.Waiting > 0:
			return false, nil
		case peek.State != nil && (!covers(&peek.State.Tally) || peek.Waiting > 0 && peek.State.Cursor.Compare(lastEntry) < 0):
			return false, nil
		}
		if err := s.Saver.Save(ctx, signCode); err != nil {
			return false, err
		}
		// Redis may have lost the events again before they were saved.
		row, err := sqlstore.GetSeries(ctx, s.DB, signCode)
		return len(held) == 0 || row != nil && covers(&row.Tally), err
	})
}
