package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

const acceptedWait = 20 * time.Second

// AwaitAccepted returns once SQL has every event of a series that any node had
// accepted, or a producer had added, before the call. If it cannot be sure of that
// soon, the error is a fault.Conflict that says why.
func (c *Cluster) AwaitAccepted(ctx context.Context, signCode string) error {
	ctx, cancel := context.WithTimeout(ctx, acceptedWait)
	defer cancel()
	err := c.awaitAccepted(ctx, signCode)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) && fault.KindOf(err) != fault.Conflict {
		return fault.New(fault.Conflict, "series %q has accepted events that are not counted yet; see /v1/status, and try again", signCode)
	}
	return err
}

func (c *Cluster) awaitAccepted(ctx context.Context, signCode string) error {
	held, err := c.held(ctx, signCode)
	if err != nil {
		return err
	}
	lastEntry, err := c.Scripts.LastEntry(ctx, signCode)
	if err != nil {
		return err
	}
	covers := func(tally *series.Tally) bool {
		return !slices.ContainsFunc(held, func(last series.Mark) bool { return tally.Mark(last.Journal).Pos < last.Pos })
	}
	return pace.Until(ctx, func() (bool, error) {
		switch peek := c.Scripts.Peek(ctx, signCode); {
		case peek.Err != nil:
			return false, peek.Err
		case peek.Halted != "":
			return false, fault.New(fault.Conflict, "series %q is halted: %s", signCode, peek.Halted)
		case peek.State == nil && peek.Waiting > 0:
			return false, nil
		case peek.State != nil && (!covers(&peek.State.Tally) || peek.Waiting > 0 && peek.State.Cursor.Compare(lastEntry) < 0):
			return false, nil
		}
		if err := c.Save(ctx, signCode); err != nil {
			return false, err
		}
		// Redis may have lost the events again before they were saved.
		row, err := sqlstore.GetSeries(ctx, c.DB, signCode)
		return len(held) == 0 || row != nil && covers(&row.Tally), err
	})
}
