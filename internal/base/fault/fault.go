// Package fault classifies the errors that a caller can act on, so that
// services can report them without knowing about HTTP.
package fault

import (
	"errors"
	"fmt"
	"time"
)

// Kind is what went wrong, from the caller's side.
type Kind int

// The kinds, each of which has one HTTP status.
const (
	Internal Kind = iota
	Invalid
	NotFound
	Conflict
	TooLarge
	Throttled
	Unavailable
	Unauthenticated
	Forbidden
)

// Error is a message for the caller that names the cause and the way out.
type Error struct {
	Kind Kind
	// Field names the input at fault, where there is one.
	Field string
	// RetryAfter is a hint for Throttled and Unavailable.
	RetryAfter time.Duration
	cause      error
}

func (e *Error) Error() string { return e.cause.Error() }
func (e *Error) Unwrap() error { return e.cause }

// New formats an error of the given kind. The format may use %w.
func New(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, cause: fmt.Errorf(format, args...)}
}

// Field reports invalid input, and starts the message with the field's name.
func Field(field, format string, args ...any) *Error {
	err := New(Invalid, "%s: %w", field, fmt.Errorf(format, args...))
	err.Field = field
	return err
}

// KindOf returns the kind of the first Error in err's chain, or Internal.
func KindOf(err error) Kind {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Kind
	}
	return Internal
}

// FieldOf returns the input that err blames, or "".
func FieldOf(err error) string {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Field
	}
	return ""
}

// AsField blames a field for err, unless err names one already.
func AsField(field string, err error) error {
	if FieldOf(err) != "" {
		return err
	}
	return Field(field, "%w", err)
}
