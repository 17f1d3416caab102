package wire

import "time"

// Key is an API key.
type Key struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
	// Scope is "ingest", "read" or "admin".
	Scope string `json:"scope"`
	// Prefixes limits the key to signCodes that start with one of them.
	Prefixes []string `json:"prefixes,omitempty"`
	// RateLimit is in events a second on each node; 0 is no limit.
	RateLimit float64    `json:"rateLimit,omitempty"`
	CreatedAt *time.Time `json:"createdAt,omitempty"`
	// Secret is the bearer token. It is shown only when the key is created.
	Secret string `json:"key,omitempty"`
}

// KeyPatch is the body of PATCH /v1/keys/{id}. A nil field keeps its value.
type KeyPatch struct {
	Name      *string  `json:"name,omitempty"`
	RateLimit *float64 `json:"rateLimit,omitempty"`
}

// KeyList answers GET /v1/keys.
type KeyList struct {
	Keys []Key `json:"keys"`
}
