package system_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
	"github.com/rollupd/rollupd/test/testenv"
)

// awaitMetrics waits until /metrics has each of these lines.
func awaitMetrics(t *testing.T, n *harness.Node, lines ...string) {
	t.Helper()
	testenv.Eventually(t, "the metrics", func() error {
		page := n.Get("/metrics").Expect(http.StatusOK).Body
		for _, line := range lines {
			if !strings.Contains(page, "\n"+line+"\n") {
				return fmt.Errorf("%q is not in:\n%s", line, page[max(strings.Index(page, "rollupd_"), 0):])
			}
		}
		return nil
	})
}

func TestDrainEndsOnlyWhenTheNodesDiskCanGo(t *testing.T) {
	s := onReal(t)
	n := s.Start("--role", "api")
	events := ones("s", "m", 50, "2024-03-04", time.Hour)
	n.Send(events...)

	stuck := n.CLI("drain", "--timeout", "1s")
	assert.Equal(t, 1, stuck.Code, "no node counts or saves yet")
	assert.Contains(t, stuck.Stderr, "50 events")
	refused := n.Post(`{"signCode": "s", "messageId": "refused", "value": 1}`)
	refused.Problem(http.StatusServiceUnavailable)
	assert.NotEmpty(t, refused.Header.Get("Retry-After"))
	n.Get("/readyz").Expect(http.StatusServiceUnavailable)

	other := s.Start()
	drained := n.CLI("drain")
	require.Zero(t, drained.Code, drained.Stderr)
	n.Kill()
	require.NoError(t, os.RemoveAll(n.DataDir))
	s.RedisServer.Wipe()
	awaitSum(t, other, "s", "50")
	assert.Equal(t, "50", s.Rows("s", "month")[0].Sum)
}

func TestCancelledDrainTakesEventsAgain(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		before, after := ev("s", "a", "1", "2024-03-04"), ev("s", "b", "2", "2024-03-04")
		n.Send(before)
		require.Zero(t, n.CLI("drain").Code)
		assert.Equal(t, "1", s.Rows("s", "month")[0].Sum)
		require.Zero(t, n.CLI("drain", "--cancel").Code)
		n.Get("/readyz").Expect(http.StatusOK)
		n.Save(after)
		n.Verify("s", plainSum, reference.NewLedger(before, after))
	})
}

func TestMetricsAccountForEveryEvent(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"transferFunction": "1 / value"}`)
		n.Save(ones("s", "m", 5, "2024-03-04", time.Hour)...)
		n.Save(ones("s", "m", 2, "2024-03-04", time.Hour)...)
		n.Save(ev("s", "divides by zero", "0", "2024-03-04"))
		n.Post(`[{"signCode": "s", "value": 1}]`).Expect(http.StatusUnprocessableEntity)
		require.Zero(t, n.CLI("reconcile").Code)
		awaitMetrics(t, n,
			"rollupd_events_accepted_total 8", "rollupd_events_counted_total 5",
			"rollupd_events_repeated_total 2", "rollupd_events_rejected_total 1",
			`rollupd_events_refused_total{reason="invalid"} 1`,
			"rollupd_backlog_events 0", "rollupd_unsaved_events 0", "rollupd_checkpoint_age_seconds 0", "rollupd_journal_bytes 0",
			"rollupd_live_workers 1", "rollupd_series 1", "rollupd_last_audit_differences 0",
			`rollupd_store_up{store="redis"} 1`, `rollupd_store_up{store="sql"} 1`)
		page := n.Get("/metrics").Body
		assert.Regexp(t, `\nrollupd_script_seconds_count [1-9]`, page)
		assert.Regexp(t, `\nrollupd_lag_seconds_count [1-9]`, page)
	})
}

func TestMetricsAndTheLogShowAnOutage(t *testing.T) {
	s := onReal(t)
	n := s.Start("--role", "api")
	n.Send(ones("hot", "m", 7, "2024-03-04", time.Hour)...)
	awaitMetrics(t, n, "rollupd_backlog_events 7", "rollupd_live_workers 0", `rollupd_hot_series_backlog_events{sign_code="hot"} 7`)

	before := len(n.Log())
	s.RedisServer.Kill()
	awaitMetrics(t, n, `rollupd_store_up{store="redis"} 0`, `rollupd_store_up{store="sql"} 1`)
	n.Send(ev("hot", "during", "1", "2024-03-04"))
	n.Get("/readyz").Expect(http.StatusOK)
	s.RedisServer.Start()
	awaitMetrics(t, n, `rollupd_store_up{store="redis"} 1`, "rollupd_backlog_events 8")
	log := n.Log()[before:]
	assert.Equal(t, 1, strings.Count(log, "store is down"), log)
	assert.Equal(t, 1, strings.Count(log, "store is back"), log)
}

func TestDataOfANewerReleaseIsRefusedAndLeftAlone(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		event := ev("s", "a", "1", "2024-03-04")
		n.Save(event)
		require.Zero(t, n.Terminate())
		assertRefused := func() {
			t.Helper()
			before := len(n.Log())
			n.Process.Start()
			assert.Equal(t, 1, n.Wait())
			assert.Contains(t, n.Log()[before:], "newer")
		}

		s.Exec("INSERT INTO schema_versions (version_id, is_applied) VALUES (9999, 1)")
		assertRefused()
		s.Exec("DELETE FROM schema_versions WHERE version_id = 9999")

		header := binary.LittleEndian.AppendUint32([]byte("rollupdJ"), 9999)
		header = binary.LittleEndian.AppendUint32(header, crc32.Checksum(header, crc32.MakeTable(crc32.Castagnoli)))
		segment := filepath.Join(n.DataDir, "journal", "0000000000000001-0000000000000000.journal")
		require.NoError(t, os.WriteFile(segment, header, 0o600))
		assertRefused()
		require.NoError(t, os.Remove(segment))

		n.Start()
		n.AwaitDrained()
		n.VerifyQueries("s", plainSum, reference.NewLedger(event))
	})
}
