package system_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

// describedTransport holds each request and reply to the description.
type describedTransport struct {
	t      *testing.T
	router routers.Router
	called map[string]bool
}

func (d *describedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	route, parameters, err := d.router.FindRoute(request)
	require.NoError(d.t, err, request.URL)
	d.called[route.Operation.OperationID] = true
	isJSON := func(h http.Header) bool { return regexp.MustCompile(`[/+]json`).MatchString(h.Get("Content-Type")) }
	input := &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: route, Options: &openapi3filter.Options{
		AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true, ExcludeRequestBody: !isJSON(request.Header),
	}}
	assert.NoError(d.t, openapi3filter.ValidateRequest(d.t.Context(), input), request.URL)
	for name := range request.URL.Query() {
		assert.NotNil(d.t, route.Operation.Parameters.GetByInAndName("query", name), "%s has no parameter %s", route.Path, name)
	}

	reply, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(d.t, err)
	body, err := io.ReadAll(reply.Body)
	require.NoError(d.t, err)
	require.NoError(d.t, reply.Body.Close())
	reply.Body = io.NopCloser(bytes.NewReader(body))
	if reply.StatusCode < 300 {
		described := route.Operation.Responses.Status(reply.StatusCode)
		require.NotNil(d.t, described, "%s %s gave %d", request.Method, route.Path, reply.StatusCode)
		assert.True(d.t, len(body) == 0 || described.Value.Content.Get(reply.Header.Get("Content-Type")) != nil, "%s gave %s", route.Path, reply.Header.Get("Content-Type"))
	}
	assert.NoError(d.t, openapi3filter.ValidateResponse(d.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: reply.StatusCode, Header: reply.Header, Body: io.NopCloser(bytes.NewReader(body)),
		Options: &openapi3filter.Options{ExcludeResponseBody: !isJSON(reply.Header)},
	}), "%s %s", request.Method, request.URL)
	return reply, nil
}

