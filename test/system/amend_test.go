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

func TestVoidPutsEveryStatisticRight(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		a, b, c := ev("s", "a", "1", "2024-03-04T10:00:00Z"), ev("s", "b", "9", "2024-03-04T10:30:00Z"), ev("s", "c", "4", "2024-03-04T11:00:00Z")
		n.Send(a, b, c)
		assert.Equal(t, wire.VoidReply{Voided: 1, NotFound: []string{"nobody"}}, n.Void("s", "b", "nobody"), "a void finds an event that was only just accepted")
		assert.Equal(t, "value=5 count=2 sum=5 min=1 max=4 avg=2.5 first=1 last=4", harness.Describe(n.Rollups("s", "").Buckets[0].Stats))

		n.AwaitDrained()
		assert.Equal(t, wire.VoidReply{Voided: 1, AlreadyVoided: 1}, n.Void("s", "b", "c"))
		n.AwaitDrained()
		n.Verify("s", plainSum, reference.NewLedger(a))

		d := ev("s", "d", "2", "2024-03-04T12:00:00Z")
		n.Save(d, b)
		assert.Equal(t, []string{"2024-03-04T00:00:00Z 3"}, bucketValues(n.Rollups("s", "")))

		loseRedis(n)
		n.Save(b, revised(c, 5))
		n.Verify("s", plainSum, reference.NewLedger(a, d))
		assert.EqualValues(t, 2, n.Series("s").Voided)

		n.Void("s", "a", "d")
		n.AwaitDrained()
		n.Verify("s", plainSum, reference.NewLedger())
		n.RequireCleanAudit()

		n.Request(http.MethodPost, "/v1/series/s/voids", `{"messageIds": [], "reason": "none"}`).Problem(http.StatusBadRequest)
		n.Request(http.MethodPost, "/v1/series/nobody/voids", `{"messageIds": ["a"], "reason": "none"}`).Problem(http.StatusNotFound)
	})
}

func TestHighestRevisionWinsInAnyOrder(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		copyOf := func(signCode string, revision int) client.Event {
			c := [][2]string{{"3", "2024-02-01"}, {"10", "2024-03-04"}, {"7", "2024-03-05"}}[revision]
			return revised(ev(signCode, "m", c[0], c[1]), uint64(revision))
		}
		orders := [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}}
		for turn := range 3 {
			for _, order := range orders {
				together := fmt.Sprint("together", order)
				n.Send(copyOf(fmt.Sprint("apart", order), order[turn]))
				n.Send(copyOf(together, order[0]), copyOf(together, order[1]), copyOf(together, order[2]))
			}
			n.AwaitDrained()
		}
		for _, order := range orders {
			for _, signCode := range []string{fmt.Sprint("apart", order), fmt.Sprint("together", order)} {
				assert.Equal(t, []string{"2024-03-05T00:00:00Z 7"}, bucketValues(n.Rollups(signCode, "")), signCode)
				n.Verify(signCode, plainSum, reference.NewLedger(copyOf(signCode, 2)))
			}
		}
		n.RequireCleanAudit()
	})
}

func TestCorrectionsHoldLongAfterTheWindow(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start("--dedup-window", "1s", "--max-ids", "1")
		originals := []client.Event{ev("s", "early", "1", "2024-03-04"), ev("s", "late", "2", "2024-03-04"), ev("s", "void", "4", "2024-03-04"), ev("s", "old void", "8", "2024-03-04")}
		early, late := revised(ev("s", "early", "10", "2024-04-04"), 1), revised(ev("s", "late", "20", "2023-01-01"), 1)
		n.Save(append(originals, early)...)
		n.Void("s", "void")
		probes := awaitForgotten(t, n, "s")

		n.Save(late)
		assert.Equal(t, wire.VoidReply{Voided: 1, AlreadyVoided: 1}, n.Void("s", "void", "old void"))
		ledger := reference.NewLedger(append(probes, early, late)...)
		for range 2 {
			// A revised or voided id stays taken, whatever timestamp it comes with.
			n.Send(ev("s", "early", "1", "2025-01-01"), ev("s", "void", "4", "2025-01-01"))
			n.Save(append(originals, early, late)...)
			n.Verify("s", plainSum, ledger)
			loseRedis(n)
		}
		n.RequireCleanAudit()
	})
}

