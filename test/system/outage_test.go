package system_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
	"github.com/rollupd/rollupd/test/testenv"
)

// feed sends numbered batches to one series, and knows what they add up to.
type feed struct {
	signCode string
	batches  int
	ledger   reference.Ledger
}

const feedBatch = 40

func (f *feed) next() []client.Event {
	f.batches++
	events := ones(f.signCode, fmt.Sprint(f.batches, "-"), feedBatch, "2024-03-30T00:00:00Z", time.Duration(f.batches)*7*time.Minute)
	f.ledger.Add(events...)
	return events
}

// verify waits for the totals, and checks that repeats still change nothing.
func (f *feed) verify(n *harness.Node) {
	n.AwaitDrained()
	n.VerifyQueries(f.signCode, plainSum, &f.ledger)
	n.Save(f.ledger.Events()...)
	n.Verify(f.signCode, plainSum, &f.ledger)
	n.RequireCleanAudit()
}

func TestCountingAndReadsGoOnWhileRedisIsDown(t *testing.T) {
	for name, outage := range map[string]struct{ begin, end func(*testenv.Redis) }{
		"restarted": {(*testenv.Redis).Stop, (*testenv.Redis).Start},
		"wiped":     {(*testenv.Redis).Kill, (*testenv.Redis).Wipe},
		"frozen":    {(*testenv.Redis).Pause, (*testenv.Redis).Resume},
	} {
		t.Run(name, func(t *testing.T) {
			s := onReal(t)
			n, f := s.Start(), &feed{signCode: "s"}
			n.Save(f.next()...)
			assert.False(t, n.Rollups("s", "").Stale)

			outage.begin(s.RedisServer)
			n.Send(f.next()...)
			n.Send(ev("born in the outage", "a", "5", "2024-03-04"))
			status := n.AwaitStatus("Redis to be down", func(s wire.Status) bool { return !s.Stores.Redis.Up })
			assert.False(t, status.Drained)
			awaitSum(t, n, "s", fmt.Sprint(2*feedBatch))
			awaitSum(t, n, "born in the outage", "5")
			assert.True(t, n.Rollups("s", "").Stale)
			assert.True(t, n.Series("s").Stale)

			outage.end(s.RedisServer)
			f.verify(n)
			assert.False(t, n.Rollups("s", "").Stale)
			assert.Equal(t, "5", n.Total("born in the outage").Sum)
		})
	}
}

func TestCountingGoesOnWhileSQLIsDown(t *testing.T) {
	s := onBreakable(t)
	n, f := s.Start(), &feed{signCode: "s"}
	n.Save(f.next()...)

	s.MySQLServer.Kill()
	n.Send(f.next()...)
	n.Send(ev("born in the outage", "a", "5", "2024-03-04"))
	awaitSum(t, n, "s", fmt.Sprint(2*feedBatch))
	status := n.AwaitStatus("SQL to be down", func(s wire.Status) bool { return !s.Stores.SQL.Up })
	assert.False(t, status.Drained)
	assert.GreaterOrEqual(t, status.Unsaved, int64(feedBatch))

	// Now only the journal holds the second batch.
	s.RedisServer.Wipe()
	n.Send(f.next()...)
	s.MySQLServer.Start()
	f.verify(n)
	assert.Equal(t, "5", n.Total("born in the outage").Sum)
}

func TestNodeStartsAndAcceptsWhileAStoreIsDown(t *testing.T) {
	for _, down := range []string{"redis", "sql", "redis and sql"} {
		t.Run(down, func(t *testing.T) {
			s := onBreakable(t)
			n, f := s.NewNode("--admin-key", "a-key-of-sufficient-length-0123456789"), &feed{signCode: "s"}
			// The first round meets empty stores, and the second a series in use.
			for range 2 {
				if strings.Contains(down, "redis") {
					s.RedisServer.Stop()
				}
				if strings.Contains(down, "sql") {
					s.MySQLServer.Stop()
				}
				n.Launch()
				n.Send(f.next()...)
				n.Kill()
				n.Launch()
				n.Send(f.next()...)
				if !s.RedisServer.Running() {
					s.RedisServer.Start()
				}
				if !s.MySQLServer.Running() {
					s.MySQLServer.Start()
				}
				f.verify(n)
				require.Zero(t, n.Terminate())
			}
		})
	}
}

