package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/rollupd/rollupd/sdk/client"
)

func benchLatency(t *scope, o options) {
	fmt.Print("Each sample is one event sent with `?wait=true`, so it includes the journal's sync and the reply.\n\n")
	figuresHeader()
	half := topRate(t, o) / 2
	t.within(func(t *scope) {
		samples := probeUnderLoad(t, o, half, 0)
		latencyRow(fmt.Sprintf("A series at half the top rate (%s a second)", count(half)), samples, 100*time.Millisecond)
	})
	t.within(func(t *scope) {
		latencyRow("A quiet series, while another floods", probeUnderLoad(t, o, 0, 1), 50*time.Millisecond)
	})
}

// probeUnderLoad loads series 0 at a pace, and times single events to the
// probed series. Probes leave on a timer, so a stall cannot hide its own samples.
func probeUnderLoad(t *scope, o options, pace float64, probed int32) (samples []time.Duration) {
	s, w := startServer(t, o), generate(oneSeries, o.events)
	requests := w.httpRequests()
	var mu sync.Mutex
	probe := func(id int) error {
		start := time.Now()
		e := client.Event{SignCode: signCode(probed), MessageID: strconv.Itoa(id), Value: "0"}
		reply, err := s.Client.Ingest(context.Background(), []client.Event{e}, client.IngestOptions{Wait: true, RetryFor: time.Minute})
		if err == nil && !reply.Visible {
			err = errors.New("a probe was not readable within the server's wait")
		}
		mu.Lock()
		defer mu.Unlock()
		samples = append(samples, time.Since(start))
		return err
	}

	var group errgroup.Group
	loading, loaded := context.WithCancel(context.Background())
	group.Go(func() error {
		defer loaded()
		return sendRaw(s.Addr, requests, w.conns, pace, readHTTP)
	})
	for id, tick := 0, time.Tick(10*time.Millisecond); id == 0 || loading.Err() == nil; id++ {
		group.Go(func() error { return probe(id) })
		<-tick
	}
	require.NoError(t, group.Wait())

	s.awaitSaved()
	totals := w.totals()
	totals[probed] = total{totals[probed].count + int64(len(samples)), totals[probed].cents}
	s.check(totals)
	return samples
}
