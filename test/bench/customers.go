package main

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
)

const fourWeeks = 28 * 24 * time.Hour

func skewedCustomers(r *rand.Rand, customers int) func() int32 {
	zipf := rand.NewZipf(r, 1.01, 50, uint64(customers-1))
	return func() int32 { return int32(zipf.Uint64()) }
}

func customerShape(name, title string, series, customers, models int, span time.Duration, events int, target float64) shape {
	return shape{
		name: name, title: title, series: series, customers: customers, pickCustomer: skewedCustomers, models: models,
		span: span, batch: 1000, conns: 4, events: events, target: target,
	}
}

var customerShapes = []shape{
	customerShape("thousand", "5 series, 1,000 customers, 2 hours", 5, 1000, 0, 2*time.Hour, usualEvents, 5),
	customerShape("customers", "5 series, 100,000 customers, 2 hours", 5, 100_000, 0, 2*time.Hour, usualEvents, 5),
	customerShape("backfill", "1 series, 100,000 customers, 4 weeks", 1, 100_000, 0, fourWeeks, 500_000, 3),
	customerShape("models", "1 series, 100,000 customers and 5 models, 2 hours", 1, 100_000, 5, 2*time.Hour, 1_000_000, 5),
}

func (s server) defineGroups(sh shape) server {
	definition := `{"groupBy": ["customer"]}`
	if sh.models > 0 {
		definition = `{"groupBy": ["customer", "model"]}`
	}
	for series := range int32(sh.series) {
		s.Define(signCode(series), definition)
	}
	return s
}

func (r result) savedRate() float64 { return float64(r.events) / cmp.Or(r.saved, r.readable).Seconds() }

func benchCustomers(t *scope, o options) {
	fmt.Printf("Events sent a second until SQL holds them; the median of %d runs. Published is when group_rollups is complete.\n\n", o.runs)
	header("Shape", "System", "Events", "Events/s", "Against MariaDB", "Readable", "Saved", "Published", "CPU s until saved: rollupd, Redis, MariaDB, sender", "Peak memory")
	for _, s := range customerShapes {
		if !slices.Contains(o.shapes, s.name) {
			continue
		}
		w, baseline := generate(s, o.scaled(s.events)), 0.0
		for _, sys := range []system{
			{name: "mariadb", title: "MariaDB baseline", run: runMariaDBBaseline},
			{name: "rollupd", title: "rollupd", run: func(t *scope, o options, w workload) result { return startServer(t, o).defineGroups(s).runGrouped(w) }},
			{name: "embedded", title: "rollupd, embedded stores", run: func(t *scope, o options, w workload) result {
				return startOn(t, o, harness.Embedded(t)).defineGroups(s).runGrouped(w)
			}},
		} {
			if !slices.Contains(o.systems, sys.name) {
				continue
			}
			r := medianBy(t, o.runs, result.savedRate, func(t *scope) result { return sys.run(t, o, w) })
			if sys.name == "mariadb" {
				baseline = r.savedRate()
				row(s.title, sys.title, count(r.events), count(baseline), "", "", seconds(r.readable), "", r.cpu.String(), "")
				continue
			}
			against := comparison(s, sys.name, map[string]float64{"mariadb": baseline, sys.name: r.savedRate()})
			row(s.title, sys.title, count(r.events), count(r.savedRate()), against, seconds(r.readable), seconds(r.saved), seconds(r.published), r.cpu.String(), megabytes(r.peak))
		}
	}
}

// runGrouped is run, and checks that group_rollups has every event three times.
func (s server) runGrouped(w workload) result {
	r := s.run(w)
	var want, got int64
	for _, total := range w.totals() {
		want += 3 * total.count
	}
	require.NoError(s.t, s.SQL.QueryRow("SELECT SUM(`count`) FROM group_rollups").Scan(&got))
	require.Equal(s.t, want, got)
	return r
}

// lastMonth moves a shape into the month before this one, and returns that month's name
// and its range as a query has it.
func lastMonth(s *shape) (period, within string) {
	now := time.Now().UTC()
	first := time.Date(now.Year(), now.Month()-1, 1, 0, 0, 0, 0, time.UTC)
	s.age = now.Sub(first.Add(s.span + 10*time.Minute))
	return first.Format("2006-01"), "from=" + first.Format(time.DateOnly) + "&to=" + first.AddDate(0, 1, 0).Format(time.DateOnly)
}

// fetch times one request, and reads its reply without keeping it.
func (s server) fetch(method, path, body string) time.Duration {
	request, err := http.NewRequest(method, s.URL+path, strings.NewReader(body))
	require.NoError(s.t, err)
	request.Header.Set("Content-Type", "application/json")
	return timed(func() {
		reply, err := http.DefaultClient.Do(request)
		require.NoError(s.t, err)
		defer reply.Body.Close()
		_, err = io.Copy(io.Discard, reply.Body)
		require.NoError(s.t, err)
		require.Less(s.t, reply.StatusCode, http.StatusMultipleChoices, path)
	})
}

