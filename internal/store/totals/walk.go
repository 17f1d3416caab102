package totals

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/pages"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// Bounds of one query for pages.
const (
	fetchPages = 500
	fetchBytes = 1 << 20
)

// bucket is a bucket's groups: their pages, and the edits that those lack.
type bucket struct {
	sqlstore.GroupBucket
	edits []*stats.Edit
	// groups are those whose pages are read even if they have no edits. It may be nil.
	groups stats.Groups
}

func (b *bucket) key(group []byte) stats.Key {
	return stats.Key{Granularity: b.ID.Granularity(), Start: b.ID.Start(), Group: string(group)}
}

// join returns, in order, the stored buckets and those of ids that are not stored.
func join(stored []sqlstore.GroupBucket, ids []pages.BucketID, e *edits, groups stats.Groups) (buckets []*bucket) {
	for len(stored)+len(ids) > 0 {
		b := &bucket{groups: groups}
		if len(stored) > 0 && (len(ids) == 0 || stored[0].ID <= ids[0]) {
			b.GroupBucket, stored = stored[0], stored[1:]
		} else {
			b.ID = ids[0]
		}
		if len(ids) > 0 && ids[0] == b.ID {
			ids = ids[1:]
		}
		b.edits = e.of(b.ID.Granularity())[b.ID]
		buckets = append(buckets, b)
	}
	return buckets
}

// page is a page in hand. A bucket with no pages has one that is empty.
type page struct {
	pages.Page
	bucket *bucket
	// place is its index in the bucket's contents.
	place int
	data  []byte
	edits []*stats.Edit
}

// pagesOf lists the pages of some buckets that have edits or wanted groups.
func pagesOf(buckets []*bucket) (wanted []page) {
	for _, b := range buckets {
		if len(b.Contents) == 0 && (len(b.edits) > 0 || b.Damage != nil) {
			wanted = append(wanted, page{bucket: b, edits: b.edits})
		}
		wanted = b.appendWanted(wanted, 0, len(b.Contents), b.edits)
	}
	return wanted
}

// appendWanted halves a stretch of pages, which has these edits, until it has ruled
// out or found each page.
func (b *bucket) appendWanted(wanted []page, from, to int, edits []*stats.Edit) []page {
	var end []byte
	if to < len(b.Contents) {
		end = b.Contents[to].First
	}
	switch {
	case from == to || len(edits) == 0 && (b.groups == nil || !b.groups.MayHave(b.Contents[from].First, end)):
		return wanted
	case to-from == 1:
		return append(wanted, page{Page: b.Contents[from], bucket: b, place: from, edits: edits})
	}
	middle := (from + to) / 2
	earlier, later := before(edits, b.Contents[middle].First)
	return b.appendWanted(b.appendWanted(wanted, from, middle, earlier), middle, to, later)
}

// fetch visits pages with their data. visit may use the transaction.
func (v *View) fetch(ctx context.Context, wanted []page, visit func(*page) error) error {
	var buffer []byte
	for len(wanted) > 0 {
		var ids []int64
		byID, taken, size := map[int64]*page{}, 0, 0
		for ; taken < len(wanted) && len(ids) < fetchPages && size < fetchBytes; taken++ {
			if p := &wanted[taken]; p.Bytes > 0 {
				id := p.bucket.ID.Page(p.Number)
				byID[id], ids, size = p, append(ids, id), size+p.Bytes
			}
		}
		buffer = slices.Grow(buffer[:0], size)
		if len(ids) > 0 {
			err := sqlstore.EachGroupPage(ctx, v.tx, v.row.SignCode, ids, func(id int64, data []byte) error {
				buffer = append(buffer, data...)
				byID[id].data = buffer[len(buffer)-len(data):]
				return nil
			})
			if err != nil {
				return err
			}
		}
		for i := range taken {
			if err := visit(&wanted[i]); err != nil {
				return err
			}
		}
		wanted = wanted[taken:]
	}
	return nil
}

// each visits the page's groups in order: each with what is stored, and with its edits.
// It returns the page's damage apart from what visit returns.
func (p *page) each(visit func(pages.Entry, []*stats.Edit) error) (damage, err error) {
	if p.bucket.Damage != nil {
		return p.bucket.Damage, nil
	}
	rest := p.edits
	// catchUp visits the groups that have only edits, up to a group or to the end.
	catchUp := func(upto []byte) {
		for err == nil && len(rest) > 0 && (upto == nil || bytes.Compare(rest[0].Group, upto) < 0) {
			var own []*stats.Edit
			own, rest = leading(rest, rest[0].Group)
			err = visit(pages.Entry{Group: own[0].Group}, own)
		}
	}
	if p.Bytes > 0 {
		damage = p.Each(p.data, func(entry pages.Entry) error {
			catchUp(entry.Group)
			if err == nil {
				var own []*stats.Edit
				own, rest = leading(rest, entry.Group)
				err = visit(entry, own)
			}
			return err
		})
	}
	switch {
	case err != nil:
		return nil, err
	case errors.Is(damage, packed.ErrNewerFormat):
		return nil, damage
	case damage == nil:
		catchUp(nil)
	}
	return damage, err
}
