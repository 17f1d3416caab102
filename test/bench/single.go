package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/rollupd/rollupd/sdk/client"
)

// benchSingleLag times events that nobody waits for, which gather in the
// forwarder as all the others do.
func benchSingleLag(t *scope, o options) {
	fmt.Print("Each sample is one event to a quiet series, from its 202 until a query shows it.\n\n")
	figuresHeader()
	w := generate(singleEvents, o.scaled(singleEvents.events))
	half := medianRun(t, 1, func(t *scope) result { return startServer(t, o).run(w) }).rate() / 2

	s, requests := startServer(t, o), w.httpRequests()
	// Each prober has a series of its own, which a first event creates.
	const probers = 4
	samples := make([][]time.Duration, probers)
	for i := range probers {
		s.Save(client.Event{SignCode: "probe" + strconv.Itoa(i), MessageID: "0", Value: "0"})
	}
	var group errgroup.Group
	loading, loaded := context.WithCancel(context.Background())
	group.Go(func() error {
		defer loaded()
		return sendRaw(s.Addr, requests, w.conns, half, readHTTP)
	})
	for i := range probers {
		group.Go(func() error {
			for n := 1; n == 1 || loading.Err() == nil; n++ {
				lag, err := s.lag("probe"+strconv.Itoa(i), n)
				if err != nil {
					return err
				}
				samples[i] = append(samples[i], lag)
				// Sent at once, the next would always just miss a round.
				time.Sleep(rand.N(50 * time.Millisecond))
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
	s.awaitSaved()
	s.check(w.totals())
	latencyRow(fmt.Sprintf("100 series at %s single events a second", count(half)), slices.Concat(samples...), 100*time.Millisecond)
}

// lag sends a series that has n events one more, and polls until it is counted.
func (s server) lag(signCode string, n int) (time.Duration, error) {
	ctx := context.Background()
	if _, err := s.Client.Ingest(ctx, []client.Event{{SignCode: signCode, MessageID: strconv.Itoa(n), Value: "0"}}, client.IngestOptions{}); err != nil {
		return 0, err
	}
	for accepted := time.Now(); ; {
		time.Sleep(10 * time.Millisecond)
		got, err := s.Client.Rollups(ctx, signCode, client.RollupQuery{Granularity: "month"})
		if err != nil || got.Total.Count > int64(n) {
			return time.Since(accepted), err
		}
	}
}
