package stats

import (
	"fmt"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/store"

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
}

func newSketch(percent int64) *sketch {
	return &sketch{ddsketch.NewDDSketchFromStoreProvider(sketchMapping, store.BufferedPaginatedStoreConstructor), percent}
}

func (c *Cell) addToSketch(percent int64, value decimal.Decimal) error {
	s, ok := c.extra.(*sketch)
	if !ok {
		s = newSketch(percent)
		c.extra = s
	}
	if err := s.Add(value.Float64()); err != nil {
		return fmt.Errorf("add %s to a percentile: %w", value, err)
	}
	return nil
}

func (s *sketch) clone() extra { return &sketch{s.Copy(), s.percent} }

func (s *sketch) merge(other extra) error {
	more, ok := other.(*sketch)
	if !ok {
		return errMixedState
	}
	return s.MergeWith(more.DDSketch)
}

func (s *sketch) encode() []byte {
	var data []byte
	s.Encode(&data, true)
	return data
}

func decodeSketch(percent int64, data []byte) (extra, error) {
	s := newSketch(percent)
	return s, s.DecodeAndMergeWith(data)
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
	value := decimal.FromFloat(estimate, sketchDigits)
	switch {
	case value.Cmp(c.Min) < 0:
		return c.Min, true
	case value.Cmp(c.Max) > 0:
		return c.Max, true
	}
	return value, true
}
