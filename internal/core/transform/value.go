package transform

import (
	"bytes"
	"fmt"

	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
)

// kind is the type of a value, or what is known of a node's type before it runs.
type kind uint8

const (
	kindNull kind = iota
	kindNumber
	kindText
	kindBool
	// kindUnknown is for nodes only: the type depends on the event.
	kindUnknown
)

func (k kind) String() string {
	return [...]string{"null", "a number", "text", "true or false", "a field"}[k]
}

// value is the result of a node. A boolean is the text true or false.
type value struct {
	kind   kind
	number decimal.Decimal
	text   []byte
}

var (
	trueValue  = value{kind: kindBool, text: []byte("true")}
	falseValue = value{kind: kindBool, text: []byte("false")}
)

func boolValue(b bool) value {
	if b {
		return trueValue
	}
	return falseValue
}

func fieldValue(v event.Value) value {
	switch v.Kind {
	case event.NullField:
		return value{}
	case event.BoolField:
		return value{kind: kindBool, text: v.Text}
	case event.NumberField:
		if number, err := decimal.ParseTotal(v.Text); err == nil {
			return value{kind: kindNumber, number: number}
		}
	}
	return value{kind: kindText, text: v.Text}
}

// asNumber also reads numeric text, which is all that a stream entry or a CSV
// file can hold.
func (v value) asNumber() (decimal.Decimal, bool) {
	if v.kind != kindText {
		return v.number, v.kind == kindNumber
	}
	number, err := decimal.ParseTotal(v.text)
	return number, err == nil
}

// asBool likewise reads the text true or false, in any case.
func (v value) asBool() (truth, ok bool) {
	truth = bytes.EqualFold(v.text, trueValue.text)
	return truth, truth || bytes.EqualFold(v.text, falseValue.text)
}

func (v value) equals(w value) bool {
	switch {
	case v.kind == kindNull || w.kind == kindNull:
		return v.kind == w.kind
	case v.kind == kindNumber || w.kind == kindNumber:
		a, aOK := v.asNumber()
		b, bOK := w.asNumber()
		return aOK && bOK && a.Cmp(b) == 0
	case v.kind == kindBool || w.kind == kindBool:
		return bytes.EqualFold(v.text, w.text)
	}
	return bytes.Equal(v.text, w.text)
}

func (v value) String() string {
	switch v.kind {
	case kindNull:
		return "missing"
	case kindNumber:
		return v.number.String()
	case kindBool:
		return string(v.text)
	default:
		return fmt.Sprintf("%.80q", v.text)
	}
}
