package system_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
	"github.com/rollupd/rollupd/test/testenv"
)

// oneEach makes an event for each of the series s0, s1, ….
func oneEach(series int) (events []client.Event) {
	for i := range series {
		events = append(events, ev("s"+strconv.Itoa(i), "a", "1", "2024-03-04"))
	}
	return events
}

// No stream changes and no server restarts here, so only the slow sweep can see it.
func TestSweepRestoresIdleSeriesThatRedisHasLostOrPutBack(t *testing.T) {
	s := onReal(t)
	n := s.Start()
	n.Save(oneEach(300)...)
	older := map[string]string{}
	for _, kind := range []string{"state", "ids", "hour", "day", "month"} {
		older[kind] = s.Redis.Dump(t.Context(), harness.Key(kind, "s98")).Val()
	}
	n.Save(ev("s98", "b", "2", "2024-03-04"))

	atOnce := s.Redis.TxPipeline()
	for kind, dump := range older {
		atOnce.RestoreReplace(t.Context(), harness.Key(kind, "s98"), 0, dump)
	}
	atOnce.Del(t.Context(), harness.Key("day", "s99"))
	_, err := atOnce.Exec(t.Context())
	require.NoError(t, err)
	testenv.Eventually(t, "both series to be restored", func() error {
		if sums := s.Hash("s98", "day")["2024-03-04"] + " " + s.Hash("s99", "day")["2024-03-04"]; sums != "3 1" {
			return fmt.Errorf("their sums are %q", sums)
		}
		return nil
	})
}

func TestSmallLedgerBlocksAreMergedWhoeverSavedThem(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		events := ones("s", "e", 12, "2024-03-04", time.Minute)
		for _, e := range events {
			_, err := n.Client.Ingest(t.Context(), []client.Event{e}, client.IngestOptions{Wait: true})
			require.NoError(t, err)
			n.Get("/v1/series/s/events").Expect(200) // saves first
		}
		n.Crash()
		testenv.Eventually(t, "the blocks to be merged", func() error {
			var blocks int
			if err := s.SQL.QueryRow("SELECT COUNT(*) FROM ledger").Scan(&blocks); err != nil || blocks > 1 {
				return fmt.Errorf("%d blocks: %w", blocks, err)
			}
			return nil
		})
		n.Verify("s", plainSum, reference.NewLedger(events...))
	})
}

func TestCheckpointAddsToTheLastBucketUnderAnyShift(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		shifts := []string{"0s", "30h", "-30h"}
		for _, shift := range shifts {
			n.Define(shift, `{"timeShift": "`+shift+`"}`)
		}
		for _, id := range []string{"a", "b"} {
			var events []client.Event
			for _, shift := range shifts {
				events = append(events, ev(shift, id, "1", "2024-03-04T10:00:00Z"))
			}
			n.Save(events...)
		}
		for _, shift := range shifts {
			require.EqualValues(t, 2, s.Rows(shift, "hour")[0].Count, shift)
		}
	})
}

func TestBacklogOfMoreGroupsThanATransactionTakesIsSavedWhole(t *testing.T) {
	s := onReal(t)
	n := s.Start("--role", "api,worker")
	n.Define("s", `{"groupBy": ["customer"]}`)
	events := ones("s", "e", 60_000, "2024-03-04", time.Second)
	for i := range events {
		events[i].Fields["customer"] = i % 4000
	}
	for some := range slices.Chunk(events, 5000) {
		n.Send(some...)
	}
	n.AwaitCounted()
	report := n.Audit(wire.ReconcileRequest{DryRun: true}) // saves first
	require.Empty(t, findings(report))
	require.EqualValues(t, len(events), report.Events)
}

func TestAuditOfManySeriesReportsEachInOrder(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Save(oneEach(150)...)
		s.Exec("UPDATE rollups SET `count` = 9 WHERE granularity = 'day' AND sign_code LIKE '%7'")
		report := n.Audit(wire.ReconcileRequest{})
		require.Equal(t, []int{150, 15, 15}, []int{report.Series, report.Found, report.Repaired})
		var named []string
		for _, d := range report.Differences {
			named = append(named, d.SignCode)
		}
		require.IsIncreasing(t, named)
		n.RequireCleanAudit()
	})
}
