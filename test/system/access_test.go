package system_test

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

const accessAdminKey = "an-admin-key-for-tests"

// accessRules says who may make each call: its scope, and "global" if a key with
// prefixes may not. A route that the API describes and this table lacks fails the walk.
var accessRules = map[string]string{
	"POST /v1/events":                        "ingest",
	"GET /v1/series":                         "read",
	"GET /v1/series/*":                       "read",
	"PUT /v1/series/*":                       "admin",
	"DELETE /v1/series/*":                    "admin",
	"POST /v1/series/*/preview":              "admin",
	"POST /v1/series/*/resume":               "admin",
	"GET /v1/series/*/rollups":               "read",
	"GET /v1/series/*/events":                "read",
	"GET /v1/series/*/rejects":               "read",
	"POST /v1/series/*/rejects/retry":        "admin",
	"POST /v1/series/*/voids":                "admin",
	"POST /v1/series/*/statements":           "admin",
	"GET /v1/series/*/statements":            "read",
	"GET /v1/series/*/statements/*":          "read",
	"POST /v1/reconciliations":               "admin",
	"GET /v1/reconciliations":                "read",
	"GET /v1/reconciliations/*":              "read",
	"GET /v1/plugins":                        "read",
	"PUT /v1/plugins/*":                      "admin global",
	"DELETE /v1/plugins/*":                   "admin global",
	"POST /v1/alerts":                        "admin",
	"GET /v1/alerts":                         "read",
	"DELETE /v1/alerts/*":                    "admin",
	"POST /v1/webhooks":                      "admin global",
	"GET /v1/webhooks":                       "admin global",
	"DELETE /v1/webhooks/*":                  "admin global",
	"GET /v1/webhooks/*/deliveries":          "admin global",
	"POST /v1/webhooks/*/deliveries/*/retry": "admin global",
	"POST /v1/keys":                          "admin global",
	"GET /v1/keys":                           "admin global",
	"PATCH /v1/keys/*":                       "admin global",
	"DELETE /v1/keys/*":                      "admin global",
	"GET /v1/status":                         "read",
	"DELETE /v1/nodes/*":                     "admin global",
	"POST /v1/drain":                         "admin global",
	"DELETE /v1/drain":                       "admin global",
	"GET /v1/backup":                         "admin global",
	"GET /metrics":                           "read global",
	"OPTIONS /v1/events":                     "public",
	"GET /healthz":                           "public",
	"GET /readyz":                            "public",
	"GET /openapi.yaml":                      "public",
	"GET /assets/*":                          "public",
	"GET /":                                  "public",
}

// newKey returns the header that carries a new key, and the key.
func newKey(t *testing.T, n *harness.Node, key wire.Key) ([]string, wire.Key) {
	t.Helper()
	key, err := n.Client.CreateKey(t.Context(), key)
	require.NoError(t, err)
	return bearing(key.Secret), key
}

func bearing(secret string) []string { return []string{"Authorization", "Bearer " + secret} }

var noKey = []string{"Authorization", ""}

// eventsOf is NDJSON with one event of value 1 for each signCode.
func eventsOf(idPrefix string, signCodes ...string) string {
	var body strings.Builder
	for i, signCode := range signCodes {
		fmt.Fprintf(&body, `{"messageId":"%s%d","signCode":%q,"value":1,"timestamp":"2024-10-11T12:00:00Z"}`+"\n", idPrefix, i, signCode)
	}
	return body.String()
}

func awaitReply(t *testing.T, status int, send func() harness.Reply) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint("the status ", status), func() error {
		if reply := send(); reply.Status != status {
			return fmt.Errorf("got %d: %s", reply.Status, reply.Body)
		}
		return nil
	})
}

