package system_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
	"github.com/rollupd/rollupd/test/testenv"
)

// findings lists a report's differences as "store kind granularity bucket".
func findings(report wire.Reconciliation) []string {
	lines := []string{}
	for _, d := range report.Differences {
		lines = append(lines, fmt.Sprint(d.Store, " ", d.Kind, " ", d.Granularity, " ", d.Bucket))
	}
	return lines
}

func TestAuditFindsNamesAndRepairsDamage(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		def := reference.Definition{GroupBy: []string{"region"}}
		n.Define("s", def.JSON())
		events := []client.Event{ev("s", "a", "1", "2024-03-04", "region", "eu"), ev("s", "b", "2", "2024-03-05"), ev("s", "c", "4", "2024-04-01")}
		n.Save(append(events, ev("other", "a", "1", "2024-03-04"))...)
		n.RequireCleanAudit()

		inSQL := func(statement string) func() {
			return func() { require.EqualValues(t, 1, s.Exec(statement+" AND sign_code = 's'")) }
		}
		inRedis := func(command, granularity string, args ...any) func() {
			return func() { s.RedisServer.Do(append([]any{command, harness.Key(granularity, "s")}, args...)...) }
		}
		damages := map[string]func(){
			"sql changed day 2024-03-04":           inSQL("UPDATE rollups SET `sum` = '77' WHERE bucket_label = '2024-03-04'"),
			"sql changed month 2024-04":            inSQL("UPDATE rollups SET `value` = '77' WHERE bucket_label = '2024-04'"),
			"sql changed month 2024-03":            inSQL("UPDATE rollups SET `count` = 9 WHERE bucket_label = '2024-03'"),
			"sql missing hour 2024-03-05T12+00:00": inSQL("DELETE FROM rollups WHERE bucket_label = '2024-03-05T12+00:00'"),
			"sql changed day 2024-03-05":           inSQL("UPDATE group_rollups SET `max` = '77' WHERE bucket_label = '2024-03-05'"),
			"sql missing day 2024-04-01":           inSQL("DELETE FROM group_rollups WHERE bucket_label = '2024-04-01'"),
		}
		if !s.IsEmbedded() {
			damages["redis changed day 2024-03-04"] = inRedis("HSET", "day", "2024-03-04", "77")
			damages["redis changed month 2024-03"] = inRedis("HSET", "month", "2024-03", "not a number")
			damages["redis extra day 2024-03-20"] = inRedis("HSET", "day", "2024-03-20", "5")
		}
		for finding, damage := range damages {
			damage()
			assert.Empty(t, findings(n.Audit(wire.ReconcileRequest{SignCode: "other"})), finding)
			dryRun := n.Audit(wire.ReconcileRequest{DryRun: true})
			require.Equal(t, []string{finding}, findings(dryRun))
			assert.Equal(t, "s", dryRun.Differences[0].SignCode)
			assert.Zero(t, dryRun.Repaired)

			repair := n.CLI("reconcile")
			assert.Equal(t, 1, repair.Code, "%s: %s", finding, repair.Stderr)
			assert.Contains(t, repair.Stdout, dryRun.Differences[0].Bucket)
			n.AwaitDrained()
			n.Verify("s", def, reference.NewLedger(events...))
			n.RequireCleanAudit()
		}
	})
}

func TestDamageToAHashNeverReachesSQL(t *testing.T) {
	s := onReal(t)
	n := s.Start()
	a, b := ev("s", "a", "1", "2024-03-04"), ev("s", "b", "2", "2024-03-04")
	n.Save(a)
	s.RedisServer.Do("HSET", harness.Key("day", "s"), "2024-03-04", "77")
	s.RedisServer.Do("HSET", harness.Key("month", "s"), "2024-03", "not a number")
	s.RedisServer.Do("DEL", harness.Key("hour", "s"))
	n.Save(b)
	for _, granularity := range []string{"hour", "day", "month"} {
		assert.Equal(t, "3", s.Rows("s", granularity)[0].Sum, granularity)
	}
	n.Audit(wire.ReconcileRequest{})
	n.AwaitDrained()
	n.Verify("s", plainSum, reference.NewLedger(a, b))
}

func TestNothingIsRepairedFromADamagedLedger(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Save(ones("s", "m", 100, "2024-03-04T00:00:00Z", time.Hour)...)
		var block []byte
		require.NoError(t, s.SQL.QueryRow("SELECT data FROM ledger").Scan(&block))
		damaged := slices.Clone(block)
		damaged[len(damaged)/2] ^= 1
		require.EqualValues(t, 1, s.Exec("UPDATE ledger SET data = ? WHERE data = ?", damaged, block))
		before := s.Rows("s", "hour")

		report := n.Audit(wire.ReconcileRequest{})
		require.NotEmpty(t, report.Differences)
		assert.Equal(t, []string{"s", "ledger", "damaged"}, []string{report.Differences[0].SignCode, report.Differences[0].Store, report.Differences[0].Kind})
		assert.Zero(t, report.Repaired)
		n.AwaitDrained()
		assert.Equal(t, before, s.Rows("s", "hour"))
		assert.Equal(t, "100", n.Total("s").Sum)
		assert.Equal(t, 1, n.CLI("reconcile").Code)
	})
}

func TestIngestCausesNoFalseDifference(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"groupBy": ["messageId"]}`)
		events := ones("s", "m", 2000, "2024-03-04T00:00:00Z", time.Minute)
		var sender errgroup.Group
		done := make(chan struct{})
		sender.Go(func() error {
			defer close(done)
			for batch := range slices.Chunk(events, 10) {
				if _, err := n.Client.Ingest(t.Context(), batch, client.IngestOptions{Wait: true}); err != nil {
					return err
				}
			}
			return nil
		})
		for sending := true; sending; {
			select {
			case <-done:
				sending = false
			default:
			}
			assert.Empty(t, n.Audit(wire.ReconcileRequest{DryRun: true}).Differences)
		}
		require.NoError(t, sender.Wait())
		n.AwaitDrained()
		assert.EqualValues(t, len(events), n.Audit(wire.ReconcileRequest{}).Events)
	})
}

func TestScheduledAuditRepairsAndReports(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		e := ev("s", "a", "1", "2024-03-04")
		n.Save(e)
		require.Zero(t, n.Terminate())
		s.Exec("UPDATE rollups SET `sum` = '77' WHERE granularity = 'day'")
		n.Args = append(n.Args, "--audit-cron", "@every 1s")
		n.Start()
		testenv.Eventually(t, "a scheduled repair", func() error {
			reports, err := n.Client.Reconciliations(t.Context())
			if err == nil && !slices.ContainsFunc(reports, func(r wire.Reconciliation) bool { return r.Trigger == "schedule" && r.Repaired > 0 }) {
				err = errors.New("no report has one")
			}
			return err
		})
		n.AwaitDrained()
		n.Verify("s", plainSum, reference.NewLedger(e))
	})
}
