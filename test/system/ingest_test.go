package system_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
)

func TestOneAndFiveMakeSixEverywhere(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start("--timezone", "Asia/Shanghai")
		send := func() {
			n.Post(`[{"messageId": "a", "signCode": "orders", "value": 1, "timestamp": 1728658311693},
				{"messageId": "b", "signCode": "orders", "value": 5, "timestamp": 1728658312693}]`).Expect(http.StatusAccepted)
			if !s.IsEmbedded() {
				s.XAdd("orders", "messageId", "a", "value", "1", "timestamp", "1728658311693")
				s.XAdd("orders", "messageId", "b", "value", "5", "timestamp", "1728658312693")
			}
		}
		check := func() {
			n.AwaitDrained()
			for granularity, bucket := range map[string]struct{ label, start string }{
				"hour":  {"2024-10-11T22+08:00", "2024-10-11T22:00:00+08:00"},
				"day":   {"2024-10-11", "2024-10-11T00:00:00+08:00"},
				"month": {"2024-10", "2024-10-01T00:00:00+08:00"},
			} {
				assert.Equal(t, []string{bucket.start + " 6"}, bucketValues(n.Rollups("orders", "granularity="+granularity)))
				assert.Equal(t, []harness.Row{{Label: bucket.label, Count: 2, Value: "6", Sum: "6", Min: "1", Max: "5"}}, s.Rows("orders", granularity))
				if !s.IsEmbedded() {
					assert.Equal(t, map[string]string{bucket.label: "6"}, s.Hash("orders", granularity))
				}
			}
		}
		send()
		send()
		check()
		const stats = `"value": "6", "count": 2, "sum": "6", "min": "1", "max": "5", "avg": "3", "first": "1", "last": "5"`
		assert.JSONEq(t, `{"signCode": "orders", "granularity": "day", "timezone": "Asia/Shanghai", "logicType": "sum",
			"buckets": [{"start": "2024-10-11T00:00:00+08:00", "end": "2024-10-12T00:00:00+08:00", `+stats+`}], "total": {`+stats+`}}`,
			n.Get("/v1/series/orders/rollups").Body)

		var start string
		require.NoError(t, s.SQL.QueryRow("SELECT CAST(bucket_start AS CHAR) FROM rollups WHERE granularity = 'hour'").Scan(&start))
		assert.Regexp(t, `^2024-10-11[ T]14:00:00`, start, "bucket_start is in UTC")

		n.Crash()
		check()
		send()
		check()
	})
}

func TestAcceptedEventsSurviveAKillRightAfterTheReply(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		for i := range 4 {
			n.Send(ones("s", fmt.Sprint(i, "-"), 50, "2024-03-04", 0)...)
			n.Crash()
		}
		n.AwaitDrained()
		assert.Equal(t, "200", n.Total("s").Sum)
		n.RequireCleanAudit()
	})
}

func gzipped(t *testing.T, text string) string {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

func TestEveryBodyFormatCounts(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		object := func(id string) string { return `{"messageId": "` + id + `", "signCode": "s", "value": 1}` }
		sent := 0
		for _, c := range []struct {
			body    string
			events  int
			headers []string
		}{
			{object("a"), 1, nil},
			{"[" + object("b") + ",\n" + object("c") + "]", 2, nil},
			{object("d") + "\n" + object("e") + "\n", 2, []string{"Content-Type", "application/x-ndjson"}},
			{object("f") + "\r\n\r\n" + object("g"), 2, []string{"Content-Type", "application/x-ndjson"}},
			{object("h"), 1, []string{"Content-Type", "application/x-www-form-urlencoded"}}, // curl -d
			{gzipped(t, object("i")+"\n"+object("j")), 2, []string{"Content-Encoding", "gzip"}},
			{"[]", 0, nil},
		} {
			assert.Equal(t, wire.IngestReply{Accepted: c.events}, n.PostWait(c.body, c.headers...).Expect(http.StatusOK).Ingested())
			sent += c.events
			assert.EqualValues(t, sent, n.Total("s").Count, "queries show the events once ?wait=true has answered")
		}
	})
}