func TestEventThatOverflowsItsBucketIsKeptForARetry(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"logicType": "product"}`)
		n.Save(ev("s", "a", "1e19", "2024-03-04"))
		reply := n.PostWait(`[{"messageId": "b", "signCode": "s", "value": 2, "timestamp": "2024-03-04T12:00:00Z"},
			{"messageId": "c", "signCode": "s", "value": 1e18, "timestamp": "2024-03-04T12:00:00Z", "note": "kept"}]`).Expect(http.StatusUnprocessableEntity).Ingested()
		assert.Equal(t, 1, reply.Accepted)
		require.Len(t, reply.Rejected, 1)
		assert.Equal(t, "1 c", fmt.Sprint(reply.Rejected[0].Index, " ", reply.Rejected[0].MessageID))
		n.AwaitDrained()

		loseRedis(n)
		rejects := n.Rejects("s")
		require.Len(t, rejects, 1)
		assert.Equal(t, "c", rejects[0].MessageID)
		assert.Contains(t, rejects[0].Error, "35")
		assert.Contains(t, string(rejects[0].Event), `"note":"kept"`)

		retry := func() wire.RetryReply {
			reply, err := n.Client.RetryRejects(t.Context(), "s")
			require.NoError(t, err)
			n.AwaitDrained()
			return reply
		}
		assert.Equal(t, wire.RetryReply{Retried: 1, Rejected: 1}, retry())
		assert.Len(t, n.Rejects("s"), 1)

		n.Void("s", "a")
		assert.Equal(t, wire.RetryReply{Retried: 1}, retry())
		assert.Equal(t, wire.RetryReply{}, retry())
		assert.Empty(t, n.Rejects("s"))
		assert.Equal(t, "2000000000000000000", harness.Text(n.Total("s").Value))
	})
}

func TestEventThatATransformCannotEvaluateIsKeptForARetry(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"transferFunction": "value / per"}`)
		events := []client.Event{ev("s", "good", "6", "2024-03-04", "per", 2), ev("s", "zero", "5", "2024-03-04", "per", 0), ev("s", "missing", "4", "2024-03-04")}
		result, err := n.Client.Ingest(t.Context(), events, client.IngestOptions{Wait: true})
		require.Error(t, err)
		require.Len(t, result.Rejected, 2)
		n.AwaitDrained()
		assert.Equal(t, "3", n.Total("s").Sum)
		rejects := n.Rejects("s")
		require.Len(t, rejects, 2)
		assert.Contains(t, rejects[0].Error, "zero")
		assert.Contains(t, rejects[1].Error, "per")

		n.Rebuild("s", `{"transferFunction": "(per ?? 0) == 0 ? value : value / per"}`)
		reply, err := n.Client.RetryRejects(t.Context(), "s", rejects[1].ID)
		require.NoError(t, err)
		assert.Equal(t, wire.RetryReply{Retried: 1}, reply)
		n.AwaitDrained()
		assert.Equal(t, "7", n.Total("s").Sum)
		assert.Equal(t, rejects[:1], n.Rejects("s"))
	})
}

func TestEveryFigureCanBeTracedToItsEvents(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"transferFunction": "value * 2", "groupBy": ["region"]}`)
		events := ones("s", "m", 60, "2024-03-04T00:00:00Z", time.Hour)
		n.Save(events[30:]...)
		n.Save(events[:30]...)
		n.Void("s", "m25")
		n.PostWait(`{"messageId": "m26", "signCode": "s", "value": 1.50, "timestamp": "2024-03-05T02:30:00.123456789Z",
			"revision": 2, "region": "eu", "big": 9007199254740993}`).Expect(http.StatusOK)

		list := func(q client.EventQuery) (found []wire.Event, ids []string) {
			for {
				page, err := n.Client.Events(t.Context(), "s", q)
				require.NoError(t, err)
				for _, e := range page.Events {
					found, ids = append(found, e), append(ids, e.MessageID)
				}
				q.Cursor = page.Next
				if q.Cursor == "" {
					return found, ids
				}
			}
		}
		check := func() {
			copies, _ := list(client.EventQuery{MessageIDs: []string{"m26"}})
			require.Len(t, copies, 2)
			assert.Equal(t, []string{"counted", "revised"}, []string{copies[0].State, copies[1].State})
			assert.Equal(t, []string{"1.5", "3"}, []string{harness.Text(copies[0].Value), harness.Text(copies[0].Counted)})
			assert.Equal(t, instant("2024-03-05T02:30:00.123456789Z"), copies[0].Timestamp.UTC())
			assert.Contains(t, string(copies[0].Fields), `"big":9007199254740993`)

			copies, _ = list(client.EventQuery{MessageIDs: []string{"m25", "nobody"}})
			require.Len(t, copies, 1)
			assert.Equal(t, []string{"voided", "sent by mistake"}, []string{copies[0].State, copies[0].VoidReason})

			want := []string{"m24", "m26", "m27", "m28", "m29", "m30", "m31"}
			_, ids := list(client.EventQuery{From: "2024-03-05", To: "2024-03-05T08:00:00Z", Order: "asc", Limit: 3})
			assert.Equal(t, want, ids)
			slices.Reverse(want)
			_, ids = list(client.EventQuery{From: "2024-03-05", To: "2024-03-05T08:00:00Z", Order: "desc", Limit: 3})
			assert.Equal(t, want, ids)
			_, ids = list(client.EventQuery{Filters: []string{"region:eu"}})
			assert.Equal(t, []string{"m26"}, ids)
		}
		check()
		n.AwaitDrained()
		check()

		export := n.Get("/v1/series/s/events?format=ndjson").Expect(http.StatusOK).Body
		n.Define("copy", `{"transferFunction": "value * 2"}`)
		n.PostWait(strings.ReplaceAll(export, `"signCode":"s"`, `"signCode":"copy"`)).Expect(http.StatusOK)
		assert.Equal(t, n.Rollups("s", "granularity=hour").Buckets, n.Rollups("copy", "granularity=hour").Buckets)
	})
}
