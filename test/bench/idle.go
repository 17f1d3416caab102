package main

import (
	"fmt"
	"time"
)

// oneEventEach gives an event to each of so many series, from first on.
func oneEventEach(first int32, series int) workload {
	w := generate(oneSeries, series)
	for i := range w.sent {
		w.sent[i].series, w.sent[i].repeat = first+int32(i), false
	}
	return w
}

func benchIdle(t *scope, o options) {
	figuresHeader()
	s, w := startServer(t, o), oneEventEach(0, o.scaled(100_000))
	r := s.ingest(w)
	row("Creating "+count(r.events)+" series", fmt.Sprintf("readable after %s, saved after %s, peak %s", seconds(r.readable), seconds(r.saved), megabytes(r.peak)), "")

	// The pause lets the reconciler end its longest rest and look at each series once more.
	watch := max(time.Duration(o.scaled(30))*time.Second, 3*time.Second)
	time.Sleep(2 * watch / 3)
	used := s.pids().meter()
	time.Sleep(watch)
	c, perCent := used(), 100/watch.Seconds()
	all := (c.rollupd + c.redis + c.mariadb) * perCent
	row(fmt.Sprintf("Share of a core at rest, over %v", watch),
		fmt.Sprintf("%.1f%% (rollupd %.1f, Redis %.1f, MariaDB %.1f)", all, c.rollupd*perCent, c.redis*perCent, c.mariadb*perCent), verdict("under 2%", all < 2))
	s.check(w.slice(0, min(len(w.sent), 1000)).totals())
}
