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
	groups []string
	values []decimal.Decimal
	full   bool
}

func (r *ranking) add(logic *stats.Logic, group string, cell *stats.Cell) {
	if r.places == 0 {
		r.groups = append(r.groups, group)
		return
	}
	value, _ := logic.Value(cell)
	value, at := value.Abs(), len(r.values)
	for at > 0 && r.values[at-1].Cmp(value) < 0 {
		at--
	}
	if at == r.places {
		r.full = true
		return
	}
	r.groups, r.values = slices.Insert(r.groups, at, group), slices.Insert(r.values, at, value)
	if len(r.groups) > r.places {
		r.groups, r.values, r.full = r.groups[:r.places], r.values[:r.places], true
	}
}

// shown returns the groups in order, with otherKey if any was left out.
func (r *ranking) shown() []string {
	slices.Sort(r.groups)
	if r.full {
		return append(r.groups, otherKey)
	}
	return r.groups
}
