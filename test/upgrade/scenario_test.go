package upgrade

import (
	"context"
	"fmt"
	"math/big"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
)

const (
	billedMonth = "2024-10"
	// Series that the scenario does more with, or keeps out of the batches.
	undefined = "first event/é"
	rejecting = "max"
	rebuilt   = "avg"
	deleted   = "deleted"
	watched   = "watched"
)

var billed = []string{"sum", "unique", "increase", undefined}

type series struct {
	signCode string
	reference.Definition
}

// scenario is what users do, with all that they must remember of it. It is
// kept as JSON beside the stores that it was played on.
type scenario struct {
	history
	Plugin    bool
	StartedAt time.Time
	// Rejects are the events of the series rejecting that lack a weight.
	Rejects []plainEvent
	// Keys has the secrets by scope, and one that is "revoked".
	Keys    map[string]string
	Webhook wire.Webhook
	Report  int64
}

func plusWeight(value *big.Rat, fields map[string]any) *big.Rat {
	if fields["weight"] == nil {
		return value
	}
	return value.Add(value, reference.Number(fmt.Sprint(fields["weight"])))
}

func (sc *scenario) series() []series {
	type def = reference.Definition
	all := []series{{undefined, def{}}}
	region, both := []string{"region"}, []string{"region", "plan"}
	for _, d := range []def{
		{LogicType: "sum", Timezone: "Europe/Berlin", GroupBy: both, TimeShift: "-15m"},
		{LogicType: "count", Timezone: "Asia/Kathmandu"},
		{LogicType: "min", Timezone: "America/New_York", GroupBy: region},
		{LogicType: "max", Timezone: "UTC", TransferFunction: "value + weight", Transform: plusWeight},
		{LogicType: "avg", Timezone: "Asia/Shanghai", TransferFunction: "value + weight", Transform: plusWeight},
		{LogicType: "first", Timezone: "Europe/Berlin", TimeShift: "36h"},
		{LogicType: "last", Timezone: "UTC"},
		{LogicType: "product", Timezone: "Europe/Berlin", GroupBy: region},
		{LogicType: "increase", Timezone: "America/New_York", GroupBy: region, TimeShift: "-1h"},
		{LogicType: "unique", Timezone: "Asia/Kolkata", GroupBy: region, UniqueField: "user"},
		{LogicType: "p50", Timezone: "UTC"},
		{LogicType: "p90", Timezone: "Australia/Lord_Howe"},
		{LogicType: "p95", Timezone: "Europe/Berlin", GroupBy: region},
		{LogicType: "p99", Timezone: "UTC"},
	} {
		all = append(all, series{d.LogicType, d})
	}
	if sc.Plugin {
		all = append(all, series{"plugin", def{LogicType: reference.WeightedAverage, Timezone: "Europe/Berlin", GroupBy: region}})
	}
	return all
}

func (sc *scenario) definition(signCode string) reference.Definition {
	all := sc.series()
	return all[slices.IndexFunc(all, func(s series) bool { return s.signCode == signCode })].Definition
}

func (sc *scenario) next() []*entry { return sc.nextBatch(sc.series()) }

// newNode describes a node of the current code. Its buckets never leave Redis,
// so the fixtures' age does not show there.
func newNode(s *harness.Stores) *harness.Node {
	return s.NewNode("--admin-key", "the-admin-key-of-the-upgrade-test", "--redis-retention", "876000h")
}

// startAs starts a node with these roles.
func startAs(n *harness.Node, roles string) {
	n.Env = append(n.Env, "ROLLUPD_ROLE="+roles) // the last one counts
	n.Start()
}

const allRoles = "api,worker,reconciler"

