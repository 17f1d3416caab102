package system_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

// inbox is a webhook's receiver on loopback. It checks every signature.
type inbox struct {
	t       *testing.T
	n       *harness.Node
	hook    wire.Webhook
	broken  atomic.Bool
	arrived chan wire.Notification
}

func newInbox(t *testing.T, n *harness.Node, types ...string) *inbox {
	const secret = "whsec_YSBzZWNyZXQgdGhhdCBvbmx5IHRlc3RzIHVzZQ=="
	verifier, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	box := &inbox{t: t, n: n, arrived: make(chan wire.Notification, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || box.broken.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		var notification wire.Notification
		assert.NoError(t, verifier.Verify(body, r.Header))
		assert.NoError(t, json.Unmarshal(body, &notification))
		box.arrived <- notification
	}))
	t.Cleanup(server.Close)
	box.hook, err = n.Client.CreateWebhook(t.Context(), wire.Webhook{URL: server.URL, Types: types, Secret: secret})
	require.NoError(t, err)
	return box
}

// next waits for a notification, which must be of this type.
func (b *inbox) next(typ string, data any) {
	b.t.Helper()
	select {
	case notification := <-b.arrived:
		require.Equal(b.t, typ, notification.Type, string(notification.Data))
		require.NoError(b.t, json.Unmarshal(notification.Data, data))
	case <-time.After(testenv.Patience):
		require.FailNow(b.t, "no "+typ+" arrived")
	}
}

func (b *inbox) deliveries() []wire.Delivery {
	b.t.Helper()
	deliveries, err := b.n.Client.Deliveries(b.t.Context(), b.hook.ID)
	require.NoError(b.t, err)
	return deliveries
}

func TestThresholdFiresOncePerBucketEvenAfterARestore(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		box := newInbox(t, n, "alert.fired")
		n.Define("s", `{"timezone": "Asia/Shanghai", "groupBy": ["region"]}`)
		n.Request("POST", "/v1/alerts", `{"signCode": "s", "granularity": "day", "above": 10}`).Expect(201)
		n.Request("POST", "/v1/alerts", `{"signCode": "s", "granularity": "month", "above": "20", "group": {"region": "eu"}}`).Expect(201)
		n.Request("POST", "/v1/alerts", `{"signCode": "s", "granularity": "day", "above": 1, "group": {"plan": "x"}}`).Problem(400)

		n.Save(ev("s", "a", "10", "2024-10-11", "region", "eu"))
		assert.Empty(t, box.deliveries())
		n.Save(ev("s", "b", "30.5", "2024-10-11", "region", "us"))
		var notice wire.AlertNotice
		box.next("alert.fired", &notice)
		assert.Equal(t, []any{"s", "2024-10-11", "40.5", instant("2024-10-10T16:00:00Z")}, []any{notice.SignCode, notice.Bucket, notice.Value, *notice.Start})

		testenv.Eventually(t, "the delivery's record", func() error {
			if state := box.deliveries()[0].State; state != "delivered" {
				return fmt.Errorf("it is %s", state)
			}
			return nil
		})
		loseRedis(n)
		n.Save(ev("s", "c", "11", "2024-10-11", "region", "eu"))
		box.next("alert.fired", &notice)
		assert.Equal(t, []any{"2024-10", "21", wire.Group{"region": new("eu")}}, []any{notice.Bucket, notice.Value, notice.Group})
		n.Save(ev("s", "d", "1", "2024-10-11", "region", "eu"))
		assert.Len(t, box.deliveries(), 2)

		require.NoError(t, n.Client.DeleteSeries(t.Context(), "s"))
		assert.JSONEq(t, `{"alerts": []}`, n.Get("/v1/alerts").Body)
	})
}

func TestThresholdTestsTheSeriesOwnLogic(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		box := newInbox(t, n)
		for _, c := range []struct{ logic, above, want string }{{"unique", "1", "2"}, {"increase", "1", "30"}, {"max", "100", "130"}} {
			n.Define(c.logic, fmt.Sprintf(`{"logicType": %q}`, c.logic))
			n.Request("POST", "/v1/alerts", fmt.Sprintf(`{"signCode": %q, "granularity": "day", "above": %s}`, c.logic, c.above)).Expect(201)
			n.Save(ev(c.logic, "a", "100", "2024-10-11T10:00:00Z"), ev(c.logic, "b", "100", "2024-10-11T11:00:00Z"))
			n.Save(ev(c.logic, "c", "130", "2024-10-11T12:00:00Z"))
			var notice wire.AlertNotice
			box.next("alert.fired", &notice)
			assert.Equal(t, []string{c.logic, c.want}, []string{notice.SignCode, notice.Value})
		}
	})
}

func TestSilenceIsReportedAndTheDeliveryOutlivesAKill(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		box := newInbox(t, n)
		box.broken.Store(true)
		n.Save(ev("s", "a", "1", "2024-10-11"))
		n.Request("POST", "/v1/alerts", `{"signCode": "s", "silentFor": "1s"}`).Expect(201)
		var refused wire.Delivery
		testenv.Eventually(t, "a failed attempt", func() error {
			all := box.deliveries()
			if len(all) == 0 || all[0].LastError != "the receiver answered 502" {
				return fmt.Errorf("deliveries are %+v", all)
			}
			refused = all[0]
			return nil
		})

		n.Crash()
		box.broken.Store(false)
		require.NoError(t, n.Client.RetryDelivery(t.Context(), box.hook.ID, refused.ID))
		var notice wire.AlertNotice
		box.next("alert.fired", &notice)
		require.NotNil(t, notice.LastArrivalAt)
		assert.WithinDuration(t, *n.Series("s").LastArrivalAt, *notice.LastArrivalAt, 0)
		assert.Len(t, box.deliveries(), 1)
		assert.NotContains(t, n.Log()+n.Get("/v1/webhooks").Body, box.hook.Secret)
	})
}

