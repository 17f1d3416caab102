package system_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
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

func anyOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// rangeQuery is a query, with what the reference needs to answer it.
type rangeQuery struct {
	client.RollupQuery
	from, to time.Time
}

func randomQuery(r *rand.Rand, events []client.Event) rangeQuery {
	q := rangeQuery{RollupQuery: client.RollupQuery{
		Granularity: anyOf(r, "minute", "5m", "15m", "hour", "hour", "day", "day", "week", "month", "month", "quarter", "year", "all"),
		Timezone:    anyOf(r, "", "", "", "Asia/Kolkata", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe"),
		// The 30th and 31st meet short months.
		Anchor:  anyOf(r, "", "", "", "2024-01-31T06:00", "2023-11-30T13:42", "2024-02-27T03:15", "2024-12-31T23:00"),
		GroupBy: anyOf(r, nil, nil, []string{"region"}, []string{"region", "plan"}, []string{"plan", "region"}, []string{"weight"}, []string{"plan", "weight"}),
		Filters: anyOf(r, nil, nil, nil, []string{"region:r1"}, []string{"plan", "plan:2"}, []string{"weight:1", "weight:2", "weight:3", "region:r0"}),
		Exact:   r.IntN(2) == 0,
	}}
	end := func() time.Time {
		near := anyOf(r, events...).Timestamp
		return anyOf(r, near, near.Add(1), near.Add(-17*time.Minute), near.Truncate(time.Hour), near.Truncate(24*time.Hour))
	}
	q.from, q.to = end(), end()
	if q.from.After(q.to) {
		q.from, q.to = q.to, q.from
	}
	q.From, q.To = q.from.Format(time.RFC3339Nano), q.to.Format(time.RFC3339Nano)
	switch r.IntN(8) {
	case 0:
		q.From, q.from = "", time.Time{}
	case 1:
		q.To, q.to = "", instant("9000-01-01")
	}
	return q
}

func passesFilters(e client.Event, filters []string) bool {
	passes := map[string]bool{}
	for _, term := range filters {
		field, value, valued := strings.Cut(term, ":")
		passes[field] = passes[field] || valued == (e.Fields[field] != nil) && (!valued || fmt.Sprint(e.Fields[field]) == value)
	}
	for _, passed := range passes {
		if !passed {
			return false
		}
	}
	return true
}

func requireAnswer(t *testing.T, n *harness.Node, signCode string, def reference.Definition, events []client.Event, q rangeQuery) wire.Rollups {
	t.Helper()
	reply, err := n.Client.AllRollups(t.Context(), signCode, q.RollupQuery)
	where := fmt.Sprintf("%s: %+v", signCode, q.RollupQuery)
	require.NoError(t, err, where)
	cal := reference.Definition{Timezone: cmp.Or(q.Timezone, def.Timezone), Anchor: cmp.Or(q.Anchor, def.Anchor)}
	fold := func(granularity string, groupBy []string) map[reference.Key]reference.Bucket {
		return def.FoldBy(events, func(e client.Event, at time.Time) (reference.Key, bool) {
			return reference.Key{Label: cal.Label(granularity, at), Group: reference.GroupOf(e, groupBy)}, !at.Before(q.from) && at.Before(q.to) && passesFilters(e, q.Filters)
		})
	}
	same := func(want reference.Bucket, got wire.Stats, what any) {
		require.NotZero(t, want.Count, "%s: %v is extra", where, what)
		if want.Exactly != nil && q.Exact {
			want.Value = want.Exactly
		} else if got.Value != nil && want.Allows(*got.Value) {
			got.Value = want.Value
		}
		require.Equal(t, harness.Describe(want.Stats), harness.Describe(got), "%s: %v", where, what)
		require.Equal(t, want.Exactly != nil && !q.Exact, reply.Estimated, where)
	}
	want := fold(q.Granularity, q.GroupBy)
	require.Len(t, reply.Buckets, len(want), where)
	require.True(t, slices.IsSortedFunc(reply.Buckets, func(a, b wire.Bucket) int { return a.Start.Compare(b.Start) }), where)
	for _, b := range reply.Buckets {
		label := func(at time.Time) string { return cal.Label(q.Granularity, at) }
		key := reference.Key{Label: label(b.Start), Group: reference.GroupKey(b.Group)}
		same(want[key], b.Stats, key)
		delete(want, key)
		cutStart, cutEnd := label(b.Start.Add(-1)) == key.Label, label(b.End) == key.Label
		if q.Granularity != "all" {
			require.Equal(t, cutStart || cutEnd, b.Partial, "%s: %+v", where, b)
			require.True(t, label(b.End.Add(-1)) == key.Label && (!cutStart || b.Start.Equal(q.from)) && (!cutEnd || b.End.Equal(q.to)), "%s: %+v", where, b)
		}
		require.False(t, b.Start.Before(q.from) || b.End.After(q.to), "%s: %+v", where, b)
	}
	if total := fold("all", nil)[reference.Key{}]; total.Count > 0 || reply.Total.Count > 0 {
		same(total, reply.Total, "the total")
	}
	return reply
}

func TestAnyRangeMatchesTheReferenceFold(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		r, n := rand.New(rand.NewPCG(*seed, 1)), s.Start()
		n.UploadWeightedAverage()
		for i, def := range everyDefinition(r) {
			def.Anchor = anyOf(r, "", "", "2024-01-31T06:00")
			signCode := fmt.Sprintf("%d %s in %s from %s by %v", i, def.LogicType, def.Timezone, def.Anchor, def.GroupBy)
			n.Define(signCode, def.JSON())
			generator := reference.Generator{SignCode: signCode, Definition: def, Random: r}
			var sent []client.Event
			for range 120 {
				sent = append(sent, generator.Next())
			}
			for i := range 8 {
				sent = append(sent, generator.Revise(sent[i], 1))
			}
			ledger, voided := reference.NewLedger(sent...), []string{sent[10].MessageID, sent[11].MessageID}
			send := func(events []client.Event) {
				_, err := n.Client.Ingest(t.Context(), events, client.IngestOptions{Wait: true})
				require.NoError(t, err)
			}
			send(sent[:80])
			n.Void(signCode, voided...)
			ledger.Void(voided...)
			// These are not yet saved for the first queries.
			send(sent[80:])
			events := ledger.Events()
			for range 24 {
				q := randomQuery(r, events)
				whole := requireAnswer(t, n, signCode, def, events, q)
				if middle := anyOf(r, events...).Timestamp; middle.After(q.from) && middle.Before(q.to) {
					early, late := q, q
					early.to, early.To, late.from, late.From = middle, middle.Format(time.RFC3339Nano), middle, middle.Format(time.RFC3339Nano)
					a, b := requireAnswer(t, n, signCode, def, events, early).Total, requireAnswer(t, n, signCode, def, events, late).Total
					sum := reference.Number(a.Sum)
					require.Equal(t, whole.Total.Sum, reference.Exact(sum.Add(sum, reference.Number(b.Sum))), "adjacent ranges add up")
				}
				if len(q.GroupBy) > 0 {
					q.Top = 2
					top, err := n.Client.AllRollups(t.Context(), signCode, q.RollupQuery)
					require.NoError(t, err)
					require.Equal(t, harness.Describe(whole.Total), harness.Describe(top.Total), "%s: %+v", signCode, q)
					for _, b := range top.Buckets {
						same := func(w wire.Bucket) bool {
							return w.Start.Equal(b.Start) && reference.GroupKey(w.Group) == reference.GroupKey(b.Group) && harness.Describe(w.Stats) == harness.Describe(b.Stats)
						}
						require.True(t, b.Other || slices.ContainsFunc(whole.Buckets, same), "%s: %+v", signCode, q)
						top.Total.Count -= b.Count
					}
					require.Zero(t, top.Total.Count, "the top groups and the others are all")
				}
			}
			if def.Anchor != "" {
				n.AwaitDrained()
				n.Verify(signCode, def, ledger)
			}
		}
		n.RequireCleanAudit()
	})
}

