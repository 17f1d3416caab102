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
type readings struct{ list []Reading }

func (c *Cell) keepReading(r *Reading) {
	if c.extra == nil {
		c.extra = new(readings)
	}
	kept, _ := c.extra.(*readings)
	kept.list = append(kept.list, r.Kept())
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
	}
	return w.Buf
}

func decodeReadings(data []byte) (extra, error) {
	decoded, r := new(readings), packed.NewReader(data)
	for r.More() {
		var reading Reading
		reading.Unpack(r)
		decoded.list = append(decoded.list, reading)
	}
	return decoded, r.Err()
}

func (*readings) value(*Cell) (decimal.Decimal, bool) { return decimal.Decimal{}, false }

// Meters has the latest value of each group.
type Meters map[string]decimal.Decimal

// Grow turns a leaf's readings into its growth. A group's leaves must come in order of time.
func (m Meters) Grow(group string, leaf *Cell) {
	kept, _ := leaf.extra.(*readings)
	SortReadings(kept.list)
	latest, found := m[group]
	for _, r := range kept.list {
		if found {
			leaf.Growth = leaf.Growth.Add(step(latest, r.Value))
		}
		latest, found = r.Value, true
	}
	m[group], leaf.extra = latest, nil
}
