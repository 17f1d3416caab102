package wire

import (
	"encoding/json"
	"time"
)

// Event is a copy in the ledger, as it was received.
type Event struct {
	MessageID string    `json:"messageId"`
	SignCode  string    `json:"signCode"`
	Value     *string   `json:"value,omitempty"`
	Timestamp time.Time `json:"timestamp"`
	Revision  uint64    `json:"revision,omitempty"`
	// Fields is an object of the event's other members, with their digits intact.
	Fields    json.RawMessage `json:"fields,omitempty"`
	ArrivedAt time.Time       `json:"arrivedAt"`
	// Counted is the number that went into the totals, after any transform.
	Counted *string `json:"counted,omitempty"`
	// State is "counted", "voided" or "revised". A look-up by time lists only
	// counted events; one by messageId lists every copy, newest first.
	State      string `json:"state"`
	VoidReason string `json:"voidReason,omitempty"`
}

// EventList answers GET /v1/series/{signCode}/events.
type EventList struct {
	Events []Event `json:"events"`
	Next   string  `json:"next,omitempty"`
	// Stale means that the latest events may be missing: they could not be saved first.
	Stale bool `json:"stale,omitempty"`
}

// Reject is an event that a worker could not count.
type Reject struct {
	ID        int64     `json:"id"`
	MessageID string    `json:"messageId,omitempty"`
	Error     string    `json:"error"`
	ArrivedAt time.Time `json:"arrivedAt"`
	// Event is the object as it would be posted; absent if the entry was lost.
	Event json.RawMessage `json:"event,omitempty"`
}

// RejectList answers GET /v1/series/{signCode}/rejects, oldest first.
type RejectList struct {
	Rejects []Reject `json:"rejects"`
	Next    string   `json:"next,omitempty"`
}

// RetryRequest is the optional body of POST …/rejects/retry. No ids means all.
type RetryRequest struct {
	IDs []int64 `json:"ids,omitempty"`
}

// RetryReply says how many rejects were tried, and how many of them still fail.
type RetryReply struct {
	Retried  int `json:"retried"`
	Rejected int `json:"rejected"`
}

// VoidRequest is the body of POST /v1/series/{signCode}/voids.
type VoidRequest struct {
	MessageIDs []string `json:"messageIds"`
	Reason     string   `json:"reason"`
}

// VoidReply is sent with 200 once queries show the voids, or 202 if they are
// kept and still on their way.
type VoidReply struct {
	Voided        int      `json:"voided"`
	AlreadyVoided int      `json:"alreadyVoided"`
	NotFound      []string `json:"notFound,omitempty"`
}