func TestEveryTimestampFormNamesTheSameInstant(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start("--timezone", "Asia/Shanghai")
		forms := []string{`1728658311`, `1728658311693`, `1728658311693000`, `1728658311693000000`, `"1728658311693"`,
			`"2024-10-11T14:51:51Z"`, `"2024-10-11T09:51:51.693-05:00"`, `"2024-10-11T22:51:51"`}
		for i, form := range forms {
			n.PostWait(fmt.Sprintf(`{"messageId": %d, "signCode": "s", "value": 1, "timestamp": %s}`, i, form)).Expect(http.StatusOK)
		}
		assert.Equal(t, []string{"2024-10-11T22:00:00+08:00 8"}, bucketValues(n.Rollups("s", "granularity=hour")))
	})
}

func TestBadEventIsNamedAndItsNeighboursAreKept(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"timezone": "Europe/Berlin"}`)
		const head = `{"messageId": "bad", "signCode": "s", `
		cases := []struct{ field, event string }{
			{"messageId", `{"signCode": "s", "value": 1}`},
			{"messageId", `{"messageId": "", "signCode": "s", "value": 1}`},
			{"messageId", `{"messageId": true, "signCode": "s", "value": 1}`},
			{"messageId", `{"messageId": "` + strings.Repeat("x", 256) + `", "signCode": "s", "value": 1}`},
			{"signCode", `{"messageId": "bad", "value": 1}`},
			{"signCode", `{"messageId": "bad", "signCode": "a{b}", "value": 1}`},
			{"signCode", `{"messageId": "bad", "signCode": "a\nb", "value": 1}`},
			{"signCode", `{"messageId": "bad", "signCode": "` + strings.Repeat("x", 201) + `", "value": 1}`},
			{"value", head + `"timestamp": 1728658311}`},
			{"value", head + `"value": null}`},
			{"value", head + `"value": ""}`},
			{"value", head + `"value": "1,5"}`},
			{"value", head + `"value": [1]}`},
			{"value", head + `"value": 1e20}`},
			{"value", head + `"value": 1e999999999}`},
			{"timestamp", head + `"value": 1, "timestamp": "yesterday"}`},
			{"timestamp", head + `"value": 1, "timestamp": 5}`},
			{"timestamp", head + `"value": 1, "timestamp": "1799-12-31T00:00:00Z"}`},
			{"timestamp", head + `"value": 1, "timestamp": "2200-01-01T00:00:00Z"}`},
			{"timestamp", head + `"value": 1, "timestamp": "2024-03-31T02:30:00"}`},
			{"timestamp", head + `"value": 1, "timestamp": "2024-10-27T02:30:00"}`},
			{"revision", head + `"value": 1, "revision": -1}`},
			{"revision", head + `"value": 1, "revision": 1.5}`},
			{"logicType", head + `"value": 1, "logicType": "median"}`},
			{"logicType", head + `"value": 1, "logicType": "max"}`},
			{"transferFunction", head + `"value": 1, "transferFunction": "value +"}`},
			{"", head + `"value": 1, "note": "` + strings.Repeat("x", 64<<10) + `"}`},
			{"", `7`},
		}
		for i, c := range cases {
			body := fmt.Sprintf(`[{"messageId": "a%d", "signCode": "s", "value": 1}, %s, {"messageId": "b%[1]d", "signCode": "s", "value": 1}]`, i, c.event)
			reply := n.PostWait(body)
			if !assert.Equal(t, http.StatusUnprocessableEntity, reply.Status, "%.100s", c.event) {
				continue
			}
			result := reply.Ingested()
			assert.Equal(t, 2, result.Accepted, "%.100s", c.event)
			require.Len(t, result.Rejected, 1, "%.100s", c.event)
			assert.Equal(t, 1, result.Rejected[0].Index)
			assert.NotEmpty(t, result.Rejected[0].Error)
			if c.field != "" {
				assert.Equal(t, c.field, result.Rejected[0].Field, "%.100s: %s", c.event, result.Rejected[0].Error)
			}
		}
		n.AwaitDrained()
		assert.Equal(t, fmt.Sprint(2*len(cases)), n.Total("s").Sum)
	})
}

func TestNotANumberIsRejected(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		values := []string{"2", "NaN", "Inf", "-Infinity", "3"}
		var lines []string
		for i, value := range values {
			lines = append(lines, fmt.Sprintf(`{"messageId": "m%d", "signCode": "http", "value": %q}`, i, value))
		}
		reply := n.Post(strings.Join(lines, "\n")).Expect(http.StatusUnprocessableEntity).Ingested()
		assert.Equal(t, 2, reply.Accepted)
		require.Len(t, reply.Rejected, 3)
		for i, rejection := range reply.Rejected {
			assert.Equal(t, i+1, rejection.Index)
			assert.Equal(t, fmt.Sprint("m", i+1), rejection.MessageID)
			assert.Contains(t, rejection.Error, values[i+1])
		}
		n.AwaitDrained()
		assert.Equal(t, "5", n.Total("http").Sum)

		if s.IsEmbedded() {
			return
		}
		for i, value := range values {
			s.XAdd("stream", "messageId", fmt.Sprint("m", i), "value", value)
		}
		n.AwaitDrained()
		assert.Equal(t, "5", n.Total("stream").Sum)
		rejects := n.Rejects("stream")
		require.Len(t, rejects, 3)
		for i, reject := range rejects {
			assert.Equal(t, fmt.Sprint("m", i+1), reject.MessageID)
			assert.Contains(t, reject.Error, values[i+1])
		}
	})
}

func TestUnreadableBodyKeepsNothing(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		var lines strings.Builder
		for i := range 1000 {
			fmt.Fprintf(&lines, `{"messageId": "m%d", "signCode": "cut", "value": 1}`+"\n", i)
		}
		packed := gzipped(t, lines.String())
		// The last two cuts lose only the checksum, after every event has been read.
		for _, length := range []int{5, len(packed) / 2, len(packed) - 8, len(packed) - 1} {
			n.Post(packed[:length], "Content-Encoding", "gzip").Problem(http.StatusBadRequest)
		}
		const good = `{"messageId": "m", "signCode": "cut", "value": 1}`
		for _, body := range []string{"", "hello", "[" + good, "[" + good + `, {"messageId": "n`} {
			n.Post(body).Problem(http.StatusBadRequest)
		}

		const limit = 32 << 20
		padded := func(event string, size int) string { return event + strings.Repeat(" ", size-len(event)) }
		n.Post(gzipped(t, padded(good, limit+1)), "Content-Encoding", "gzip").Problem(http.StatusRequestEntityTooLarge)
		n.Post(gzipped(t, padded(`{"messageId": "m", "signCode": "whole", "value": 1}`, limit)), "Content-Encoding", "gzip").Expect(http.StatusAccepted)

		n.AwaitDrained()
		n.Get("/v1/series/cut").Problem(http.StatusNotFound)
		assert.Equal(t, "1", n.Total("whole").Sum)
	})
}

