package totals

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/pages"
	"github.com/rollupd/rollupd/internal/core/stats"
)

// edits are the changes to some groups, in order of group and then of arrival.
type edits struct {
	zone     *calendar.Zone
	sorted   []*stats.Edit
	byBucket [len(stats.Stored)]map[pages.BucketID][]*stats.Edit
}

func (v *View) editsOf(ctx context.Context, groups stats.Groups) (*edits, error) {
	changes, err := v.changes(ctx)
	if err != nil {
		return nil, err
	}
	var all []*stats.Edit
	var slab []stats.Edit
	err = v.logic.EachEdit(changes, func(edit stats.Edit) error {
		if len(edit.Group) == 0 || !groups.Has(edit.Group) {
			return nil
		}
		if len(slab) == cap(slab) {
			slab = make([]stats.Edit, 0, min(8+len(all), 4096))
		}
		slab = append(slab, edit)
		all = append(all, &slab[len(slab)-1])
		return nil
	})
	return &edits{zone: v.logic.Zone, sorted: byGroup(all)}, err
}

// byGroup is a stable sort. Most comparisons need only the eight bytes that follow
// what all the groups share, and so do not leave the processor's cache.
func byGroup(all []*stats.Edit) []*stats.Edit {
	if len(all) == 0 {
		return nil
	}
	shared := all[0].Group
	for _, edit := range all {
		for !bytes.HasPrefix(edit.Group, shared) {
			shared = shared[:len(shared)-1]
		}
	}
	type rank struct {
		lead  uint64
		place int32
		// whole means that lead has all the rest of the group.
		whole bool
	}
	ranks := make([]rank, len(all))
	for i, edit := range all {
		var lead [8]byte
		copied := copy(lead[:], edit.Group[len(shared):])
		ranks[i] = rank{binary.BigEndian.Uint64(lead[:]), int32(i), len(shared)+copied == len(edit.Group)}
	}
	slices.SortFunc(ranks, func(a, b rank) int {
		order := cmp.Compare(a.lead, b.lead)
		if order == 0 && (!a.whole || !b.whole) {
			order = bytes.Compare(all[a.place].Group, all[b.place].Group)
		}
		return cmp.Or(order, int(a.place-b.place))
	})
	sorted := make([]*stats.Edit, len(all))
	for i, r := range ranks {
		sorted[i] = all[r.place]
	}
	return sorted
}

// of returns the edits of each bucket of a granularity.
func (e *edits) of(g calendar.Granularity) map[pages.BucketID][]*stats.Edit {
	if e.byBucket[g] != nil {
		return e.byBucket[g]
	}
	byBucket, parents := map[pages.BucketID][]*stats.Edit{}, map[int64]pages.BucketID{}
	for _, edit := range e.sorted {
		if edit.Replaces && edit.Granularity != g {
			continue
		}
		id, known := parents[edit.Start]
		if !known {
			id = pages.IDOf(g, e.zone.Bucket(g, edit.Start).Start)
			parents[edit.Start] = id
		}
		byBucket[id] = append(byBucket[id], edit)
	}
	e.byBucket[g] = byBucket
	return byBucket
}

// buckets lists, in order, the buckets that have edits.
func (e *edits) buckets(granularities ...calendar.Granularity) (ids []pages.BucketID) {
	for _, g := range granularities {
		ids = append(ids, slices.Sorted(maps.Keys(e.of(g)))...)
	}
	return ids
}

// before splits off the edits whose groups come before one.
func before(edits []*stats.Edit, group []byte) (earlier, rest []*stats.Edit) {
	at, _ := slices.BinarySearchFunc(edits, group, func(e *stats.Edit, group []byte) int { return bytes.Compare(e.Group, group) })
	return edits[:at], edits[at:]
}

// leading splits off the edits of one group, if they come first.
func leading(edits []*stats.Edit, group []byte) (own, rest []*stats.Edit) {
	n := 0
	for n < len(edits) && bytes.Equal(edits[n].Group, group) {
		n++
	}
	return edits[:n], edits[n:]
}

// combiner works out groups' cells, and uses its memory again for each.
type combiner struct {
	logic                *stats.Logic
	stored, change, edit stats.Cell
}

// combine sets stored and change from a packed cell, which may be empty, and its
// group's edits. If those replace it, stored is empty.
func (c *combiner) combine(packedCell []byte, edits []*stats.Edit) (replaced bool, _ error) {
	c.change.Reset()
	for _, edit := range edits {
		if edit.Replaces {
			replaced = true
			c.change.Reset()
		}
		if err := cmp.Or(c.logic.Unpack(edit.Cell, &c.edit), c.change.Merge(&c.edit)); err != nil {
			return false, err
		}
	}
	if replaced || len(packedCell) == 0 {
		c.stored.Reset()
		return replaced, nil
	}
	return false, c.logic.Unpack(packedCell, &c.stored)
}
