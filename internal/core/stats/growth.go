package stats

import (
	"slices"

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
