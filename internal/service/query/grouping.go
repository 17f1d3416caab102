package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sums"
	"github.com/rollupd/rollupd/internal/store/totals"
)

// sum merges parts. While it has only one it leaves that as it is, which spares
// loading a large set of distinct values only to count it.
type sum struct {
	cell  stats.Cell
	first stats.Key
	parts int
}

func (s *sum) add(ctx context.Context, from source, p totals.Part) error {
	s.parts++
	if s.parts == 1 {
		s.first = p.Key
	} else if err := cmp.Or(from.Complete(ctx, s.first, &s.cell), from.Complete(ctx, p.Key, p.Cell)); err != nil {
		return err
	}
	return s.cell.Merge(p.Cell)
}

// grouping adds up parts by their groups in a reply, and passes the sums on in order.
type grouping struct {
	from source
	// pass gets a cell that is valid only during the call.
	pass func(group string, cell *stats.Cell) error
	// unordered is nil where the groups come in order, so that one is held at a time.
	unordered *sums.Sums
	// alone means that each group has one part, so that none need be held.
	alone bool
	group string
	held  sum
}

func (g *grouping) add(ctx context.Context, group string, p totals.Part) error {
	if g.alone {
		return g.pass(group, p.Cell)
	}
	if g.unordered != nil {
		if err := g.from.Complete(ctx, p.Key, p.Cell); err != nil {
			return err
		}
		return g.unordered.Add(stats.Key{Group: group}, p.Cell)
	}
	if group != g.group {
		if err := g.drain(); err != nil {
			return err
		}
		g.group = group
	}
	return g.held.add(ctx, g.from, p)
}

// drain passes on all that is held.
func (g *grouping) drain() error {
	if g.unordered != nil {
		return g.unordered.Drain(func(key stats.Key, cell *stats.Cell) error { return g.pass(key.Group, cell) })
	}
	if g.held.parts == 0 {
		return nil
	}
	err := g.pass(g.group, &g.held.cell)
	g.held.parts = 0
	g.held.cell.Reset()
	return err
}

func (g *grouping) close() {
	if g.unordered != nil {
		g.unordered.Close()
	}
}

// otherKey stands for the groups outside the top ones, and sorts after all.
const otherKey = "~"

// ranking keeps the groups with the largest values, either side of zero. Of equal
// ones it keeps those that come first.
type ranking struct {
	// places is how many it keeps. With none, it keeps all.
	places int
	// keepsCells means that it has each group's cell, and the sum of those left out.
	keepsCells bool
	ranked     []ranked
	other      *stats.Cell
}

type ranked struct {
	group string
	value decimal.Decimal
	cell  *stats.Cell
}

func (r *ranking) add(logic *stats.Logic, group string, cell *stats.Cell) error {
	value, _ := logic.Value(cell)
	entry, at := ranked{group: group, value: value.Abs()}, len(r.ranked)
	for r.places > 0 && at > 0 && r.ranked[at-1].value.Cmp(entry.value) < 0 {
		at--
	}
	if r.places > 0 && at == r.places {
		return r.leaveOut(cell)
	}
	if r.keepsCells {
		entry.cell = new(stats.Cell)
		if err := entry.cell.Merge(cell); err != nil {
			return err
		}
	}
	r.ranked = slices.Insert(r.ranked, at, entry)
	if r.places == 0 || len(r.ranked) <= r.places {
		return nil
	}
	last := r.ranked[r.places]
	r.ranked = r.ranked[:r.places]
	return r.leaveOut(last.cell)
}

func (r *ranking) leaveOut(cell *stats.Cell) error {
	if r.other == nil {
		r.other = new(stats.Cell)
	}
	if !r.keepsCells {
		return nil
	}
	return r.other.Merge(cell)
}

// result returns the groups in order, with otherKey if any was left out.
func (r *ranking) result() []ranked {
	slices.SortFunc(r.ranked, func(a, b ranked) int { return cmp.Compare(a.group, b.group) })
	if r.other != nil {
		return append(r.ranked, ranked{group: otherKey, cell: r.other})
	}
	return r.ranked
}