func TestRedisPutBackToAnyOlderSnapshotIsRestored(t *testing.T) {
	s := onReal(t)
	api, counter := s.Start("--role", "api"), s.Start("--role", "worker")
	saver, f := s.Start("--role", "reconciler"), &feed{signCode: "s"}
	api.Save(f.next()...)
	snapshots := [][]byte{s.RedisServer.Snapshot()}

	// One snapshot has counted events that SQL lacks, and one has uncounted entries.
	require.Zero(t, saver.Terminate())
	api.Send(f.next()...)
	api.AwaitCounted()
	snapshots = append(snapshots, s.RedisServer.Snapshot())
	require.Zero(t, counter.Terminate())
	api.Send(f.next()...)
	snapshots = append(snapshots, s.RedisServer.Snapshot())
	counter.Start()
	saver.Start()
	api.AwaitDrained()

	for _, snapshot := range snapshots {
		// With nothing saving, the stale Redis counts on and reuses the
		// sequence numbers that SQL already has.
		require.Zero(t, saver.Terminate())
		api.Send(f.next()...)
		api.AwaitCounted()
		s.RedisServer.Rollback(snapshot)
		for range 4 {
			api.Send(f.next()...)
			api.AwaitCounted()
		}
		saver.Start()
		f.verify(api)
	}
}

func TestEntryLostBetweenTwoOthersIsSentAgain(t *testing.T) {
	s := onReal(t)
	api, f := s.Start("--role", "api"), &feed{signCode: "s"}
	stream := harness.Key("stream", "s")
	for sent := range int64(3) {
		api.Send(f.next()...)
		testenv.Eventually(t, "the batch to reach the stream", func() error {
			if s.Redis.XLen(t.Context(), stream).Val() <= sent {
				return fmt.Errorf("batch %d is not there", sent)
			}
			return nil
		})
	}
	s.RedisServer.Do("XDEL", stream, s.Redis.XRange(t.Context(), stream, "-", "+").Val()[1].ID)
	s.Start("--role", "worker,reconciler")
	f.verify(api)
}

func TestFullRedisLosesNothing(t *testing.T) {
	s := onReal(t)
	n, f := s.Start(), &feed{signCode: "s"}
	n.Save(f.next()...)
	s.RedisServer.Do("CONFIG", "SET", "maxmemory", "1")
	n.Send(f.next()...)
	assert.EqualValues(t, feedBatch, n.Total("s").Count)
	s.RedisServer.Do("CONFIG", "SET", "maxmemory", "0")
	f.verify(n)
}

func TestFloodPassesThroughASmallRedis(t *testing.T) {
	s := onReal(t, "maxmemory 12mb")
	n := s.Start()
	events := ones("s", "m", 30000, "2024-03-04T00:00:00Z", time.Second)
	random := rand.NewChaCha8([32]byte{})
	for _, e := range events {
		// 24 MB in all, which no compression halves.
		note := make([]byte, 600)
		_, _ = random.Read(note)
		e.Fields["note"] = note
	}
	for batch := range slices.Chunk(events, 1000) {
		_, err := n.Client.Ingest(t.Context(), batch, client.IngestOptions{RetryFor: testenv.Patience})
		require.NoError(t, err)
	}
	n.AwaitDrained()
	n.Verify("s", plainSum, reference.NewLedger(events...))
}

func TestMoreRevisedIdsThanRedisHoldsStopNoSeries(t *testing.T) {
	n := onReal(t, "maxmemory 8mb").Start()
	const batches, each = 140, 5000
	for batch := range batches {
		events := ones("s", fmt.Sprint(batch, "-"), each, "2024-03-04", time.Second)
		for i := range events {
			events[i].Revision = 1
		}
		_, err := n.Client.Ingest(t.Context(), events, client.IngestOptions{RetryFor: testenv.Patience})
		require.NoError(t, err)
	}
	n.AwaitDrained()
	n.Save(ev("s", "0-0", "100", "2024-05-05"), ev("other", "a", "1", "2024-05-05"))
	assert.Equal(t, []string{fmt.Sprint(batches * each), "1"}, []string{n.Total("s").Sum, n.Total("other").Sum})
}

