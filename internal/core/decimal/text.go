package decimal

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/cockroachdb/apd/v3"
)

// Parse reads an event's value: digits with an optional sign, point and
// exponent. Decimals past MaxDecimals round half to even, and more than
// MaxValueDigits before the point is an error.
func Parse(text []byte) (Decimal, error) { return parse(text, MaxValueDigits) }

// ParseTotal is Parse with MaxTotalDigits before the point.
func ParseTotal(text []byte) (Decimal, error) { return parse(text, MaxTotalDigits) }

// MustParse is ParseTotal for constants. It panics on bad text.
func MustParse(text string) Decimal {
	d, err := ParseTotal([]byte(text))
	if err != nil {
		panic(err)
	}
	return d
}

// parseError is formatted only on demand, since a series that counts distinct
// words meets one for every event.
type parseError struct {
	text string
	// limit is the digits allowed before the point, or 0 if text is no number.
	limit int
}

func newParseError(text []byte, limit int) error {
	const shown = 80
	if len(text) > shown {
		return &parseError{string(text[:shown]) + "…", limit}
	}
	return &parseError{string(text), limit}
}

func (e *parseError) Error() string {
	if e.limit > 0 {
		return fmt.Sprintf("%s has more than %d digits before the point; use a larger unit", e.text, e.limit)
	}
	return fmt.Sprintf("%q is not a number; write it like 1234.5 or 1.2e3", e.text)
}

func parse(text []byte, limit int) (Decimal, error) {
	if d, ok := parseShort(text); ok {
		return d, nil
	}
	negative, rest := cutSign(bytes.TrimSpace(text))
	whole, rest := cutDigits(rest)
	var fraction []byte
	if len(rest) > 0 && rest[0] == '.' {
		fraction, rest = cutDigits(rest[1:])
	}
	exponent, ok := parseExponent(rest)
	if !ok || len(whole)+len(fraction) == 0 {
		return Decimal{}, newParseError(text, 0)
	}

	digits := append(append(make([]byte, 0, 80), whole...), fraction...)
	digits = bytes.TrimLeft(digits, "0")
	before := len(digits) - len(fraction) + exponent
	digits = bytes.TrimRight(digits, "0")
	if len(digits) == 0 || before < -MaxDecimals {
		return Decimal{}, nil
	}
	if before > limit {
		return Decimal{}, newParseError(text, limit)
	}
	// Past the digit that decides the rounding, it only matters that there is
	// more. Cutting here keeps the cost of long input linear.
	if deciding := before + MaxDecimals + 1; len(digits) > deciding {
		digits = append(digits[:deciding], '1')
	}
	x := &apd.Decimal{Negative: negative, Exponent: int32(before - len(digits))}
	x.Coeff.SetString(string(digits), 10)
	d := fromExact(roundWide(x, MaxDecimals, HalfEven))
	if d.IntegerDigits() > limit {
		return Decimal{}, newParseError(text, limit)
	}
	return d, nil
}

// parseShort reads plain notation that is too short to overflow an int64.
func parseShort(text []byte) (Decimal, bool) {
	negative, text := cutSign(text)
	if len(text) == 0 || len(text) > 19 {
		return Decimal{}, false
	}
	var coef int64
	point := -1
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			coef = coef*10 + int64(c-'0')
		case c == '.' && point < 0 && len(text) > 1:
			point = i
		default:
			return Decimal{}, false
		}
	}
	if coef < 0 { // 19 digits can pass 2^63, but not 2^64
		return Decimal{}, false
	}
	if negative {
		coef = -coef
	}
	if point < 0 {
		return Decimal{coef: coef}, true
	}
	return narrow(coef, int32(len(text)-1-point)), true
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}

// parseExponent reads all of text, which is empty or like "e-3". A huge
// exponent is capped at a size that no run of digits in a request can offset.
func parseExponent(text []byte) (exponent int, ok bool) {
	if len(text) == 0 {
		return 0, true
	}
	negative, rest := cutSign(text[1:])
	digits, rest := cutDigits(rest)
	for _, c := range digits {
		exponent = min(exponent*10+int(c-'0'), 1<<27)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, text[0]|0x20 == 'e' && len(digits) > 0 && len(rest) == 0
}

// String returns d in plain notation with no trailing zeros.
func (d Decimal) String() string {
	return string(d.Append(make([]byte, 0, 48)))
}

// Append appends the text of String to dst.
func (d Decimal) Append(dst []byte) []byte {
	if d.wide != nil {
		return append(dst, d.wide.Text('f')...)
	}
	if d.scale == 0 {
		return strconv.AppendInt(dst, d.coef, 10)
	}
	if d.coef < 0 {
		dst = append(dst, '-')
	}
	digits := strconv.AppendUint(make([]byte, 0, 20), magnitude(d.coef), 10)
	before := len(digits) - int(d.scale)
	if before > 0 {
		return append(append(append(dst, digits[:before]...), '.'), digits[before:]...)
	}
	dst = append(dst, "0."...)
	for range -before {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}