// Every operation is called through the Go client, so this also shows that the
// client has a call for each.
func TestRequestsAndRepliesFollowTheDescription(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start("--admin-key", "an-admin-key-for-this-test")
	doc, err := openapi3.NewLoader().LoadFromData([]byte(n.Get("/openapi.yaml").Expect(http.StatusOK).Body))
	require.NoError(t, err)
	router, err := gorillamux.NewRouter(doc)
	require.NoError(t, err)
	transport := &describedTransport{t, router, map[string]bool{}}
	checked := &http.Client{Transport: transport}
	c, err := client.New(n.URL, client.WithKey(n.AdminKey), client.WithHTTPClient(checked))
	require.NoError(t, err)

	ctx := t.Context()
	ok := func(_ any, err error) {
		t.Helper()
		assert.NoError(t, err)
	}
	fails := func(_ any, err error) {
		t.Helper()
		assert.Error(t, err)
	}
	lists := func() { // once empty, once not
		ok(c.ListSeries(ctx, client.SeriesQuery{Search: "s", Limit: 1}))
		ok(c.Plugins(ctx))
		ok(c.Alerts(ctx, "s"))
		ok(c.Webhooks(ctx))
		ok(c.Keys(ctx))
		ok(c.Reconciliations(ctx))
		ok(c.Status(ctx))
	}
	reads := func() {
		ok(c.Series(ctx, "s"))
		ok(c.Rollups(ctx, "s", client.RollupQuery{Granularity: "week", From: "2024-03", To: "2024-04", Fill: true, Timezone: "Europe/Berlin"}))
		ok(c.Rollups(ctx, "s", client.RollupQuery{GroupBy: []string{"region"}, Top: 1, Filters: []string{"region:eu", "region"}}))
		ok(c.Events(ctx, "s", client.EventQuery{Order: "desc", Limit: 1}))
		ok(c.Events(ctx, "s", client.EventQuery{MessageIDs: []string{"a", "b"}}))
		ok(c.Rejects(ctx, "s", 10, ""))
		ok(c.Preview(ctx, "s", "1 / (value - 1)"))
		ok(c.Statements(ctx, "s"))
	}
	lists()
	ok(c.PutSeries(ctx, "s", wire.SeriesPatch{Title: new("S"), GroupBy: &[]string{"region"}, TransferFunction: new("10 / value")}))
	reads()

	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }))
	defer receiver.Close()
	webhook, err := c.CreateWebhook(ctx, wire.Webhook{URL: receiver.URL})
	require.NoError(t, err)
	alert, err := c.CreateAlert(ctx, wire.Alert{SignCode: "s", Granularity: "day", Above: "1"})
	require.NoError(t, err)
	key, err := c.CreateKey(ctx, wire.Key{Scope: "read", Prefixes: []string{"s"}})
	require.NoError(t, err)
	ok(c.UpdateKey(ctx, key.ID, wire.KeyPatch{Name: new("board")}))
	ok(c.PutPlugin(ctx, "mean", harness.Plugin(t, "examples/plugin")))

	ok(c.Ingest(ctx, []client.Event{ev("s", "a", "1", "2024-03-04", "region", "eu"), ev("s", "b", "2", "2024-03-05")}, client.IngestOptions{}))
	ok(c.Ingest(ctx, []client.Event{ev("s", "c", "4", "2024-03-04")}, client.IngestOptions{Wait: true}))
	fails(c.Ingest(ctx, []client.Event{ev("s", "d", "0", "2024-03-04")}, client.IngestOptions{Wait: true}))
	for contentType, body := range map[string]string{
		"application/json":             `[{"messageId":1,"signCode":"t","value":1.5,"timestamp":1728658311693,"extra":{}}]`,
		"application/cloudevents+json": `{"specversion":"1.0","id":"1","source":"/s","type":"t","data":{"value":1}}`,
	} {
		openapi3filter.RegisterBodyDecoder(contentType, openapi3filter.JSONBodyDecoder)
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.URL+"/v1/events", strings.NewReader(body))
		require.NoError(t, err)
		request.Header = http.Header{"Content-Type": {contentType}, "Authorization": {"Bearer " + n.AdminKey}}
		reply, err := checked.Do(request)
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
		assert.Equal(t, http.StatusAccepted, reply.StatusCode)
	}
	n.AwaitDrained()
	ok(c.IssueStatement(ctx, "s", "2024-03"))
	ok(c.IssueStatement(ctx, "s", "2024-03"))
	ok(c.Void(ctx, "s", "test", "b", "nobody"))
	ok(c.Statement(ctx, "s", "2024-03"))
	ok(c.ExportStatement(ctx, "s", "2024-03"))
	for _, format := range []string{"csv", "ndjson"} {
		ok(c.ExportRollups(ctx, "s", client.RollupQuery{}, format))
		ok(c.ExportEvents(ctx, "s", client.EventQuery{}, format))
	}
	n.AwaitDrained()
	n.Exec("DELETE FROM rollups WHERE granularity = 'month'")
	report, err := c.Reconcile(ctx, wire.ReconcileRequest{SignCode: "s"})
	require.NoError(t, err)
	require.NotEmpty(t, report.Differences)
	ok(c.Reconciliation(ctx, report.ID))
	reads()
	lists()
	ok(c.RetryRejects(ctx, "s"))

	var deliveries []wire.Delivery
	testenv.Eventually(t, "a delivery", func() error {
		if deliveries, err = c.Deliveries(ctx, webhook.ID); err == nil && len(deliveries) == 0 {
			return io.EOF
		}
		return err
	})
	assert.NoError(t, c.RetryDelivery(ctx, webhook.ID, deliveries[0].ID))
	fails(c.PutSeries(ctx, "s", wire.SeriesPatch{LogicType: new("max")}))
	ok(c.RebuildSeries(ctx, "s", wire.SeriesPatch{LogicType: new("max")}))
	fails(c.Series(ctx, "nothing"))
	_, _ = c.ResumeSeries(ctx, "t"), c.ForgetNode(ctx, "nobody") // There is nothing to do, and any reply must be as described.

	ok(c.Backup(ctx))
	ok(c.Drain(ctx))
	assert.Error(t, c.Ready(ctx))
	fails(c.Ingest(ctx, []client.Event{ev("s", "e", "1", "2024-03-04")}, client.IngestOptions{}))
	ok(c.Metrics(ctx))
	ok(c.OpenAPI(ctx))
	for _, err := range []error{
		c.CancelDrain(ctx), c.Ready(ctx), c.Healthy(ctx), c.DeleteAlert(ctx, alert.ID), c.DeleteWebhook(ctx, webhook.ID),
		c.DeleteKey(ctx, key.ID), c.DeletePlugin(ctx, "mean"), c.DeleteSeries(ctx, "t"),
	} {
		assert.NoError(t, err)
	}
	for _, path := range []string{"/", "/" + regexp.MustCompile(`assets/[\w.-]+`).FindString(n.Get("/").Body)} {
		reply, err := checked.Get(n.URL + path)
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
		assert.Equal(t, http.StatusOK, reply.StatusCode, path)
	}

	handshake, err := http.NewRequestWithContext(ctx, http.MethodOptions, n.URL+"/v1/events", nil)
	require.NoError(t, err)
	handshake.Header.Set("WebHook-Request-Origin", "emitter.example")
	consent, err := checked.Do(handshake)
	require.NoError(t, err)
	require.NoError(t, consent.Body.Close())

	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			assert.True(t, transport.called[operation.OperationID], "%s %s was not called", method, path)
		}
	}
}
