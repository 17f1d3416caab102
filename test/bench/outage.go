package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
)

// benchOutage kills Redis under two nodes, and sends each of them half of the events.
func benchOutage(t *scope, o options) {
	fmt.Print("Two nodes, with Redis killed. Events sent a second, 5% of them repeats, until SQL holds them.\n\n")
	header("Shape", "From the kill to the first event on both nodes", "Events", "Events/s", "Peak memory of each node")
	for _, s := range shapes {
		if !slices.Contains(o.shapes, s.name) {
			continue
		}
		t.within(func(t *scope) {
			a := startServer(t, o)
			b := startOn(t, options{serveFlags: o.serveFlags}, a.Stores)
			first := timed(func() {
				a.RedisServer.Kill()
				a.Send(client.Event{SignCode: "first", MessageID: "a", Value: "1"})
				a.awaitCount("first")
				b.awaitCount("first")
			})
			w := generate(s, o.scaled(s.events))
			requests := w.httpRequests()
			took := timed(func() {
				var senders sync.WaitGroup
				failures := make([]error, 2)
				for i, n := range []server{a, b} {
					half := requests[i*len(requests)/2 : (i+1)*len(requests)/2]
					senders.Go(func() { failures[i] = sendRaw(n.Addr, half, w.conns/2, 0, readHTTP) })
				}
				senders.Wait()
				require.Equal(t, []error{nil, nil}, failures)
				a.awaitEmptyJournal()
				b.awaitEmptyJournal()
			})
			b.check(w.totals())
			row(s.title, verdict(seconds(first), first < 10*time.Second), count(len(w.sent)), count(float64(len(w.sent))/took.Seconds()),
				megabytes(peakMemory(a.Pid()))+", "+megabytes(peakMemory(b.Pid())))
		})
	}
}

func (s server) awaitCount(signCode string) {
	s.await(func(wire.Status) bool {
		reply, err := s.Client.Rollups(context.Background(), signCode, client.RollupQuery{})
		return err == nil && reply.Total.Count > 0
	})
}

// awaitEmptyJournal stands for awaitSaved, since nothing is drained while Redis is down.
func (s server) awaitEmptyJournal() {
	s.await(func(wire.Status) bool {
		left, err := s.Client.Drain(context.Background())
		require.NoError(s.t, err)
		return left.JournalEvents == 0
	})
}
