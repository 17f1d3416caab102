package system_test

import (
	"fmt"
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
)

func standsIn(node wire.Node) bool { return node.StandIn }

func problems(s wire.Status) string { return strings.Join(s.Problems, "\n") }

// sendSaved sends events, and returns once SQL holds them.
func sendSaved(t *testing.T, n *harness.Node, events ...client.Event) {
	t.Helper()
	result, err := n.Client.Ingest(t.Context(), events, client.IngestOptions{WaitSaved: true})
	require.NoError(t, err)
	require.True(t, result.Saved)
}

func TestTwoAPINodesCountEachEventOnceWithoutRedis(t *testing.T) {
	s := onReal(t)
	a, b, f := s.Start("--role", "api"), s.Start("--role", "api"), &feed{signCode: "s"}
	counter := s.Start("--role", "worker,reconciler")
	box := newInbox(t, a, "alert.fired")
	a.Save(f.next()...)
	a.Request("POST", "/v1/alerts", `{"signCode": "s", "granularity": "month", "above": 1000}`).Expect(201)
	require.Zero(t, counter.Terminate())
	s.RedisServer.Kill()

	batch := f.next()
	a.Send(batch...)
	awaitSum(t, a, "s", fmt.Sprint(2*feedBatch))
	awaitSum(t, b, "s", fmt.Sprint(2*feedBatch))
	sendSaved(t, b, f.ledger.Events()...)
	assert.Equal(t, "counted=80 duplicates=80 rejected=0 voided=0", counters(a.Series("s")))

	// A wait, a definition, a reject, a revision, a rebuild, a void and an alert.
	b.Define("ratio", `{"transferFunction": "1 / value"}`)
	reply := a.PostWait(`[{"signCode": "ratio", "messageId": "a", "value": 4}, {"signCode": "ratio", "messageId": "b", "value": 0}]`).Expect(422).Ingested()
	assert.Equal(t, []any{1, "b"}, []any{reply.Accepted, reply.Rejected[0].MessageID})
	assert.Equal(t, "0.25", b.Total("ratio").Sum)
	sendSaved(t, a, revised(ev("ratio", "a", "2", "2024-03-04", "region", "eu"), 1))
	a.Rebuild("ratio", `{"transferFunction": "value * 3", "groupBy": ["region"]}`)
	assert.Equal(t, []string{`2024-03-01T00:00:00Z ` + reference.GroupKey(wire.Group{"region": new("eu")}) + ` 6`}, bucketValues(b.Rollups("ratio", "granularity=month&groupBy=region")))
	a.AwaitStatus("the groups to be published", func(s wire.Status) bool { return s.Unpublished == 0 })
	assert.Len(t, s.GroupRows("ratio", "month"), 1)
	b.Request("POST", "/v1/series/ratio/voids", `{"messageIds": ["unknown"], "reason": "a test"}`).Problem(http.StatusServiceUnavailable)
	b.Request("POST", "/v1/series/ratio/voids", `{"messageIds": ["a"], "reason": "a test"}`).Expect(http.StatusOK)
	assert.Zero(t, a.Total("ratio").Count)
	large := ev("s", "large", "5000", "2024-03-30")
	f.ledger.Add(large)
	b.Send(large)
	box.next("alert.fired", new(wire.AlertNotice))
	// Redis may hold entries of producers, so nothing is issued for good.
	a.Request("POST", "/v1/series/s/statements", `{"period": "2024-03"}`).Problem(http.StatusServiceUnavailable)

	// The stand-in stops with all that it accepted saved, and the other node follows it.
	status := a.AwaitStatus("a stand-in", func(s wire.Status) bool { return slices.ContainsFunc(s.Nodes, standsIn) })
	assert.False(t, status.Drained)
	assert.Empty(t, status.Problems)
	if strings.Contains(b.Log(), "standing in") {
		a, b = b, a
	}
	a.Send(f.next()...)
	require.Zero(t, a.Terminate())
	assert.NotContains(t, a.Log(), "stopping with events")
	sendSaved(t, b, f.next()...)
	b.VerifyQueries("s", plainSum, &f.ledger)

	s.RedisServer.Start()
	counter.Start()
	f.verify(b)
	assert.Empty(t, b.AwaitStatus("drained", func(s wire.Status) bool { return s.Drained }).Problems)
	assert.Zero(t, s.Exec("DELETE FROM halts"))
}

