package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
)

// history is a series too long to hold in memory. Its event number i is a function of i.
type history struct {
	server
	start time.Time
	// sent counts the distinct events so far, and cents is their sum.
	sent, cents int64
	random      *rand.Rand
}

func (h *history) event(i int64) (e event) {
	r := rand.NewPCG(uint64(i), 7)
	binary.LittleEndian.PutUint64(e.id[:], r.Uint64())
	binary.LittleEndian.PutUint64(e.id[8:], r.Uint64())
	e.millis, e.cents = h.start.UnixMilli()+i/10, int32(r.Uint64()%100_000)
	return e
}

// next returns more events. One in twenty repeats one of the latest so many, with
// another timestamp.
func (h *history) next(events int, reach int64) workload {
	w := workload{shape: oneSeries, sent: make([]event, events)}
	for i := range w.sent {
		if h.sent > 0 && h.random.IntN(20) == 0 {
			w.sent[i] = h.event(h.sent - 1 - h.random.Int64N(min(h.sent, reach)))
			w.sent[i].millis++
			continue
		}
		w.sent[i] = h.event(h.sent)
		h.sent, h.cents = h.sent+1, h.cents+int64(w.sent[i].cents)
	}
	return w
}

// flood sends events with no pause, and returns the rate of each so many. Requests are
// encoded as they go, so that the server has no rest in which to catch up.
func (h *history) flood(events, each int, reach int64) (rates []float64) {
	requests, done := make(chan request, 64), make(chan error, oneSeries.conns)
	var failed atomic.Bool
	for range oneSeries.conns {
		go func() {
			err := sendEach(h.Addr, requests, readHTTP)
			failed.Store(failed.Load() || err != nil)
			for range requests {
				continue
			}
			done <- err
		}()
	}
	for sent := 0; sent < events && !failed.Load(); sent += each {
		start := time.Now()
		for range each / oneSeries.batch {
			requests <- h.next(oneSeries.batch, reach).httpRequests()[0]
		}
		if sent+each >= events {
			close(requests)
			for range oneSeries.conns {
				require.NoError(h.t, <-done)
			}
			h.await(func(status wire.Status) bool { return status.Backlog == 0 })
		}
		rates = append(rates, float64(each)/time.Since(start).Seconds())
	}
	require.False(h.t, failed.Load(), "a request failed")
	return rates
}

// countsAgain times one new event, from a fault until it is counted.
func (h *history) countsAgain(fault func()) time.Duration {
	h.awaitSaved()
	start := time.Now()
	fault()
	w := h.next(1000, h.sent)
	require.NoError(h.t, sendRaw(h.Addr, w.httpRequests(), 1, 0, readHTTP))
	h.AwaitSeries("s0", "the new events", func(s wire.Series) bool { return s.Counted == h.sent })
	return time.Since(start)
}

func benchHistory(t *scope, o options) {
	const recent = 100_000
	events, each := 50*o.events, 5*o.events/2
	h := &history{server: startServer(t, o, "maxmemory 256mb"), start: time.Now().Add(-30 * time.Hour), random: rand.New(rand.NewPCG(1, 2))}
	fmt.Printf("One series of %s events, with Redis capped at 256 MB. The sender encodes its requests as it goes.\n\n", count(events))
	figuresHeader()
	used := h.pids().meter()
	rates := h.flood(events, each, recent)
	first, last, cpu, peak := rates[0], rates[len(rates)-1], used(), peakMemory(h.Pid())
	var all []string
	for _, rate := range rates {
		all = append(all, fmt.Sprintf("%.0f", rate/1000))
	}
	row("Thousands a second, for each "+count(each), strings.Join(all, " "), "")
	row("CPU s: rollupd, Redis, MariaDB, sender", cpu.String(), "")
	row("The last against the first", percent(last/first), verdict("50%", last >= first/2))
	row("Peak memory, beside 5 bytes an id", megabytes(peak-min(peak, uint64(5*h.sent))), verdict("under 400 MB", int64(peak)-5*h.sent < 400e6))
	row("Events a second with repeats from the whole past", count(h.flood(each, each, h.sent)[0]), "")

	h.awaitSaved()
	h.reportLedgerSize(h.sent)
	var finds []time.Duration
	for range 50 {
		e := h.event(h.random.Int64N(h.sent))
		start := time.Now()
		found, err := h.Client.Events(context.Background(), "s0", client.EventQuery{MessageIDs: []string{string(e.appendID(nil))}})
		finds = append(finds, time.Since(start))
		require.NoError(t, err)
		require.Len(t, found.Events, 1)
	}
	slices.Sort(finds)
	row("Finding one id: median and slowest of 50", millis(finds[25])+", "+millis(finds[49]), verdict("10 ms", finds[25] < 10*time.Millisecond))
	for _, fault := range []struct {
		title string
		begin func()
	}{{"a wiped Redis", h.RedisServer.Wipe}, {"a killed worker", h.Crash}} {
		took := h.countsAgain(fault.begin)
		row("From "+fault.title+" to counting again", seconds(took), verdict("5 s", took < 5*time.Second))
	}
	h.check(map[int32]total{0: {h.sent, h.cents}})
	start, e := time.Now(), h.event(h.sent/3)
	require.Equal(t, 1, h.Void("s0", string(e.appendID(nil))).Voided)
	row("Voiding one id", millis(time.Since(start)), "")
	h.reportIndexing()
}

// reportIndexing starts on a ledger with no runs, as after an upgrade.
func (h *history) reportIndexing() {
	h.awaitSaved()
	require.Zero(h.t, h.Terminate())
	for _, table := range []string{"id_runs", "id_pages", "id_filters"} {
		h.Exec("TRUNCATE TABLE " + table)
	}
	h.RedisServer.Wipe()
	start, before := time.Now(), h.sent
	h.Start()
	require.NoError(h.t, sendRaw(h.Addr, h.next(1000, h.sent).httpRequests(), 1, 0, readHTTP))
	shown := map[int64]bool{}
	h.await(func(status wire.Status) bool {
		for _, indexing := range status.Indexing {
			shown[indexing.Done] = true
		}
		return status.Drained && len(status.Indexing) == 0
	})
	require.Equal(h.t, h.sent-1, h.Series("s0").Counted, "all but the one that was voided")
	row("Indexing "+count(before)+" stored ids", fmt.Sprintf("%s, with %d steps in the status", seconds(time.Since(start)), len(shown)), "")
}

// awaitSealed waits until the node has had no work for longer than it lets ids wait.
func (s server) awaitSealed() {
	for {
		used := s.pids().meter()
		time.Sleep(7 * time.Second)
		if used().rollupd < 0.15 {
			return
		}
	}
}
