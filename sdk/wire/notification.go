package wire

import (
	"encoding/json"
	"time"
)

// Notification is the body that a webhook receives.
type Notification struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	// Data is an AlertNotice for "alert.fired", a Reconciliation for
	// "audit.differences", and a Statement without lines for "statement.issued".
	Data json.RawMessage `json:"data"`
}

// AlertNotice says why an alert fired. Its times are in UTC.
type AlertNotice struct {
	Alert    Alert  `json:"alert"`
	SignCode string `json:"signCode"`

	// Bucket is the label of the bucket that passed a threshold.
	Bucket string     `json:"bucket,omitempty"`
	Start  *time.Time `json:"start,omitempty"`
	End    *time.Time `json:"end,omitempty"`
	Group  Group      `json:"group,omitempty"`
	Value  string     `json:"value,omitempty"`

	// LastArrivalAt is when a silent series last had an event, if it ever did.
	LastArrivalAt *time.Time `json:"lastArrivalAt,omitempty"`
}