func (s server) medianRow(what, path string, limit time.Duration) {
	samples := make([]time.Duration, 5)
	for i := range samples {
		samples[i] = s.fetch(http.MethodGet, path, "")
	}
	slices.Sort(samples)
	timeRow(what, samples[len(samples)/2], limit)
}

func timeRow(what string, took, limit time.Duration) {
	target := ""
	if limit > 0 {
		target = verdict("under "+limit.String(), took < limit)
	}
	row(what, millis(took), target)
}

func (s server) auditRow(events int64) {
	var report wire.Reconciliation
	timeRow("An audit, with group_rollups", timed(func() { report = s.Audit(wire.ReconcileRequest{DryRun: true}) }), 0)
	require.Zero(s.t, report.Found, "%+v", report.Differences)
	require.Equal(s.t, events, report.Events)
}

func ingestRow(r result) {
	row(fmt.Sprintf("Ingest of %s events", count(r.events)), fmt.Sprintf("%s a second until saved; published after %s", count(r.savedRate()), seconds(r.published)), "")
}

const rollupsPath = "/v1/series/s0/rollups?"

func benchMonth(t *scope, o options) {
	figuresHeader()
	month := customerShape("", "", 1, 100_000, 0, fourWeeks-time.Hour, 0, 0)
	period, within := lastMonth(&month)
	s, w := startServer(t, o).defineGroups(month), generate(month, o.scaled(10_000_000))
	ingestRow(s.run(w))

	s.medianRow("The top ten of the month", rollupsPath+within+"&granularity=month&groupBy=customer&top=10", 100*time.Millisecond)
	s.medianRow("The same by day", rollupsPath+within+"&granularity=day&groupBy=customer&top=10", 0)
	timeRow("A statement with every customer", s.fetch(http.MethodPost, "/v1/series/s0/statements", `{"period": "`+period+`"}`), 5*time.Second)
	s.medianRow("Reading it again", "/v1/series/s0/statements/"+period, 0)
	s.auditRow(w.totals()[0].count)

	counts := map[int32]int64{}
	for _, e := range w.sent {
		if !e.repeat {
			counts[e.customer]++
		}
	}
	sampled := func(i int) event { return w.sent[i*len(w.sent)/querySamples] }
	query := func(i int, granularity string) string {
		return fmt.Sprintf("%s&granularity=%s&filter=customer:c%d", within, granularity, sampled(i).customer)
	}
	latencyRow("One customer's month, by hour", s.timeQuery(func(i int) string { return rollupsPath + query(i, "hour") }), 0)
	latencyRow("One customer's month, by day", s.timeQuery(func(i int) string { return rollupsPath + query(i, "day") }), 5*time.Millisecond)
	latencyRow("The series between two cut ends", s.timeQuery(w.cutRange), 20*time.Millisecond)
	latencyRow("One customer between two cut ends", s.timeQuery(func(i int) string { return fmt.Sprintf("%s&filter=customer:c%d", w.cutRange(i), sampled(i).customer) }), 20*time.Millisecond)
	var samples []time.Duration
	for i := range querySamples {
		e := sampled(i)
		e.id[15], e.id[14], e.id[13] = ^e.id[15], byte(i), byte(i>>8)
		s.fetch(http.MethodPost, "/v1/events?wait=true", string(month.appendJSON(nil, &e)))
		samples = append(samples, s.fetch(http.MethodGet, rollupsPath+query(i, "day"), ""))
		counts[e.customer]++
		require.Equal(t, counts[e.customer], s.Rollups("s0", query(i, "day")).Total.Count)
		time.Sleep(20 * time.Millisecond)
	}
	latencyRow("One customer's month by day, straight after an event of theirs", samples, 5*time.Millisecond)
}

// benchMillion has every group in each of two hours.
func benchMillion(t *scope, o options) {
	figuresHeader()
	groups := o.scaled(1_000_000)
	all := customerShape("", "", 1, groups, 0, 100*time.Minute, 0, 0)
	all.pickCustomer = func(r *rand.Rand, customers int) func() int32 {
		order, next := r.Perm(customers), -1
		return func() int32 { next++; return int32(order[next%customers]) }
	}
	period, within := lastMonth(&all)
	s, w := startServer(t, o).defineGroups(all), generate(all, groups*22/10)
	peakRow := func(what string) {
		peak := peakMemory(s.Pid())
		row("Peak memory, up to "+what, megabytes(peak), verdict("under 500 MB", peak < 500e6))
	}
	ingestRow(s.run(w))
	peakRow("here")
	s.medianRow("One customer's month, by day", rollupsPath+within+"&filter=customer:c7", 0)
	s.medianRow("The top ten of the month", rollupsPath+within+"&granularity=month&groupBy=customer&top=10", 0)
	timeRow("Every customer's year as CSV", s.fetch(http.MethodGet, rollupsPath+"granularity=year&groupBy=customer&format=csv", ""), 0)
	timeRow("A statement with every customer", s.fetch(http.MethodPost, "/v1/series/s0/statements", `{"period": "`+period+`"}`), 0)
	timeRow("Reading it again", s.fetch(http.MethodGet, "/v1/series/s0/statements/"+period, ""), 0)
	peakRow("here")
	s.auditRow(w.totals()[0].count)
	peakRow("the end")
}