func TestFullJournalRefusesAndKeepsNothingOfTheRequest(t *testing.T) {
	s := onReal(t)
	n := s.Start("--max-journal", "1048576", "--role", "api")
	ledger := reference.NewLedger()
	var refusal *client.Error
	var batch []client.Event
	for i := 0; refusal == nil; i++ {
		require.Less(t, i, 500, "the journal took far more than its limit")
		batch = ones("s", fmt.Sprint(i, "-"), 1000, "2024-03-04", time.Second)
		if _, err := n.Client.Ingest(t.Context(), batch, client.IngestOptions{}); err != nil {
			require.ErrorAs(t, err, &refusal)
		} else {
			ledger.Add(batch...)
		}
	}
	assert.Contains(t, []int{http.StatusTooManyRequests, http.StatusServiceUnavailable}, refusal.Status)
	assert.Positive(t, refusal.RetryAfter)

	s.Start("--role", "worker,reconciler")
	n.AwaitDrained()
	n.Verify("s", plainSum, ledger)
	_, err := n.Client.Ingest(t.Context(), batch, client.IngestOptions{Wait: true, RetryFor: testenv.Patience})
	require.NoError(t, err)
	ledger.Add(batch...)
	n.VerifyQueries("s", plainSum, ledger)
	assert.Zero(t, n.Series("s").Duplicates)
}

func TestRolledBackDatabaseHaltsItsSeriesUntilResumed(t *testing.T) {
	s := onBreakable(t)
	n := s.Start()
	kept, waiting := ev("s", "kept", "1", "2024-03-04"), ev("s", "waiting", "4", "2024-03-04")
	n.Save(kept, ev("untouched", "a", "1", "2024-03-04"))
	backup := s.MySQLServer.Snapshot()
	lost := ev("s", "lost", "2", "2024-03-05")
	n.Save(lost)
	s.MySQLServer.Rollback(backup)

	n.AwaitSeries("s", "the halt", func(s wire.Series) bool { return s.Halted != "" })
	n.AwaitStatus("the problem to be listed", func(s wire.Status) bool { return strings.Contains(strings.Join(s.Problems, " "), "resume") })
	n.Send(waiting, ev("untouched", "b", "1", "2024-03-04"))
	awaitSum(t, n, "untouched", "2")
	assert.Equal(t, "1", s.Rows("s", "month")[0].Sum, "nothing is saved over the gap")

	result := n.CLI("series", "resume", "s")
	require.Zero(t, result.Code, result.Stderr)
	n.AwaitDrained()
	assert.Empty(t, n.Series("s").Halted)
	// What the backup lacks can be sent again.
	n.Save(kept, lost)
	n.Verify("s", plainSum, reference.NewLedger(kept, lost, waiting))
	n.RequireCleanAudit()
}

func TestUnsafeRedisIsRefusedAtStart(t *testing.T) {
	t.Run("evicts", func(t *testing.T) {
		n := onReal(t, "maxmemory 100mb", "maxmemory-policy allkeys-lru").NewNode()
		n.Process.Start()
		assert.Equal(t, 1, n.Wait())
		assert.Contains(t, n.Log(), "noeviction")
	})
	t.Run("belongs to another database", func(t *testing.T) {
		s := onReal(t)
		owner := s.Start()
		owner.Save(ev("s", "a", "1", "2024-03-04"))
		n := harness.On(t, s.RedisURL, s.Redis, testenv.NewDatabase(t)).NewNode()
		n.Process.Start()
		assert.Equal(t, 1, n.Wait())
		assert.Contains(t, n.Log(), "--namespace")
		owner.Verify("s", plainSum, reference.NewLedger(ev("s", "a", "1", "2024-03-04")))
	})
}
