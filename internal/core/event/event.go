// Package event reads events from request bodies and stream entries, checks
// them, and packs them for the journal and the ledger.
package event

import (
	"strconv"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/decimal"
)

// The limits of one event.
const (
	MaxBytes         = 64 << 10
	MaxIDBytes       = 255
	MaxSignCodeBytes = 200
	// MaxFields is the most members at an event's top level.
	MaxFields = 1024
	// MaxDepth is how deep objects and arrays may nest. The event is level 1.
	MaxDepth = 32
	// MaxAhead is how far a timestamp may be ahead of the event's arrival.
	MaxAhead = 24 * time.Hour
)

// ValueKind says what an event's value is.
type ValueKind uint8

// The kinds of value. Whether one that is no number will do is up to the series.
const (
	NoValue ValueKind = iota
	Number
	Text
)

// Kind tells an event from the postings that withdraw one.
type Kind uint8

const (
	// Counted is an ordinary event.
	Counted Kind = iota
	// Void asks to void the event with this ID. Text is the reason.
	Void
	// Voided is a posting that withdraws the earlier copy with this ID,
	// Time and Revision. Text is the reason.
	Voided
	// Revised is like Voided, for a copy that a higher revision replaced.
	Revised
)

// Event is one event, apart from its signCode. Its slices usually point into
// the buffer that it was read from.
type Event struct {
	ID   []byte
	Time Time
	// Local means that Time is a wall clock with no offset; see Resolve.
	Local bool
	// Resolved means that Time was sent as a wall clock, and read with Offset, in
	// seconds east of UTC.
	Resolved bool
	// Untimed marks a revision that came with no timestamp. Time is its arrival
	// until a worker has found the copy that it replaces.
	Untimed bool
	Offset  int32
	// Arrival is in Unix ms. The packed form leaves it to its container.
	Arrival   int64
	ValueKind ValueKind
	Value     decimal.Decimal
	// Text is a value that is not a usable number. It is also set beside Value
	// for a string such as "007", which a count of distinct values must tell
	// from "7".
	Text     []byte
	Revision uint64
	Kind     Kind
	// Fields is a compact JSON object of all other members, or nil.
	Fields []byte
	// Transfer and Logic are the event's transferFunction and logicType.
	Transfer, Logic []byte
}

// reset empties e in place. A literal with a field would be built aside and copied.
func (e *Event) reset(arrivalMs int64) {
	*e = Event{}
	e.Arrival = arrivalMs
}

// Corrects says whether it is a void, a withdrawal or a revision.
func (e *Event) Corrects() bool { return e.Kind != Counted || e.Revision > 0 }

// ValueError says why the event's value is not a number, or is nil if it is one.
func (e *Event) ValueError() error {
	switch e.ValueKind {
	case Number:
		return nil
	case NoValue:
		return fault.Field("value", "is missing; send a number, or give the series a logicType such as count that needs none")
	default:
		_, err := decimal.Parse(e.Text)
		return fault.Field("value", "%w", err)
	}
}

// AppendJSON appends the event as a flat object that can be posted again.
func (e *Event) AppendJSON(dst []byte, signCode string) []byte {
	dst = appendMember(append(dst, '{'), `"messageId":`, e.ID)
	dst = appendMember(dst, `,"signCode":`, signCode)
	switch {
	case e.valueIsText():
		dst = appendMember(dst, `,"value":`, e.Text)
	case e.ValueKind == Number:
		dst = append(e.Value.Append(append(dst, `,"value":"`...)), '"')
	}
	if !e.Untimed {
		dst = append(e.appendTime(append(dst, `,"timestamp":"`...)), '"')
	}
	if e.Revision > 0 {
		dst = strconv.AppendUint(append(dst, `,"revision":`...), e.Revision, 10)
	}
	if len(e.Transfer) > 0 {
		dst = appendMember(dst, `,"transferFunction":`, e.Transfer)
	}
	if len(e.Logic) > 0 {
		dst = appendMember(dst, `,"logicType":`, e.Logic)
	}
	if len(e.Fields) > len("{}") {
		return append(append(dst, ','), e.Fields[1:]...)
	}
	return append(dst, '}')
}

// valueIsText reports whether Text holds the value as it was sent.
func (e *Event) valueIsText() bool {
	return e.ValueKind == Text || e.ValueKind == Number && e.Kind == Counted && len(e.Text) > 0
}

func appendMember[T string | []byte](dst []byte, prefix string, text T) []byte {
	// Only a rejected event can hold invalid UTF-8, which is then shown as U+FFFD.
	dst, _ = jsontext.AppendQuote(append(dst, prefix...), text)
	return dst
}

// CheckSignCode says why s cannot name a series, or returns nil.
func CheckSignCode(s []byte) error {
	switch {
	case len(s) == 0:
		return fault.Field("signCode", "is empty; name the series that the event belongs to")
	case len(s) > MaxSignCodeBytes:
		return fault.Field("signCode", "has %d bytes; the limit is %d", len(s), MaxSignCodeBytes)
	}
	rest := s
	for len(rest) > 0 && ' ' <= rest[0] && rest[0] <= 'z' {
		rest = rest[1:]
	}
	if !utf8.Valid(rest) {
		return notUnicode("signCode")
	}
	for _, r := range string(rest) {
		if r == '{' || r == '}' || unicode.IsControl(r) {
			return fault.Field("signCode", "%q holds %q; leave out braces and control characters", string(s), r)
		}
	}
	return nil
}

// CheckID says why id cannot be a messageId, or returns nil.
func CheckID(id []byte) error {
	switch {
	case len(id) == 0:
		return fault.Field("messageId", "is empty; give each event an id of its own, such as a UUID")
	case len(id) > MaxIDBytes:
		return fault.Field("messageId", "has %d bytes; the limit is %d, so send a hash of it", len(id), MaxIDBytes)
	case !utf8.Valid(id):
		return notUnicode("messageId")
	}
	return nil
}

func notUnicode(field string) error {
	return fault.Field(field, "holds invalid UTF-8 or half of a surrogate pair; send UTF-8 text")
}

// excerpt shortens a user's text for an error message.
func excerpt(text []byte) string {
	const shown = 80
	if len(text) <= shown {
		return string([]rune(string(text)))
	}
	return string([]rune(string(text[:shown]))) + "…"
}
