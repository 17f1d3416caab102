package system_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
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

// xadd appends an event of 2024-03-04 whose value is also its id.
func xadd(s *harness.Stores, signCode, value string) string {
	return s.XAdd(signCode, "messageId", value, "value", value, "timestamp", "2024-03-04T12:00:00Z")
}

func TestStreamNeedsNoRegistrationAndOutlivesAFlush(t *testing.T) {
	for name, settings := range map[string][]string{
		"tracking":    nil,
		"no tracking": {"user default on nopass ~* &* +@all -client|tracking"},
	} {
		t.Run(name, func(t *testing.T) {
			s := onReal(t, settings...)
			xadd(s, "s", "1")
			xadd(s, "s", "2")
			n := s.Start()
			n.AwaitDrained()
			assert.Equal(t, "3", n.Total("s").Sum)

			s.RedisServer.Do("FLUSHALL")
			xadd(s, "s", "4")
			xadd(s, "s", "1")
			awaitSum(t, n, "s", "7")
			n.AwaitDrained()
			assert.Equal(t, map[string]string{"2024-03-04": "7"}, s.Hash("s", "day"))

			// With no event to prompt it, too.
			s.RedisServer.Do("FLUSHALL")
			testenv.Eventually(t, "the totals to return", func() error {
				return s.Redis.HGet(t.Context(), harness.Key("month", "s"), "2024-03").Err()
			})
			assert.Equal(t, map[string]string{"2024-03": "7"}, s.Hash("s", "month"))
		})
	}
}

func TestMalformedEntryIsSetAsideAndBlocksNothing(t *testing.T) {
	s := onReal(t)
	n := s.Start()
	xadd(s, "s", "1")
	malformed := [][]string{
		{"value", "5"},
		{"messageId", "no value"},
		{"messageId", "time", "value", "5", "timestamp", "soon"},
		{"messageId", "revision", "value", "5", "revision", "-1"},
		{"messageId", strings.Repeat("x", 256), "value", "5"},
		{"messageId", "wide", "value", "5", "note", strings.Repeat("x", 70<<10)},
		{"\xff\x00", "\xfe"},
		{"", ""},
	}
	for _, fields := range malformed {
		s.XAdd("s", fields...)
	}
	xadd(s, "s", "2")
	n.AwaitDrained()
	assert.Equal(t, "3", n.Total("s").Sum)
	rejects := n.Rejects("s")
	require.Len(t, rejects, len(malformed))
	for i, field := range []string{"messageId", "value", "timestamp", "revision", "messageId"} {
		assert.Contains(t, rejects[i].Error, field)
	}
	assert.EqualValues(t, len(malformed), n.Series("s").Rejected)
}

func TestKeyThatIsNoStreamIsNoSeries(t *testing.T) {
	s := onReal(t)
	n := s.Start()
	s.RedisServer.Do("LPUSH", harness.Key("stream", "list"), "text")
	xadd(s, "s", "1")
	status := n.AwaitStatus("drained", func(s wire.Status) bool { return s.Drained })
	assert.Equal(t, 1, status.Series)
	assert.Equal(t, "1", n.Total("s").Sum)
}

func TestSavedEntriesLeaveTheStream(t *testing.T) {
	s := onReal(t)
	n := s.Start("--namespace", "billing")
	const stream = "billing:stream:{s}"
	s.RedisServer.Do("XADD", stream, "*", "messageId", "x", "value", "5", "timestamp", "2024-03-04T12:00:00Z")
	n.Save(ones("s", "m", 10, "2024-03-04", 0)...)
	assert.Equal(t, "15", s.RedisServer.Do("HGET", "billing:day:{s}", "2024-03-04"))
	assert.Empty(t, s.RedisServer.Do("KEYS", "rollupd*"))
	testenv.Eventually(t, "the stream to be trimmed", func() error {
		if length := s.RedisServer.Do("XLEN", stream); length != int64(0) {
			return fmt.Errorf("it holds %v entries", length)
		}
		return nil
	})
}

