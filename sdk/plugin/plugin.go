// Package plugin is the kit for writing an aggregator that rollupd loads while
// it runs. It needs only the standard library.
//
// Write a type with the methods of [Aggregator], register it in an init
// function of a main package, and build that with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o aggregator.wasm
//
// rollupd adds events to fresh states and merges those into hours, days and
// months, in any order and any grouping. So the result must not depend on
// either. The module has no files, network or real clock, and its global
// variables may be reset at any time.
package plugin

import (
	"encoding"
	"fmt"
	"math/big"
	"strconv"
	"time"
)

// Aggregator is a pointer to the state of one bucket. The zero T has no events.
type Aggregator[T any] interface {
	*T
	// Add takes in one event. An error or a panic rejects that event alone, and
	// whatever Add had changed by then is discarded.
	Add(Event) error
	// Merge takes in the events of another state.
	Merge(other *T)
	// Value returns the bucket's value, or nil if it has none. rollupd rounds it
	// to 34 significant digits.
	Value() *big.Rat
	// The encoded state is stored, and may have up to 64 KiB.
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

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

// Number returns a field as an exact number.
func (e Event) Number(path string) (*big.Rat, error) {
	text, ok := e.Field(path)
	if !ok {
		return nil, fmt.Errorf("%s is missing", path)
	}
	// ParseFloat keeps out fractions and huge exponents, which SetString would take.
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		if number, ok := new(big.Rat).SetString(text); ok {
			return number, nil
		}
	}
	return nil, fmt.Errorf("%s is %.80q, which is not a number", path, text)
}

// Time returns the event's timestamp, to the millisecond.
func (e Event) Time() time.Time {
	text, _ := e.Field("timestamp")
	ms, _ := strconv.ParseInt(text, 10, 64)
	return time.UnixMilli(ms).UTC()
}

// registered holds the three calls that rollupd makes, on encoded states.
var registered struct {
	fold  func(next func() (Event, bool)) ([]byte, error)
	merge func(a, b []byte) ([]byte, error)
	value func(state []byte) ([]byte, error)
}

// Register makes T the module's aggregator. Call it from init, since a
// module's main function is not run.
func Register[T any, P Aggregator[T]]() {
	decode := func(data []byte) (P, error) {
		state := P(new(T))
		if len(data) == 0 {
			return state, nil
		}
		return state, state.UnmarshalBinary(data)
	}
	registered.fold = func(next func() (Event, bool)) ([]byte, error) {
		state := P(new(T))
		for e, ok := next(); ok; e, ok = next() {
			if err := state.Add(e); err != nil {
				return nil, err
			}
		}
		return state.MarshalBinary()
	}
	registered.merge = func(a, b []byte) ([]byte, error) {
		state, err := decode(a)
		if err != nil {
			return nil, err
		}
		other, err := decode(b)
		if err != nil {
			return nil, err
		}
		state.Merge(other)
		return state.MarshalBinary()
	}
	registered.value = func(data []byte) ([]byte, error) {
		state, err := decode(data)
		if err != nil {
			return nil, err
		}
		if value := state.Value(); value != nil {
			return []byte(value.String()), nil
		}
		return nil, nil
	}
}
