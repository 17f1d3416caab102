package stats

import (
	"slices"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/decimal"
)

// step is a meter's growth between two readings. A fall of more than a tenth
// is a restart from zero; a smaller one is noise, which the next rise undoes.
func step(before, after decimal.Decimal) decimal.Decimal {
	rise := after.Sub(before)
	if rise.Sign() >= 0 {
		return rise
	}
	twice := rise.Add(rise)
	fivefold := twice.Add(twice).Add(rise)
	if fivefold.Add(fivefold).Abs().Cmp(before.Abs()) > 0 {
		return after
	}
	return rise
}

// SortReadings puts readings in the order of events.
func SortReadings(readings []Reading) {
	slices.SortFunc(readings, CompareReadings)
}

// CompareReadings is Reading.Compare in the form that package slices takes.
func CompareReadings(a, b Reading) int { return a.Compare(&b) }

// AddGrowth adds to leaves the growth along one group's readings, which are in
// order. The first is only the baseline. With undo, it subtracts that growth.
func (l *Logic) AddGrowth(leaves Cells, group string, readings []Reading, undo bool) {
	var hours spanCache
	for i := 1; i < len(readings); i++ {
		growth := step(readings[i-1].Value, readings[i].Value)
		if undo {
			growth = growth.Neg()
		}
		start := hours.start(l.Zone, calendar.Hour, readings[i].Time.Sec)
		leaf := leaves.At(Key{Granularity: calendar.Hour, Start: start, Group: group})
		leaf.Growth = leaf.Growth.Add(growth)
	}
}

// readings are those of one leaf, in no order.
type readings struct{ list []tagged }

type tagged struct {
	Reading
	tag string
}

func (c *Cell) keepReading(s *Sample) {
	if c.extra == nil {
		c.extra = new(readings)
	}
	kept, _ := c.extra.(*readings)
	kept.list = append(kept.list, tagged{s.Kept(), s.Tag})
}

func (r *readings) clone() extra { return &readings{slices.Clone(r.list)} }

func (r *readings) merge(other extra) error {
	more, ok := other.(*readings)
	if !ok {
		return errMixedState
	}
	r.list = append(r.list, more.list...)
	return nil
}

func (r *readings) encode() []byte {
	var w packed.Writer
	for i := range r.list {
		r.list[i].Pack(&w)
		w.Text(r.list[i].tag)
	}
	return w.Buf
}

func decodeReadings(data []byte) (extra, error) {
	decoded, r := new(readings), packed.NewReader(data)
	for r.More() {
		var reading Reading
		reading.Unpack(r)
		decoded.list = append(decoded.list, tagged{reading, r.Text()})
	}
	return decoded, r.Err()
}

func (*readings) value(*Cell) (decimal.Decimal, bool) { return decimal.Decimal{}, false }

// Meters has the latest value of each group.
type Meters map[string]decimal.Decimal

// rises takes a leaf's readings out of it, and calls visit with each in order. A
// group's leaves must come in order of time.
func (m Meters) rises(group string, leaf *Cell, visit func(r *tagged, rise decimal.Decimal)) {
	kept, _ := leaf.extra.(*readings)
	slices.SortFunc(kept.list, func(a, b tagged) int { return a.Compare(&b.Reading) })
	latest, found := m[group]
	for i, r := range kept.list {
		var rise decimal.Decimal
		if found {
			rise = step(latest, r.Value)
		}
		visit(&kept.list[i], rise)
		latest, found = r.Value, true
	}
	if m != nil {
		m[group] = latest
	}
	leaf.extra = nil
}

// Grow turns a leaf's readings into its growth.
func (m Meters) Grow(group string, leaf *Cell) {
	m.rises(group, leaf, func(_ *tagged, rise decimal.Decimal) { leaf.Growth = leaf.Growth.Add(rise) })
}

// Split calls visit with each reading of a leaf that has a tag, as a cell of its own.
// Nil Meters know no earlier reading, so the rise to the leaf's first is what the others
// leave of its Growth.
func (m Meters) Split(group string, leaf *Cell, visit func(tag string, reading *Cell) error) (err error) {
	var cell Cell
	pass := func(r *tagged, rise decimal.Decimal) {
		if r.tag != "" && err == nil {
			cell.Reset()
			cell.add(&Sample{Reading: r.Reading, HasValue: true})
			cell.Growth = rise
			err = visit(r.tag, &cell)
		}
	}
	var first *tagged
	rest := leaf.Growth
	m.rises(group, leaf, func(r *tagged, rise decimal.Decimal) {
		if m == nil && first == nil {
			first = r
			return
		}
		rest = rest.Sub(rise)
		pass(r, rise)
	})
	if first != nil {
		pass(first, rest)
	}
	return err
}
