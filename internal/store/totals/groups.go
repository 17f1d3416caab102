package totals

import (
	"context"
	"slices"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/pages"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// fetchBuckets bounds the contents in memory. Those of a million groups take 100 KB.
const fetchBuckets = 128

func (s *Share) inspectGroups(ctx context.Context, g calendar.Granularity, span calendar.Span, visit func(Part) error) (err error) {
	if s.edits == nil {
		if s.edits, err = s.editsOf(ctx, s.groups); err != nil {
			return err
		}
	}
	edited := s.edits.buckets(g)
	for from, end := pages.IDOf(g, span.Start), pages.IDOf(g, span.End); from < end; {
		stored, err := sqlstore.GroupBucketsIn(ctx, s.tx, s.row.SignCode, from, end, fetchBuckets)
		if err != nil {
			return err
		}
		to := end
		if len(stored) == fetchBuckets {
			to = stored[fetchBuckets-1].ID.Next()
		}
		first, _ := slices.BinarySearch(edited, from)
		last, _ := slices.BinarySearch(edited, to)
		if err := s.visitGroups(ctx, join(stored, edited[first:last], s.edits, s.groups), visit); err != nil {
			return err
		}
		from = to
	}
	return nil
}

// lookUpGroups visits the parts of keys that are in order.
func (v *View) lookUpGroups(ctx context.Context, keys []stats.Key, visit func(Part) error) error {
	if len(keys) == 0 {
		return nil
	}
	var all stats.Names
	var ids []pages.BucketID
	names := map[pages.BucketID]stats.Names{}
	for _, key := range keys {
		id := pages.IDOf(key.Granularity, key.Start)
		all, ids, names[id] = append(all, key.Group), append(ids, id), append(names[id], key.Group)
	}
	slices.Sort(all)
	e, err := v.editsOf(ctx, slices.Compact(all))
	if err != nil {
		return err
	}
	for some := range slices.Chunk(slices.Compact(ids), fetchBuckets) {
		stored, err := sqlstore.GroupBuckets(ctx, v.tx, v.row.SignCode, some, sqlstore.NoLock)
		if err != nil {
			return err
		}
		buckets := join(stored, some, e, nil)
		for _, b := range buckets {
			b.groups = names[b.ID]
		}
		if err := v.visitGroups(ctx, buckets, visit); err != nil {
			return err
		}
	}
	return nil
}

func (v *View) visitGroups(ctx context.Context, buckets []*bucket, visit func(Part) error) error {
	c := combiner{logic: v.logic}
	return v.fetch(ctx, pagesOf(buckets), func(p *page) error {
		damage, err := p.each(func(entry pages.Entry, edits []*stats.Edit) error {
			if !p.bucket.groups.Has(entry.Group) {
				return nil
			}
			part := Part{Key: p.bucket.key(entry.Group), Cell: &c.stored, Unpublished: entry.Unpublished || len(edits) > 0}
			if len(edits) == 0 && len(entry.Cell) > 0 {
				part.Damage = v.logic.Unpack(entry.Cell, &c.stored)
				return visit(part)
			}
			_, part.Damage = c.combine(entry.Cell, edits)
			if part.Damage == nil {
				if err := v.lay(ctx, part.Key, &c.stored, &c.change); err != nil {
					return err
				}
			}
			return visit(part)
		})
		if damage != nil {
			return visit(Part{Key: p.bucket.key(p.First), Damage: damage})
		}
		return err
	})
}