func TestEveryRouteChecksTheKeyItsScopeAndItsPrefixes(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start("--admin-key", accessAdminKey)
	n.Save(ev("theirs", "a", "1", "2024-10-11"))
	description, err := openapi3.NewLoader().LoadFromData([]byte(n.Get("/openapi.yaml").Expect(200).Body))
	require.NoError(t, err)
	parameter := regexp.MustCompile(`\{\w+}`)
	for path, item := range description.Paths.Map() {
		for method := range item.Operations() {
			assert.Contains(t, accessRules, method+" "+parameter.ReplaceAllString(path, "*"))
		}
	}

	byScope := map[string][]string{}
	for _, scope := range []string{"ingest", "read", "admin"} {
		byScope[scope], _ = newKey(t, n, wire.Key{Scope: scope})
	}
	limited, _ := newKey(t, n, wire.Key{Scope: "admin", Prefixes: []string{"mine/"}})
	revoked, key := newKey(t, n, wire.Key{Scope: "admin"})
	require.NoError(t, n.Client.DeleteKey(t.Context(), key.ID))

	for _, route := range slices.Sorted(maps.Keys(accessRules)) {
		method, pattern, _ := strings.Cut(route, " ")
		scope, global := strings.CutSuffix(accessRules[route], " global")
		call := func(signCode string, header []string) harness.Reply {
			path := strings.Replace(pattern, "/v1/series/*", harness.SeriesPath(signCode), 1)
			return n.Request(method, strings.ReplaceAll(path, "*", "1"), "", header...)
		}
		admitted := func(reply harness.Reply) {
			assert.False(t, reply.Status == 401 || reply.Status == 403 || reply.Status == 405 || reply.Status == 500 ||
				strings.Contains(reply.Body, "is not a path"), "%s: %d %.300s", route, reply.Status, reply.Body)
		}
		if scope == "public" {
			n.Request(method, strings.Replace(pattern, "*", "icon.svg", 1), "", noKey...).Expect(200)
			continue
		}
		for _, header := range [][]string{noKey, revoked, bearing("wrong"), {"Authorization", "Basic " + accessAdminKey}} {
			reply := call("theirs", header)
			reply.Problem(401)
			assert.Contains(t, reply.Header.Get("WWW-Authenticate"), "Bearer")
		}
		for other, header := range byScope {
			if other != scope && other != "admin" {
				call("theirs", header).Problem(403)
			}
		}
		if global || strings.HasPrefix(pattern, "/v1/series/*") {
			call("theirs", limited).Problem(403)
			call("absent", limited).Problem(403) // so a refusal does not say what exists
		}
		if !global && route != "POST /v1/reconciliations" {
			admitted(call("mine/x", limited))
		}
		admitted(call("spare", byScope[scope]))
	}
	assert.Equal(t, "1", n.Total("theirs").Sum)
}

func TestKeyWithPrefixesSeesAndChangesNothingElse(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start("--admin-key", accessAdminKey)
		// Neither case nor SQL's wildcards may widen the prefix "my_".
		others := []string{"myXhidden", "MY_hidden", "hidden"}
		n.Post(eventsOf("a", append(others, "my_own")...)).Expect(202)
		n.AwaitDrained()
		n.Exec("DELETE FROM rollups WHERE granularity = 'day'")
		report := n.Audit(wire.ReconcileRequest{DryRun: true})
		require.Equal(t, 4, report.Found)
		n.Audit(wire.ReconcileRequest{SignCode: "hidden", DryRun: true})
		theirs, err := n.Client.CreateAlert(t.Context(), wire.Alert{SignCode: "hidden", SilentFor: "1h"})
		require.NoError(t, err)
		key, _ := newKey(t, n, wire.Key{Scope: "admin", Prefixes: []string{"my_"}})

		n.Request("POST", "/v1/alerts", `{"signCode":"my_own","silentFor":"1h"}`, key...).Expect(201)
		n.Request("POST", "/v1/alerts", `{"signCode":"hidden","silentFor":"1h"}`, key...).Problem(403)
		n.Request("GET", "/v1/alerts?signCode=hidden", "", key...).Problem(403)
		n.Request("DELETE", "/v1/alerts/"+theirs.ID, "", key...).Problem(404)
		n.Request("POST", "/v1/reconciliations", `{"signCode":"hidden"}`, key...).Problem(403)
		n.Request("POST", "/v1/reconciliations", `{"signCode":"my_own"}`, key...).Expect(200)
		n.Request("POST", "/v1/reconciliations", "", key...).Problem(403)
		assert.Equal(t, 3, n.Audit(wire.ReconcileRequest{}).Found, "the others were not repaired")

		var list wire.SeriesList
		n.Request("GET", "/v1/series", "", key...).Expect(200).Into(&list)
		require.Len(t, list.Series, 1)
		assert.Equal(t, []any{"my_own", 1}, []any{list.Series[0].SignCode, list.Total})
		assert.Contains(t, n.Request("GET", "/v1/alerts", "", key...).Body, "my_own")
		for _, path := range []string{
			"/v1/series?search=hidden", "/v1/series?limit=1", "/v1/alerts", "/v1/status", "/v1/reconciliations", fmt.Sprint("/v1/reconciliations/", report.ID),
		} {
			assert.NotContains(t, n.Request("GET", path, "", key...).Body, "hidden", path)
		}

		assert.Contains(t, []int{403, 422}, n.Post(eventsOf("b", append(others, "new", "my_own")...), key...).Status)
		n.Post(eventsOf("c", "my_new"), key...).Expect(202)
		n.AwaitDrained()
		for _, signCode := range others {
			assert.Equal(t, "1", n.Total(signCode).Sum, signCode)
		}
		n.Get(harness.SeriesPath("new")).Problem(404)
		assert.Equal(t, "1", n.Total("my_new").Sum)
	})
}

