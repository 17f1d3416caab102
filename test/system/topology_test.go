package system_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

// during sends to every series for as long as fault takes.
func (all feeds) during(t *testing.T, n *harness.Node, fault func()) {
	t.Helper()
	sending, stop := context.WithCancel(t.Context())
	defer stop()
	var sender errgroup.Group
	sender.Go(func() error {
		pace := rate.NewLimiter(40, 1)
		for i := 0; pace.Wait(sending) == nil; i++ {
			if _, err := n.Client.Ingest(t.Context(), all[i%len(all)].next(), client.IngestOptions{}); err != nil {
				return err
			}
		}
		return nil
	})
	fault()
	stop()
	require.NoError(t, sender.Wait())
	all.send(n)
}

func TestClusterSurvivesReshardingAndFailover(t *testing.T) {
	t.Parallel()
	cluster := testenv.StartCluster(t, true)
	s := harness.On(t, cluster.URL, cluster.Client, testenv.NewDatabase(t))
	n, all := s.Start(), newFeeds(9)
	s.Start("--role", "worker")
	all.send(n)
	all.verify(n)
	shards := map[int]bool{}
	for _, f := range all {
		shards[cluster.ShardOf(harness.Key("day", f.signCode))] = true
	}
	assert.Len(t, shards, 3, "series spread over the shards")

	all.during(t, n, func() {
		for _, f := range all {
			cluster.MoveSlot(harness.Key("day", f.signCode))
		}
	})
	all.verify(n)

	all.during(t, n, func() { cluster.Failover(cluster.ShardOf(harness.Key("day", "s0"))) })
	all.verify(n)

	// A stream that appears on the new master is found.
	xadd(s, "new", "5")
	for _, f := range all {
		s.XAdd(f.signCode, "messageId", "x", "value", "5", "timestamp", "2024-03-04T12:00:00Z")
		f.ledger.Add(ev(f.signCode, "x", "5", "2024-03-04"))
	}
	all.verify(n)
	assert.Equal(t, "5", n.Total("new").Sum)
}

func TestSentinelFailoverToAStaleReplicaLosesNothing(t *testing.T) {
	t.Parallel()
	sentinel := testenv.StartSentinel(t)
	s := harness.On(t, sentinel.URL, sentinel.Client, testenv.NewDatabase(t))
	n, all := s.Start(), newFeeds(4)
	all.send(n)
	all.verify(n)

	// The replica is cut off, and misses events that are then saved.
	sentinel.Replica.Do("CONFIG", "SET", "masterauth", "wrong")
	sentinel.Master.Do("CLIENT", "KILL", "TYPE", "replica")
	all.send(n)
	n.AwaitDrained()
	all.during(t, n, sentinel.Failover)
	all.verify(n)

	xadd(s, "new", "5")
	awaitSum(t, n, "new", "5")
}
