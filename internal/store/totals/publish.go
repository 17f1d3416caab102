package totals

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/rollupd/rollupd/internal/core/pages"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// Round is one pass over a series' unpublished buckets. It takes each page once, so
// groups that keep changing hold up no others.
type Round struct {
	SignCode string
	// Skipped says why a bucket was left for the next round, if one was.
	Skipped error
	buckets []sqlstore.WaitingBucket
	// from is where the first bucket goes on.
	from []byte
}

// NewRound returns a round that starts with the months, which are few and read most.
func NewRound(signCode string, buckets []sqlstore.WaitingBucket) Round {
	slices.SortFunc(buckets, func(a, b sqlstore.WaitingBucket) int {
		return cmp.Or(cmp.Compare(b.ID.Granularity(), a.ID.Granularity()), cmp.Compare(a.ID, b.ID))
	})
	return Round{SignCode: signCode, buckets: buckets}
}

// Done says whether the round has ended.
func (r Round) Done() bool { return len(r.buckets) == 0 }

// Step writes about so many rows to group_rollups, and returns the rest of the round.
// It needs no lock on the series.
func (r Round) Step(ctx context.Context, tx *sqldb.Tx, rows int, logicOf func(*sqlstore.Series) (*stats.Logic, error)) (rest Round, err error) {
	ids := []pages.BucketID{r.buckets[0].ID}
	for taken := r.buckets[0].Rows; r.from == nil && len(ids) < len(r.buckets) && taken+r.buckets[len(ids)].Rows <= rows; {
		taken += r.buckets[len(ids)].Rows
		ids = append(ids, r.buckets[len(ids)].ID)
	}
	rest = Round{SignCode: r.SignCode, Skipped: r.Skipped, buckets: r.buckets[len(ids):]}
	slices.Sort(ids)
	locked, err := sqlstore.GroupBuckets(ctx, tx, r.SignCode, ids, sqlstore.SkipLocked)
	if err != nil || len(locked) == 0 {
		rest.Skipped = cmp.Or(rest.Skipped, ErrHeld)
		return rest, err
	}
	// Read after the locks, which a rebuild or a deletion would need.
	row, err := sqlstore.GetSeries(ctx, tx, r.SignCode)
	if err != nil || row == nil {
		return rest, err
	}
	logic, err := logicOf(row)
	if err != nil {
		return rest, err
	}
	waiting := slices.DeleteFunc(unpublishedPages(locked), func(p page) bool { return p.Bytes > 0 && bytes.Compare(p.First, r.from) < 0 })
	for i, taken := 0, 0; i < len(waiting) && len(ids) == 1; i++ {
		if taken >= rows {
			rest.buckets, rest.from, waiting = r.buckets, waiting[i].First, waiting[:i]
			break
		}
		taken += waiting[i].Unpublished
	}
	damage, err := In(tx, row, logic, nil).publish(ctx, waiting)
	rest.Skipped = cmp.Or(damage, rest.Skipped)
	return rest, err
}

// publishAll writes all of some buckets that the transaction has made.
func (v *View) publishAll(ctx context.Context, ids []pages.BucketID) error {
	for some := range slices.Chunk(ids, fetchBuckets) {
		buckets, err := sqlstore.GroupBuckets(ctx, v.tx, v.row.SignCode, some, sqlstore.NoLock)
		if err != nil {
			return err
		}
		if damage, err := v.publish(ctx, unpublishedPages(buckets)); damage != nil || err != nil {
			return cmp.Or(err, damage)
		}
	}
	return nil
}

func unpublishedPages(buckets []sqlstore.GroupBucket) (waiting []page) {
	for _, stored := range buckets {
		b := &bucket{GroupBucket: stored}
		b.Contents = slices.Clone(b.Contents)
		if b.Damage != nil {
			waiting = append(waiting, page{bucket: b})
		}
		for i, described := range b.Contents {
			if described.Unpublished > 0 {
				waiting = append(waiting, page{Page: described, bucket: b, place: i})
			}
		}
	}
	return waiting
}

func (v *View) publish(ctx context.Context, waiting []page) (damage, err error) {
	writes, c := sqlstore.NewWrites(v.tx), combiner{logic: v.logic}
	var published []*bucket
	err = v.fetch(ctx, waiting, func(p *page) error {
		var unreadable error
		lost, err := p.each(func(entry pages.Entry, _ []*stats.Edit) error {
			if entry.Unpublished && unreadable == nil {
				_, unreadable = c.combine(entry.Cell, nil)
			}
			if !entry.Unpublished || unreadable != nil {
				return nil
			}
			return writes.Publish(ctx, v.row.SignCode, v.logic, p.bucket.key(entry.Group), &c.stored)
		})
		if cause := cmp.Or(lost, unreadable); cause != nil {
			damage = sqlstore.Damaged(v.logic, p.bucket.key(nil), cause)
		} else {
			p.bucket.Contents[p.place].Unpublished, published = 0, append(published, p.bucket)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, b := range slices.Compact(published) {
		writes.PutGroupBucket(v.row.SignCode, b.GroupBucket)
	}
	return damage, writes.Flush(ctx)
}
