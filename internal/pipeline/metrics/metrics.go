// Package metrics holds what a node tells Prometheus. Every label takes its
// values from a fixed set, except the signCode of the ten hottest series.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// The values of Refused's label.
const (
	// ReasonInvalid is an event that breaks a rule, or an unreadable request.
	ReasonInvalid = "invalid"
	// ReasonThrottled is a rate limit, or a series with too large a backlog.
	ReasonThrottled = "throttled"
	// ReasonUnavailable is a full journal, a failing disk or a draining node.
	ReasonUnavailable = "unavailable"
)

// Metrics are one node's counters. Sum them over the nodes.
type Metrics struct {
	Accepted prometheus.Counter
	// Refused takes one of the Reason constants.
	Refused       *prometheus.CounterVec
	Counted       prometheus.Counter
	Repeated      prometheus.Counter
	Rejected      prometheus.Counter
	ScriptSeconds prometheus.Histogram
	LagSeconds    prometheus.Histogram

	registry *prometheus.Registry
}

// New returns metrics with a registry of their own.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return add.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	m := &Metrics{
		Accepted: counter("rollupd_events_accepted_total", "Events synced to this node's journal."),
		Refused: add.NewCounterVec(prometheus.CounterOpts{
			Name: "rollupd_events_refused_total", Help: "Events turned away at ingest.",
		}, []string{"reason"}),
		Counted:  counter("rollupd_events_counted_total", "Events added to the totals."),
		Repeated: counter("rollupd_events_repeated_total", "Events dropped as repeats."),
		Rejected: counter("rollupd_events_rejected_total", "Events that a worker could not count, and set aside."),
		ScriptSeconds: add.NewHistogram(prometheus.HistogramOpts{
			Name: "rollupd_script_seconds", Help: "Round trip of a counting call to Redis.",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1},
		}),
		LagSeconds: add.NewHistogram(prometheus.HistogramOpts{
			Name: "rollupd_lag_seconds", Help: "Time from arrival until counted.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 60, 300, 1800},
		}),
		registry: registry,
	}
	// A counter that first appears above zero shows no increase.
	for _, reason := range []string{ReasonInvalid, ReasonThrottled, ReasonUnavailable} {
		m.Refused.WithLabelValues(reason)
	}
	return m
}

// Observe adds the gauges, which are read from snapshot at each scrape. Call it
// once.
func (m *Metrics) Observe(snapshot func() Snapshot) {
	m.registry.MustRegister(gauges(snapshot))
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