func importText(t *testing.T, n *harness.Node, signCode, text string) {
	path := filepath.Join(t.TempDir(), "rows.csv")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	result := n.CLI("import", path, "--sign-code", signCode)
	require.Zero(t, result.Code, result.Stderr)
	n.AwaitCounted()
}

func TestPeriodsThatStartInsideADay(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		importText(t, n, "calls", "at,n\n2025-05-17T02:00:00Z,500\n2025-05-17T13:41:59Z,50\n2025-05-17T13:42:00Z,1\n2025-06-17T13:41:59Z,4\n2025-06-17T13:42:00Z,70\n")
		for _, granularity := range []string{"minute", "hour", "day", "month", "all"} {
			assert.Equal(t, "5", n.Rollups("calls", "from=2025-05-17T13:42&to=2025-06-17T13:42&granularity="+granularity).Total.Sum, granularity)
		}
		assert.Equal(t, []string{"2025-04-17T13:42:00Z 550", "2025-05-17T13:42:00Z 5", "2025-06-17T13:42:00Z 70"}, bucketValues(n.Rollups("calls", "granularity=month&anchor=2025-01-17T13:42")))
		assert.Equal(t, []string{"2025-05-17T13:41:30Z 50", "2025-05-17T13:42:00Z 1", "2025-05-17T13:43:00Z 0"},
			bucketValues(n.Rollups("calls", "granularity=minute&from=2025-05-17T13:41:30&to=2025-05-17T13:43:00.5&fill=true")))
		table := n.CLI("query", "calls", "--granularity", "all", "--from", "2025-05-17T13:42", "--to", "2025-06-17T13:42", "--format", "csv")
		assert.Contains(t, table.Stdout, "2025-05-17T13:42:00Z,2025-06-17T13:42:00Z,5,2,")

		// The first gas day has 25 hours, and the third 23.
		n.Define("gas", `{"timezone": "Europe/Brussels"}`)
		importText(t, n, "gas", "at,kwh\n2025-10-26T05:30:00+01:00,3\n2025-10-26T06:00:00+01:00,30\n2026-03-29T05:59:00+02:00,4\n2026-03-29T06:00:00+02:00,40\n")
		want := []string{"2025-10-25T06:00:00+02:00 3", "2025-10-26T06:00:00+01:00 30", "2026-03-28T06:00:00+01:00 4", "2026-03-29T06:00:00+02:00 40"}
		assert.Equal(t, want, bucketValues(n.Rollups("gas", "anchor=2025-01-01T06:00")))
		n.Request(http.MethodPut, "/v1/series/gas", `{"anchor": "2025-01-01T06:00"}`).Problem(http.StatusConflict)
		assert.Equal(t, "anchor", n.Request(http.MethodPut, "/v1/series/gas?rebuild=true", `{"anchor": "2025-01-01T06:30"}`).Problem(http.StatusBadRequest).Field)
		n.Rebuild("gas", `{"anchor": "2025-01-01T06:00"}`)
		n.AwaitDrained()
		assert.Equal(t, want, bucketValues(n.Rollups("gas", "")))
		assert.Equal(t, harness.Row{Label: "2025-10-25", Count: 1, Value: "3", Sum: "3", Min: "3", Max: "3"}, s.Rows("gas", "day")[0])
		issued, err := n.Client.IssueStatement(t.Context(), "gas", "2025-10")
		require.NoError(t, err)
		assert.Equal(t, "2025-10-01T06:00:00+02:00 2025-11-01T06:00:00+01:00 33", issued.From.Format(time.RFC3339)+" "+issued.To.Format(time.RFC3339)+" "+issued.Total.Sum)
	})
}

