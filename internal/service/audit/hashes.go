package audit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/internal/store/totals"
	"github.com/rollupd/rollupd/scripts"
)

const (
	maxAttempts     = 50
	maxUnsavedBytes = 64 << 20
)

// compareRedis holds each hash against SQL's rows and the unsaved receipts that
// lead from them to it, so that ingest causes no false difference.
func (c *check) compareRedis(ctx context.Context) error {
	attempts := 0
	err := pace.Until(ctx, func() (bool, error) {
		err := c.compareHashes(ctx)
		attempts++
		if errors.Is(err, scripts.ErrConflict) && attempts < maxAttempts {
			return false, nil
		}
		return true, err
	})
	switch {
	case errors.Is(err, sqlstore.ErrLogDamaged):
		return nil // it is reported for SQL, and its repair restores Redis
	case outage.IsOutage(err) && c.DB.Breaker().Err() == nil:
		// Redis is down. Reads come from SQL, and a Redis that comes back is held against that.
		return nil
	case !errors.Is(err, scripts.ErrNeedsRestore):
		return err
	}
	// Redis has nothing that could be wrong, and reads come from SQL.
	if halted := c.Scripts.Peek(ctx, c.signCode).Halted; halted != "" {
		return fmt.Errorf("%w: %s", scripts.ErrHalted, halted)
	}
	return nil
}

// hash is the buckets of one granularity in Redis, and what they should be.
type hash struct {
	state    *series.State
	found    map[string]redis.RawBucket
	expected stats.Cells
}

func (c *check) compareHashes(ctx context.Context) (err error) {
	var hashes [len(stats.Stored)]hash
	for _, g := range stats.Stored {
		if hashes[g].state, hashes[g].found, err = c.Scripts.View(ctx, c.signCode, g); err != nil {
			return err
		}
	}
	unsaved, err := c.Scripts.Unsaved(ctx, c.signCode, maxUnsavedBytes, false)
	if err != nil {
		return err
	}
	err = c.DB.Read(ctx, func(tx *sqldb.Tx) error {
		row, err := sqlstore.GetSeries(ctx, tx, c.signCode)
		for g := 0; g < len(hashes) && err == nil; g++ {
			hashes[g].expected, err = c.expectedHash(ctx, tx, row, stats.Stored[g], hashes[g].state, unsaved)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, g := range stats.Stored {
		c.compareHash(g, hashes[g].state, hashes[g].found, hashes[g].expected)
	}
	return nil
}

func (c *check) compareHash(g calendar.Granularity, state *series.State, found map[string]redis.RawBucket, expected stats.Cells) {
	for _, key := range expected.Keys() {
		label := c.logic.Label(key)
		raw, present := found[label]
		delete(found, label)
		switch cell := expected[key]; {
		case cell == nil || !present && (cell.Count == 0 || key.Start <= state.Floor[g]):
		case !present:
			c.noteBucket(inRedis, "missing", key, label, missing(cell))
		default:
			if detail := c.bucketDifferences(key, cell, raw); detail != "" {
				c.noteBucket(inRedis, "changed", key, label, detail)
			}
		}
	}
	for _, label := range slices.Sorted(maps.Keys(found)) {
		bucket, err := c.logic.ParseCached(found[label].Sum, found[label].Rest)
		if err != nil || c.span.Start <= bucket.Start && bucket.Start < c.span.End {
			c.noteBucket(inRedis, "extra", stats.Key{Granularity: g}, fmt.Sprintf("%.100s", label), fmt.Sprintf("the hash has the sum %.100q, and the ledger has no events", found[label].Sum))
		}
	}
}

func (c *check) bucketDifferences(key stats.Key, expected *stats.Cell, raw redis.RawBucket) string {
	bucket, err := c.logic.ParseCached(raw.Sum, raw.Rest)
	switch {
	case err != nil:
		return fmt.Sprintf("%s; the sum should be %s", err, expected.Sum)
	case bucket.Start != key.Start:
		return fmt.Sprintf("start is %d, not %d", bucket.Start, key.Start)
	}
	return c.logic.Differences(expected, bucket.Cell)
}

// expectedHash returns what a hash should hold at a state. A nil cell is one
// that cannot be known, because its row is wrong and has changed since the fold.
func (c *check) expectedHash(ctx context.Context, tx *sqldb.Tx, row *sqlstore.Series, g calendar.Granularity, state *series.State, unsaved *scripts.Unsaved) (stats.Cells, error) {
	if row == nil || row.Deleted || row.Definition.Key() != c.logic.ShapeKey {
		return nil, scripts.ErrNeedsRestore
	}
	first, follows := unsaved.After(row.Checkpoint)
	last, reaches := unsaved.After(state.Checkpoint)
	if !follows || !reaches || first > last {
		if _, err := c.Verify(ctx, c.signCode, row); errors.Is(err, scripts.ErrHalted) {
			return nil, scripts.ErrNeedsRestore
		}
		return nil, scripts.ErrConflict
	}
	view := totals.In(tx, row, c.logic, codec.Changes(unsaved.Heads[first:last]))
	expected := stats.Cells{}
	err := view.Of(nil).Inspect(ctx, g, c.span, func(p totals.Part) error {
		if p.Damage == nil {
			p.Cell.Members = nil // only SQL holds them
		}
		expected[p.Key] = p.Cell
		return nil
	})
	for key, cell := range c.truth {
		if key.Granularity == g && state.Checkpoint == c.row.Checkpoint {
			expected[key] = cell
		} else if key.Granularity == g {
			expected[key] = nil
		}
	}
	return expected, err
}
