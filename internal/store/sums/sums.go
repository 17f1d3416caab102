// Package sums adds up cells by key in bounded memory. What does not fit goes to a
// scratch file in sorted runs, which are merged at the end.
package sums

import (
	"slices"

	"github.com/rollupd/rollupd/internal/base/scratch"
	"github.com/rollupd/rollupd/internal/core/stats"
)

// DefaultLimit cells take about 55 MB. A member or a reading weighs less than a cell.
const (
	DefaultLimit = 120_000
	itemsPerCell = 6
)

// Sums is for one goroutine, which ends with Close.
type Sums struct {
	// Limit is the most cells in memory.
	Limit int

	logic  *stats.Logic
	folder *stats.Folder
	// items bounds the members and readings in memory.
	items  int
	sorted []sum
	// last is the sum that was last added to.
	last    *stats.Cell
	lastKey stats.Key
	runs
}

// New returns empty sums. The grain is that of the samples that are folded into them.
func New(logic *stats.Logic, grain stats.Grain, dir scratch.Dir) *Sums {
	s := &Sums{Limit: DefaultLimit, logic: logic, folder: logic.NewFolder(), runs: runs{dir: dir}}
	s.folder.Grain = grain
	return s
}

// Add adds a cell that has all its members.
func (s *Sums) Add(key stats.Key, cell *stats.Cell) error {
	if s.last == nil || key != s.lastKey {
		s.last, s.lastKey = s.folder.Leaves.At(key), key
	}
	sum := s.last
	before := sum.Members.Len()
	if err := sum.Merge(cell); err != nil {
		return err
	}
	s.items += int(sum.Members.Len() - before)
	return s.makeRoom()
}

// Fold adds samples, and returns those that a plug-in failed on.
func (s *Sums) Fold(samples []*stats.Sample) (failed map[*stats.Sample]error, err error) {
	if failed, err = s.folder.Add(samples); err != nil {
		return nil, err
	}
	if s.folder.Readings || s.logic.Kind == stats.Unique {
		s.items += len(samples)
	}
	return failed, s.makeRoom()
}

func (s *Sums) makeRoom() error {
	// One cell has to be in memory at the end, however large.
	if cells := len(s.folder.Leaves); cells < 2 || cells+s.items/itemsPerCell <= s.Limit {
		return nil
	}
	return s.write(s.take())
}

type sum struct {
	stats.Key
	cell *stats.Cell
}

// take empties the memory, and returns what it held in order.
func (s *Sums) take() []sum {
	taken := make([]sum, 0, len(s.folder.Leaves))
	for key, cell := range s.folder.Leaves {
		taken = append(taken, sum{key, cell})
	}
	slices.SortFunc(taken, func(a, b sum) int { return a.Compare(b.Key) })
	s.folder.Clear()
	s.items, s.last = 0, nil
	return taken
}

// Each is Drain for sums that are needed again, and that get no more. visit must not change a cell.
func (s *Sums) Each(visit func(stats.Key, *stats.Cell) error) error {
	if s.file != nil {
		if err := s.write(s.take()); err != nil {
			return err
		}
		return s.merge(s.logic, visit)
	}
	s.sorted = append(s.sorted, s.take()...)
	for _, held := range s.sorted {
		if err := visit(held.Key, held.cell); err != nil {
			return err
		}
	}
	return nil
}

// Drain calls visit with each sum in order of key, and leaves none. A cell is valid
// only during the call, which may change it.
func (s *Sums) Drain(visit func(stats.Key, *stats.Cell) error) error {
	taken := s.take()
	if s.file != nil {
		defer s.Close()
		if err := s.write(taken); err != nil {
			return err
		}
		return s.merge(s.logic, visit)
	}
	for i, held := range taken {
		taken[i] = sum{}
		if err := visit(held.Key, held.cell); err != nil {
			return err
		}
	}
	return nil
}
