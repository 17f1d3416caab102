// Package wire holds the JSON bodies of rollupd's HTTP API. The server and
// the client share them, and they need only the standard library.
//
// Decimals are strings in plain notation with no trailing zeros. Durations
// are Go duration strings such as "10m". Times of a series are in its zone.
package wire

// Problem is an RFC 9457 error reply.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	// Field names the parameter or body member at fault, where there is one.
	Field string `json:"field,omitempty"`
}

// IngestReply answers POST /v1/events with 200, 202 or 422.
type IngestReply struct {
	Accepted int         `json:"accepted"`
	Rejected []Rejection `json:"rejected,omitempty"`
	// Saved means that SQL holds the accepted events. With ?wait=saved, a 422 says so
	// here, as any other reply does by being a 200.
	Saved bool `json:"saved,omitempty"`
}

// Rejection explains why one event of a request is not counted.
type Rejection struct {
	Index     int    `json:"index"`
	MessageID string `json:"messageId,omitempty"`
	Field     string `json:"field,omitempty"`
	Error     string `json:"error"`
}
