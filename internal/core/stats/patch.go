package stats

import "math"

// Change is what one receipt does to the rollups: first Set, then Add.
type Change struct {
	// Set replaces cells, of any granularity, that a correction has touched.
	// An empty cell removes its bucket.
	Set Cells
	// Add holds leaves.
	Add Cells
}

// Patch is the effect of a run of changes.
type Patch struct {
	// Cells are to be merged into the stored ones, but for those in Replaces.
	Cells    Cells
	Replaces map[Key]bool

	logic  *Logic
	leaves Cells
}

// PatchOf returns the effect of packed changes, taken in order.
func (l *Logic) PatchOf(changes [][]byte) (*Patch, error) {
	p, _, err := l.PatchWithin(changes, math.MaxInt)
	return p, err
}

// PatchWithin is PatchOf for the leading changes, up to the one that takes it past
// so many cells, not counting their days and months. It says how many it took.
func (l *Logic) PatchWithin(changes [][]byte, cells int) (p *Patch, taken int, err error) {
	p = &Patch{logic: l}
	for ; taken < len(changes) && len(p.leaves)+len(p.Cells) <= cells; taken++ {
		change, err := l.DecodeChange(changes[taken])
		if err == nil {
			err = p.push(change)
		}
		if err != nil {
			return nil, 0, err
		}
	}
	return p, taken, p.spread()
}

func (p *Patch) push(change Change) error {
	if len(change.Set) > 0 {
		if err := p.spread(); err != nil {
			return err
		}
		if p.Replaces == nil {
			p.Replaces = map[Key]bool{}
		}
		for key, cell := range change.Set {
			p.Cells[key], p.Replaces[key] = cell, true
		}
	}
	return absorb(&p.leaves, change.Add)
}

// spread moves the leaves into Cells.
func (p *Patch) spread() error {
	if err := p.logic.Spread(p.leaves); err != nil {
		return err
	}
	leaves := p.leaves
	p.leaves = nil
	return absorb(&p.Cells, leaves)
}

// Apply returns a bucket's cell after the patch, given the stored one or nil.
// It may change and return the stored cell.
func (p *Patch) Apply(key Key, stored *Cell) (*Cell, error) {
	change := p.Cells[key]
	switch {
	case change == nil:
		return stored, nil
	case stored == nil || p.Replaces[key]:
		return change, nil
	}
	return stored, stored.Merge(change)
}

// absorb merges from into *into, and takes over from's cells where it can.
func absorb(into *Cells, from Cells) error {
	if len(*into) == 0 && from != nil {
		*into = from
		return nil
	}
	if *into == nil {
		*into = Cells{}
	}
	for key, cell := range from {
		if held := (*into)[key]; held == nil {
			(*into)[key] = cell
		} else if err := held.Merge(cell); err != nil {
			return err
		}
	}
	return nil
}
