package wire

import "time"

// ReconcileRequest is the optional body of POST /v1/reconciliations.
type ReconcileRequest struct {
	SignCode string `json:"signCode,omitempty"`
	From     string `json:"from,omitempty"`
	To       string `json:"to,omitempty"`
	DryRun   bool   `json:"dryRun,omitempty"`
}

// Reconciliation is the report of one audit.
type Reconciliation struct {
	ID int64 `json:"id"`
	// Trigger is "schedule", "request" or "statement".
	Trigger    string    `json:"trigger"`
	SignCode   string    `json:"signCode,omitempty"`
	DryRun     bool      `json:"dryRun"`
	StartedAt  time.Time `json:"startedAt"`
	FinishedAt time.Time `json:"finishedAt"`
	Series     int       `json:"series"`
	Events     int64     `json:"events"`
	Buckets    int64     `json:"buckets"`
	// Found counts all differences; Differences lists the first thousand.
	Found       int          `json:"found"`
	Repaired    int          `json:"repaired"`
	Differences []Difference `json:"differences"`
}

// Difference is one place where a record disagrees with the ledger.
type Difference struct {
	SignCode string `json:"signCode"`
	// Store is "redis", "sql" or "ledger".
	Store string `json:"store"`
	// Kind is "changed", "missing", "extra", "damaged" or "unchecked".
	Kind        string `json:"kind"`
	Granularity string `json:"granularity,omitempty"`
	Bucket      string `json:"bucket,omitempty"`
	Group       Group  `json:"group,omitempty"`
	// Detail names what was expected and what was found.
	Detail   string `json:"detail"`
	Repaired bool   `json:"repaired"`
}

// ReconciliationList answers GET /v1/reconciliations, newest first.
type ReconciliationList struct {
	Reconciliations []Reconciliation `json:"reconciliations"`
}

// StatementRequest is the body of POST /v1/series/{signCode}/statements.
type StatementRequest struct {
	// Period is a month such as "2024-10". Without it, the period is From and To.
	Period string `json:"period,omitempty"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	// Filter has terms as in a query.
	Filter []string `json:"filter,omitempty"`
	// GroupBy has the fields of the lines: the series' own if nil, and no lines if empty.
	GroupBy []string `json:"groupBy,omitzero"`
}

// Statement is a period's totals as they were when it was issued.
type Statement struct {
	// ID is the Period, if its request had nothing else.
	ID       string `json:"id"`
	SignCode string `json:"signCode"`
	Period   string `json:"period,omitempty"`
	// From and To are zero in a statement that 0.1.0 issued.
	From    time.Time `json:"from,omitzero"`
	To      time.Time `json:"to,omitzero"`
	Filter  []string  `json:"filter,omitempty"`
	GroupBy []string  `json:"groupBy,omitzero"`
	// Estimated marks the percentiles of a statement that 0.1.0 issued.
	Estimated bool            `json:"estimated,omitempty"`
	Timezone  string          `json:"timezone"`
	LogicType string          `json:"logicType"`
	Unit      string          `json:"unit,omitempty"`
	IssuedAt  time.Time       `json:"issuedAt"`
	Total     Stats           `json:"total"`
	Lines     []StatementLine `json:"lines"`
	// Rejects counts the series' rejects that waited when it was issued, if known.
	Rejects *int64 `json:"rejects,omitempty"`
	// Adjustments are the changes since, under the definition that it was issued
	// with: one per changed group, and one with no group for the total.
	Adjustments []Adjustment `json:"adjustments"`
	// Uncountable counts the month's events that are in no adjustment, because that
	// definition cannot evaluate them.
	Uncountable int64 `json:"uncountable,omitempty"`
}

// StatementLine is one group's share of a statement.
type StatementLine struct {
	Group Group `json:"group,omitempty"`
	Stats
}

// Adjustment is today's figure less the statement's.
type Adjustment struct {
	Group Group  `json:"group,omitempty"`
	Value string `json:"value"`
	Count int64  `json:"count"`
	Sum   string `json:"sum"`
}

// StatementList answers GET /v1/series/{signCode}/statements, newest first.
type StatementList struct {
	Statements []Statement `json:"statements"`
}
