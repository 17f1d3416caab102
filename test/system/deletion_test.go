package system_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/harness"
)

func deleteSeries(n *harness.Node, signCode string) harness.Reply {
	return n.Request(http.MethodDelete, harness.SeriesPath(signCode), "")
}

func TestDeletionReachesASeriesWhoseFirstEventsAreOnTheirWay(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		sender := s.Start()
		deleter := sender
		if !s.IsEmbedded() {
			deleter = s.Start()
		}
		for round := range 6 {
			// The second time, the series exists only as a deletion.
			signCode := fmt.Sprint("s", round/2)
			events := ones(signCode, "e", 100, "2024-10-01", time.Second)
			sender.Send(events...)
			deleteSeries(deleter, signCode).Expect(http.StatusNoContent)
			for i := range events {
				events[i].Value = "2"
			}
			sender.Save(events...)
			assert.Equal(t, "200", sender.Total(signCode).Sum)
			deleteSeries(deleter, signCode).Expect(http.StatusNoContent)
		}
		deleteSeries(deleter, "s0").Problem(http.StatusNotFound)
		deleteSeries(deleter, "never").Problem(http.StatusNotFound)
	})
}

func TestDeletionTakesOnlyTheEntriesBeforeItWhateverTheirIds(t *testing.T) {
	s := onReal(t)
	n := s.Start()
	add := func(at time.Time, id, value string) {
		t.Helper()
		entry := &redis.XAddArgs{Stream: harness.Key("stream", "s"), ID: fmt.Sprint(at.UnixMilli(), "-0"), Values: []string{"messageId", id, "value", value}}
		require.NoError(t, s.Redis.XAdd(t.Context(), entry).Err())
	}
	n.Define("s", `{"slice": "1m"}`)
	add(instant("2024-10-01"), "a", "1")
	deleteSeries(n, "s").Expect(http.StatusNoContent)
	add(instant("2024-10-02"), "a", "2")
	n.Crash() // ends the slice that the first entry began
	awaitSum(t, n, "s", "2")
	n.AwaitDrained()

	loseRedis(n)
	add(instant("2024-09-01"), "b", "4")
	awaitSum(t, n, "s", "6")

	add(time.Now().Add(30*time.Minute), "ahead", "8")
	deleteSeries(n, "s").Expect(http.StatusNoContent)
	n.Save(ev("s", "c", "16", "2024-10-03"))
	assert.Equal(t, "16", n.Total("s").Sum)
}
