package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
)

// The series that the reads are timed on. The rest have one event each.
const (
	plainSeries int32 = iota
	groupedSeries
	percentileSeries
	uniqueSeries
	firstSmallSeries
)

// timing is how long one kind of read took.
type timing struct {
	what string
	took time.Duration
}

// benchReads times each way of reading at two sizes, ten times apart.
func benchReads(t *scope, o options) {
	fmt.Print("The plain series has the events of the heading, over a year. The percentile and unique series have a fifth as many. " +
		"The grouped one has a tenth, over four weeks and five to a customer. There is a small series for every 200.\n")
	for _, setup := range []struct {
		system, title string
		events        int
		start         func(*scope) server
	}{
		{"rollupd", "Redis and MariaDB", o.scaled(1_000_000), func(t *scope) server { return startServer(t, o) }},
		{"embedded", "Embedded stores", o.scaled(250_000), func(t *scope) server { return startOn(t, o, harness.Embedded(t)) }},
	} {
		if !slices.Contains(o.systems, setup.system) {
			continue
		}
		var small, large []timing
		t.within(func(t *scope) { small = setup.start(t).timeReads(setup.events / 10) })
		t.within(func(t *scope) { large = setup.start(t).timeReads(setup.events) })
		fmt.Println()
		header(setup.title, count(setup.events/10)+" events", count(setup.events)+" events", "Growth")
		for i, l := range large {
			row(l.what, millis(small[i].took), millis(l.took), fmt.Sprintf("%.1f×", l.took.Seconds()/small[i].took.Seconds()))
		}
	}
}

// fill defines a series and sends it events, which it returns.
func (s server) fill(series int32, definition string, events, customers, days int) workload {
	spread := oneSeries
	spread.customers, spread.span = customers, time.Duration(days)*24*time.Hour
	w := generate(spread, max(events, 1))
	for i := range w.sent {
		w.sent[i].series = series
	}
	s.Define(signCode(series), definition)
	s.ingest(w)
	return w
}

// reader gathers the timings of one server.
type reader struct {
	server
	timings []timing
}

func (r *reader) once(what string, read func()) {
	r.timings = append(r.timings, timing{what, timed(read)})
}

// repeat takes the quickest of a few runs, and of fewer where they are slow.
func (r *reader) repeat(what string, read func()) {
	best := timed(read)
	for run, spent := 1, best; run < 5 && spent < 200*time.Millisecond; run++ {
		took := timed(read)
		best, spent = min(best, took), spent+took
	}
	r.timings = append(r.timings, timing{what, best})
}

func (r *reader) get(what string, series int32, rest string) {
	r.repeat(what, func() { r.Get(harness.SeriesPath(signCode(series)) + rest).Expect(http.StatusOK) })
}

func (r *reader) cli(what string, args ...string) {
	r.repeat(what, func() {
		result := r.CLI(args...)
		require.Zero(r.t, result.Code, result.Stderr)
	})
}

func (s server) timeReads(events int) []timing {
	plain := s.fill(plainSeries, `{}`, events, 0, 365)
	s.fill(groupedSeries, `{"groupBy": ["customer"]}`, events/10, max(events/50, 1), 28)
	s.fill(percentileSeries, `{"logicType": "p95"}`, events/5, 0, 365)
	s.fill(uniqueSeries, `{"logicType": "unique", "uniqueField": "customer"}`, events/5, max(events/20, 1), 365)
	s.ingest(oneEventEach(firstSmallSeries, max(events/200, 1)))

	r := &reader{server: s}
	r.rollups()
	r.events(plain)
	r.manySeries()
	r.upkeep(plain)
	return r.timings
}

