package event

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/zeebo/xxh3"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/decimal"
)

// member is one name and value of a JSON object, both as written.
type member struct {
	name, literal []byte
}

// A slot is a member that has a meaning of its own.
type slot int

const (
	slotID slot = iota
	slotSignCode
	slotValue
	slotTime
	slotRevision
	slotTransfer
	slotLogic
	// slotNone is any other member, and the number of slots.
	slotNone
)

var slotNames = [slotNone]string{"messageId", "signCode", "value", "timestamp", "revision", "transferFunction", "logicType"}

func slotOf(name []byte) slot {
	switch string(name) {
	case "messageId":
		return slotID
	case "signCode":
		return slotSignCode
	case "value":
		return slotValue
	case "timestamp":
		return slotTime
	case "revision":
		return slotRevision
	case "transferFunction":
		return slotTransfer
	case "logicType":
		return slotLogic
	}
	return slotNone
}

// draft gathers an event's members from any source, so that one set of rules
// applies to JSON, CloudEvents and stream entries.
type draft struct {
	slots [slotNone]Value
	// filled has a bit for each slot that was given, even as null.
	filled uint
	others []member
	// problem is the first thing found wrong.
	problem error
	// Buffers that the finished event's Fields point into.
	joined, compact []byte
}

func (d *draft) reset() {
	clear(d.slots[:])
	d.filled, d.others, d.problem = 0, d.others[:0], nil
}

func (d *draft) note(problem error) {
	if d.problem == nil {
		d.problem = problem
	}
}

func (d *draft) set(s slot, value Value) {
	if d.filled&(1<<s) != 0 {
		d.note(givenTwice(slotNames[s]))
		return
	}
	d.filled |= 1 << s
	d.slots[s].Kind, d.slots[s].Text = value.Kind, value.Text
}

func givenTwice(field string) error {
	return fault.Field(field, "is given twice; send it once")
}

func tooManyFields() error {
	return fault.Field("event", "has more than %d fields; leave some out", MaxFields)
}

func (d *draft) checkSize(size int) {
	if size > MaxBytes {
		d.note(fault.Field("event", "has %d bytes; the limit is %d, so leave out large fields", size, MaxBytes))
	}
}

// finish fills e as far as it can, and returns the first problem. e's Fields
// are valid until the draft is used again.
func (d *draft) finish(arrivalMs int64, e *Event) (signCode []byte, err error) {
	e.reset(arrivalMs)
	d.checkSpellings()
	if id, ok := d.required(slotID); ok {
		if err := CheckID(id); err != nil {
			d.note(err)
		} else {
			e.ID = id
		}
	}
	if code, ok := d.required(slotSignCode); ok {
		if err := CheckSignCode(code); err != nil {
			d.note(err)
		} else {
			signCode = code
		}
	}
	if timestamp := &d.slots[slotTime]; timestamp.Kind == NullField {
		e.Time = TimeOfMillis(arrivalMs)
	} else {
		d.note(e.setTime(timestamp.Text))
	}
	d.note(e.setValue(&d.slots[slotValue]))
	if d.filled >= 1<<slotRevision {
		d.note(e.setRevision(d.slots[slotRevision]))
		e.Untimed = e.Revision > 0 && d.slots[slotTime].Kind == NullField
		e.Transfer, e.Logic = d.optionalText(slotTransfer), d.optionalText(slotLogic)
	}
	if len(d.others) > 0 {
		e.Fields, err = d.fields()
		d.note(err)
	}
	return signCode, d.problem
}

// checkSpellings refuses an event that lacks a reserved member, and has it in
// another letter case or with underscores. Its default would be a wrong figure.
func (d *draft) checkSpellings() {
	for i := range d.others {
		quoted := d.others[i].name
		if s := slotSpelledLike(quoted[1 : len(quoted)-1]); s != slotNone && d.slots[s].Kind == NullField {
			d.note(fault.Field(slotNames[s], "is missing; rename %s to %q", quoted, slotNames[s]))
		}
	}
}

// ReservedLike returns the reserved member that a name is a spelling of, or "".
func ReservedLike(name string) string {
	if s := slotSpelledLike([]byte(name)); s != slotNone {
		return slotNames[s]
	}
	return ""
}

func slotSpelledLike(name []byte) slot {
	var folded [len("transferfunction")]byte
	n := 0
	for _, c := range name {
		if c == '_' && n > 0 {
			continue
		}
		if n == len(folded) {
			return slotNone
		}
		folded[n] = c | ('a' - 'A')
		n++
	}
	switch string(folded[:n]) {
	case "messageid":
		return slotID
	case "signcode":
		return slotSignCode
	case "value":
		return slotValue
	case "timestamp":
		return slotTime
	case "revision":
		return slotRevision
	case "transferfunction":
		return slotTransfer
	case "logictype":
		return slotLogic
	}
	return slotNone
}

