package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/reference"
)

// Verify compares a drained series with the reference fold of ledger,
// everywhere that users can read it: the API, SQL and Redis.
func (n *Node) Verify(signCode string, def reference.Definition, ledger *reference.Ledger) {
	n.t.Helper()
	n.VerifyQueries(signCode, def, ledger)
	events := ledger.Events()
	for _, granularity := range []string{"hour", "day", "month"} {
		where := signCode + " by " + granularity
		want := def.Fold(events, granularity, nil)
		n.compareRows(where+" in rollups", want, n.Rows(signCode, granularity))
		if len(def.GroupBy) > 0 {
			n.compareRows(where+" in group_rollups", def.Fold(events, granularity, def.GroupBy), n.GroupRows(signCode, granularity))
		}
		if !n.IsEmbedded() {
			got := map[reference.Key]wire.Stats{}
			for label, sum := range n.Hash(signCode, granularity) {
				got[reference.Key{Label: label}] = wire.Stats{Sum: sum}
			}
			n.compare(where+" in Redis", want, got, func(s wire.Stats) string { return s.Sum })
		}
	}
}

// VerifyQueries is the part of Verify that holds as soon as the events are
// counted: every granularity, grouping and total of the API.
func (n *Node) VerifyQueries(signCode string, def reference.Definition, ledger *reference.Ledger) {
	n.t.Helper()
	events := ledger.Events()
	assert.EqualValues(n.t, len(events), n.Series(signCode).Counted, "events counted in %s", signCode)

	groupings := [][]string{nil}
	for i := range def.GroupBy {
		groupings = append(groupings, def.GroupBy[:i+1])
	}
	total := def.Fold(events, "total", nil)
	for _, granularity := range []string{"hour", "day", "week", "month", "quarter", "year"} {
		for _, groupBy := range groupings {
			where := fmt.Sprintf("%s by %s and %v", signCode, granularity, groupBy)
			reply, err := n.Client.AllRollups(context.Background(), signCode, client.RollupQuery{Granularity: granularity, GroupBy: groupBy})
			require.NoError(n.t, err, where)
			got := map[reference.Key]wire.Stats{}
			for _, b := range reply.Buckets {
				label := func(t time.Time) string { return def.Label(granularity, t) }
				own := label(b.Start)
				require.True(n.t, label(b.Start.Add(-1)) != own && label(b.End.Add(-1)) == own && label(b.End) != own,
					"%s: %v to %v is not one whole bucket", where, b.Start, b.End)
				got[reference.Key{Label: own, Group: reference.GroupKey(b.Group)}] = b.Stats
			}
			assert.Equal(n.t, len(got), len(reply.Buckets), "%s: a bucket is listed twice", where) //nolint:testifylint // Len would print them all
			assert.True(n.t, slices.IsSortedFunc(reply.Buckets, func(a, b wire.Bucket) int { return a.Start.Compare(b.Start) }), "%s: not oldest first", where)
			n.compare(where, def.Fold(events, granularity, groupBy), got, Describe)
			if len(events) > 0 {
				n.compare("total of "+where, total, map[reference.Key]wire.Stats{{}: reply.Total}, Describe)
			}
		}
	}
}

func (n *Node) compareRows(where string, want map[reference.Key]reference.Bucket, rows []Row) {
	n.t.Helper()
	got := map[reference.Key]wire.Stats{}
	for _, row := range rows {
		var group wire.Group
		if row.Dimensions != "" {
			require.NoError(n.t, json.Unmarshal([]byte(row.Dimensions), &group))
		}
		got[reference.Key{Label: row.Label, Group: reference.GroupKey(group)}] =
			wire.Stats{Value: &row.Value, Count: row.Count, Sum: row.Sum, Min: &row.Min, Max: &row.Max}
	}
	assert.Equal(n.t, len(got), len(rows), "%s: a bucket has two rows", where) //nolint:testifylint // Len would print them all
	n.compare(where, want, got, func(s wire.Stats) string {
		s.Avg, s.First, s.Last = nil, nil, nil
		return Describe(s)
	})
}

// compare reports the first few buckets that differ in what describe shows.
func (n *Node) compare(where string, want map[reference.Key]reference.Bucket, got map[reference.Key]wire.Stats, describe func(wire.Stats) string) {
	n.t.Helper()
	var differences []string
	for key, bucket := range want {
		stats, found := got[key]
		if stats.Value != nil && bucket.Allows(*stats.Value) {
			stats.Value = bucket.Value
		}
		if !found {
			differences = append(differences, fmt.Sprintf("%v is missing", key))
		} else if describe(stats) != describe(bucket.Stats) {
			differences = append(differences, fmt.Sprintf("%v\n   want %s\n    got %s", key, describe(bucket.Stats), describe(stats)))
		}
	}
	for key, stats := range got {
		if _, wanted := want[key]; !wanted {
			differences = append(differences, fmt.Sprintf("%v is extra: %s", key, describe(stats)))
		}
	}
	slices.Sort(differences)
	if len(differences) > 0 {
		require.Fail(n.t, fmt.Sprintf("%s: %d of %d buckets differ", where, len(differences), len(want)),
			strings.Join(differences[:min(len(differences), 5)], "\n"))
	}
}

// Describe writes statistics on one line.
func Describe(s wire.Stats) string {
	return fmt.Sprintf("value=%s count=%d sum=%s min=%s max=%s avg=%s first=%s last=%s",
		Text(s.Value), s.Count, s.Sum, Text(s.Min), Text(s.Max), Text(s.Avg), Text(s.First), Text(s.Last))
}

// Text is the statistic, or "null".
func Text(statistic *string) string {
	if statistic == nil {
		return "null"
	}
	return *statistic
}
