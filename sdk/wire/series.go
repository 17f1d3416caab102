package wire

import "time"

// SeriesPatch is the body of PUT /v1/series/{signCode}. A nil field keeps its
// value; an empty one returns to the default.
type SeriesPatch struct {
	Title            *string   `json:"title,omitempty"`
	Unit             *string   `json:"unit,omitempty"`
	Timezone         *string   `json:"timezone,omitempty"`
	LogicType        *string   `json:"logicType,omitempty"`
	TransferFunction *string   `json:"transferFunction,omitempty"`
	GroupBy          *[]string `json:"groupBy,omitempty"`
	UniqueField      *string   `json:"uniqueField,omitempty"`
	TimeShift        *string   `json:"timeShift,omitempty"`
	Anchor           *string   `json:"anchor,omitempty"`
	Slice            *string   `json:"slice,omitempty"`
	DedupWindow      *string   `json:"dedupWindow,omitempty"`
	RateLimit        *float64  `json:"rateLimit,omitempty"`
}

// Series is a series' definition and counters.
type Series struct {
	SignCode         string   `json:"signCode"`
	Title            string   `json:"title,omitempty"`
	Unit             string   `json:"unit,omitempty"`
	Timezone         string   `json:"timezone"`
	LogicType        string   `json:"logicType"`
	TransferFunction string   `json:"transferFunction,omitempty"`
	GroupBy          []string `json:"groupBy,omitempty"`
	UniqueField      string   `json:"uniqueField,omitempty"`
	TimeShift        string   `json:"timeShift,omitempty"`
	Anchor           string   `json:"anchor,omitempty"`
	Slice            string   `json:"slice,omitempty"`
	DedupWindow      string   `json:"dedupWindow,omitempty"`
	RateLimit        float64  `json:"rateLimit,omitempty"`

	// Counted is the number of events now in the totals.
	Counted    int64 `json:"counted"`
	Duplicates int64 `json:"duplicates"`
	Rejected   int64 `json:"rejected"`
	Voided     int64 `json:"voided"`
	Revised    int64 `json:"revised"`

	// FirstEventAt and LastEventAt bound the timestamps ever counted.
	FirstEventAt  *time.Time `json:"firstEventAt,omitempty"`
	LastEventAt   *time.Time `json:"lastEventAt,omitempty"`
	LastArrivalAt *time.Time `json:"lastArrivalAt,omitempty"`

	Rebuild *Rebuild `json:"rebuild,omitempty"`
	// Halted says why the series waits for an operator.
	Halted string `json:"halted,omitempty"`
	// Stale means that Redis is down and the counters come from SQL.
	Stale bool `json:"stale,omitempty"`
}

// Rebuild is the progress of a rebuild. It is absent once one has succeeded.
type Rebuild struct {
	// State is "running" or "failed".
	State string `json:"state"`
	Done  int64  `json:"done"`
	Total int64  `json:"total"`
	Error string `json:"error,omitempty"`
}

// SeriesList answers GET /v1/series, in signCode order.
type SeriesList struct {
	Series []Series `json:"series"`
	// Total counts the matches of every page.
	Total int    `json:"total"`
	Next  string `json:"next,omitempty"`
}

// PreviewRequest is the body of POST /v1/series/{signCode}/preview.
type PreviewRequest struct {
	TransferFunction string `json:"transferFunction"`
}

// Preview shows what a transform makes of the newest events.
type Preview struct {
	Events []PreviewRow `json:"events"`
}

// PreviewRow is one event with the transform's result or its error.
type PreviewRow struct {
	Event  Event  `json:"event"`
	Result string `json:"result,omitempty"`
	Error  string `json:"error,omitempty"`
}

// Plugin describes an uploaded aggregator.
type Plugin struct {
	Name       string    `json:"name"`
	SHA256     string    `json:"sha256"`
	Bytes      int       `json:"bytes"`
	UploadedAt time.Time `json:"uploadedAt"`
}

// PluginList answers GET /v1/plugins.
type PluginList struct {
	Plugins []Plugin `json:"plugins"`
}
