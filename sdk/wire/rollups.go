package wire

import "time"

// Stats are the statistics of a set of events. A statistic that the set does
// not have, such as the minimum of no events, is nil.
type Stats struct {
	Value *string `json:"value"`
	Count int64   `json:"count"`
	Sum   string  `json:"sum"`
	Min   *string `json:"min"`
	Max   *string `json:"max"`
	Avg   *string `json:"avg"`
	First *string `json:"first"`
	Last  *string `json:"last"`
}

// Group maps each grouped field to its value; a missing field is nil.
type Group map[string]*string

// Bucket holds the statistics of [Start, End).
type Bucket struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Partial means that an end of the range cuts the bucket, and is its Start or End.
	Partial bool  `json:"partial,omitempty"`
	Group   Group `json:"group,omitempty"`
	// Other marks the bucket that stands for all groups outside the top ones.
	Other bool `json:"other,omitempty"`
	Stats
}

// Rollups answers GET /v1/series/{signCode}/rollups.
type Rollups struct {
	SignCode    string   `json:"signCode"`
	Granularity string   `json:"granularity"`
	Timezone    string   `json:"timezone"`
	LogicType   string   `json:"logicType"`
	Buckets     []Bucket `json:"buckets"`
	Total       Stats    `json:"total"`
	Next        string   `json:"next,omitempty"`
	// Estimated means that the values are percentiles to within 1%.
	Estimated bool `json:"estimated,omitempty"`
	Stale     bool `json:"stale,omitempty"`
}
