package decimal_test

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/apd/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/decimal"
)

func TestParse(t *testing.T) {
	zeros := func(n int) string { return strings.Repeat("0", n) }
	for text, want := range map[string]string{
		"0": "0", "-0.00": "0", "+5": "5", "007": "7", ".5": "0.5", "5.": "5", "12.50": "12.5",
		"1e3": "1000", "1.5E-3": "0.0015", "0e999999999999": "0", "1e-999999999999": "0",
		"9007199254740993":                      "9007199254740993",
		"9223372036854775808":                   "9223372036854775808",
		"-9223372036854775808":                  "-9223372036854775808",
		"99999999999999999999":                  "99999999999999999999",
		"5e-31":                                 "0",
		"15e-31":                                "0." + zeros(29) + "2",
		"25e-31":                                "0." + zeros(29) + "2",
		"0." + zeros(30) + "5" + zeros(99):      "0",
		"." + zeros(30) + "5" + zeros(99) + "1": "0." + zeros(29) + "1",
		"1" + zeros(60000) + "e-60000":          "1",
	} {
		d, err := decimal.Parse([]byte(text))
		require.NoError(t, err, "%.40s", text)
		assert.Equal(t, want, d.String(), "%.40s", text)
	}
	for _, text := range []string{"", "-", ".", "-.", "e5", "1e", "1e+", "NaN", "Inf", "-Infinity", "0x10", "1_000", "1,5", "1.2.3", "--1", "1 2", "１"} {
		_, err := decimal.Parse([]byte(text))
		assert.ErrorContains(t, err, "is not a number", text)
	}
	for _, text := range []string{"1e20", "-1e999999999999", strings.Repeat("9", 20) + "." + strings.Repeat("9", 31)} {
		_, err := decimal.Parse([]byte(text))
		assert.ErrorContains(t, err, "more than 20 digits", text)
	}
}

func TestConversions(t *testing.T) {
	assert.Equal(t, "-9223372036854775808", decimal.FromInt(math.MinInt64).String())
	assert.Equal(t, "123.5", decimal.FromFloat(123.456, 4).String())
	_, err := decimal.FromApd(apd.New(1, 35))
	require.ErrorContains(t, err, "more than 35 digits")
	_, err = decimal.FromApd(&apd.Decimal{Form: apd.NaN})
	require.ErrorContains(t, err, "not a number")
	_, err = decimal.FromInt(1).Div(decimal.Decimal{})
	require.ErrorIs(t, err, decimal.ErrDivisionByZero)
}

// anyDecimal favours the edges of an int64, ties, and divisors that end.
var anyDecimal = rapid.Custom(func(t *rapid.T) decimal.Decimal {
	digits := rapid.OneOf(
		rapid.StringMatching(`[0-9]{1,4}`), rapid.StringMatching(`[0-9]{17,20}`), rapid.StringMatching(`[0-9]{1,35}`),
		rapid.StringMatching(`[059]{1,35}`), rapid.StringMatching(`922337203685477580[6-9]`),
		rapid.SampledFrom([]string{"2", "5", "8", "125", "1024", "3600", "1073741824"}),
	).Draw(t, "digits")
	sign := rapid.SampledFrom([]string{"", "-"}).Draw(t, "sign")
	return decimal.MustParse(sign + digits + "e-" + strconv.Itoa(rapid.IntRange(0, 30).Draw(t, "scale")))
})

func rat(text string) *big.Rat {
	r, _ := new(big.Rat).SetString(text)
	return r
}

func integerDigits(r *big.Rat) int {
	whole := new(big.Int).Quo(r.Num(), r.Denom())
	return len(strings.TrimLeft(whole.String(), "-0"))
}

// roundRat is the reference for rounding, on math/big alone.
func roundRat(r *big.Rat, places int, how decimal.Rounding) *big.Rat {
	unit := rat("1e" + strconv.Itoa(-places))
	scaled := new(big.Rat).Quo(r, unit)
	floor := new(big.Int).Div(scaled.Num(), scaled.Denom())
	half := new(big.Rat).Sub(scaled, new(big.Rat).SetInt(floor)).Cmp(rat("1/2"))
	if map[decimal.Rounding]bool{
		decimal.Ceiling:          !scaled.IsInt(),
		decimal.HalfEven:         half > 0 || half == 0 && floor.Bit(0) == 1,
		decimal.HalfAwayFromZero: half > 0 || half == 0 && r.Sign() > 0,
	}[how] {
		floor.Add(floor, big.NewInt(1))
	}
	return unit.Mul(unit, new(big.Rat).SetInt(floor))
}

