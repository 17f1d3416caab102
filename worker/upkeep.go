package worker

import (
	"context"
	"time"

	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/scripts"
)

// maxEvictions bounds the fields that one call deletes.
const maxEvictions = 8192

// How often a worker looks for new runs while a log is too long, and otherwise for merged ones.
const (
	followSoon = 200 * time.Millisecond
	followBusy = 2 * time.Second
	followIdle = time.Minute
)

// makeRoom keeps a series waiting while its log is as long as a log may be.
func (t *turn) makeRoom(ctx context.Context) error {
	if t.state.LogLength() < ids.MaxLog {
		return nil
	}
	t.leavePool(ctx)
	if err := t.trimLog(ctx, true); err != nil || t.state.LogLength() < ids.MaxLog {
		return err
	}
	return scripts.ErrBusy
}

// trimLog drops the older part of a long log, as far as SQL has its runs and this
// worker their filters. Unless it may wait, it leaves reading those to the background.
func (t *turn) trimLog(ctx context.Context, wait bool) (err error) {
	policy, log := t.retention.IDs, t.state.Log
	limit := min(t.state.LogLimit(t.retention, t.now), max(t.memory.FairLog(), policy.ShortLog()))
	goal, every := log.Start, followIdle
	switch {
	case t.state.LogLength() > limit:
		// The latest half stays, since most repeats come soon.
		goal, every = t.state.Postings-limit/2, followSoon
	case log.Start == 0:
		return nil
	case t.hot:
		every = followBusy
	}
	filters := t.memory.Filters(t.signCode, t.state)
	if wait {
		err = filters.Await(ctx, goal, policy.Window)
	} else {
		// A fault that lasts is met by the turn that needs the filters.
		_ = filters.Follow(ctx, goal, policy.Window, every)
	}
	// A mirror is indexed anew, so a trim must be worth that.
	start := log.PartStart(min(goal, filters.Reach()))
	if start <= log.Start || !wait && start-log.Start < t.state.LogLength()/4 {
		return err
	}
	var edits redis.Edits
	for at := log.Start; at < start; at += log.PartSize {
		edits.Put(redis.IDs, log.PartName(at), nil)
	}
	next := t.state.Clone()
	next.Log.Start = start
	t.edit(next, &edits)
	if t.mirror != nil {
		t.mirror.Trim(start)
	}
	return err
}

// keepUp takes one step of letting old ids and buckets leave Redis.
func (t *turn) keepUp(ctx context.Context) error {
	t.upkeep = false
	// Without the catalog, the series' own window is not known.
	if !t.Catalog.Loaded() {
		return nil
	}
	if err := t.trimLog(ctx, len(t.opening.Entries) == 0); err != nil {
		return err
	}
	// With receipts waiting, only the buckets that changed before the last saved
	// one are known to be saved.
	if s := t.state; s.EvictionDue(t.retention) > t.now.UnixMilli() || t.opening.Saved < s.Seq && s.OldestChange >= t.opening.SavedAt-clockSkew {
		return nil
	}
	return t.evict(ctx, t.state.Clone())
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