func (r *reader) rollups() {
	r.get("A year of hours", plainSeries, "/rollups?granularity=hour")
	r.get("The same as CSV", plainSeries, "/rollups?granularity=hour&format=csv")
	r.repeat("The same through the client", func() {
		_, err := r.Client.AllRollups(context.Background(), signCode(plainSeries), client.RollupQuery{Granularity: "hour"})
		require.NoError(r.t, err)
	})
	r.cli("The same as the CLI's table", "query", signCode(plainSeries), "--granularity", "hour")
	r.get("A year of weeks", plainSeries, "/rollups?granularity=week")
	r.get("A year of days in another zone", plainSeries, "/rollups?timezone=Asia/Tokyo")
	r.get("A year of days, p95", percentileSeries, "/rollups")
	r.get("A year of days, unique", uniqueSeries, "/rollups")
	r.get("Every customer by month", groupedSeries, "/rollups?granularity=month&groupBy=customer")
	r.get("Every customer by day, as CSV", groupedSeries, "/rollups?groupBy=customer&format=csv")
	r.get("The top ten customers by day", groupedSeries, "/rollups?groupBy=customer&top=10")
}

func (r *reader) events(plain workload) {
	r.get("The newest 100 events", plainSeries, "/events?order=desc")
	r.get("A page of 10,000 events", plainSeries, "/events?limit=10000")
	r.get("One customer's events", groupedSeries, "/events?filter=customer:c0")
	r.get("Finding one id", plainSeries, "/events?messageId="+string(plain.sent[0].appendID(nil)))
	for _, format := range []string{"csv", "ndjson"} {
		r.repeat("Every event as "+format, func() {
			r.discard(r.Client.ExportEvents(context.Background(), signCode(plainSeries), client.EventQuery{}, format))
		})
	}
}

func (r *reader) discard(body io.ReadCloser, err error) {
	require.NoError(r.t, err)
	defer body.Close()
	_, err = io.Copy(io.Discard, body)
	require.NoError(r.t, err)
}

func (r *reader) manySeries() {
	r.cli("Listing every series with the CLI", "series", "list")
	r.repeat("Searching the series", func() { r.Get("/v1/series?limit=50&search=1").Expect(http.StatusOK) })
	r.repeat("The status", func() { r.Get("/v1/status").Expect(http.StatusOK) })
}

func (r *reader) upkeep(plain workload) {
	ctx, month := context.Background(), time.Now().UTC().AddDate(0, 0, -14).Format("2006-01")
	r.once("Issuing a statement with every customer", func() {
		_, err := r.Client.IssueStatement(ctx, signCode(groupedSeries), month)
		require.NoError(r.t, err)
	})
	r.get("Reading that statement", groupedSeries, "/statements/"+month)
	for _, audit := range [][2]string{{"the plain series", signCode(plainSeries)}, {"the grouped series", signCode(groupedSeries)}, {"every series", ""}} {
		r.once("Auditing "+audit[0], func() {
			require.Zero(r.t, r.Audit(wire.ReconcileRequest{SignCode: audit[1], DryRun: true}).Found)
		})
	}
	if r.IsEmbedded() {
		r.once("A backup", func() { r.discard(r.Client.Backup(ctx)) })
	}

	var ids []string
	for some := range slices.Chunk(plain.sent, max(len(plain.sent)/200, 1)) {
		if !some[0].repeat {
			ids = append(ids, string(some[0].appendID(nil)))
		}
	}
	r.once("Voiding 100 ids, all over the year", func() { r.Void(signCode(plainSeries), ids[:len(ids)/2]...) })
	r.once("Revising 100", func() {
		var revised []client.Event
		for _, id := range ids[len(ids)/2:] {
			revised = append(revised, client.Event{SignCode: signCode(plainSeries), MessageID: id, Value: "1", Revision: 1})
		}
		_, err := r.Client.Ingest(ctx, revised, client.IngestOptions{Wait: true})
		require.NoError(r.t, err)
	})
	r.once("Rebuilding the grouped series", func() { r.Rebuild(signCode(groupedSeries), `{"timezone": "Asia/Tokyo"}`) })
}