func TestRedisComesBackWithWhatItHadCountedAndNotSaved(t *testing.T) {
	s := onReal(t)
	n, f := s.Start("--role", "api,worker"), &feed{signCode: "s"}
	sendSaved(t, n, f.next()...)
	// Redis gets further in sequence numbers than the stand-in will.
	for range 5 {
		_, err := n.Client.Ingest(t.Context(), f.next(), client.IngestOptions{Wait: true})
		require.NoError(t, err)
	}
	s.XAdd("s", "messageId", "x", "value", "7", "timestamp", "2024-03-04T12:00:00Z")
	awaitSum(t, n, "s", fmt.Sprint(6*feedBatch+7))
	snapshot := s.RedisServer.Snapshot()
	s.RedisServer.Kill()

	sendSaved(t, n, f.next()...)
	n.VerifyQueries("s", plainSum, &f.ledger)

	s.RedisServer.Rollback(snapshot)
	s.Start("--role", "reconciler")
	f.ledger.Add(ev("s", "x", "7", "2024-03-04"))
	n.AwaitDrained()
	n.Verify("s", plainSum, &f.ledger)
	assert.Zero(t, n.Series("s").Duplicates)
	// A second restore finds no trace of the outage.
	n.Rebuild("s", `{"unit": "kWh"}`)
	f.verify(n)
}

func TestBothSidesCountOneSeriesWhenOnlySomeNodesReachRedis(t *testing.T) {
	// Where those that reach it cannot count, the node that is cut off stands in.
	for roles, standIn := range map[string]bool{"api,worker,reconciler": false, "api": true} {
		t.Run(roles, func(t *testing.T) {
			s := onReal(t)
			linked, cutOff, f := s.Start("--role", roles), s.NewNode(), &feed{signCode: "s"}
			link := s.ProxyRedisFor(cutOff)
			cutOff.Start()
			linked.Save(f.next()...)
			link.Sever()

			for range 2 {
				batch := f.next()
				linked.Send(f.next()...)
				cutOff.Send(batch...)
				linked.Send(batch...)
				sendSaved(t, cutOff, f.next()...)
				sendSaved(t, linked, f.next()...)
			}
			cutOff.VerifyQueries("s", plainSum, &f.ledger)
			awaitSum(t, linked, "s", fmt.Sprint(len(f.ledger.Events())))
			status := linked.AwaitStatus("the problem", func(s wire.Status) bool { return strings.Contains(problems(s), "by way of SQL") })
			assert.Equal(t, standIn, slices.ContainsFunc(status.Nodes, standsIn))
			assert.NotContains(t, problems(status), "vanished")
			if !standIn {
				cutOff.Send(f.next()...)
				var statement wire.Statement
				linked.Request("POST", "/v1/series/s/statements", `{"period": "2024-03"}`).Expect(http.StatusCreated).Into(&statement)
				march := slices.DeleteFunc(f.ledger.Events(), func(e client.Event) bool { return e.Timestamp.Month() != time.March })
				assert.EqualValues(t, len(march), statement.Total.Count, "a statement waits for the node that is cut off")
			}

			link.Mend()
			linked.AwaitStatus("no problem", func(s wire.Status) bool { return len(s.Problems) == 0 })
			f.verify(cutOff)
		})
	}
}

func TestStandInHidesNoLossInTheDatabase(t *testing.T) {
	s := onBreakable(t)
	n := s.Start()
	kept := []client.Event{ev("noticed", "kept", "1", "2024-03-04"), ev("hidden", "kept", "1", "2024-03-04")}
	n.Save(kept...)
	backup := s.MySQLServer.Snapshot()
	n.Save(ev("noticed", "lost", "2", "2024-03-04"))
	s.MySQLServer.Rollback(backup)
	n.AwaitSeries("noticed", "the halt", func(s wire.Series) bool { return s.Halted != "" })
	backup = s.MySQLServer.Snapshot()
	sendSaved(t, n, ev("hidden", "lost", "2", "2024-03-04"))
	s.RedisServer.Stop()
	s.MySQLServer.Rollback(backup)

	// The stand-in passes the checkpoint that Redis has seen saved.
	waiting := ev("noticed", "waiting", "4", "2024-03-04")
	n.Send(waiting)
	for _, e := range ones("hidden", "later", 2, "2024-03-04", time.Second) {
		sendSaved(t, n, e)
	}
	n.AwaitStatus("the halt", func(s wire.Status) bool { return strings.Contains(problems(s), `"noticed": it is halted`) })
	assert.Equal(t, "1", n.Total("noticed").Sum, "a halted series stays halted")

	s.RedisServer.Start()
	n.AwaitSeries("hidden", "the halt", func(s wire.Series) bool { return s.Halted != "" })
	require.Zero(t, n.CLI("series", "resume", "--all").Code)
	n.AwaitDrained()
	n.Verify("noticed", plainSum, reference.NewLedger(kept[0], waiting))
	assert.Equal(t, "3", n.Total("hidden").Sum)
}
