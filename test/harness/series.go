package harness

import (
	"context"
	"fmt"
	"net/http"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/testenv"
)

// Send posts events in one request, all of which must be accepted.
func (n *Node) Send(events ...client.Event) {
	n.t.Helper()
	result, err := n.Client.Ingest(context.Background(), events, client.IngestOptions{})
	require.NoError(n.t, err)
	require.Equal(n.t, len(events), result.Accepted)
}

// Save is Send, then AwaitDrained.
func (n *Node) Save(events ...client.Event) {
	n.t.Helper()
	n.Send(events...)
	n.AwaitDrained()
}

// Define sets the members of a series that the JSON object patch names.
func (n *Node) Define(signCode, patch string) (series wire.Series) {
	n.t.Helper()
	n.Request(http.MethodPut, SeriesPath(signCode), patch).Expect(http.StatusOK).Into(&series)
	return series
}

// Rebuild is Define with ?rebuild=true. It waits for the rebuild to succeed.
func (n *Node) Rebuild(signCode, patch string) {
	n.t.Helper()
	n.Request(http.MethodPut, SeriesPath(signCode)+"?rebuild=true", patch).Expect(http.StatusAccepted)
	n.AwaitRebuilt(signCode)
}

// AwaitRebuilt waits until a series' rebuild has succeeded.
func (n *Node) AwaitRebuilt(signCode string) {
	n.t.Helper()
	series := n.AwaitSeries(signCode, "the rebuild", func(s wire.Series) bool { return s.Rebuild == nil || s.Rebuild.State == "failed" })
	require.Nil(n.t, series.Rebuild)
}

// AwaitSeries polls a series until ok accepts it.
func (n *Node) AwaitSeries(signCode, what string, ok func(wire.Series) bool) (series wire.Series) {
	n.t.Helper()
	testenv.Eventually(n.t, what, func() (err error) {
		series, err = n.Client.Series(context.Background(), signCode)
		if err == nil && !ok(series) {
			err = fmt.Errorf("series is %+v, rebuild %+v", series, series.Rebuild)
		}
		return err
	})
	return series
}

// Series gives a series' definition and counters.
func (n *Node) Series(signCode string) (series wire.Series) {
	n.t.Helper()
	n.Get(SeriesPath(signCode)).Expect(http.StatusOK).Into(&series)
	return series
}

// Rollups answers a query string such as "granularity=hour&fill=true".
func (n *Node) Rollups(signCode, query string) (rollups wire.Rollups) {
	n.t.Helper()
	n.Get(SeriesPath(signCode) + "/rollups?" + query).Expect(http.StatusOK).Into(&rollups)
	return rollups
}

// Total gives the statistics of a whole series.
func (n *Node) Total(signCode string) wire.Stats {
	n.t.Helper()
	return n.Rollups(signCode, "granularity=month").Total
}

// Rejects gives the first page of a series' rejects.
func (n *Node) Rejects(signCode string) []wire.Reject {
	n.t.Helper()
	list, err := n.Client.Rejects(context.Background(), signCode, 0, "")
	require.NoError(n.t, err)
	return list.Rejects
}

// Void takes events out of a series.
func (n *Node) Void(signCode string, messageIDs ...string) wire.VoidReply {
	n.t.Helper()
	result, err := n.Client.Void(context.Background(), signCode, "sent by mistake", messageIDs...)
	require.NoError(n.t, err)
	return result.VoidReply
}

// Audit runs a reconciliation to its end.
func (n *Node) Audit(request wire.ReconcileRequest) wire.Reconciliation {
	n.t.Helper()
	report, err := n.Client.Reconcile(context.Background(), request)
	require.NoError(n.t, err)
	return report
}

// RequireCleanAudit checks that `rollupd reconcile --dry-run` finds nothing.
func (n *Node) RequireCleanAudit() {
	n.t.Helper()
	result := n.CLI("reconcile", "--dry-run")
	require.Zero(n.t, result.Code, "%.4000s%s", result.Stdout, result.Stderr)
}

// UploadWeightedAverage uploads the example plug-in, whose logicType is then
// reference.WeightedAverage.
func (n *Node) UploadWeightedAverage() {
	n.t.Helper()
	_, err := n.Client.PutPlugin(context.Background(), "weighted", Plugin(n.t, "examples/plugin"))
	require.NoError(n.t, err)
}
