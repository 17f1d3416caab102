package worker

import (
	"context"

	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/redis"
)

// maxEvictions bounds the fields that one call deletes.
const maxEvictions = 8192

// makeRoom grows the id table until it can take n more.
func (t *turn) makeRoom(ctx context.Context, n int) error {
	for {
		next := t.state.Clone()
		sources := next.IDs.Grow(n)
		if sources == nil {
			return nil
		}
		if err := t.rewriteIDs(ctx, next, sources); err != nil {
			return err
		}
	}
}

func (t *turn) rewriteIDs(ctx context.Context, next *series.State, sources []uint32) error {
	values, err := t.readShards(ctx, sources)
	if err != nil {
		return err
	}
	var edits redis.Edits
	next.IDs.Rewrite(sources, values, edits.PutShard)
	t.edit(next, &edits)
	return nil
}

// keepUp takes one step of letting old ids and buckets leave Redis.
func (t *turn) keepUp(ctx context.Context) error {
	t.upkeep = false
	if !t.needsUpkeep(t.state, t.retention, t.now) {
		return nil
	}
	now := t.now.UnixMilli()
	next := t.state.Clone()
	next.IDs.Forget(t.retention.IDs, now, t.opening.Saved)
	if sources := next.IDs.Tidy(); sources != nil {
		t.upkeep, t.more = true, true
		return t.rewriteIDs(ctx, next, sources)
	}
	// With receipts waiting, only the buckets that changed before the last saved
	// one are known to be saved.
	if next.EvictionDue(t.retention) > now || t.opening.Saved < next.Seq && next.OldestChange >= t.opening.SavedAt-clockSkew {
		return nil
	}
	return t.evict(ctx, next)
}

// clockSkew allows, in seconds, for the clocks of workers that took turns.
const clockSkew = 60

func (t *turn) evict(ctx context.Context, next *series.State) error {
	if err := t.flush(ctx); err != nil {
		return err
	}
	expired := t.now.Add(-t.retention.Buckets).Unix()
	if t.opening.Saved < next.Seq {
		expired = min(expired, t.opening.SavedAt-clockSkew)
	}
	var edits redis.Edits
	next.OldestChange = 0
	for _, g := range stats.Stored {
		_, buckets, err := t.Scripts.View(ctx, t.signCode, g)
		if err != nil {
			return err
		}
		for label, raw := range buckets {
			bucket, err := t.logic.ParseCached(raw.Sum, raw.Rest)
			if err != nil {
				return err
			}
			if bucket.Changed >= expired || edits.Size >= maxEvictions {
				next.NoteChange(bucket.Changed)
				continue
			}
			edits.PutBucket(g, label, stats.Cached{})
			next.Floor[g] = max(next.Floor[g], bucket.Start)
		}
	}
	if edits.Size >= maxEvictions {
		t.upkeep, t.more = true, true
	}
	t.edit(next, &edits)
	return nil
}
