package decimal

import (
	"fmt"

	"github.com/cockroachdb/apd/v3"
)

// Apd returns a copy of d that the caller may change.
func (d Decimal) Apd() *apd.Decimal {
	x := new(apd.Decimal)
	return x.Set(d.view(x))
}

// FromApd rounds x as Mul does. It fails past MaxTotalDigits before the point.
func FromApd(x *apd.Decimal) (Decimal, error) {
	if x.Form != apd.Finite {
		return Decimal{}, fmt.Errorf("%s is not a number", x)
	}
	digits := x.NumDigits() + int64(x.Exponent)
	if x.IsZero() || digits < -MaxDecimals {
		return Decimal{}, nil
	}
	if digits <= MaxTotalDigits {
		if d := fromRounded(new(apd.Decimal).Set(x)); d.IntegerDigits() <= MaxTotalDigits {
			return d, nil
		}
	}
	return Decimal{}, fmt.Errorf("the result has more than %d digits before the point", MaxTotalDigits)
}

// FromFraction rounds a quotient as Div does. It fails as FromApd does.
func FromFraction(numerator, denominator *apd.BigInt) (Decimal, error) {
	if denominator.Sign() == 0 {
		return Decimal{}, ErrDivisionByZero
	}
	quotient := divWide(Decimal{wide: apd.NewWithBigInt(numerator, 0)}, Decimal{wide: apd.NewWithBigInt(denominator, 0)})
	return FromApd(quotient.Apd())
}

// view returns d for reading only, built in scratch if d is narrow.
func (d Decimal) view(scratch *apd.Decimal) *apd.Decimal {
	if d.wide != nil {
		return d.wide
	}
	return scratch.SetFinite(d.coef, -d.scale)
}

// widePowers covers the shifts that products and quotients of totals need.
var widePowers = func() (powers [2 * (MaxTotalDigits + MaxDecimals)]apd.BigInt) {
	powers[0].SetInt64(1)
	for i := 1; i < len(powers); i++ {
		powers[i].Mul(&powers[i-1], apd.NewBigInt(10))
	}
	return powers
}()

func widePower(n int) *apd.BigInt {
	if n < len(widePowers) {
		return &widePowers[n]
	}
	return new(apd.BigInt).Exp(&widePowers[1], apd.NewBigInt(int64(n)), nil)
}

// fromExact takes over x and brings it to the one form of its number.
func fromExact(x *apd.Decimal) Decimal {
	if x.Exponent < 0 && x.Coeff.Bit(0) == 0 {
		x.Reduce(x)
	}
	if x.Exponent > 0 {
		x.Coeff.Mul(&x.Coeff, widePower(int(x.Exponent)))
		x.Exponent = 0
	}
	switch {
	case !x.Coeff.IsInt64():
		return Decimal{wide: x}
	case x.Negative:
		return narrow(-x.Coeff.Int64(), -x.Exponent)
	default:
		return narrow(x.Coeff.Int64(), -x.Exponent)
	}
}

// fromRounded takes over x and rounds it once, to the tighter of Precision and
// MaxDecimals. Rounding to one and then the other could go the wrong way.
func fromRounded(x *apd.Decimal) Decimal {
	places := min(MaxDecimals, Precision-int(x.NumDigits())-int(x.Exponent))
	return fromExact(roundWide(x, places, HalfEven))
}

// roundWide rounds x in place. apd's Quantize would not do: it gives 0 for a
// number far below the last kept digit, whatever the direction of rounding.
func roundWide(x *apd.Decimal, places int, how Rounding) *apd.Decimal {
	dropped := -int(x.Exponent) - places
	if dropped <= 0 {
		return x
	}
	var rest apd.BigInt
	unit := widePower(dropped)
	x.Coeff.QuoRem(&x.Coeff, unit, &rest)
	x.Exponent = int32(-places)
	if rest.Sign() != 0 && how.awayFromZero(x.Negative, x.Coeff.Bit(0) == 1, rest.Lsh(&rest, 1).Cmp(unit)) {
		x.Coeff.Add(&x.Coeff, &widePowers[0])
	}
	return x
}

func addWide(d, e Decimal) Decimal {
	var x, y apd.Decimal
	sum := new(apd.Decimal)
	// BaseContext does not round, and fails only at exponents in the thousands.
	_, _ = apd.BaseContext.Add(sum, d.view(&x), e.view(&y))
	return fromExact(sum)
}

func mulWide(d, e Decimal) Decimal {
	var x, y apd.Decimal
	a, b := d.view(&x), e.view(&y)
	product := &apd.Decimal{Negative: a.Negative != b.Negative, Exponent: a.Exponent + b.Exponent}
	product.Coeff.Mul(&a.Coeff, &b.Coeff)
	return fromRounded(product)
}

// divWide divides to one decimal more than can be kept. A remainder then turns
// a final 0 or 5 into the next digit, so that it cannot pass for a tie.
func divWide(d, e Decimal) Decimal {
	var x, y apd.Decimal
	var rest, last apd.BigInt
	a, b := d.view(&x), e.view(&y)
	quotient := &apd.Decimal{Negative: a.Negative != b.Negative, Exponent: -MaxDecimals - 1}
	digits := &quotient.Coeff
	digits.Mul(&a.Coeff, widePower(int(a.Exponent-b.Exponent-quotient.Exponent)))
	digits.QuoRem(digits, &b.Coeff, &rest)
	if rest.Sign() != 0 && last.Rem(digits, &widePowers[1]).Int64()%5 == 0 {
		digits.Add(digits, &widePowers[0])
	}
	return fromRounded(quotient)
}
