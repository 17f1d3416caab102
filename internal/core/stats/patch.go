package stats

// Patch is the effect of a run of changes on a series' own buckets.
type Patch struct {
	// Cells are to be merged into the stored ones, but for those in Replaces.
	Cells    Cells
	Replaces map[Key]bool

	logic *Logic
	hours Cells
}

// PatchOf returns the effect of packed changes, taken in order.
func (l *Logic) PatchOf(changes [][]byte) (*Patch, error) {
	p := &Patch{logic: l, Cells: Cells{}, hours: Cells{}}
	var leaf Cell
	var hour *Cell
	var hourKey Key
	err := l.EachEdit(changes, func(edit Edit) error {
		key := Key{Granularity: edit.Granularity, Start: edit.Start}
		switch {
		case edit.Replaces && len(edit.Group) > 0:
			return nil
		case edit.Replaces:
			hour = nil
			return p.replace(key, edit.Cell)
		case hour == nil || key != hourKey:
			hour, hourKey = p.hours.At(key), key
		}
		if err := l.Unpack(edit.Cell, &leaf); err != nil {
			return err
		}
		return hour.Merge(&leaf)
	})
	if err != nil {
		return nil, err
	}
	return p, p.spread()
}

func (p *Patch) replace(key Key, packedCell []byte) error {
	if err := p.spread(); err != nil {
		return err
	}
	if p.Replaces == nil {
		p.Replaces = map[Key]bool{}
	}
	p.Replaces[key] = true
	return p.logic.Unpack(packedCell, p.Cells.At(key))
}

// spread moves the hours into Cells, with their days and months.
func (p *Patch) spread() error {
	if err := p.logic.addCoarser(p.hours); err != nil {
		return err
	}
	for key, cell := range p.hours {
		if held := p.Cells[key]; held == nil {
			p.Cells[key] = cell
		} else if err := held.Merge(cell); err != nil {
			return err
		}
	}
	clear(p.hours)
	return nil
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