func TestRateLimitSlowsOnlyItsOwnSeries(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("limited", `{"rateLimit": 0.01}`)
		accepted := 0
		var reply harness.Reply
		for ; accepted < 100; accepted++ {
			reply = n.Post(fmt.Sprintf(`{"messageId": %d, "signCode": "limited", "value": 1}`, accepted))
			if reply.Status != http.StatusAccepted {
				break
			}
		}
		reply.Problem(http.StatusTooManyRequests)
		assert.NotEmpty(t, reply.Header.Get("Retry-After"))
		n.Save(ones("free", "m", 500, "2024-03-04", 0)...)
		assert.EqualValues(t, accepted, n.Total("limited").Count)
	})
}

func TestWrongSettingStopsTheStartWithOneLine(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ flag, value, names string }{
		{"--timezone", "Mars/Olympus", "Mars/Olympus"},
		{"--timezone", "Local", "Local"},
		{"--role", "boss", "boss"},
		{"--dedup-window", "soon", "soon"},
		{"--audit-cron", "at night", "audit-cron"},
		{"--audit-cron", "CRON_TZ=UTC", "audit-cron"},
		{"--namespace", "a{b}", "namespace"},
		{"--redis", "ftp://user:secret@127.0.0.1", "redis"},
		{"--mysql", "user:secret@nonsense", "mysql"},
		{"--no-such-flag", "1", "no-such-flag"},
	} {
		result := harness.Run(t, nil, "serve", "--listen", "127.0.0.1:0", c.flag, c.value)
		assert.Equal(t, 2, result.Code, "%s %s: %s", c.flag, c.value, result.Stderr)
		assert.Contains(t, result.Stderr, c.names)
		assert.NotContains(t, result.Stderr, "secret")
		assert.Equal(t, 1, strings.Count(result.Stderr, "\n"), result.Stderr)
	}
}
