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
	"math/big"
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
