package system_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

// startCapped runs a node that dies if it takes more than 1 GiB of memory. A
// given binary may have the race detector, which needs far more.
func startCapped(t *testing.T, flags ...string) *harness.Node {
	n := harness.Embedded(t).NewNode(flags...)
	if os.Getenv("ROLLUPD_TEST_BINARY") == "" {
		n.Args = append([]string{"sh", "-c", `ulimit -d 1048576 && exec "$0" "$@"`}, n.Args...)
	}
	n.Start()
	return n
}

// listOf joins n items, each of which is format with its number.
func listOf(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func TestEachLimitTakesItsMostAndRefusesOneMore(t *testing.T) {
	t.Parallel()
	n := startCapped(t)
	n.Save(ev("s", "first", "1", "2024-10-11"))
	x := func(size int) string { return strings.Repeat("x", size) }
	const head = `{"messageId":"m","signCode":"s","value":1,`
	post := func(members string) harness.Reply { return n.Post(head + members + "}") }
	definitions := 0
	define := func(format string, args ...any) harness.Reply {
		definitions++
		return n.Request("PUT", fmt.Sprint("/v1/series/defined", definitions), fmt.Sprintf(format, args...))
	}

	for _, c := range []struct {
		name          string
		most, refusal int
		send          func(size int) harness.Reply
	}{
		{"bytes of an event", 64 << 10, 422, func(size int) harness.Reply { return post(`"f":"` + x(size-len(head)-len(`"f":""}`)) + `"`) }},
		{"members of an event", 1024, 422, func(size int) harness.Reply { return post(listOf(size-3, `"f%d":1`)) }},
		{"depth of an event", 32, 422, func(size int) harness.Reply {
			return post(`"f":` + strings.Repeat("[", size-1) + strings.Repeat("]", size-1))
		}},
		{"messageId", 255, 422, func(size int) harness.Reply {
			return n.Post(`{"signCode":"s","value":1,"messageId":"` + x(size) + `"}`)
		}},
		{"signCode", 200, 422, func(size int) harness.Reply { return n.Post(eventsOf("m", x(size))) }},
		{"digits of a value", 20, 422, func(size int) harness.Reply {
			return n.PostWait(fmt.Sprintf(`{"signCode":"s","messageId":"v%d","value":%s}`, size, strings.Repeat("9", size)))
		}},
		{"bytes of a group", 2048, 422, func(size int) harness.Reply {
			n.Define("grouped", `{"groupBy":["g"]}`)
			return n.PostWait(fmt.Sprintf(`{"signCode":"grouped","messageId":%d,"value":1,"g":%q}`, size, x(size-len(`{"g":""}`))))
		}},
		{"groupBy fields", 8, 400, func(size int) harness.Reply { return define(`{"groupBy":[%s]}`, listOf(size, `"f%d"`)) }},
		{"field name", 200, 400, func(size int) harness.Reply { return define(`{"groupBy":[%q]}`, x(size)) }},
		{"title", 500, 400, func(size int) harness.Reply { return define(`{"title":%q}`, x(size)) }},
		{"slice", 60, 400, func(size int) harness.Reply { return define(`{"slice":"%ds"}`, size) }},
		{"timeShift", 366 * 24, 400, func(size int) harness.Reply { return define(`{"timeShift":"-%dh"}`, size) }},
		{"dedupWindow", 3660 * 24, 400, func(size int) harness.Reply { return define(`{"dedupWindow":"%dh"}`, size) }},
		{"bytes of a transform", 4096, 400, func(size int) harness.Reply { return define(`{"transferFunction":%q}`, x(size)) }},
		{"bytes of another body", 4 << 20, 413, func(size int) harness.Reply { return define("{%s}", strings.Repeat(" ", size-2)) }},
		{"ids to void", 10_000, 400, func(size int) harness.Reply {
			return n.Request("POST", "/v1/series/s/voids", `{"reason":"r","messageIds":[`+listOf(size, `"%d"`)+"]}")
		}},
		{"reason of a void", 1000, 400, func(size int) harness.Reply {
			return n.Request("POST", "/v1/series/s/voids", `{"reason":"`+x(size)+`","messageIds":["first"]}`)
		}},
		{"top", 100, 400, func(size int) harness.Reply {
			return n.Get(fmt.Sprint("/v1/series/grouped/rollups?groupBy=g&top=", size))
		}},
		{"page of series", 10_000, 400, func(size int) harness.Reply { return n.Get(fmt.Sprint("/v1/series?limit=", size)) }},
		{"page of events", 10_000, 400, func(size int) harness.Reply { return n.Get(fmt.Sprint("/v1/series/s/events?limit=", size)) }},
		{"page of rejects", 10_000, 400, func(size int) harness.Reply { return n.Get(fmt.Sprint("/v1/series/s/rejects?limit=", size)) }},
	} {
		assert.Less(t, c.send(c.most).Status, 300, c.name)
		reply := c.send(c.most + 1)
		assert.Equal(t, c.refusal, reply.Status, "%s: %.300s", c.name, reply.Body)
	}
}

func TestInputFarPastALimitIsRefusedInBoundedMemory(t *testing.T) {
	t.Parallel()
	n := startCapped(t)
	n.Define("s", `{"groupBy": ["g"]}`)
	n.Save(ev("s", "first", "1", "2024-10-11"))
	const most = 32<<20 - 100
	const head = `{"messageId":"m","signCode":"s",`
	refused := func(name string, reply harness.Reply) {
		assert.Contains(t, []int{400, 413, 422, 431}, reply.Status, "%s: %.300s", name, reply.Body)
		assert.Less(t, len(reply.Body), 4<<10, "%s: the refusal repeats its input", name)
	}
	refused("a long body", n.Post(strings.Repeat(" ", 33<<20)))
	refused("4 GiB in gzip", n.Post(strings.Repeat(gzipped(t, strings.Repeat(" ", 4<<20)), 1024), "Content-Encoding", "gzip"))
	refused("nesting", n.Post(head+`"value":1,"f":`+strings.Repeat("[", most)))
	refused("members", n.Post(head+`"value":1,`+listOf(2_000_000, `"f%d":1`)+"}"))
	refused("digits", n.Post(head+`"value":`+strings.Repeat("9", most)+"}"))
	refused("an exponent", n.PostWait(head+`"value":1e999999999}`))
	refused("bad events", n.Post(strings.Repeat("{}\n", most/3)))
	refused("headers", n.Post(head+`"value":1}`, "X-Long", strings.Repeat("x", 300<<10)))
	refused("parentheses", n.Request("PUT", "/v1/series/t", fmt.Sprintf(`{"transferFunction":"%s1%s"}`, strings.Repeat("(", 1<<20), strings.Repeat(")", 1<<20))))
	refused("operands", n.Request("PUT", "/v1/series/t", `{"transferFunction":"`+strings.Repeat("1+", 2000)+`1"}`))
	refused("voids", n.Request("POST", "/v1/series/s/voids", `{"reason":"r","messageIds":[`+listOf(400_000, `"%d"`)+"]}"))
	refused("a plug-in", n.Request("PUT", "/v1/plugins/p", strings.Repeat("\x00", 33<<20)))

	// Two million empty hours: a page or a refusal, but never all at once.
	filled := n.Get("/v1/series/s/rollups?granularity=hour&fill=true&from=1800-01-01&to=2030-01-01")
	assert.True(t, filled.Status == 400 || strings.Contains(filled.Body, `"next"`), "%d %.300s", filled.Status, filled.Body)
	assert.LessOrEqual(t, strings.Count(filled.Body, `"start"`), 50_000)
	assert.Equal(t, "1", n.Total("s").Sum)
}

func TestManyLargestBodiesAtOnceStayInBoundedMemory(t *testing.T) {
	t.Parallel()
	n := startCapped(t)
	body := gzipped(t, eventsOf("m", "s")+strings.Repeat(" ", 31<<20))
	var senders sync.WaitGroup
	for range 64 { // 2 GiB once inflated
		senders.Go(func() {
			reply := n.Post(body, "Content-Encoding", "gzip")
			assert.True(t, reply.Status == 202 || reply.Status == 503 && reply.Header.Get("Retry-After") != "", reply.Body)
		})
	}
	senders.Wait()
	n.Post(body, "Content-Encoding", "gzip").Expect(202)
	n.AwaitDrained()
	assert.Equal(t, "1", n.Total("s").Sum)
}

func TestSeriesLimitRefusesOnlyNewSeries(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start("--max-series", "2")
	reply := n.Post(eventsOf("a", "one", "two", "three")).Expect(422).Ingested()
	require.Len(t, reply.Rejected, 1)
	assert.Contains(t, reply.Rejected[0].Error, "--max-series")
	n.AwaitDrained()
	n.Request("PUT", "/v1/series/three", "{}").Problem(400)
	n.Post(eventsOf("b", "one", "two")).Expect(202)
	require.NoError(t, n.Client.DeleteSeries(t.Context(), "one"))
	n.Post(eventsOf("c", "three")).Expect(202)
}

func TestClientThatNeverFinishesItsHeadersIsDropped(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start()
	conn, err := net.Dial("tcp", n.Addr)
	require.NoError(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "POST /v1/events HTTP/1.1\r\nHost: localhost\r\n")
	n.Post(eventsOf("a", "s")).Expect(http.StatusAccepted)
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(testenv.Patience)))
	_, err = io.ReadAll(conn)
	assert.NoError(t, err, "the server should have closed the connection")
}
