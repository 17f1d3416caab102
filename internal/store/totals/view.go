// Package totals reads and writes a series' buckets in SQL.
//
// The series' own are rows of rollups. Its groups' are packed into pages, from which
// group_rollups is published. Changes to groups and sets wait in a log until they are
// merged, and a read lays them over what is stored.
package totals

import (
	"context"
	"slices"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// View is a series' buckets, as a transaction sees them. It needs a snapshot or the series' lock.
type View struct {
	tx    *sqldb.Tx
	row   *sqlstore.Series
	logic *stats.Logic
	// unsaved are the changes that follow the row's checkpoint.
	unsaved [][]byte

	// Read when they are first needed.
	log [][]byte
	own *stats.Patch
}

// In returns a series' buckets, with packed changes that SQL does not have yet on top.
func In(tx *sqldb.Tx, row *sqlstore.Series, logic *stats.Logic, unsaved [][]byte) *View {
	return &View{tx: tx, row: row, logic: logic, unsaved: unsaved}
}

// changes returns all that the pages lack.
func (v *View) changes(ctx context.Context) (_ [][]byte, err error) {
	if v.log == nil {
		v.log, err = sqlstore.Changes(ctx, v.tx, v.row)
	}
	return slices.Concat(v.log, v.unsaved), err
}

// OwnPatch returns what the series' own rows lack. Only those with a set wait for the log.
func (v *View) OwnPatch(ctx context.Context) (_ *stats.Patch, err error) {
	if v.own != nil {
		return v.own, nil
	}
	changes := v.unsaved
	if v.logic.Kind == stats.Unique {
		if changes, err = v.changes(ctx); err != nil {
			return nil, err
		}
	}
	v.own, err = v.logic.PatchOf(changes)
	return v.own, err
}

// Part is a bucket, or one group's share of it.
type Part struct {
	stats.Key
	// Cell is valid only during the visit. A large set is not in it: see Complete.
	Cell *stats.Cell
	// ChangedAt is when one of the series' own rows was written, in Unix seconds.
	ChangedAt int64
	// Unpublished means that its public row may be behind.
	Unpublished bool
	// Damage says why there is no cell here, and perhaps none for the groups that follow.
	Damage error
}

// Complete loads the members that a stored cell lacks to be merged with another.
func (v *View) Complete(ctx context.Context, key stats.Key, cell *stats.Cell) error {
	return sqlstore.LoadMembers(ctx, v.tx, v.row.SignCode, key, cell.Members)
}

// Share is the buckets of the series itself, or of some of its groups.
type Share struct {
	*View
	groups stats.Groups
	edits  *edits
}

// Of returns some groups' share. With nil it is the series' own buckets.
func (v *View) Of(groups stats.Groups) *Share { return &Share{View: v, groups: groups} }

// Named is Of for groups in any order. The only group of a series with none is "".
func (v *View) Named(groups []string) *Share {
	if slices.Contains(groups, "") {
		return v.Of(nil)
	}
	return v.Of(stats.Names(slices.Sorted(slices.Values(groups))))
}

// Each visits the parts of one granularity that start in a span and have events, in
// order. visit may use the transaction.
func (s *Share) Each(ctx context.Context, g calendar.Granularity, span calendar.Span, visit func(Part) error) error {
	return s.Inspect(ctx, g, span, s.sound(visit))
}

func (v *View) sound(visit func(Part) error) func(Part) error {
	return func(p Part) error {
		switch {
		case p.Damage != nil:
			return sqlstore.Damaged(v.logic, p.Key, p.Damage)
		case p.Cell.Count == 0:
			return nil
		}
		return visit(p)
	}
}

// Inspect is Each with the damaged parts, and those that have been emptied lately.
func (s *Share) Inspect(ctx context.Context, g calendar.Granularity, span calendar.Span, visit func(Part) error) error {
	if s.groups == nil {
		return s.inspectOwn(ctx, g, span, visit)
	}
	return s.inspectGroups(ctx, g, span, visit)
}

// Cells returns the cells of those keys that have events.
func (v *View) Cells(ctx context.Context, keys []stats.Key) (stats.Cells, error) {
	cells := make(stats.Cells, len(keys))
	keep := v.sound(func(p Part) error { return cells.At(p.Key).Merge(p.Cell) })
	var own, groups []stats.Key
	for _, key := range slices.SortedFunc(slices.Values(keys), stats.Key.Compare) {
		if key.Group == "" {
			own = append(own, key)
		} else {
			groups = append(groups, key)
		}
	}
	if err := v.lookUpOwn(ctx, own, keep); err != nil {
		return nil, err
	}
	return cells, v.lookUpGroups(ctx, groups, keep)
}

// LoggedBuckets returns the keys, with no group, of the buckets that the log changes.
func (v *View) LoggedBuckets(ctx context.Context) (map[stats.Key]bool, error) {
	changes, err := v.changes(ctx)
	if err != nil {
		return nil, err
	}
	seen, buckets := map[int64]bool{}, map[stats.Key]bool{}
	return buckets, v.logic.EachEdit(changes, func(edit stats.Edit) error {
		if !seen[edit.Start] {
			seen[edit.Start] = true
			for _, key := range v.logic.Parents(stats.Key{Start: edit.Start}) {
				buckets[key] = true
			}
		}
		return nil
	})
}
