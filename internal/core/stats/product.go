package stats

import (
	"fmt"
	"math/big"

	"github.com/cockroachdb/apd/v3"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/decimal"
)

// A product is carried at 512 bits (154 digits), and rounded to guardDigits
// before the final 34. The error of a trillion steps vanishes in that first
// rounding, so the order of the steps cannot show in the result.
const (
	productBits = 512
	guardDigits = 100
	// 2^120 is past 35 digits before the point, and 2^-120 past 30 after it.
	productRange = 120
)

type product struct{ big.Float }

func (c *Cell) multiply(s *Sample) error {
	factor := new(product)
	if _, _, err := factor.SetPrec(productBits).Parse(s.Value.String(), 10); err != nil {
		return fmt.Errorf("read factor: %w", err)
	}
	if s.divides() {
		factor.Quo(big.NewFloat(1), &factor.Float)
	}
	if c.extra == nil {
		c.extra = factor
		return nil
	}
	return c.extra.merge(factor)
}

func (p *product) clone() extra {
	clone := new(product)
	clone.Copy(&p.Float)
	return clone
}

func (p *product) merge(other extra) error {
	factor, ok := other.(*product)
	if !ok {
		return errMixedState
	}
	p.Mul(&p.Float, &factor.Float)
	return nil
}

func (p *product) encode() []byte {
	data, _ := p.GobEncode() // it has no failing path
	return data
}

func decodeProduct(data []byte) (extra, error) {
	p := new(product)
	return p, p.GobDecode(data)
}

func (p *product) value(*Cell) (decimal.Decimal, bool) {
	switch exponent := p.MantExp(nil); {
	case exponent > productRange:
		return decimal.Decimal{}, false
	case exponent < -productRange || p.Sign() == 0:
		return decimal.Decimal{}, true
	}
	guarded, _, err := apd.NewFromString(p.Text('e', guardDigits-1))
	if err != nil {
		return decimal.Decimal{}, false
	}
	value, err := decimal.FromApd(guarded)
	return value, err == nil
}

// Overflows returns the samples of a product series that would take one of
// their buckets out of range, by being added or by being removed. current has
// the cells of those buckets, where there are any, without the removed ones.
func (l *Logic) Overflows(samples, removed []*Sample, current Cells) (map[*Sample]error, error) {
	failed := map[*Sample]error{}
	running := map[Key]extra{}
	for key, cell := range current {
		running[key] = cell.extra
	}
	folder := l.NewFolder()
	for _, s := range samples {
		keys := l.Parents(folder.Leaf(s))
		next := make([]Cell, len(keys))
		for i, key := range keys {
			if before := running[key]; before != nil {
				next[i].extra = before.clone()
			}
			if err := next[i].multiply(s); err != nil {
				return nil, err
			}
			if overflows(next[i].extra) {
				failed[s] = fault.Field("value", "%s would take the product of %s past 35 digits before the point", s.Value, l.Label(key))
			}
		}
		if failed[s] == nil {
			for i, key := range keys {
				running[key] = next[i].extra
			}
		}
	}
	for _, s := range removed {
		for _, key := range l.Parents(folder.Leaf(s)) {
			if overflows(running[key]) {
				failed[s] = fault.Field("value", "without %s, the product of %s would pass 35 digits before the point; void its large factors with it", s.Value, l.Label(key))
			}
		}
	}
	return failed, nil
}

// CheckRange says whether a bucket's value has left the range of a total.
func (l *Logic) CheckRange(key Key, c *Cell) error {
	if overflows(c.extra) {
		return fault.New(fault.Conflict, "the product of %s would pass 35 digits before the point", l.Label(key))
	}
	return nil
}

func overflows(state extra) bool {
	const surelyFits = 116 // 2^116 < 1e35
	p, isProduct := state.(*product)
	if !isProduct || p.MantExp(nil) <= surelyFits {
		return false
	}
	_, fits := p.value(nil)
	return !fits
}
