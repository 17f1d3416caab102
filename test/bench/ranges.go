package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
)

// benchRanges asks a month of events what no stored bucket answers alone, and then
// again with ten times the history before it.
func benchRanges(t *scope, o options) {
	figuresHeader()
	month := customerShape("", "", 1, 100_000, 5, fourWeeks-time.Hour, 0, 0)
	_, within := lastMonth(&month)
	s, w := startServer(t, o), generate(month, o.scaled(10_000_000))
	s.run(w)
	day := time.UnixMilli(w.sent[0].millis).UTC().AddDate(0, 0, 9)
	report := func(when string) {
		latencyRow("Two cut ends"+when, s.timeQuery(w.cutRange), 20*time.Millisecond)
		s.medianRow("A day by minute"+when, rollupsPath+"granularity=minute&from="+day.Format(time.DateOnly)+"&to="+day.AddDate(0, 0, 1).Format(time.DateOnly), 150*time.Millisecond)
	}
	report("")
	// A fresh process, so that the peak is the queries' own.
	require.Zero(t, s.Terminate())
	s.Start()
	s.medianRow("The month by an undeclared field of 5 values", rollupsPath+within+"&granularity=month&groupBy=model", 3*time.Second)
	s.medianRow("The same for 100,000 values", rollupsPath+within+"&granularity=month&groupBy=customer", 3*time.Second)
	peak := peakMemory(s.Pid())
	row("Peak memory", megabytes(peak), verdict("under 300 MB", peak < 300e6))
	s.medianRow("The month by day in India", rollupsPath+within+"&timezone=Asia/Kolkata", 0)

	earlier := month
	earlier.customers, earlier.models = 0, 0
	for i := range 9 {
		earlier.age, earlier.seed = earlier.age+fourWeeks+3*24*time.Hour, uint64(i+1)
		for part := range slices.Chunk(generate(earlier, len(w.sent)).sent, usualEvents) {
			require.NoError(t, sendRaw(s.Addr, workload{earlier, part}.httpRequests(), earlier.conns, 0, readHTTP))
		}
	}
	s.awaitSaved()
	s.awaitSealed()
	report(fmt.Sprintf(", at %s events", count(s.Series("s0").Counted)))
}

// cutRange asks for the total between an event of the first quarter and one of the last.
func (w workload) cutRange(sample int) string {
	step := len(w.sent) / 4 / querySamples
	from, to := sample*step, len(w.sent)-1-sample*step
	for w.sent[from].repeat || w.sent[to].repeat {
		from, to = from+1, to-1
	}
	at := func(i int) string { return time.UnixMilli(w.sent[i].millis).UTC().Format(time.RFC3339Nano) }
	return rollupsPath + "granularity=all&from=" + at(from) + "&to=" + at(to)
}
