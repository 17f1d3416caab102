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
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
	"github.com/rollupd/rollupd/test/testenv"
)

func TestIntegerIdStandsForItsDigits(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		for _, id := range []string{`2882429806056571124`, `2882429806056571125`, `"2882429806056571124"`} {
			n.PostWait(`{"signCode": "s", "value": 1, "messageId": ` + id + `}`).Expect(http.StatusOK)
		}
		assert.Equal(t, "counted=2 duplicates=1 rejected=0 voided=0", counters(n.Series("s")))
	})
}

func TestNamesAreComparedByteForByte(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		signCodes := []string{"cafe", "Cafe", "café", "cafe\u0301", "cafe🐔", "cafe🔒", "cafe ", "cafe/rollups", "a+b %2F?#", "订单", "c*f[e]", "x'; --", strings.Repeat("é", 100)}
		for i, signCode := range signCodes {
			n.Send(ev(signCode, "m", fmt.Sprint(i+1), "2024-03-04"))
		}
		const uuid = "9b2f6c1e-0d4a-4b7e-8f3a-5c6d7e8f9a0b"
		ids := []string{"a", "A", "a ", " a", "á", "a\x00", "1", "01", "1.0", uuid, strings.ToUpper(uuid), strings.ReplaceAll(uuid, "-", ""), strings.Repeat("x", 255)}
		var events []client.Event
		for i, id := range ids {
			events = append(events, ev("ids", id, fmt.Sprint(i), "2024-03-04"))
		}
		n.Save(events...)

		for i, signCode := range signCodes {
			n.Verify(signCode, plainSum, reference.NewLedger(ev(signCode, "m", fmt.Sprint(i+1), "2024-03-04")))
		}
		// Equal timestamps, so first and last show the order of ids too.
		n.Verify("ids", plainSum, reference.NewLedger(events...))
		for _, id := range ids {
			found, err := n.Client.Events(t.Context(), "ids", client.EventQuery{MessageIDs: []string{id}})
			require.NoError(t, err)
			require.Len(t, found.Events, 1, id)
			assert.Equal(t, id, found.Events[0].MessageID)
		}
	})
}

func TestFirstCopyWinsWhateverARepeatHolds(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		def := reference.Definition{GroupBy: []string{"region"}}
		n.Define("s", def.JSON())
		a, b := ev("s", "a", "1", "2024-03-04", "region", "eu"), ev("s", "b", "2", "2024-03-04")
		n.Save(a)
		n.Save(ev("s", "a", "9", "2024-03-04", "region", "us"), b, b)
		assert.Equal(t, "counted=2 duplicates=2 rejected=0 voided=0", counters(n.Series("s")))
		assert.Equal(t, "3", n.Total("s").Sum)

		n.Crash()
		n.Save(ev("s", "a", "9", "2020-01-01"), ev("s", "b", "9", "2025-01-01"))
		n.Verify("s", def, reference.NewLedger(a, b))
	})
}

func TestRepeatWithoutATimestampIsDroppedAfterARestore(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		const body = `{"messageId": "a", "signCode": "s", "value": 1}`
		n.Post(body).Expect(http.StatusAccepted)
		n.AwaitDrained()
		loseRedis(n)
		n.PostWait(body).Expect(http.StatusOK)
		assert.Equal(t, "counted=1 duplicates=1 rejected=0 voided=0", counters(n.Series("s")))
	})
}

// awaitForgotten waits until a series has outlived its dedup window, which
// shows when an id counts again under a new timestamp. It gives both copies.
func awaitForgotten(t *testing.T, n *harness.Node, signCode string) (probes []client.Event) {
	t.Helper()
	probe := ev(signCode, "probe", "0", "2024-06-01")
	n.Save(probe)
	counted := n.Series(signCode).Counted
	again := probe
	testenv.Eventually(t, "the window to pass", func() error {
		loseRedis(n) // or the worker could take a minute to drop its filter
		again.Timestamp = again.Timestamp.Add(time.Second)
		_, err := n.Client.Ingest(t.Context(), []client.Event{again}, client.IngestOptions{Wait: true})
		if err == nil && n.Series(signCode).Counted == counted {
			err = fmt.Errorf("%s is still a repeat", probe.MessageID)
		}
		return err
	})
	again.MessageID += " again"
	return []client.Event{probe, again}
}

func TestBackfillCountsOnceAtAnyAge(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start("--dedup-window", "1s", "--max-ids", "1")
		today := ones("s", "today", 10, time.Now().Format(time.RFC3339), time.Second)
		history := ones("s", "old", 457, "2020-01-01T00:00:00Z", time.Hour)
		n.Save(today...)
		n.Save(history...)
		assert.Len(t, n.Rollups("s", "granularity=hour&to=2021-01").Buckets, 457)
		days := bucketValues(n.Rollups("s", "to=2021-01"))
		require.Len(t, days, 20)
		assert.Equal(t, []string{"2020-01-19T00:00:00Z 24", "2020-01-20T00:00:00Z 1"}, days[18:])
		assert.Equal(t, []string{"2020-01-01T00:00:00Z 457"}, bucketValues(n.Rollups("s", "granularity=month&to=2021-01")))

		ledger := reference.NewLedger(slices.Concat(today, history, awaitForgotten(t, n, "s"))...)
		n.Save(slices.Concat(history, today)...)
		n.Verify("s", plainSum, ledger)

		// After a restart too, and beside new events of the same old hours.
		n.Crash()
		fresh := ones("s", "new", 50, "2020-01-01T00:00:00Z", time.Hour)
		ledger.Add(fresh...)
		n.Save(slices.Concat(history, fresh)...)
		n.Verify("s", plainSum, ledger)
	})
}

func TestIdsThatDoNotFitInRedisAreStillKnown(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start("--max-ids", "1000")
		events := ones("s", "m", 12000, "2024-03-04T00:00:00Z", time.Second)
		for batch := range slices.Chunk(events, 3000) {
			n.Save(batch...)
		}
		// A repeat is dropped even under another timestamp.
		n.Send(events...)
		n.Save(ones("s", "m", 12000, "2025-03-04T00:00:00Z", time.Second)...)
		assert.Equal(t, "counted=12000 duplicates=24000 rejected=0 voided=0", counters(n.Series("s")))
		n.Verify("s", plainSum, reference.NewLedger(events...))
	})
}

func TestLateEventAddsToABucketThatLeftRedis(t *testing.T) {
	s := onReal(t)
	n := s.Start("--redis-retention", "1s")
	ledger := reference.NewLedger()
	for _, e := range []client.Event{ev("s", "a", "5", "2024-03-04T10:30:00Z"), ev("s", "b", "2", "2024-03-04T10:10:00Z"), ev("s", "c", "9", "2024-03-04T11:00:00Z")} {
		n.Save(e)
		ledger.Add(e)
		n.VerifyQueries("s", plainSum, ledger)
		testenv.Eventually(t, "the buckets to leave Redis", func() error {
			if held := len(s.Hash("s", "hour")) + len(s.Hash("s", "day")) + len(s.Hash("s", "month")); held > 0 {
				return fmt.Errorf("%d are left", held)
			}
			return nil
		})
		n.VerifyQueries("s", plainSum, ledger)
	}
	assert.Equal(t, []harness.Row{{Label: "2024-03-04", Count: 3, Value: "16", Sum: "16", Min: "2", Max: "9"}}, s.Rows("s", "day"))
	n.RequireCleanAudit()
}
