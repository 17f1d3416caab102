package event

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollupd/rollupd/internal/core/decimal"
)

// FieldKind is the JSON type of a field.
type FieldKind uint8

// The kinds of field. JSONField is an object or an array.
const (
	NullField FieldKind = iota
	NumberField
	StringField
	BoolField
	JSONField
)

// Value is the content of a field.
type Value struct {
	Kind FieldKind
	// Text is a string without its quotes and escapes, or any other literal as written.
	Text []byte
}

// Number reads a number or a numeric string.
func (v Value) Number() (decimal.Decimal, error) {
	if v.Kind != NumberField && v.Kind != StringField {
		return decimal.Decimal{}, fmt.Errorf("%s is not a number", excerpt(v.AppendKey(nil)))
	}
	return decimal.Parse(v.Text)
}

// AppendKey appends the text by which values are grouped and told apart: 42,
// 42.0 and "42" all give 42. The caller tells null from "null" by Kind.
func (v Value) AppendKey(dst []byte) []byte {
	switch v.Kind {
	case NullField:
		return append(dst, "null"...)
	case NumberField:
		if number, err := decimal.ParseTotal(v.Text); err == nil {
			return number.Append(dst)
		}
	}
	return append(dst, v.Text...)
}

// Field returns the member at a dotted path, where a name that itself holds the
// dots comes first. It also knows value, messageId, revision and timestamp (in
// Unix ms). A missing field is null and false.
func (e *Event) Field(path string) (Value, bool) {
	switch path {
	case "value":
		switch {
		case e.valueIsText():
			return Value{StringField, e.Text}, true
		case e.ValueKind == Number:
			return Value{NumberField, e.Value.Append(nil)}, true
		}
		return Value{}, false
	case "messageId":
		return Value{StringField, e.ID}, true
	case "revision":
		return Value{NumberField, strconv.AppendUint(nil, e.Revision, 10)}, true
	case "timestamp":
		return Value{NumberField, strconv.AppendInt(nil, e.Time.Millis(), 10)}, true
	}
	literal := find(e.Fields, path)
	if len(literal) == 0 {
		return Value{}, false
	}
	return valueOf(literal), true
}

func valueOf(literal []byte) Value { return valueIf(true, literal) }

// valueIf is valueOf for a caller that may know that there are no escapes.
func valueIf(escapes bool, literal []byte) Value {
	switch literal[0] {
	case '"':
		return Value{StringField, unquoteIf(escapes, literal)}
	case 'n':
		return Value{}
	case 't', 'f':
		return Value{BoolField, literal}
	case '{', '[':
		return Value{JSONField, literal}
	default:
		return Value{NumberField, literal}
	}
}

// find returns the literal at path in a compact object. It runs for each event
// and field of a grouped series, on JSON that was checked at ingest, so it only
// looks for where values end; a decoder would check it all again.
func find(object []byte, path string) (nested []byte) {
	for at := 1; at < len(object) && object[at] == '"'; {
		colon := endOfString(object, at)
		if colon >= len(object) {
			break
		}
		end := endOfValue(object, colon+1)
		name, literal := unquote(object[at:colon]), object[colon+1:end]
		if string(name) == path {
			return literal
		}
		n := len(name)
		if nested == nil && n < len(path) && path[n] == '.' && path[:n] == string(name) && bytes.HasPrefix(literal, []byte("{")) {
			nested = find(literal, path[n+1:])
		}
		at = end + 1
	}
	return nested
}

// endOfString returns the position after the string that opens at start.
func endOfString(text []byte, start int) int {
	for at := start + 1; at < len(text); at++ {
		switch text[at] {
		case '\\':
			at++
		case '"':
			return at + 1
		}
	}
	return len(text)
}

// endOfValue returns the position of the comma or bracket after a value.
func endOfValue(text []byte, at int) int {
	for depth := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = endOfString(text, at) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth < 0 {
				return at
			}
		case ',':
			if depth == 0 {
				return at
			}
		}
	}
	return len(text)
}

// unquote returns a JSON string's text, in place unless it has escapes. Half of
// a surrogate pair gives invalid UTF-8 rather than U+FFFD, so that the checks
// refuse it and two different ids never become one.
func unquote(literal []byte) []byte {
	if len(literal) >= 2 && !hasEscapes(literal) {
		return literal[1 : len(literal)-1]
	}
	text, err := jsontext.AppendUnquote(nil, literal)
	if err != nil {
		return append(text, 0xff)
	}
	return text
}

// unquoteIf is unquote for a caller that may know that there are no escapes.
func unquoteIf(escapes bool, literal []byte) []byte {
	if escapes {
		return unquote(literal)
	}
	return literal[1 : len(literal)-1]
}

func hasEscapes(text []byte) bool { return bytes.IndexByte(text, '\\') >= 0 }
