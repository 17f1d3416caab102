package client

import (
	"encoding/json"
	"fmt"
	"time"
	"unicode/utf8"
)

// Event is an event to send.
type Event struct {
	// MessageID identifies the event within its series. Derive it from what
	// is being counted, such as an order number, and a repeat never counts.
	MessageID string
	SignCode  string
	// Value is a decimal such as "12.5". It is text so that no digit is lost
	// to a float. Empty means none.
	Value string
	// Timestamp is when it happened. Zero means now or, in a revision, the
	// time of the copy that it replaces.
	Timestamp time.Time
	// Revision, if higher than the counted copy's, replaces that copy.
	Revision         uint64
	LogicType        string
	TransferFunction string
	// Fields are kept with the event, for grouping and transforms.
	Fields map[string]any
}

// MarshalJSON writes the event as the flat object that the server reads.
func (e Event) MarshalJSON() ([]byte, error) {
	// encoding/json would replace the bad bytes, and so merge different ids.
	if !utf8.ValidString(e.MessageID) || !utf8.ValidString(e.SignCode) {
		return nil, fmt.Errorf("messageId %q or signCode %q is not UTF-8: encode it as hex first", e.MessageID, e.SignCode)
	}
	head, err := json.Marshal(struct {
		MessageID        string    `json:"messageId"`
		SignCode         string    `json:"signCode"`
		Value            string    `json:"value,omitempty"`
		Timestamp        time.Time `json:"timestamp,omitzero"`
		Revision         uint64    `json:"revision,omitempty"`
		LogicType        string    `json:"logicType,omitempty"`
		TransferFunction string    `json:"transferFunction,omitempty"`
	}{e.MessageID, e.SignCode, e.Value, e.Timestamp.UTC(), e.Revision, e.LogicType, e.TransferFunction})
	if err != nil || len(e.Fields) == 0 {
		return head, err
	}
	for name := range e.Fields {
		switch name {
		case "messageId", "signCode", "value", "timestamp", "revision", "logicType", "transferFunction":
			return nil, fmt.Errorf("field %q has the name of an event's own member: set that member instead", name)
		}
	}
	fields, err := json.Marshal(e.Fields)
	if err != nil {
		return nil, err
	}
	head[len(head)-1] = ','
	return append(head, fields[1:]...), nil
}

// stamp fixes the time before the first try, so that every try has the same.
func (e *Event) stamp(now time.Time) {
	if e.Timestamp.IsZero() && e.Revision == 0 {
		e.Timestamp = now
	}
}
