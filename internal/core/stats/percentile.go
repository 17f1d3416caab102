package stats

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/store"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/decimal"
)

// The sketch is within 0.5% and the rounding within 0.05%: inside the promised 1%.
const (
	sketchAccuracy = 0.005
	sketchDigits   = 4
)

// The accuracy is a constant between 0 and 1, which is all that can fail.
var sketchMapping, _ = mapping.NewLogarithmicMapping(sketchAccuracy)

type sketch struct {
	*ddsketch.DDSketch
	percent int64
	// values has every value, packed, if the percentile is to be exact.
	exact  bool
	values []byte
}

func (l *Logic) newSketch() *sketch {
	return &sketch{DDSketch: ddsketch.NewDDSketchFromStoreProvider(sketchMapping, store.BufferedPaginatedStoreConstructor), percent: percents[l.LogicType], exact: l.exact}
}

func (c *Cell) addToSketch(l *Logic, value decimal.Decimal) error {
	s, ok := c.extra.(*sketch)
	if !ok {
		s = l.newSketch()
		c.extra = s
	}
	if s.exact {
		s.values = value.AppendPacked(s.values)
	}
	if err := s.Add(value.Float64()); err != nil {
		return fmt.Errorf("add %s to a percentile: %w", value, err)
	}
	return nil
}

func (s *sketch) clone() extra { return &sketch{s.Copy(), s.percent, s.exact, slices.Clone(s.values)} }

func (s *sketch) merge(other extra) error {
	more, ok := other.(*sketch)
	if !ok || more.exact != s.exact {
		return errMixedState
	}
	s.values = append(s.values, more.values...)
	return s.MergeWith(more.DDSketch)
}

func (s *sketch) encode() []byte {
	var w packed.Writer
	if s.exact {
		w.Bytes(s.values)
	}
	s.Encode(&w.Buf, true)
	return w.Buf
}

func (l *Logic) decodeSketch(data []byte) (extra, error) {
	s, r := l.newSketch(), packed.NewReader(data)
	if s.exact {
		s.values = slices.Clone(r.Bytes())
	}
	return s, cmp.Or(r.Err(), s.DecodeAndMergeWith(r.Rest()))
}

// value gives the nearest-rank percentile: the least value that the given
// share of the events does not exceed.
func (s *sketch) value(c *Cell) (decimal.Decimal, bool) {
	rank := (c.Valued*s.percent+99)/100 - 1
	switch {
	case c.Valued == 0:
		return decimal.Decimal{}, false
	case rank == 0:
		return c.Min, true
	case rank == c.Valued-1:
		return c.Max, true
	}
	var estimate float64
	below, zeros := s.GetNegativeValueStore().TotalCount(), s.GetZeroCount()
	switch place := float64(rank); {
	case place < below:
		estimate = -s.Value(s.GetNegativeValueStore().KeyAtRank(below - 1 - place))
	case place >= below+zeros:
		estimate = s.Value(s.GetPositiveValueStore().KeyAtRank(place - below - zeros))
	}
	if s.exact {
		return s.valueAt(rank, estimate), true
	}
	value := decimal.FromFloat(estimate, sketchDigits)
	switch {
	case value.Cmp(c.Min) < 0:
		return c.Min, true
	case value.Cmp(c.Max) > 0:
		return c.Max, true
	}
	return value, true
}

// valueAt returns the value that has so many before it. The sketch has narrowed that
// down, so only the distinct values near its estimate are held and sorted.
func (s *sketch) valueAt(rank int64, estimate float64) decimal.Decimal {
	margin, near := 2*sketchAccuracy*math.Abs(estimate), map[decimal.Decimal]int64{}
	for r := packed.NewReader(s.values); r.More(); {
		value := decimal.Unpack(r)
		if f := value.Float64(); f < estimate-margin {
			rank--
		} else if f <= estimate+margin {
			near[value]++
		}
	}
	var value decimal.Decimal
	for _, value = range slices.SortedFunc(maps.Keys(near), decimal.Decimal.Cmp) {
		rank -= near[value]
		if rank < 0 {
			break
		}
	}
	return value
}
