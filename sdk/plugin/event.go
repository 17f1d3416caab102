package plugin

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// Event is one event of a series. It is valid only during the call to Add.
type Event struct {
	field func(path string) (string, bool)
}

// NewEvent makes an event from its fields, for testing an Aggregator.
func NewEvent(fields map[string]string) Event {
	return Event{func(path string) (string, bool) {
		text, ok := fields[path]
		return text, ok
	}}
}

// Field returns the text of the field at a dotted path, or false if it is
// missing or null. "value" is the value after any transferFunction, and
// "messageId", "revision" and "timestamp" (Unix ms) are there too.
func (e Event) Field(path string) (string, bool) { return e.field(path) }

// Time returns the event's timestamp, to the millisecond.
func (e Event) Time() time.Time {
	text, _ := e.Field("timestamp")
	ms, _ := strconv.ParseInt(text, 10, 64)
	return time.UnixMilli(ms).UTC()
}

// Number returns a field as an exact number.
func (e Event) Number(path string) (*big.Rat, error) {
	text, ok := e.Field(path)
	if !ok {
		return nil, fmt.Errorf("%s is missing", path)
	}
	// SetString alone would also take fractions, other bases and exponents that take seconds.
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(exponent) <= len("-308") && strings.Trim(text, "0123456789.+-eE") == "" {
		if number, ok := new(big.Rat).SetString(text); ok {
			return number, nil
		}
	}
	return nil, fmt.Errorf("%s is %.80q, which is not a number", path, text)
}

// decimals is the most that a value has.
const decimals = 30

var powersOfTen = func() (powers [decimals + 1]*big.Int) {
	for i := range powers {
		powers[i] = new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(i)), nil)
	}
	return powers
}()

// Scale returns 10^30, the factor of [Event.Scaled].
func Scale() *big.Int { return new(big.Int).Set(powersOfTen[decimals]) }

// Scaled returns a field times [Scale], as a whole number. That is exact for
// every value, and for other fields up to 30 decimals. Sums of these are several
// times faster than sums of fractions, which are reduced at each step.
func (e Event) Scaled(path string) (*big.Int, error) {
	text, _ := e.Field(path)
	if whole, fraction, _ := strings.Cut(text, "."); whole != "" && len(fraction) <= decimals {
		if digits, err := strconv.ParseInt(whole+fraction, 10, 64); err == nil {
			return new(big.Int).Mul(big.NewInt(digits), powersOfTen[decimals-len(fraction)]), nil
		}
	}
	number, err := e.Number(path)
	if err != nil {
		return nil, err
	}
	scaled := new(big.Int).Mul(number.Num(), powersOfTen[decimals])
	return scaled.Quo(scaled, number.Denom()), nil
}
