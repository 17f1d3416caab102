package stats

import (
	"slices"

	"github.com/rollupd/rollupd/internal/core/calendar"
)

// Folder folds samples into leaves, which by default are one cell for each hour and
// group. It leaves Growth alone, which depends on a reading's neighbours.
type Folder struct {
	Leaves Cells
	Grain

	logic *Logic
	spans spanCache
	index leafIndex
}

// Grain says what a leaf is.
type Grain struct {
	Granularity calendar.Granularity
	Ungrouped   bool
	// Readings keeps each leaf's readings, for Meters.Grow.
	Readings bool
}

// NewFolder returns a folder with no leaves.
func (l *Logic) NewFolder() *Folder { return &Folder{logic: l, Leaves: Cells{}} }

// spanCache saves calendar work for times that come close together.
type spanCache calendar.Span

func (c *spanCache) start(zone *calendar.Zone, g calendar.Granularity, sec int64) int64 {
	if sec < c.Start || sec >= c.End {
		*c = spanCache(zone.Bucket(g, sec))
	}
	return c.Start
}

// Leaf returns the key of the leaf that s belongs to.
func (f *Folder) Leaf(s *Sample) Key {
	key := Key{Granularity: f.Granularity, Start: f.spans.start(f.logic.Zone, f.Granularity, s.Time.Sec)}
	if !f.Ungrouped {
		key.Group = s.Group
	}
	return key
}

// Add folds samples. It returns, and leaves out, those that a plug-in failed on.
func (f *Folder) Add(samples []*Sample) (failed map[*Sample]error, err error) {
	if f.logic.Kind == Plugin {
		return f.addWithPlugin(samples)
	}
	var cells [leavesAtOnce]*Cell
	for some := range slices.Chunk(samples, leavesAtOnce) {
		f.find(some, cells[:len(some)])
		for i, s := range some {
			cells[i].add(s)
			if f.Readings {
				cells[i].keepReading(s)
			} else if f.logic.Kind >= Product {
				if err := f.logic.addExtra(cells[i], s); err != nil {
					return nil, err
				}
			}
		}
	}
	return nil, nil
}

func (f *Folder) find(samples []*Sample, cells []*Cell) {
	if len(f.Leaves) > manyLeaves {
		f.index.find(f, samples, cells)
		return
	}
	var last Key
	for i, s := range samples {
		if key := f.Leaf(s); i == 0 || key != last {
			last, cells[i] = key, f.Leaves.At(key)
		} else {
			cells[i] = cells[i-1]
		}
	}
}

// Clear removes the leaves.
func (f *Folder) Clear() {
	clear(f.Leaves)
	clear(f.index.slots)
	f.index.used = 0
}

func (l *Logic) addExtra(c *Cell, s *Sample) error {
	switch l.Kind {
	case Unique:
		if c.Members == nil {
			c.Members = new(Members)
		}
		c.Members.add(s.member)
	case Product:
		return c.multiply(s)
	case Percentile:
		return c.addToSketch(l, s.Value)
	default:
	}
	return nil
}

// Parents returns every key that a leaf counts toward, itself among them.
func (l *Logic) Parents(leaf Key) []Key {
	keys := make([]Key, 0, 2*len(Stored))
	for _, g := range Stored {
		start := l.Zone.Bucket(g, leaf.Start).Start
		keys = append(keys, Key{Granularity: g, Start: start})
		if leaf.Group != "" {
			keys = append(keys, Key{Granularity: g, Start: start, Group: leaf.Group})
		}
	}
	return keys
}

// Totals returns the series' own hour, day and month cells for some leaves,
// as Redis holds them: without Members.
func (l *Logic) Totals(leaves Cells) (Cells, error) {
	hours := make(Cells, 4)
	var hour *Cell
	var start int64
	for key, leaf := range leaves {
		if hour == nil || key.Start != start {
			hour, start = hours.At(Key{Start: key.Start}), key.Start
		}
		if err := hour.Merge(leaf.WithoutMembers()); err != nil {
			return nil, err
		}
	}
	return hours, l.addCoarser(hours)
}

// addCoarser adds days and months to a series' own hours.
func (l *Logic) addCoarser(cells Cells) error {
	for _, g := range Stored[1:] {
		var spans spanCache
		for key, cell := range cells {
			if key.Granularity != g-1 {
				continue
			}
			parent := Key{Granularity: g, Start: spans.start(l.Zone, g, key.Start)}
			if err := cells.At(parent).Merge(cell); err != nil {
				return err
			}
		}
	}
	return nil
}