// required returns a slot that must be a string or an integer.
func (d *draft) required(s slot) ([]byte, bool) {
	value := &d.slots[s]
	if value.isName() {
		return value.Text, true
	}
	name := slotNames[s]
	if value.Kind != NullField {
		d.note(notAName(name, *value))
		return nil, false
	}
	d.note(fault.Field(name, `is missing; an event looks like {"messageId": "a1", "signCode": "orders", "value": 12.5}`))
	return nil, false
}

// isName reports whether v is a string, or an integer that stands for its digits.
func (v *Value) isName() bool {
	return v.Kind == StringField || v.Kind == NumberField && !bytes.ContainsAny(v.Text, ".eE")
}

func notAName(field string, value Value) error {
	return fault.Field(field, "%s is not a string or an integer; put it in quotes", excerpt(value.Text))
}

func (d *draft) optionalText(s slot) []byte {
	switch value := d.slots[s]; {
	case len(value.Text) == 0:
	case value.Kind != StringField:
		d.note(fault.Field(slotNames[s], "%s is not a string; put it in quotes", excerpt(value.Text)))
	case !utf8.Valid(value.Text):
		d.note(notUnicode(slotNames[s]))
	default:
		return value.Text
	}
	return nil
}

func (e *Event) setValue(value *Value) error {
	if value.Kind == NullField {
		return nil
	}
	number, err := decimal.Parse(value.Text)
	if err != nil {
		e.ValueKind, e.Text = Text, value.Text
		if !utf8.Valid(value.Text) {
			return notUnicode("value")
		}
		return nil
	}
	e.ValueKind, e.Value = Number, number
	if value.Kind == StringField && !bytes.Equal(value.Text, number.Append(make([]byte, 0, 64))) {
		e.Text = value.Text
	}
	return nil
}

func (e *Event) setRevision(value Value) error {
	if value.Kind == NullField {
		return nil
	}
	number, err := value.Number()
	revision, whole := number.Int64()
	if err != nil || !whole || revision < 0 {
		return fault.Field("revision", "%q is not a whole number from 0 to 2^63-1", excerpt(value.Text))
	}
	e.Revision = uint64(revision)
	return nil
}

// fields joins the other members into one compact, checked object.
func (d *draft) fields() ([]byte, error) {
	object := d.joined[:0]
	for i := range d.others {
		m := &d.others[i]
		object = append(append(append(append(object, ','), m.name...), ':'), m.literal...)
	}
	object = append(object, '}')
	object[0] = '{'
	d.joined = object
	if d.othersArePlain() && !hasEscapes(object) && utf8.Valid(object) {
		return object, nil
	}

	for _, m := range d.others {
		if len(m.literal) >= 2*MaxDepth && nesting(m.literal) >= MaxDepth {
			return nil, fault.Field(excerpt(unquote(m.name)), "nests deeper than %d levels; flatten it", MaxDepth)
		}
	}
	compact, err := jsontext.AppendFormat(d.compact[:0], object)
	d.compact = compact
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		path := "event"
		if pointer := string(syntax.JSONPointer); pointer != "" {
			path = excerpt([]byte(strings.ReplaceAll(pointer[1:], "/", ".")))
		}
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return nil, givenTwice(path)
		}
		// The syntax was checked as the members were read, which leaves the text.
		return nil, notUnicode(path)
	}
	return compact, err
}

// othersArePlain reports whether the other members are scalars under different
// names, which need no second pass by the JSON library.
func (d *draft) othersArePlain() bool {
	// Only a name whose bit is already set is compared with those before it. With
	// MaxFields names, that is one in eight.
	var met [64]uint64
	for i := range d.others {
		m := &d.others[i]
		if m.literal[0] == '{' || m.literal[0] == '[' {
			return false
		}
		hash := xxh3.Hash(m.name)
		word, bit := &met[hash/64%uint64(len(met))], uint64(1)<<(hash%64)
		if *word&bit != 0 && slices.ContainsFunc(d.others[:i], func(earlier member) bool { return bytes.Equal(m.name, earlier.name) }) {
			return false
		}
		*word |= bit
	}
	return true
}

// nesting returns how many levels of objects and arrays a JSON value has.
func nesting(literal []byte) (deepest int) {
	for at, depth := 0, 0; at < len(literal); at++ {
		switch literal[at] {
		case '"':
			at = endOfString(literal, at) - 1
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			depth--
		}
	}
	return deepest
}
