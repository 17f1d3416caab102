// Package chaos_test runs several nodes under load while it breaks them and
// their stores in a random order, then checks that every accepted event is
// counted exactly once.
package chaos_test

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rollupd/rollupd/sdk/wire"
)

var (
	faultCount = flag.Int("faults", 40, "faults to inject")
	seed       = flag.Uint64("seed", 1, "seed of the events and the faults")
	only       = flag.String("only", "", "inject only the faults whose names match this expression")
)

// faultsBetweenCalms keeps the faults from simply holding all work up, which
// would leave them little to interrupt.
const faultsBetweenCalms = 20

func TestEveryAcceptedEventCountsOnceUnderFaults(t *testing.T) {
	t.Logf("seed %d", *seed)
	s := startSite(t, "32")
	nodes, api := s.nodes, s.nodes[0]

	load := startLoad(t, nodes[:2], *seed)
	moving := &flood{signCode: "moving repeats", size: 20, moves: true, random: rand.New(rand.NewPCG(*seed, 300))}
	load.every(250*time.Millisecond, func() error { return moving.burst(load) })
	storm := newStorm(t, s, rand.New(rand.NewPCG(*seed, 0)))
	for i := 1; i <= *faultCount; i++ {
		storm.strike()
		if i%faultsBetweenCalms == 0 || i == *faultCount {
			storm.calm()
			api.AwaitStatus("the nodes to catch up", func(s wire.Status) bool {
				return s.Stores.Redis.Up && s.Stores.SQL.Up && s.Backlog < eventsPerSecond && s.Unsaved < 4*eventsPerSecond
			})
			load.requireNoFailure()
			t.Logf("%d faults; %s", i, load)
		}
	}
	load.finish()

	api.AwaitRebuilt(rebuiltSeries)
	for _, n := range nodes {
		n.AwaitDrained()
	}
	counted := 0
	for _, sub := range load.subjects {
		api.Verify(sub.SignCode, load.definitionOf(sub), &sub.ledger)
		for _, reject := range api.Rejects(sub.SignCode) {
			assert.Contains(t, reject.Error, "has been voided", "only the revision of a voided id may be rejected, in %s", sub.SignCode)
		}
		counted += len(sub.ledger.Events())
	}
	moving.verify(t, api)
	api.RequireCleanAudit()
	// A journal that has refused a request is named for a few seconds more.
	api.AwaitStatus("drained, with no problem", func(s wire.Status) bool { return s.Drained && len(s.Problems) == 0 })
	t.Logf("%d events are each counted once after %d faults: %v, %v", counted, *faultCount, storm.struck, s.detours())
}