func TestFoldPastItsLimitIsRefusedWithAWayOut(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Save(ev("s", "a", "1", "2024-03-04", "plan", "pro"))
		require.EqualValues(t, 1, s.Exec("UPDATE ledger SET entries = 100000001"))
		for query, wayOut := range map[string]string{"groupBy=plan": `add "plan" to the series' groupBy`, "granularity=minute": "ask by hour", "to=2024-03-04T12:30": "whole hours"} {
			assert.Contains(t, n.Get("/v1/series/s/rollups?"+query).Problem(http.StatusBadRequest).Detail, wayOut)
		}
		assert.Equal(t, "1", n.Rollups("s", "to=2024-03-04T13:00").Total.Sum)
	})
}

func TestPagesOfAFoldJoinUp(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start()
	n.Save(ones("s", "m", 3, "2024-03-04T00:00:10Z", 20*24*time.Hour)...)
	q := client.RollupQuery{Granularity: "minute", From: "2024-03-04T00:00:05", To: "2024-04-14", Fill: true}
	first, err := n.Client.Rollups(t.Context(), "s", q)
	require.NoError(t, err)
	assert.True(t, first.Next != "" && first.Total.Count == 3)
	all, err := n.Client.AllRollups(t.Context(), "s", q)
	require.NoError(t, err)
	require.Len(t, all.Buckets, 41*24*60)
	for i, b := range all.Buckets[1:] {
		require.True(t, b.Start.Equal(all.Buckets[i].End))
	}
	assert.EqualValues(t, 1, all.Buckets[40*24*60].Count)
}

