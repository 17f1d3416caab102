package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollupd/rollupd/sdk/wire"
)

// maxHot bounds the series that are named in labels.
const maxHot = 10

// Snapshot is the state of the system, as this node sees it now.
type Snapshot struct {
	Version string
	// Backlog is accepted and not yet counted; Unsaved is not yet in SQL.
	Backlog, Unsaved int64
	// Unpublished counts rows, not events.
	Unpublished int64
	// CheckpointAge is how long counted events have been waiting for a
	// checkpoint, and zero when none are.
	CheckpointAge time.Duration

	JournalBytes, JournalMaxBytes int64
	DamagedJournalFiles           int

	LiveWorkers, VanishedNodes int
	Series, HaltedSeries       int

	// Stuck counts, for each kind of work, the series or nodes where it stands still.
	Stuck map[string]int

	RedisUp, SQLUp bool
	// RedisMemoryShare is the fullest master's share of its maxmemory.
	RedisMemoryShare float64

	// Hot lists distinct series, largest backlog first. The first ten are shown.
	Hot []wire.HotSeries

	// LastAudit is when the latest audit ended, and zero if none has.
	LastAudit        time.Time
	AuditDifferences int64
}

// gauges collects a Snapshot.
type gauges func() Snapshot

// Describe sends nothing, so that registering takes no snapshot.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (snapshot gauges) Collect(out chan<- prometheus.Metric) {
	s := snapshot()
	labelled := func(name, help string, labels prometheus.Labels, value float64) {
		desc := prometheus.NewDesc("rollupd_"+name, help, nil, labels)
		metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		out <- metric
	}
	gauge := func(name, help string, value float64) { labelled(name, help, nil, value) }

	labelled("build_info", "The running version.", prometheus.Labels{"version": s.Version}, 1)
	gauge("backlog_events", "Events accepted and not yet counted.", float64(s.Backlog))
	gauge("unsaved_events", "Events counted and not yet in SQL.", float64(s.Unsaved))
	gauge("unpublished_rows", "Changed rows that group_rollups does not have yet.", float64(s.Unpublished))
	gauge("checkpoint_age_seconds", "How long counted events have waited for a checkpoint.", s.CheckpointAge.Seconds())
	gauge("journal_bytes", "Size of this node's journal.", float64(s.JournalBytes))
	gauge("journal_max_bytes", "Size at which this node refuses events.", float64(s.JournalMaxBytes))
	gauge("journal_damaged_files", "Damaged journal files that await an operator.", float64(s.DamagedJournalFiles))
	gauge("live_workers", "Nodes that run a worker.", float64(s.LiveWorkers))
	gauge("vanished_nodes", "Nodes that are gone, and whose journal may hold events.", float64(s.VanishedNodes))
	gauge("series", "Series that exist.", float64(s.Series))
	gauge("halted_series", "Series that await an operator.", float64(s.HaltedSeries))
	gauge("redis_memory_ratio", "Share of maxmemory in use on the fullest master; 0 without a limit.", s.RedisMemoryShare)
	for store, up := range map[string]bool{"redis": s.RedisUp, "sql": s.SQLUp} {
		value := 0.0
		if up {
			value = 1
		}
		labelled("store_up", "1 while this node reaches the store.", prometheus.Labels{"store": store}, value)
	}
	for work, count := range s.Stuck {
		labelled("stuck_work", "Series or nodes where this work makes no progress.", prometheus.Labels{"work": work}, float64(count))
	}
	for _, hot := range s.Hot[:min(len(s.Hot), maxHot)] {
		labelled("hot_series_backlog_events", "Backlog of the ten hottest series.",
			prometheus.Labels{"sign_code": hot.SignCode}, float64(hot.Backlog))
	}
	if !s.LastAudit.IsZero() {
		gauge("last_audit_timestamp_seconds", "When the latest audit ended.", float64(s.LastAudit.Unix()))
		gauge("last_audit_differences", "Differences that the latest audit found.", float64(s.AuditDifferences))
	}
}
