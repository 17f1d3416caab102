package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollupd/rollupd/test/harness"
)

// system is one way to count a workload.
type system struct {
	name, title string
	// most caps the events of a run, for a system too slow for millions.
	most int
	run  func(*scope, options, workload) result
}

// The baselines come first, so that each later row can be set against them.
var systems = []system{
	{"mariadb", "MariaDB baseline", usualEvents, runMariaDBBaseline},
	{"redis", "Usual Redis design", 250_000, runRedisBaseline},
	{"stream", "XADD alone, with nothing counting", 500_000, runStreamAlone},
	{"rollupd", "rollupd, HTTP", usualEvents, func(t *scope, o options, w workload) result { return startServer(t, o).run(w) }},
	{"xadd", "rollupd, XADD", 500_000, runXAdd},
	{"embedded", "rollupd, HTTP, embedded stores", 500_000, func(t *scope, o options, w workload) result {
		return startOn(t, o, harness.Embedded(t)).run(w)
	}},
}

func benchIngest(t *scope, o options) {
	fmt.Printf("Events sent a second, 5%% of them repeats, until the totals are readable; the median of %d runs. CPU time runs until they are saved.\n\n", o.runs)
	header("Shape", "System", "Events", "Events/s", "Against the baselines", "Readable", "Saved", "CPU s: rollupd, Redis, MariaDB, sender", "Peak memory")
	for _, s := range shapes {
		if !slices.Contains(o.shapes, s.name) {
			continue
		}
		rates := map[string]float64{}
		for _, sys := range systems {
			if !slices.Contains(o.systems, sys.name) {
				continue
			}
			w := generate(s, o.scaled(min(s.events, sys.most)))
			r := medianRun(t, o.runs, func(t *scope) result { return sys.run(t, o, w) })
			rates[sys.name] = r.rate()
			saved, peak := "", ""
			if r.saved > 0 {
				saved, peak = seconds(r.saved), megabytes(r.peak)
			}
			row(s.title, sys.title, count(r.events), count(r.rate()), comparison(s, sys.name, rates), seconds(r.readable), saved, r.cpu.String(), peak)
		}
	}
}

// comparison sets a system's rate against the baselines that its targets name.
func comparison(s shape, name string, rates map[string]float64) string {
	var parts []string
	against := func(baseline, title string, target float64) {
		if rates[baseline] > 0 {
			ratio := rates[name] / rates[baseline]
			parts = append(parts, verdict(fmt.Sprintf("%.2f× %s, target %g×", ratio, title, target), ratio >= target))
		}
	}
	switch name {
	case "rollupd":
		against("mariadb", "MariaDB", s.target)
	case "xadd":
		against("redis", "Redis", 2)
	}
	return strings.Join(parts, "; ")
}

func benchLogic(t *scope, o options) {
	fmt.Print("One series. Every event has a `customer` field, on the plain series too.\n\n")
	header("Series", "Events/s", "Saved", "Share of plain", "Target")
	var plain float64
	for _, c := range []struct {
		title, definition string
		customers         int
		factor            int64
		target            float64
	}{
		{"Plain", `{}`, 1000, 1, 0},
		{"Transform", `{"transferFunction": "customer == 'nobody' ? value : value * 3"}`, 1000, 3, 0.7},
		{"1,000 groups", `{"groupBy": ["customer"]}`, 1000, 1, 0.5},
		{"Unique, 100,000 members", `{"logicType": "unique", "uniqueField": "customer"}`, 100_000, 1, 0.5},
	} {
		s := oneSeries
		s.customers = c.customers
		w := generate(s, o.events)
		r := medianRun(t, o.runs, func(t *scope) result {
			server := startServer(t, o)
			server.Define("s0", c.definition)
			r, want := server.ingest(w), w.totals()[0]
			server.check(map[int32]total{0: {want.count, want.cents * c.factor}})
			return r
		})
		if c.target == 0 {
			plain = r.rate()
			row(c.title, count(r.rate()), seconds(r.saved), "", "")
			continue
		}
		row(c.title, count(r.rate()), seconds(r.saved), percent(r.rate()/plain), verdict(percent(c.target), r.rate()/plain >= c.target))
	}
}

// topRate is the HTTP rate of one plain series.
func topRate(t *scope, o options) float64 {
	return medianRun(t, 1, func(t *scope) result { return startServer(t, o).run(generate(oneSeries, o.events)) }).rate()
}