func TestStatementOfAnyPeriodIsExactAndMadeOnce(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"logicType": "p50", "groupBy": ["customer"]}`)
		events := ones("s", "m", 9, "2024-10-17T13:40:00Z", time.Minute)
		for i := range events {
			events[i].Value, events[i].Fields = "1000.00"+strconv.Itoa(i+1), map[string]any{"customer": "c1", "plan": "p" + strconv.Itoa(i%2)}
		}
		n.Send(append(events, ev("s", "other", "5", "2024-10-20", "customer", "c2"))...)
		issue := func(body string, status int) (issued wire.Statement) {
			n.Request(http.MethodPost, "/v1/series/s/statements", body).Expect(status).Into(&issued)
			return issued
		}
		month := issue(`{"period": "2024-10"}`, http.StatusCreated)
		assert.Equal(t, "2024-10 1000.004 1000.005", month.ID+" "+*month.Total.Value+" "+*month.Lines[0].Value)

		cut := issue(`{"from": "2024-10-17T13:42", "to": "2024-11-17T13:42", "filter": ["customer:c1"], "groupBy": ["plan"]}`, http.StatusCreated)
		assert.Equal(t, "1000.006 1000.005 1000.006", *cut.Total.Value+" "+*cut.Lines[0].Value+" "+*cut.Lines[1].Value)
		assert.Equal(t, cut, issue(`{"from": "2024-10-17T15:42:00+02:00", "to": "2024-11-17T13:42", "filter": ["customer:c1", "customer:c1"], "groupBy": ["plan"]}`, http.StatusOK))
		lineless := issue(`{"period": "2024-10", "groupBy": []}`, http.StatusCreated)
		assert.True(t, len(lineless.Lines) == 0 && lineless.ID != month.ID && lineless.Total.Count == 10)

		n.Void("s", "m0", "m8", "other")
		n.Rebuild("s", `{"logicType": "sum", "groupBy": [], "anchor": "2024-01-18"}`)
		n.AwaitDrained()
		later, err := n.Client.Statement(t.Context(), "s", cut.ID)
		require.NoError(t, err)
		assert.Equal(t, []string{`{"plan":"p0"} 0 -1`, "total -0.001 -1"}, adjusted(later))
		assert.Contains(t, n.CLI("statements", "list", "s").Stdout, cut.ID)
		assert.Contains(t, n.CLI("statements", "show", "s", cut.ID, "--format", "csv").Stdout, "line,s,2024-10-17T13:42:00Z/2024-11-17T13:42:00Z,,p0,1000.005")
		assert.Contains(t, n.CLI("statements", "issue", "s", "--from", "2024-10-17T13:42", "--to", "2024-11-17T13:42", "--filter", "customer:c1", "--group-by", "plan").Stdout, cut.ID)

		for _, body := range []string{
			`{}`, `{"from": "2024-10-01"}`, `{"period": "2024-10", "to": "2024-11"}`, `{"from": "2024-10-01", "to": "2024-10-01"}`,
			`{"from": "2999-01", "to": "2999-02"}`, `{"period": "2024-10", "filter": [":x"]}`, `{"period": "2024-10", "groupBy": ["a", "a"]}`,
		} {
			n.Request(http.MethodPost, "/v1/series/s/statements", body).Problem(http.StatusBadRequest)
		}
	})
}
