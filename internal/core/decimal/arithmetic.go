package decimal

import (
	"cmp"
	"errors"
	"math"
	"math/bits"

	"github.com/cockroachdb/apd/v3"
)

// ErrDivisionByZero is the only error of Div and Rem.
var ErrDivisionByZero = errors.New("division by zero")

// Add returns d + e, exactly.
func (d Decimal) Add(e Decimal) Decimal {
	if a, b, scale, ok := align(d, e); ok {
		if sum := a + b; (sum^a)&(sum^b) >= 0 && sum != math.MinInt64 {
			return narrow(sum, scale)
		}
	}
	return addWide(d, e)
}

// Sub returns d - e, exactly.
func (d Decimal) Sub(e Decimal) Decimal { return d.Add(e.Neg()) }

// Neg returns -d.
func (d Decimal) Neg() Decimal {
	if d.wide != nil {
		return Decimal{wide: new(apd.Decimal).Neg(d.wide)}
	}
	return Decimal{coef: -d.coef, scale: d.scale}
}

// Abs returns d without its sign.
func (d Decimal) Abs() Decimal {
	if d.Sign() < 0 {
		return d.Neg()
	}
	return d
}

// Cmp returns -1, 0 or 1 as d is less than, equal to or greater than e.
func (d Decimal) Cmp(e Decimal) int {
	if a, b, _, ok := align(d, e); ok {
		return cmp.Compare(a, b)
	}
	var x, y apd.Decimal
	return d.view(&x).Cmp(e.view(&y))
}

// Mul returns d * e, rounded half to even to Precision and MaxDecimals.
func (d Decimal) Mul(e Decimal) Decimal {
	if d.wide == nil && e.wide == nil && d.scale+e.scale <= MaxDecimals {
		if product, ok := multiply(d.coef, e.coef); ok {
			return narrow(product, d.scale+e.scale)
		}
	}
	return mulWide(d, e)
}

// Div returns d / e, rounded as by Mul.
func (d Decimal) Div(e Decimal) (Decimal, error) {
	if e.IsZero() {
		return Decimal{}, ErrDivisionByZero
	}
	if quotient, ok := divideExactly(d, e); ok {
		return quotient, nil
	}
	return divWide(d, e), nil
}

// Rem returns what is left of d after taking out whole multiples of e, exactly
// and with d's sign.
func (d Decimal) Rem(e Decimal) (Decimal, error) {
	if e.IsZero() {
		return Decimal{}, ErrDivisionByZero
	}
	if a, b, scale, ok := align(d, e); ok {
		return narrow(a%b, scale), nil
	}
	x, y := d.Apd(), e.Apd()
	for _, z := range []*apd.Decimal{x, y} {
		z.Coeff.Mul(&z.Coeff, widePower(MaxDecimals+int(z.Exponent)))
		z.Exponent = -MaxDecimals
	}
	x.Coeff.Rem(&x.Coeff, &y.Coeff)
	return fromExact(x), nil
}

// divideExactly handles a quotient that ends within an int64, as one by 1000
// or 1024 does. Dividing by 2 or 5 is multiplying by the other and by 0.1.
func divideExactly(d, e Decimal) (Decimal, bool) {
	if d.wide != nil || e.wide != nil {
		return Decimal{}, false
	}
	twos, fives := int32(bits.TrailingZeros64(magnitude(e.coef))), int32(0)
	rest := e.coef >> twos
	for ; rest%5 == 0; rest /= 5 {
		fives++
	}
	if d.coef%rest != 0 {
		return Decimal{}, false
	}
	coef, ok := d.coef/rest, true
	for ; ok && twos < fives; twos++ {
		coef, ok = multiply(coef, 2)
	}
	for ; ok && fives < twos; fives++ {
		coef, ok = multiply(coef, 5)
	}
	scale := d.scale - e.scale + twos
	if ok && scale < 0 {
		coef, ok = shift(coef, -scale)
		scale = 0
	}
	if !ok || scale > MaxDecimals {
		return Decimal{}, false
	}
	return narrow(coef, scale), true
}

// Rounding says which neighbour Round takes.
type Rounding uint8

// The ways to round.
const (
	HalfEven Rounding = iota
	HalfAwayFromZero
	Floor
	Ceiling
)

// awayFromZero decides an inexact result. half compares the dropped part with
// one half of the last kept digit.
func (r Rounding) awayFromZero(negative, odd bool, half int) bool {
	switch r {
	case HalfAwayFromZero:
		return half >= 0
	case Floor:
		return negative
	case Ceiling:
		return !negative
	default:
		return half > 0 || half == 0 && odd
	}
}

// Round keeps the given digits after the point; -2 rounds to hundreds.
// places must not be below -MaxTotalDigits.
func (d Decimal) Round(places int, how Rounding) Decimal {
	dropped := int(d.scale) - places
	if d.wide == nil && dropped <= 0 {
		return d
	}
	if d.wide != nil || places < 0 || dropped >= len(powersOfTen) {
		return fromExact(roundWide(d.Apd(), places, how))
	}
	unit := powersOfTen[dropped]
	kept, rest := int64(magnitude(d.coef)/unit), magnitude(d.coef)%unit
	if rest != 0 && how.awayFromZero(d.coef < 0, kept&1 == 1, cmp.Compare(2*rest, unit)) {
		kept++
	}
	return narrow(kept*int64(d.Sign()), int32(places))
}
