package totals

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/pages"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// ErrHeld means that a bucket is being published or merged. Nothing has been written.
var ErrHeld error = outage.Passing("another transaction holds its groups; end that one if its node is paused")

// MergeGroups writes the log and the unsaved changes into the groups' pages, and
// tells changed of each new cell. The caller holds the series' lock, and empties the log.
func (v *View) MergeGroups(ctx context.Context, w *sqlstore.Writes, lock sqlstore.Lock, changed func(stats.Key, *stats.Cell) error) error {
	e, err := v.editsOf(ctx, stats.Filter{})
	if err != nil {
		return err
	}
	ids := e.buckets(stats.Stored[:]...)
	stored, err := v.lockBuckets(ctx, ids, lock)
	if err != nil {
		return err
	}
	m := merger{View: v, combiner: combiner{logic: v.logic}, writes: w, changed: changed}
	if err := v.fetch(ctx, pagesOf(join(stored, ids, e, nil)), func(p *page) error { return m.rewrite(ctx, p) }); err != nil {
		return err
	}
	m.finish()
	return nil
}

func (v *View) lockBuckets(ctx context.Context, ids []pages.BucketID, lock sqlstore.Lock) ([]sqlstore.GroupBucket, error) {
	stored, err := sqlstore.GroupBuckets(ctx, v.tx, v.row.SignCode, ids, lock)
	if err != nil || lock != sqlstore.SkipLocked {
		return stored, err
	}
	absent := slices.DeleteFunc(slices.Clone(ids), func(id pages.BucketID) bool {
		_, found := slices.BinarySearchFunc(stored, id, func(b sqlstore.GroupBucket, id pages.BucketID) int { return cmp.Compare(b.ID, id) })
		return found
	})
	skipped, err := sqlstore.GroupBuckets(ctx, v.tx, v.row.SignCode, absent, sqlstore.NoLock)
	if len(skipped) > 0 {
		return nil, ErrHeld
	}
	return stored, err
}

// merger writes pages again, one bucket after another.
type merger struct {
	*View
	combiner
	writes  *sqlstore.Writes
	changed func(stats.Key, *stats.Cell) error

	// old is the bucket in hand, of which so many pages are passed.
	old    *bucket
	passed int
	out    *builder
}

func (m *merger) finish() {
	if m.old != nil {
		m.out.keep(m.old.Contents[min(m.passed, len(m.old.Contents)):])
		m.out.finish()
	}
}

func (m *merger) rewrite(ctx context.Context, p *page) error {
	if p.bucket != m.old {
		m.finish()
		m.old, m.passed, m.out = p.bucket, 0, newBuilder(m.View, m.writes, p.bucket.GroupBucket)
	}
	m.out.keep(m.old.Contents[m.passed:p.place])
	m.passed = p.place + 1
	m.out.replace(p.Page)
	damage, err := p.each(func(entry pages.Entry, edits []*stats.Edit) error {
		if len(edits) == 0 {
			m.out.Add(entry)
			return nil
		}
		return m.edit(ctx, p.bucket.key(entry.Group), entry.Cell, edits)
	})
	if damage != nil {
		return sqlstore.Damaged(m.View.logic, p.bucket.key(nil), damage)
	} else if err != nil {
		return err
	}
	m.out.Flush()
	return m.writes.MakeRoom(ctx)
}

func (m *merger) edit(ctx context.Context, key stats.Key, packedCell []byte, edits []*stats.Edit) error {
	logic, signCode := m.View.logic, m.row.SignCode
	replaced, err := m.combine(packedCell, edits)
	if errors.Is(err, packed.ErrDamaged) {
		return sqlstore.Damaged(logic, key, err)
	}
	if err == nil && replaced && logic.Kind == stats.Unique {
		err = sqlstore.DeleteMembers(ctx, m.tx, signCode, key)
	}
	if err != nil {
		return err
	}
	if err := sqlstore.MergeStored(ctx, m.tx, signCode, key, &m.stored, &m.change); err != nil {
		return err
	}
	return cmp.Or(m.out.add(ctx, key, &m.stored), m.changed(key, &m.stored))
}
