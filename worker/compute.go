package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/totals"
)

// compute works out a plan's change and its writes to the hashes. If some items
// turn out not to be countable, it marks them and says that it failed.
func (t *turn) compute(ctx context.Context, p *plan) (failed bool, err error) {
	failures, err := t.computeChange(ctx, p)
	switch {
	case errors.Is(err, stats.ErrPluginMerge):
		// The plug-in does not say which event it could not take.
		for _, it := range append(p.entered, p.correctors...) {
			it.err = err
		}
		return true, nil
	case len(p.correctors) > 0 && uncorrectable(err):
		for _, it := range p.correctors {
			it.err = err
		}
		return true, nil
	case len(failures) > 0:
		for _, it := range append(p.entered, p.correctors...) {
			if cause := failures[&it.sample]; cause != nil {
				it.err = cause
			}
		}
		return true, nil
	}
	return false, err
}

func uncorrectable(err error) bool {
	_, uncountable := errors.AsType[*ledger.EventError](err)
	return uncountable || errors.Is(err, ledger.ErrDamaged)
}

func (t *turn) computeChange(ctx context.Context, p *plan) (failures map[*stats.Sample]error, err error) {
	folder := t.logic.NewFolder()
	if failures, err = folder.Add(p.added); len(failures) > 0 || err != nil {
		return failures, err
	}
	p.change.Add = folder.Leaves
	removed, err := t.correct(ctx, p)
	if err != nil {
		return nil, err
	}
	groups, err := t.readGroups(ctx, p, removed)
	if err != nil {
		return nil, err
	}
	p.groups = groups
	if failures := t.admitGroups(p, groups); len(failures) > 0 {
		return failures, nil
	}
	if t.logic.Kind == stats.Increase {
		if err := t.addGrowth(ctx, p, removed, groups); err != nil {
			return nil, err
		}
	}
	own, err := t.logic.Totals(p.change.Add)
	if err != nil {
		return nil, err
	}
	current, labels, err := t.readBuckets(ctx, p, own)
	if err != nil {
		return nil, err
	}
	if t.logic.Kind == stats.Product {
		if failures, err = t.overflows(ctx, p, removed, current); len(failures) > 0 || err != nil {
			return failures, err
		}
	}
	for key, label := range labels {
		cell := current.At(key)
		if change := own[key]; change != nil {
			if err := cell.Merge(change); err != nil {
				return nil, err
			}
		}
		p.edits.PutBucket(key.Granularity, label, stats.Cached{Cell: cell, Start: key.Start, Changed: t.now.Unix()})
	}
	return nil, nil
}

// readBuckets returns the series' own cells that the plan writes, as they are
// before its additions, and their labels.
func (t *turn) readBuckets(ctx context.Context, p *plan, own stats.Cells) (stats.Cells, map[stats.Key]string, error) {
	current, labels := make(stats.Cells, len(own)), make(map[stats.Key]string, len(own))
	for key, cell := range p.change.Set {
		if key.Group == "" {
			labels[key] = t.logic.Label(key)
			if err := current.At(key).Merge(cell.WithoutMembers()); err != nil {
				return nil, nil, err
			}
		}
	}
	var fields redis.Fields
	var asked []stats.Key
	for key := range own {
		if current[key] == nil {
			hash := redis.BucketKey(key.Granularity)
			labels[key], asked = t.logic.Label(key), append(asked, key)
			fields[hash] = redis.BucketFields(fields[hash], labels[key])
		}
	}
	if t.state.Postings == 0 {
		return current, labels, nil
	}
	values, err := t.readFields(ctx, &fields)
	if err != nil {
		return nil, nil, err
	}
	var evicted []stats.Key
	for _, key := range asked {
		pair := &values[redis.BucketKey(key.Granularity)]
		if sum, rest := (*pair)[0], (*pair)[1]; sum != "" || rest != "" {
			bucket, err := t.logic.ParseCached(sum, rest)
			if err != nil {
				return nil, nil, fmt.Errorf("%s in Redis: %w", labels[key], err)
			}
			current[key] = bucket.Cell
		} else if key.Start <= t.state.Floor[key.Granularity] {
			evicted = append(evicted, key)
		}
		*pair = (*pair)[2:]
	}
	return current, labels, t.readEvicted(ctx, evicted, current)
}

// readEvicted reads buckets that may have left Redis. They left only once saved,
// so SQL is up to date, unless a correction that is not yet saved emptied one.
func (t *turn) readEvicted(ctx context.Context, keys []stats.Key, into stats.Cells) error {
	if len(keys) == 0 {
		return nil
	}
	in := t.inTotals
	if t.state.CorrectedSeq > t.opening.Saved {
		in = t.inSavedTotals
	}
	return in(ctx, readCells(ctx, keys, into))
}

func readCells(ctx context.Context, keys []stats.Key, into stats.Cells) func(*sqldb.Tx, *totals.View) error {
	return func(_ *sqldb.Tx, saved *totals.View) error {
		cells, err := saved.Cells(ctx, keys)
		maps.Copy(into, cells)
		return err
	}
}

// overflows finds the factors, and the voids and revisions, that would take a
// product out of range. The groups' products are only in SQL.
func (t *turn) overflows(ctx context.Context, p *plan, removed []*stats.Sample, own stats.Cells) (map[*stats.Sample]error, error) {
	current := maps.Clone(own)
	if t.logic.Grouped() {
		keys := stats.Cells{}
		for leaf := range p.change.Add {
			for _, key := range t.logic.Parents(leaf) {
				if key.Group != "" {
					keys[key] = nil
				}
			}
		}
		if err := t.inSavedTotals(ctx, readCells(ctx, keys.Keys(), current)); err != nil {
			return nil, err
		}
		maps.Copy(current, p.change.Set)
	}
	failures, err := t.logic.Overflows(p.added, removed, current)
	for i, s := range removed {
		if cause := failures[s]; cause != nil {
			failures[&p.correctorOf(p.withdrawn[i]).sample] = cause
		}
	}
	return failures, err
}

// correctorOf returns the void or revision that withdraws a copy.
func (p *plan) correctorOf(withdrawn *event.Event) *item {
	return p.correctors[slices.IndexFunc(p.correctors, func(it *item) bool { return bytes.Equal(it.ID, withdrawn.ID) })]
}