func TestKeysHoldOnEveryNodeThroughOutagesAndStayOutOfTheLog(t *testing.T) {
	s := onBreakable(t)
	s.Exec("CREATE USER app@'127.0.0.1' IDENTIFIED BY 'sql-password'")
	s.Exec("GRANT ALL ON *.* TO app@'127.0.0.1'")
	s.DSN = strings.Replace(s.DSN, "root@", "app:sql-password@", 1)
	require.Contains(t, s.DSN, "sql-password")
	s.Redis.Do(t.Context(), "ACL", "SETUSER", "app", "on", ">redis-password", "~*", "&*", "+@all")
	s.RedisURL = strings.Replace(s.RedisURL, "://", "://app:redis-password@", 1)
	flags := []string{"--admin-key", accessAdminKey, "--log-level", "debug"}
	first, second := s.Start(flags...), s.Start(flags...)
	kept, keptKey := newKey(t, first, wire.Key{Scope: "ingest"})
	revoked, revokedKey := newKey(t, first, wire.Key{Scope: "ingest"})
	event := eventsOf("a", "s")
	second.Post(event, revoked...).Expect(202)
	require.NoError(t, first.Client.DeleteKey(t.Context(), revokedKey.ID))
	first.Post(event, revoked...).Problem(401)
	awaitReply(t, 401, func() harness.Reply { return second.Post(event, revoked...) })
	assert.NotContains(t, first.Get("/v1/keys").Expect(200).Body, keptKey.Secret)
	first.Request("DELETE", "/v1/keys/"+keptKey.Secret, "").Problem(404)

	check := func() {
		second.Post(event, kept...).Expect(202)
		second.Post(event, revoked...).Problem(401)
		second.Post(event, noKey...).Problem(401)
		second.Request("GET", "/v1/series", "", kept...).Problem(403)
	}
	s.RedisServer.Kill()
	s.MySQLServer.Kill()
	check()
	second.Kill()
	second.Launch()
	check()

	// With no admin key and on loopback, this one would be open if there were no keys.
	fresh := s.NewNode("--log-level", "debug")
	fresh.Launch()
	fresh.Post(event).Problem(503)
	fresh.Post(event, kept...).Problem(503)
	fresh.Get("/readyz").Problem(503)
	shown := first.Get("/v1/status").Body + first.Get("/v1/keys").Body + first.Get("/metrics").Body + first.Get("/readyz").Body

	s.MySQLServer.Start()
	awaitReply(t, 202, func() harness.Reply { return fresh.Post(event, kept...) })
	fresh.Post(event).Problem(401)

	for _, secret := range []string{accessAdminKey, keptKey.Secret, revokedKey.Secret, "sql-password", "redis-password"} {
		assert.NotContains(t, shown+first.Log()+second.Log()+fresh.Log(), secret)
	}
}

