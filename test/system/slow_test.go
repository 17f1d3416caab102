package system_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

// stalled starts a request, and reads none of its body.
func stalled(t *testing.T, n *harness.Node, path string) io.Reader {
	reply, err := (&http.Client{Timeout: time.Minute}).Get(n.URL + path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = reply.Body.Close() })
	require.Equal(t, http.StatusOK, reply.StatusCode)
	return reply.Body
}

func countLines(body io.Reader) (lines int, _ error) {
	scanner := bufio.NewScanner(body)
	for scanner.Scan() {
		lines++
	}
	return lines, scanner.Err()
}

func TestSlowClientsHoldNothingThatOthersNeed(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"groupBy": ["customer"]}`)
		// Each reply is more than the sockets between can hold.
		const count = 6000
		events := ones("s", "m", count, "2024-03-04T00:00:00Z", time.Second)
		for i := range events {
			events[i].Fields = map[string]any{"customer": fmt.Sprint(i, strings.Repeat("x", 2000))}
		}
		n.Save(events...)
		var exports []io.Reader
		for range 9 {
			exports = append(exports, stalled(t, n, "/v1/series/s/events?format=ndjson"), stalled(t, n, "/v1/series/s/rollups?format=ndjson&groupBy=customer"))
		}
		testenv.Eventually(t, "no snapshot to be open", func() (err error) {
			var open int
			if s.IsEmbedded() {
				err = s.SQL.QueryRow("PRAGMA wal_checkpoint(TRUNCATE)").Scan(&open, new(int), new(int))
			} else {
				err = s.SQL.QueryRow("SELECT COUNT(*) FROM information_schema.innodb_trx JOIN information_schema.processlist ON id = trx_mysql_thread_id WHERE db = DATABASE()").Scan(&open)
			}
			if err == nil && open > 0 {
				err = fmt.Errorf("%d are", open)
			}
			return err
		})

		n.Save(ev("new", "a", "1", "2024-03-04"), ev("s", "later", "1", "2024-03-04"))
		assert.Equal(t, 1, n.Void("s", "m5999").Voided)
		assert.Len(t, n.Rollups("s", "groupBy=customer&top=1").Buckets, 2)
		for _, export := range exports[:2] {
			lines, err := countLines(export)
			require.NoError(t, err)
			assert.Equal(t, count, lines, "an export is as of its start")
		}
	})
}

func TestAuditDuringARedisOutageFindsNoDifferences(t *testing.T) {
	s := onReal(t)
	n := s.Start()
	n.Save(ev("s", "a", "1", "2024-03-04"))
	s.RedisServer.Kill()
	report := n.Audit(wire.ReconcileRequest{})
	assert.Empty(t, report.Differences)
	assert.EqualValues(t, 1, report.Events)
}