func plain(r *big.Rat) string {
	return strings.TrimSuffix(strings.TrimRight(r.FloatString(30), "0"), ".")
}

func rounded(r *big.Rat) *big.Rat {
	return roundRat(r, min(30, 34-integerDigits(r)), decimal.HalfEven)
}

func TestArithmeticAgreesWithMathBig(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			a, b := anyDecimal.Draw(t, "a"), anyDecimal.Draw(t, "b")
			x, y := rat(a.String()), rat(b.String())
			check := func(what string, want *big.Rat, got decimal.Decimal) {
				require.Equal(t, plain(want), got.String(), "%s %s %s", a, what, b)
				require.Equal(t, integerDigits(want), got.IntegerDigits())
				require.Equal(t, want.Sign(), got.Sign())
				if parsed, err := decimal.ParseTotal([]byte(plain(want))); err == nil {
					require.Equal(t, parsed.AppendPacked(nil), got.AppendPacked(nil), "one number, one packed form")
				}
			}
			check("+", new(big.Rat).Add(x, y), a.Add(b))
			check("-", new(big.Rat).Sub(x, y), a.Sub(b))
			check("*", rounded(new(big.Rat).Mul(x, y)), a.Mul(b))
			check("abs", new(big.Rat).Abs(x), a.Abs())
			require.Equal(t, x.Cmp(y), a.Cmp(b))
			float, _ := x.Float64()
			require.Equal(t, math.Float64bits(float), math.Float64bits(a.Float64()))

			places, how := rapid.IntRange(-5, 30).Draw(t, "places"), decimal.Rounding(rapid.IntRange(0, 3).Draw(t, "how"))
			check("round", roundRat(x, places, how), a.Round(places, how))
			if b.IsZero() {
				continue
			}
			exact := new(big.Rat).Quo(x, y)
			quotient, err := a.Div(b)
			require.NoError(t, err)
			check("/", rounded(exact), quotient)
			whole := new(big.Rat).SetInt(new(big.Int).Quo(exact.Num(), exact.Denom()))
			rest, err := a.Rem(b)
			require.NoError(t, err)
			check("%", whole.Sub(x, whole.Mul(whole, y)), rest)
		}
	})
}

func TestPackedFormRoundTripsAndDetectsACut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := anyDecimal.Draw(t, "d")
		data := d.AppendPacked(nil)
		r := packed.NewReader(append(data, 0xff))
		require.Equal(t, d.String(), decimal.Unpack(r).String())
		require.Equal(t, []byte{0xff}, r.Rest())
		for cut := range data {
			r = packed.NewReader(data[:cut])
			decimal.Unpack(r)
			require.ErrorIs(t, r.Err(), packed.ErrDamaged)
		}
	})
	assert.Len(t, decimal.MustParse("-999.99").AppendPacked(nil), 3)
}

func TestPricesNeedNoAllocation(t *testing.T) {
	text, buffer := []byte("123.45"), make([]byte, 0, 64)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		d, _ := decimal.Parse(text)
		d, _ = d.Add(d).Mul(d).Div(decimal.FromInt(1024))
		d = decimal.Unpack(packed.NewReader(d.Round(2, decimal.HalfEven).AppendPacked(buffer)))
		d.Append(buffer)
	}))
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"12.5", "-1e-31", "9223372036854775808", ".5e+3", "NaN", "0.1234567890123456789012345678905"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		unpacked := decimal.Unpack(packed.NewReader(data))
		require.Zero(t, unpacked.Cmp(decimal.Unpack(packed.NewReader(unpacked.AppendPacked(nil)))))
		d, err := decimal.Parse(data)
		text := strings.ToLower(strings.TrimSpace(string(data)))
		if _, exponent, _ := strings.Cut(text, "e"); err != nil || len(exponent) > 4 {
			return
		}
		require.Equal(t, plain(roundRat(rat(text), 30, decimal.HalfEven)), d.String())
		require.LessOrEqual(t, d.IntegerDigits(), decimal.MaxValueDigits)
	})
}

func BenchmarkParseAndAdd(b *testing.B) {
	var sum decimal.Decimal
	text := []byte("123.45")
	for b.Loop() {
		d, _ := decimal.Parse(text)
		sum = sum.Add(d)
	}
}

func BenchmarkDivideAndAddWide(b *testing.B) {
	var sum decimal.Decimal
	d, e := decimal.MustParse("123.45"), decimal.FromInt(7)
	for b.Loop() {
		quotient, _ := d.Div(e)
		sum = sum.Add(quotient)
	}
}
