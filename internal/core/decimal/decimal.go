// Package decimal is the exact number that rollupd counts with.
//
// A number whose digits fit an int64 is held and added with no allocation.
// A wider one is held by apd.
package decimal

import (
	"math"
	"math/bits"
	"strconv"

	"github.com/cockroachdb/apd/v3"
)

// The limits of a number. A total fills MySQL's DECIMAL(65,30).
const (
	// MaxValueDigits is the most digits that an event's value has before the point.
	MaxValueDigits = 20
	// MaxTotalDigits is the most digits that a total has before the point.
	MaxTotalDigits = 35
	// MaxDecimals is the most digits that any number has after the point.
	MaxDecimals = 30
	// Precision is the significant digits that products and quotients keep.
	Precision = 34
)

// Decimal is an immutable exact number. Its zero value is 0. Compare with Cmp.
type Decimal struct {
	// Each number has one form: coef / 10^scale at the smallest scale from 0
	// up, or wide if that coefficient's magnitude does not fit an int64.
	coef  int64
	scale int32
	wide  *apd.Decimal
}

var powersOfTen = func() (powers [19]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1] * 10
	}
	return powers
}()

// FromInt returns n as a Decimal.
func FromInt(n int64) Decimal {
	if n == math.MinInt64 {
		return fromExact(apd.New(n, 0))
	}
	return Decimal{coef: n}
}

// FromFloat rounds f to the given significant digits. It is for estimates such
// as percentiles; NaN, infinities and numbers past the limit of a total give 0.
func FromFloat(f float64, significant int) Decimal {
	d, _ := ParseTotal(strconv.AppendFloat(nil, f, 'e', significant-1, 64))
	return d
}

// narrow returns coef / 10^scale. coef must not be math.MinInt64.
func narrow(coef int64, scale int32) Decimal {
	for scale > 0 && coef%10 == 0 {
		coef /= 10
		scale--
	}
	return Decimal{coef: coef, scale: scale}
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return uint64(-n)
	}
	return uint64(n)
}

// multiply returns a * b, and whether its magnitude fits an int64.
func multiply(a, b int64) (int64, bool) {
	high, low := bits.Mul64(magnitude(a), magnitude(b))
	return a * b, high == 0 && low <= math.MaxInt64
}

// shift returns coef * 10^places, and whether its magnitude fits an int64.
func shift(coef int64, places int32) (int64, bool) {
	if int(places) >= len(powersOfTen) {
		return 0, coef == 0
	}
	return multiply(coef, int64(powersOfTen[places]))
}

// align returns both coefficients at one scale, if they fit an int64 there.
func align(d, e Decimal) (a, b int64, scale int32, ok bool) {
	switch {
	case d.wide != nil || e.wide != nil:
		return 0, 0, 0, false
	case d.scale == e.scale:
		return d.coef, e.coef, d.scale, true
	case d.scale < e.scale:
		a, ok = shift(d.coef, e.scale-d.scale)
		return a, e.coef, e.scale, ok
	default:
		b, ok = shift(e.coef, d.scale-e.scale)
		return d.coef, b, d.scale, ok
	}
}

// Sign returns -1, 0 or 1.
func (d Decimal) Sign() int {
	switch {
	case d.wide != nil:
		return d.wide.Sign()
	case d.coef < 0:
		return -1
	case d.coef > 0:
		return 1
	}
	return 0
}

// IsZero reports whether d is 0.
func (d Decimal) IsZero() bool { return d.coef == 0 && d.wide == nil }

// IntegerDigits counts the digits before the point. A number below 1 has none.
func (d Decimal) IntegerDigits() int {
	if d.wide != nil {
		return max(0, int(d.wide.NumDigits())+int(d.wide.Exponent))
	}
	size := magnitude(d.coef)
	digits := bits.Len64(size) * 1233 >> 12 // 1233/4096 is just under log10(2)
	if size >= powersOfTen[digits] {
		digits++
	}
	return max(0, digits-int(d.scale))
}

// Int64 returns d, and whether it is a whole number whose magnitude fits.
func (d Decimal) Int64() (int64, bool) {
	return d.coef, d.wide == nil && d.scale == 0
}

// Float64 returns the nearest float.
func (d Decimal) Float64() float64 {
	// One division of two exact floats is rounded correctly.
	if d.wide == nil && magnitude(d.coef) <= 1<<53 && int(d.scale) < len(powersOfTen) {
		return float64(d.coef) / float64(powersOfTen[d.scale])
	}
	f, _ := strconv.ParseFloat(d.String(), 64)
	return f
}
