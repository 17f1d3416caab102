package chaos_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
)

// A burst is several batches, so faults strike turns that compute ahead of Redis.
const burstEvents = 20_000

// flood is a series that gets bursts. Its event number i has the value i.
type flood struct {
	signCode, definition string
	random               *rand.Rand
	size, sent           int
	// moves gives each repeat another timestamp.
	moves bool
}

func (f *flood) verify(t *testing.T, api *harness.Node) {
	total := api.Total(f.signCode)
	assert.Greater(t, f.sent, f.size)
	assert.Equal(t, fmt.Sprint(f.sent, f.sent*(f.sent-1)/2), fmt.Sprint(total.Count, " ", total.Sum), f.signCode)
}

func (f *flood) burst(l *load) error {
	start := time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
	batch := make([]client.Event, f.size)
	for at := range batch {
		i, moved := f.sent, 0
		if f.sent > 0 && f.random.IntN(10) == 0 {
			i = f.sent - 1 - f.random.IntN(min(f.sent, f.size<<f.random.IntN(10)))
			if f.moves {
				moved = 1 + f.random.IntN(40)
			}
		} else {
			f.sent++
		}
		batch[at] = client.Event{
			MessageID: strconv.Itoa(i), SignCode: f.signCode, Value: strconv.Itoa(i),
			Timestamp: start.AddDate(0, 0, moved).Add(time.Duration(i) * 100 * time.Millisecond), Fields: map[string]any{"shop": i % 7},
		}
	}
	return l.persist("ingest", 10*time.Second, func(ctx context.Context, c *client.Client) error {
		_, err := c.Ingest(ctx, batch, client.IngestOptions{})
		return err
	})
}

func TestEveryEventOfAFloodCountsOnceUnderFaults(t *testing.T) {
	s := startSite(t, "16000")
	nodes := s.nodes
	api, load := nodes[0], newLoad(t, nodes[:2])
	floods := []*flood{{signCode: "plain", definition: `{}`, moves: true}, {signCode: "grouped", definition: `{"groupBy": ["shop"], "dedupWindow": "5s"}`}}
	for i, f := range floods {
		f.size, f.random = burstEvents, rand.New(rand.NewPCG(*seed, uint64(1+i)))
		api.Define(f.signCode, f.definition)
		load.every(time.Second, func() error { return f.burst(load) })
	}
	storm := newStorm(t, s, rand.New(rand.NewPCG(*seed, 1)))
	faults := max(*faultCount/4, 1)
	for i := 1; i <= faults; i++ {
		storm.strike()
		if i%(faultsBetweenCalms/4) == 0 || i == faults {
			storm.calm()
			// On a slow machine, each flood always has a burst under way.
			api.AwaitStatus("the nodes to catch up", func(s wire.Status) bool {
				return s.Stores.Redis.Up && s.Stores.SQL.Up && s.Backlog <= int64(len(floods))*burstEvents
			})
			load.requireNoFailure()
		}
	}
	load.stop()

	for _, n := range nodes {
		n.AwaitDrained()
	}
	for _, f := range floods {
		f.verify(t, api)
		t.Logf("%d events of %s are each counted once after %d faults: %v, %v", f.sent, f.signCode, faults, storm.struck, s.detours())
	}
	api.RequireCleanAudit()
}