func TestKeylessServerIsForItsOwnMachineUntilTheFirstKey(t *testing.T) {
	t.Parallel()
	refused := harness.Run(t, nil, "serve", "--listen", ":0")
	assert.NotZero(t, refused.Code)
	assert.Contains(t, refused.Stderr, "ROLLUPD_ADMIN_KEY")

	n := harness.Embedded(t).Start()
	event := eventsOf("a", "s")
	n.Post(event, "Origin", "http://other.invalid", "Content-Type", "text/plain").Problem(403)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, n.URL+"/v1/series", nil)
	require.NoError(t, err)
	request.Host = "other.invalid"
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, 403, response.StatusCode)
	n.Post(event).Expect(202)

	admin, _ := newKey(t, n, wire.Key{Scope: "admin"})
	n.Post(event).Problem(401)
	n.Kill()
	n.Launch()
	n.Post(event).Problem(401)
	n.Post(event, admin...).Expect(202)
}

func TestRateLimitsOfKeysAndSeriesKeepNothingAndChangeWhileRunning(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start("--admin-key", accessAdminKey)
		// One event in 1,000 s: no bucket refills during the test.
		slow, key := newKey(t, n, wire.Key{Scope: "ingest", RateLimit: 0.001})
		n.Define("capped", `{"rateLimit": 0.001}`)

		n.Post(eventsOf("a", "capped")).Expect(202)
		assert.Contains(t, n.Post(eventsOf("b", "free", "capped"), slow...).Problem(429).Detail, "capped")
		n.Post(eventsOf("c", "free", "free", "free"), slow...).Expect(202) // the refusal took nothing from the key
		refusal := n.Post(eventsOf("d", "free"), slow...)
		assert.Contains(t, refusal.Problem(429).Detail, key.ID)
		wait, err := time.ParseDuration(refusal.Header.Get("Retry-After") + "s")
		require.NoError(t, err)
		assert.InDelta(t, 3000, wait.Seconds(), 200)
		n.Post(eventsOf("e", "free")).Expect(202)

		_, err = n.Client.UpdateKey(t.Context(), key.ID, wire.KeyPatch{RateLimit: new(0.0)})
		require.NoError(t, err)
		n.Define("capped", `{"rateLimit": 0}`)
		n.Post(eventsOf("f", "free", "capped"), slow...).Expect(202)
		n.AwaitDrained()
		assert.Equal(t, []string{"5", "2"}, []string{n.Total("free").Sum, n.Total("capped").Sum})
	})
}

func TestTLSServesTheAPIAndNothingInTheClear(t *testing.T) {
	t.Parallel()
	// httptest has a certificate for 127.0.0.1, and a client that trusts it.
	donor := httptest.NewTLSServer(http.NotFoundHandler())
	defer donor.Close()
	private, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))

	for _, flags := range [][]string{{"--tls-cert", certFile}, {"--tls-cert", certFile, "--tls-key", certFile}} {
		result := harness.Run(t, nil, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
		assert.NotZero(t, result.Code)
		assert.Contains(t, result.Stderr, "--tls-key")
	}

	n := harness.Embedded(t).NewNode("--admin-key", accessAdminKey, "--tls-cert", certFile, "--tls-key", keyFile, "--demo")
	url := "https://" + n.Addr
	secure, err := client.New(url, client.WithKey(accessAdminKey), client.WithHTTPClient(donor.Client()))
	require.NoError(t, err)
	n.Process.Start()
	n.Await(func() error { return secure.Ready(t.Context()) })
	_, err = secure.Ingest(t.Context(), []client.Event{ev("s", "a", "5", "2024-10-11")}, client.IngestOptions{Wait: true})
	require.NoError(t, err)
	n.Get("/v1/series").Expect(400)

	result := harness.Run(t, nil, "query", "s", "--format", "json", "--url", url, "--key", accessAdminKey, "--tls-ca", certFile)
	var rollups wire.Rollups
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &rollups), result.Stderr)
	assert.Equal(t, "5", rollups.Total.Sum)
	testenv.Eventually(t, "the demo, which needs both a key and TLS", func() error {
		_, err := secure.Series(t.Context(), "demo.orders")
		return err
	})
}