// begin stores some of everything through a node of the release, and leaves it saved.
func begin(t *testing.T, r release, n *harness.Node, hooks *receiver, withPlugin bool) *scenario {
	ctx := context.Background()
	sc := &scenario{Plugin: withPlugin, StartedAt: time.Now(), Keys: map[string]string{}}
	if withPlugin {
		wasm, err := os.ReadFile(r.plugin())
		require.NoError(t, err)
		_, err = n.Client.PutPlugin(ctx, "weighted", wasm)
		require.NoError(t, err)
	}
	for _, s := range sc.series() {
		if s.signCode != undefined {
			n.Define(s.signCode, s.JSON())
		}
	}
	n.Define("sum", `{"title": "Orders", "unit": "EUR", "slice": "10ms", "rateLimit": 100000}`)
	n.Define(rebuilt, `{"transferFunction": "value * 2"}`)
	sc.addKeys(t, n)
	sc.addNotifications(t, n, hooks)

	send(t, n, sc.next())
	sc.sendReject(n)
	if !n.IsEmbedded() {
		n.XAdd("min", "messageId", "unreadable", "value", "twelve")
	}
	n.Send(single(deleted, "a", "7", 11), single(watched, "a", "101", 11))
	sc.settle(t, n)
	for _, signCode := range append([]string{deleted}, billed...) {
		_, err := n.Client.IssueStatement(ctx, signCode, billedMonth)
		require.NoError(t, err)
	}
	require.NoError(t, n.Client.DeleteSeries(ctx, deleted))

	// These become the statements' adjustments.
	send(t, n, sc.next())
	n.Rebuild(rebuilt, sc.definition(rebuilt).JSON())
	sc.settle(t, n)
	send(t, n, sc.next())
	sc.settle(t, n)

	// A report with a difference in it.
	require.Positive(t, n.Exec("UPDATE rollups SET `count` = 99 WHERE sign_code = ? AND granularity = 'day'", watched))
	report := n.Audit(wire.ReconcileRequest{})
	require.Positive(t, report.Repaired)
	sc.Report = report.ID
	sc.awaitDeliveries(t, n)
	n.AwaitDrained()
	return sc
}

// single is an event on a day of the billed month.
func single(signCode, id, value string, day int) client.Event {
	return client.Event{SignCode: signCode, MessageID: id, Value: value, Timestamp: time.Date(2024, 10, day, 12, 0, 0, 0, time.UTC)}
}

func (sc *scenario) sendReject(n *harness.Node) {
	e := single(rejecting, fmt.Sprint("no-weight-", len(sc.Rejects)), "5", 20)
	sc.Rejects = append(sc.Rejects, plainEvent(e))
	n.Send(e)
}

func (sc *scenario) addKeys(t *testing.T, n *harness.Node) {
	for _, key := range []wire.Key{
		{Name: "ingest", Scope: "ingest", Prefixes: []string{watched}, RateLimit: 5000},
		{Name: "read", Scope: "read"},
		{Name: "admin", Scope: "admin"},
		{Name: "revoked", Scope: "admin"},
	} {
		made, err := n.Client.CreateKey(context.Background(), key)
		require.NoError(t, err)
		sc.Keys[key.Name] = made.Secret
		if key.Name == "revoked" {
			n.Request(http.MethodDelete, "/v1/keys/"+made.ID, "").Expect(http.StatusNoContent)
		}
	}
}

// addNotifications sets no rule that fires by the clock, or on a batch.
func (sc *scenario) addNotifications(t *testing.T, n *harness.Node, hooks *receiver) {
	var err error
	sc.Webhook, err = n.Client.CreateWebhook(context.Background(), wire.Webhook{URL: hooks.URL})
	require.NoError(t, err)
	for _, alert := range []wire.Alert{
		{SignCode: watched, Granularity: "day", Above: "100"},
		{SignCode: "unique", Granularity: "hour", Above: "1000", PerGroup: true},
		{SignCode: "unique", Granularity: "month", Below: "0", Group: wire.Group{"region": new("r1")}},
	} {
		_, err := n.Client.CreateAlert(context.Background(), alert)
		require.NoError(t, err)
	}
}
