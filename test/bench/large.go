package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

const querySamples = 500

// benchLarge spreads a series over the last year, at two sizes.
func benchLarge(t *scope, o options) {
	figuresHeader()
	year := oneSeries
	year.span = 365 * 24 * time.Hour
	t.within(func(t *scope) {
		s, w := startServer(t, o), generate(year, o.scaled(1_000_000))
		s.run(w)
		s.reportQueries(w)
		s.reportRedisMemory(w.totals()[0].count)
	})
	t.within(func(t *scope) {
		s, w := startServer(t, o), generate(year, o.scaled(10_000_000))
		r := s.run(w)
		counted := w.totals()[0].count
		row(fmt.Sprintf("Ingest of %s events over a year", count(r.events)), count(r.rate())+" a second", "")
		s.reportQueries(w)
		s.reportAudit(counted)
		s.reportRebuild(counted)
		s.check(w.totals())
	})
}

// timeQuery reads each reply to its end without keeping it, so that the sender's
// own collector stays out of the tail.
func (s server) timeQuery(path func(sample int) string) (samples []time.Duration) {
	for i := range querySamples {
		samples = append(samples, s.fetch(http.MethodGet, path(i), ""))
	}
	return samples
}

func (s server) reportQueries(w workload) {
	now := time.Now().UTC()
	for _, c := range []struct {
		title, granularity string
		days               int
	}{{"A year of days", "day", 365}, {"A month of hours", "hour", 30}} {
		query := "granularity=" + c.granularity + "&from=" + now.AddDate(0, 0, -c.days).Format(time.DateOnly)
		require.GreaterOrEqual(s.t, len(s.Rollups("s0", query).Buckets), c.days/2)
		samples := s.timeQuery(func(int) string { return "/v1/series/s0/rollups?" + query })
		latencyRow(fmt.Sprintf("%s, at %s events", c.title, count(len(w.sent))), samples, 5*time.Millisecond)
	}
}

// reportRedisMemory charges the ids with every key but the three hashes of totals.
func (s server) reportRedisMemory(ids int64) {
	ctx := context.Background()
	testenv.Eventually(s.t, "the stream to be trimmed", func() error {
		if length := s.Redis.XLen(ctx, harness.Key("stream", "s0")).Val(); length > 0 {
			return fmt.Errorf("it holds %d entries", length)
		}
		return nil
	})
	totals := []string{harness.Key("hour", "s0"), harness.Key("day", "s0"), harness.Key("month", "s0")}
	keys, err := s.Redis.Keys(ctx, "*").Result()
	require.NoError(s.t, err)
	var bytes int64
	for _, key := range keys {
		if !slices.Contains(totals, key) {
			bytes += s.Redis.MemoryUsage(ctx, key, 0).Val()
		}
	}
	each := float64(bytes) / float64(ids)
	row("Redis memory for each id of the log", fmt.Sprintf("%.1f bytes", each), verdict("20 or less", each <= 20))
}

// reportLedgerSize charges the events with every page of the database.
func (s server) reportLedgerSize(events int64) {
	s.awaitSealed()
	var tables string
	require.NoError(s.t, s.SQL.QueryRow("SELECT GROUP_CONCAT('`', table_name, '`') FROM information_schema.tables WHERE table_schema = DATABASE()").Scan(&tables))
	s.Exec("ANALYZE TABLE " + tables)
	var bytes float64
	require.NoError(s.t, s.SQL.QueryRow("SELECT SUM(data_length + index_length) FROM information_schema.tables WHERE table_schema = DATABASE()").Scan(&bytes))
	each := bytes / float64(events)
	row("Database on disk per event, ledger and all", fmt.Sprintf("%.1f bytes", each), verdict("under 45", each < 45))
}

func foldRow(what string, events int64, took time.Duration, note string) {
	rate := float64(events) / took.Seconds()
	row(what, count(rate)+" events a second"+note, verdict("1,000,000 or more", rate >= 1e6))
}

func (s server) reportAudit(events int64) {
	// A fresh process, so that the peak is the audit's own.
	require.Zero(s.t, s.Terminate())
	s.Start()
	var report wire.Reconciliation
	took := timed(func() { report = s.Audit(wire.ReconcileRequest{DryRun: true}) })
	require.Zero(s.t, report.Found, "%+v", report.Differences)
	require.Equal(s.t, events, report.Events)
	foldRow("Audit", events, took, ", peak "+megabytes(peakMemory(s.Pid())))
}

func (s server) reportRebuild(events int64) {
	foldRow("Rebuild in another zone", events, timed(func() { s.Rebuild("s0", `{"timezone": "Asia/Tokyo"}`) }), "")
	s.awaitSaved()
}
