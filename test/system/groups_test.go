package system_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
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

// ofCustomers makes events of so many customers, on three plans and over three days.
func ofCustomers(signCode, prefix string, count, customers int) []client.Event {
	events := ones(signCode, prefix, count, "2024-03-30T00:00:00Z", 72*time.Hour/time.Duration(count))
	for i := range events {
		events[i].Value = strconv.Itoa(i % 97)
		events[i].Fields = map[string]any{"customer": "c" + strconv.Itoa(i*7%customers), "plan": "p" + strconv.Itoa(i%3)}
	}
	return events
}

func TestGroupsOverManyPagesAreReadByAnyField(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n, def := s.Start(), reference.Definition{GroupBy: []string{"customer", "plan"}}
		n.Define("s", def.JSON())
		events := ofCustomers("s", "m", 3000, 400)
		n.Save(events[:2000]...)
		n.Send(events[2000:]...)
		n.AwaitCounted()
		for _, filter := range []map[string]string{{"customer": "c7"}, {"plan": "p1"}, {"customer": "c399", "plan": "p0"}, {"plan": "none"}} {
			query, want := "granularity=hour&groupBy=plan,customer", int64(0)
			for field, value := range filter {
				query += "&filter=" + field + ":" + value
			}
			for _, e := range events {
				if e.Fields["customer"] == filter["customer"] || filter["customer"] == "" {
					if e.Fields["plan"] == filter["plan"] || filter["plan"] == "" {
						want++
					}
				}
			}
			reply, listed := n.Rollups("s", query), int64(0)
			for _, b := range reply.Buckets {
				listed += b.Count
			}
			assert.Equal(t, [2]int64{want, want}, [2]int64{reply.Total.Count, listed}, query)
		}
		n.AwaitDrained()
		n.Verify("s", def, reference.NewLedger(events...))
	})
}

func TestAuditRepairsDamageToPackedGroups(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n, def := s.Start(), reference.Definition{GroupBy: []string{"customer"}}
		n.Define("s", def.JSON())
		events := ofCustomers("s", "m", 600, 150)
		n.Save(events...)
		for _, damage := range []string{
			"UPDATE group_pages SET data = 'x' WHERE page % 1048576 = 1",
			"DELETE FROM group_pages WHERE page % 1048576 = 0",
			"UPDATE group_buckets SET contents = 'x'",
			"DELETE FROM group_buckets",
			// A log of one byte, whose row is gone.
			"UPDATE series SET tally = " + map[bool]string{true: "CAST(x'8102' || SUBSTR(tally, 3) AS BLOB)", false: "CONCAT(x'8102', SUBSTR(tally, 3))"}[s.IsEmbedded()],
		} {
			require.Positive(t, s.Exec(damage), damage)
			if damage != "DELETE FROM group_buckets" {
				assert.Equal(t, 500, n.Get("/v1/series/s/rollups?granularity=month&groupBy=customer").Status, damage)
			}
			report := n.Audit(wire.ReconcileRequest{})
			require.Positive(t, report.Found, damage)
			require.Equal(t, report.Found, report.Repaired, "%s: %+v", damage, report.Differences)
			n.AwaitDrained()
			n.RequireCleanAudit()
		}
		n.Verify("s", def, reference.NewLedger(events...))
	})
}

func TestAlertOnAGroupFiresFromALargeCheckpoint(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"groupBy": ["customer"]}`)
		hooks := newInbox(t, n, "alert.fired")
		_, err := n.Client.CreateAlert(t.Context(), wire.Alert{SignCode: "s", Granularity: "month", Above: "5000", PerGroup: true})
		require.NoError(t, err)
		n.Send(append(ofCustomers("s", "m", 2000, 1000), ev("s", "large", "9000", "2024-03-04", "customer", "big"))...)
		var notice wire.AlertNotice
		hooks.next("alert.fired", &notice)
		assert.Equal(t, "big 9000", *notice.Group["customer"]+" "+notice.Value)
	})
}

func TestTheManualsQueryForOneCustomerUsesAnIndex(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "api.md"))
	require.NoError(t, err)
	query := regexp.MustCompile("SELECT[^`]*`value`\\s+FROM group_rollups[^`]*").FindString(string(manual))
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("orders", `{"groupBy": ["customer"]}`)
		n.Save(ofCustomers("orders", "m", 3000, 500)...)
		rowsOf := func(statement string) (rows []string) {
			result, err := s.SQL.Query(statement)
			require.NoError(t, err)
			defer result.Close()
			columns, _ := result.Columns()
			for result.Next() {
				texts, into := make([][]byte, len(columns)), make([]any, len(columns))
				for i := range into {
					into[i] = &texts[i]
				}
				require.NoError(t, result.Scan(into...))
				rows = append(rows, fmt.Sprintf("%s", texts))
			}
			require.NoError(t, result.Err())
			return rows
		}
		query, explain := query, "EXPLAIN "
		if s.IsEmbedded() {
			query, explain = strings.Replace(query, "group_rollups", "group_rollups INDEXED BY group_rollups_by_group", 1), "EXPLAIN QUERY PLAN "
		}
		assert.Len(t, rowsOf(query), 3)
		// MariaDB lists it after the indexes that it could have used.
		assert.Regexp(t, `(INDEX|using|group_rollups_by_group) group_rollups_by_group`, rowsOf(explain + query)[0])
	})
}
