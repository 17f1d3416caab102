package wire

import "time"

// Status answers GET /v1/status.
type Status struct {
	Version string `json:"version"`
	// ZoneRules is the version of the time zone rules that all nodes use.
	ZoneRules string `json:"zoneRules,omitempty"`
	// Backlog is the number of events accepted and not yet counted.
	Backlog int64 `json:"backlog"`
	// Unsaved is the number of events counted and not yet in SQL.
	Unsaved int64 `json:"unsaved"`
	// Unpublished is the number of changed rows that group_rollups does not have yet.
	Unpublished int64 `json:"unpublished"`
	// Drained means that all three are zero and every store and node has said so.
	Drained bool   `json:"drained"`
	Series  int    `json:"series"`
	Stores  Stores `json:"stores"`
	Nodes   []Node `json:"nodes"`
	// Hot lists the series with the largest backlogs.
	Hot []HotSeries `json:"hot"`
	// Indexing lists the series that wait to count until their ids are indexed, as
	// after an upgrade.
	Indexing []Indexing `json:"indexing,omitempty"`
	// Problems are sentences for an operator: halted series, journal damage.
	Problems []string `json:"problems"`
}

// Stores is the health of the two stores, as the answering node sees it.
type Stores struct {
	Redis Store `json:"redis"`
	SQL   Store `json:"sql"`
}

// Store is the health of one store.
type Store struct {
	// Kind is "embedded", "redis", "cluster", "sentinel", "sqlite" or "mysql".
	Kind  string `json:"kind"`
	Up    bool   `json:"up"`
	Error string `json:"error,omitempty"`
}

// Node is one rollupd process.
type Node struct {
	ID      string   `json:"id"`
	Host    string   `json:"host"`
	Version string   `json:"version"`
	Roles   []string `json:"roles"`
	// State is "alive", "draining", "stopped" (it left with events in its
	// journal) or "vanished" (its heartbeat ended with no goodbye).
	State string `json:"state"`
	// Working says whether it runs a worker now, by role or as a standby.
	Working bool `json:"working"`
	// CutOff means that it has lost Redis, and sends its events through SQL.
	CutOff bool `json:"cutOff,omitempty"`
	// StandIn means that it counts for all nodes, in an embedded Redis.
	StandIn   bool      `json:"standIn,omitempty"`
	StartedAt time.Time `json:"startedAt"`
	SeenAt    time.Time `json:"seenAt"`
	// Backlog and JournalEvents count its journal's uncounted and unsaved events.
	Backlog       int64 `json:"backlog"`
	JournalEvents int64 `json:"journalEvents"`
	JournalBytes  int64 `json:"journalBytes"`
}

// HotSeries is a series with events waiting.
type HotSeries struct {
	SignCode string `json:"signCode"`
	Backlog  int64  `json:"backlog"`
}

// Indexing is how far the ids of a series' ledger are indexed.
type Indexing struct {
	SignCode string `json:"signCode"`
	Done     int64  `json:"done"`
	Total    int64  `json:"total"`
}

// Drain answers POST /v1/drain: what the node's journal still holds.
type Drain struct {
	JournalEvents int64 `json:"journalEvents"`
}