func TestStatementIsAuditedKeptAndAdjusted(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		box := newInbox(t, n)
		const path = "/v1/series/acme%2Fpower/statements"
		const code = "acme/power"
		n.Request("POST", path, `{"period": "2024-10"}`).Problem(404)
		n.Define(code, `{"timezone": "Asia/Shanghai", "groupBy": ["site"], "unit": "kWh"}`)
		n.Save(ev(code, "a", "1.5", "2024-09-30T16:00:00Z", "site", "=north"), ev(code, "september", "100", "2024-09-30T15:59:59Z"))
		require.Positive(t, n.Exec("UPDATE group_rollups SET `sum` = 999, `value` = 999 WHERE granularity = 'month'"))
		n.PostWait(`{"messageId": "b", "signCode": "acme/power", "value": 4, "timestamp": "2024-10-20T00:00:00Z"}`).Expect(200)

		var issued, head wire.Statement
		n.Request("POST", path, `{"period": "2024-10"}`).Expect(201).Into(&issued)
		assert.Equal(t, "5.5", issued.Total.Sum)
		var report wire.Reconciliation
		box.next("audit.differences", &report)
		assert.Equal(t, []any{"statement", report.Found}, []any{report.Trigger, report.Repaired})
		box.next("statement.issued", &head)
		assert.Equal(t, issued.Total, head.Total)
		n.Request("POST", path, `{"period": "2999-01"}`).Problem(400)
		n.Get(path + "/2024-09").Problem(404)

		n.Void(code, "a")
		n.Save(ev(code, "late", "2", "2024-10-31T15:59:59Z", "site", "south"))
		assert.Equal(t, `row,signCode,period,unit,site,value,count,sum,min,max,avg,first,last
line,acme/power,2024-10,kWh,'=north,1.5,1,1.5,1.5,1.5,1.5,1.5,1.5
line,acme/power,2024-10,kWh,,4,1,4,4,4,4,4,4
total,acme/power,2024-10,kWh,,5.5,2,5.5,1.5,4,2.75,1.5,4
adjustment,acme/power,2024-10,kWh,'=north,-1.5,-1,-1.5,,,,,
adjustment,acme/power,2024-10,kWh,south,2,1,2,,,,,
total adjustment,acme/power,2024-10,kWh,,0.5,0,0.5,,,,,
`, n.Get(path+"/2024-10?format=csv").Expect(200).Body)

		unchanged := func(totalAdjustment string) {
			t.Helper()
			var again wire.Statement
			n.Request("POST", path, `{"period": "2024-10"}`).Expect(200).Into(&again)
			require.NotEmpty(t, again.Adjustments)
			assert.Equal(t, totalAdjustment, again.Adjustments[len(again.Adjustments)-1].Sum)
			again.Adjustments = issued.Adjustments
			assert.Equal(t, issued, again)
		}
		n.Rebuild(code, `{"transferFunction": "value * 10", "groupBy": []}`)
		unchanged("0.5")
		require.NoError(t, n.Client.DeleteSeries(t.Context(), code))
		loseRedis(n)
		unchanged("-5.5")
		heads, err := n.Client.Statements(t.Context(), code)
		require.NoError(t, err)
		assert.Equal(t, []wire.Statement{head}, heads)
	})
}

func TestNoStatementIsIssuedFromADamagedLedger(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Save(ev("s", "a", "1", "2024-10-11"))
		require.Positive(t, n.Exec("UPDATE ledger SET data = ?", []byte("damaged")))
		assert.Contains(t, n.Request("POST", "/v1/series/s/statements", `{"period": "2024-10"}`).Problem(409).Detail, "/v1/reconciliations/")
		assert.JSONEq(t, `{"statements": []}`, n.Get("/v1/series/s/statements").Body)
	})
}

func TestStatementOfAHundredThousandGroups(t *testing.T) {
	n := onReal(t).Start("--max-groups", "100000")
	n.Define("s", `{"groupBy": ["customer"]}`)
	events := ones("s", "m", 100_000, "2024-10-11", 0)
	for i := range events {
		events[i].Fields["customer"] = i
	}
	n.Save(events...)
	_, err := n.Client.IssueStatement(t.Context(), "s", "2024-10")
	require.NoError(t, err)
	n.Void("s", "m77777")
	statement, err := n.Client.Statement(t.Context(), "s", "2024-10")
	require.NoError(t, err)
	assert.Equal(t, len(events), len(statement.Lines)) //nolint:testifylint // a failure must not print them
	assert.Equal(t, []wire.Adjustment{
		{Group: wire.Group{"customer": new("77777")}, Value: "-1", Count: -1, Sum: "-1"}, {Value: "-1", Count: -1, Sum: "-1"},
	}, statement.Adjustments)
}

func TestAWebhookThatIsGoneIsInTheStatusUntilItIsDeleted(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		gone := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGone) }))
		t.Cleanup(gone.Close)
		hook, err := n.Client.CreateWebhook(t.Context(), wire.Webhook{URL: gone.URL})
		require.NoError(t, err)
		n.Request(http.MethodPost, "/v1/alerts", `{"signCode": "s", "granularity": "day", "above": "1"}`).Expect(http.StatusCreated)
		n.Send(ev("s", "a", "2", "2024-03-04"))

		awaitProblem(n, hook.ID, "410 Gone", "delete the webhook")
		awaitMetrics(t, n, `rollupd_stuck_work{work="deliver to webhooks"} 1`)
		require.NoError(t, n.Client.DeleteWebhook(t.Context(), hook.ID))
		awaitNoProblem(n)
	})
}
