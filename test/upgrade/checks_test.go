package upgrade

import (
	"context"
	"math/big"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
)

// verify compares every series with the reference.
func (sc *scenario) verify(n *harness.Node) {
	for _, s := range sc.series() {
		n.Verify(s.signCode, s.Definition, sc.ledger(s.signCode, sc.Batches))
	}
}

// isRecent says that the scenario is well within every time for which rollupd keeps something.
func (sc *scenario) isRecent() bool { return time.Since(sc.StartedAt) < 12*time.Hour }

// checkReplay sends every event again, and expects each to be a repeat.
func (sc *scenario) checkReplay(t *testing.T, n *harness.Node) {
	want := map[string]wire.Series{}
	for _, s := range sc.series() {
		want[s.signCode] = n.Series(s.signCode)
	}
	var replay []*entry
	for _, e := range withoutVoids(sc.Entries) {
		replay = append(replay, e)
		counters := want[e.SignCode]
		counters.Duplicates++
		want[e.SignCode] = counters
	}
	send(t, n, replay)
	n.AwaitDrained()
	counters := func(s wire.Series) map[string]int64 {
		return map[string]int64{"counted": s.Counted, "duplicates": s.Duplicates, "rejected": s.Rejected, "voided": s.Voided, "revised": s.Revised}
	}
	for signCode, series := range want {
		assert.Equal(t, counters(series), counters(n.Series(signCode)), "%s after a replay", signCode)
	}
}

// checkStatements expects a statement and its adjustments to add up to the
// reference, and a new statement to equal it.
func (sc *scenario) checkStatements(t *testing.T, n *harness.Node) {
	for _, signCode := range billed {
		months := sc.definition(signCode).Fold(sc.ledger(signCode, sc.Batches).Events(), "month", nil)
		old, err := n.Client.Statement(context.Background(), signCode, billedMonth)
		require.NoError(t, err)
		require.NotEmpty(t, old.Adjustments, signCode)
		change := old.Adjustments[len(old.Adjustments)-1]
		want := months[reference.Key{Label: billedMonth}]
		assert.Equal(t, want.Count, old.Total.Count+change.Count, signCode)
		assert.Equal(t, want.Sum, reference.Exact(new(big.Rat).Add(reference.Number(old.Total.Sum), reference.Number(change.Sum))), signCode)

		issued, err := n.Client.IssueStatement(context.Background(), signCode, "2024-11")
		require.NoError(t, err)
		assert.Equal(t, harness.Describe(months[reference.Key{Label: "2024-11"}].Stats), harness.Describe(issued.Total), signCode)
	}
}

func (sc *scenario) checkKeys(t *testing.T, n *harness.Node) {
	as := func(name string) []string { return []string{"Authorization", "Bearer " + sc.Keys[name]} }
	n.Request(http.MethodGet, "/v1/keys", "", as("admin")...).Expect(http.StatusOK)
	n.Request(http.MethodGet, "/v1/keys", "", as("read")...).Expect(http.StatusForbidden)
	n.Request(http.MethodGet, "/v1/series", "", as("read")...).Expect(http.StatusOK)
	n.Request(http.MethodGet, "/v1/series", "", as("revoked")...).Expect(http.StatusUnauthorized)
	n.Post(toJSON(t, single(watched, "keyed", "1", 1)), as("ingest")...).Expect(http.StatusAccepted)
	assert.NotEqual(t, http.StatusAccepted, n.Post(toJSON(t, single("sum", "keyed", "1", 1)), as("ingest")...).Status)
}

// checkAlerts passes the threshold in a new bucket, and again in the one that
// has fired, which must not fire twice.
func (sc *scenario) checkAlerts(t *testing.T, n *harness.Node, hooks *receiver) {
	before := hooks.alerts(t, sc.Webhook.Secret)
	n.Save(single(watched, "b", "101", 11), single(watched, "c", "101", 12))
	sc.awaitDeliveries(t, n)
	assert.ElementsMatch(t, append(before, "2024-10-12"), hooks.alerts(t, sc.Webhook.Secret))
}

// checkDeleted expects the deleted series to start from nothing, with its ids free.
func checkDeleted(t *testing.T, n *harness.Node) {
	n.Get(harness.SeriesPath(deleted)).Expect(http.StatusNotFound)
	n.Save(single(deleted, "a", "3", 11))
	assert.Equal(t, "3", n.Total(deleted).Sum)
}

// checkRebuilds folds every ledger again under another definition, which also
// mends the rejects. It keeps the zones, since only the current code knows
// which times were sent with no offset.
func (sc *scenario) checkRebuilds(t *testing.T, n *harness.Node) {
	all := sc.series()
	for i := range all {
		s := &all[i]
		s.GroupBy, s.TimeShift = []string{"plan"}, "90m"
		if s.signCode == rejecting {
			s.TransferFunction = "value + (weight ?? 0)"
		}
		n.Request(http.MethodPut, harness.SeriesPath(s.signCode)+"?rebuild=true", s.JSON()).Expect(http.StatusAccepted)
	}
	for _, s := range all {
		n.AwaitRebuilt(s.signCode)
	}
	retried, err := n.Client.RetryRejects(context.Background(), rejecting)
	require.NoError(t, err)
	assert.Equal(t, wire.RetryReply{Retried: len(sc.Rejects)}, retried)
	n.AwaitDrained()
	for _, s := range all {
		ledger := sc.ledger(s.signCode, sc.Batches)
		if s.signCode == rejecting {
			for _, e := range sc.Rejects {
				ledger.Add(client.Event(e))
			}
		}
		n.Verify(s.signCode, s.Definition, ledger)
	}
}

// checkAudits also reads the other reports, since a scheduled audit or a
// statement's would have repaired what it found.
func (sc *scenario) checkAudits(t *testing.T, n *harness.Node) {
	n.RequireCleanAudit()
	reports, err := n.Client.Reconciliations(context.Background())
	require.NoError(t, err)
	for _, report := range reports {
		if report.ID > sc.Report {
			assert.Zero(t, report.Found, "%+v", report)
		}
	}
	n.AwaitStatus("no problems", func(s wire.Status) bool { return len(s.Problems) == 0 })
}

// checkCarriesOn does with the current code all that the release did.
func (sc *scenario) checkCarriesOn(t *testing.T, n *harness.Node, hooks *receiver) {
	sc.checkAudits(t, n)
	sc.checkReplay(t, n)
	// Two batches, so that each series gets a void and revisions.
	send(t, n, sc.next())
	send(t, n, sc.next())
	sc.settle(t, n)
	sc.verify(n)
	sc.checkStatements(t, n)
	sc.checkKeys(t, n)
	sc.checkAlerts(t, n, hooks)
	checkDeleted(t, n)
	sc.checkRebuilds(t, n)
	sc.checkAudits(t, n)
}