func TestEntriesDeletedUnderAReaderAreReported(t *testing.T) {
	s := onReal(t)
	api, worker := s.Start("--role", "api"), s.Start("--role", "worker,reconciler")
	xadd(s, "known", "0")
	api.AwaitDrained()
	require.Zero(t, worker.Terminate())

	s.RedisServer.Do("XGROUP", "CREATE", harness.Key("stream", "new"), "rollupd", "0", "MKSTREAM")
	vanished := map[string]string{}
	for _, signCode := range []string{"known", "new"} {
		stream := harness.Key("stream", signCode)
		ids := []string{xadd(s, signCode, "1"), xadd(s, signCode, "2"), xadd(s, signCode, "4"), xadd(s, signCode, "8")}
		s.RedisServer.Do("XREADGROUP", "GROUP", "rollupd", "dead", "COUNT", 2, "STREAMS", stream, ">")
		s.RedisServer.Do("XDEL", stream, ids[0], ids[2])
		vanished[signCode] = ids[0]
	}
	status, err := api.Client.Status(t.Context())
	require.NoError(t, err)
	assert.Positive(t, status.Backlog)
	assert.False(t, status.Drained)

	worker.Start()
	api.AwaitCounted()
	assert.Equal(t, []string{"10", "10"}, []string{api.Total("known").Sum, api.Total("new").Sum})
	api.AwaitDrained()
	for signCode, id := range vanished {
		if rejects := api.Rejects(signCode); assert.Len(t, rejects, 1, signCode) {
			assert.Contains(t, rejects[0].Error, id)
		}
	}
}

func TestRefusedRequestCountsOnceWhenSentAgain(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		const body = `{"messageId": "m", "signCode": "s", "value": 5}`
		_, err := n.Client.Drain(t.Context())
		require.NoError(t, err)
		refusal := n.Post(body)
		refusal.Problem(http.StatusServiceUnavailable)
		assert.NotEmpty(t, refusal.Header.Get("Retry-After"))
		n.Get("/readyz").Expect(http.StatusServiceUnavailable)

		require.NoError(t, n.Client.CancelDrain(t.Context()))
		n.PostWait(body).Expect(http.StatusOK)
		assert.Equal(t, "5", n.Total("s").Sum)
		assert.Equal(t, "counted=1 duplicates=0 rejected=0 voided=0", counters(n.Series("s")))
	})
}

// TestInterruptionAtEveryStep follows a batch from the journal to SQL. Each
// round lets one more command about the series through than the round before,
// and loses that command's reply, until a round ends with no step left.
func TestInterruptionAtEveryStep(t *testing.T) {
	for _, store := range []string{"redis", "sql"} {
		for _, fault := range []string{"lost reply", "kill"} {
			t.Run(store+"/"+fault, func(t *testing.T) {
				s := onBreakable(t)
				observer := s.Start("--role", "api")
				proxy := map[string]func() *harness.Proxy{"redis": s.ProxyRedis, "sql": s.ProxySQL}[store]()
				n := s.Start()
				// Polls also name the series, so the rounds need an end.
				const mostSteps = 24
				step := int64(1)
				for ; step <= mostSteps; step++ {
					signCode := fmt.Sprintf("step-%02d", step)
					var commands atomic.Int64
					proxy.CutWhen(func(sent []byte) bool {
						ours := bytes.Contains(sent, []byte(signCode)) || commands.Load() > 0 && bytes.HasSuffix(sent, []byte("COMMIT"))
						cut := ours && commands.Add(1) == step
						if cut && fault == "kill" {
							n.Signal(syscall.SIGKILL)
						}
						return cut
					})
					events := ones(signCode, "m", 100, "2024-03-04", time.Second)
					// A kill can come before the reply, and then the sender tries again.
					_, sendErr := n.Client.Ingest(t.Context(), events, client.IngestOptions{})
					testenv.Eventually(t, "the cut or the end", func() error {
						if commands.Load() < step && (len(s.Rows(signCode, "month")) == 0 || s.RedisServer.Do("XLEN", harness.Key("stream", signCode)) != int64(0)) {
							return errors.New("the batch is on its way")
						}
						return nil
					})
					proxy.Mend()
					interrupted := commands.Load() >= step
					if interrupted && fault == "kill" {
						n.Crash()
					}
					if sendErr != nil {
						n.Send(events...)
					}
					n.AwaitDrained()
					observer.Verify(signCode, plainSum, reference.NewLedger(events...))
					if !interrupted {
						break
					}
				}
				assert.Greater(t, step, int64(3), "the proxy saw too few steps")
				observer.RequireCleanAudit()
			})
		}
	}
}
