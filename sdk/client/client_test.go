package client_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rollupd/rollupd/sdk/client"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, handler http.HandlerFunc, options ...client.Option) *client.Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := client.New(server.URL+"/", options...)
	require.NoError(t, err)
	return c
}

func TestImportsNothingOfTheServer(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".").Output()
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{
		"github.com/cenkalti/backoff/v5",
		"github.com/rollupd/rollupd/sdk/client",
		"github.com/rollupd/rollupd/sdk/wire",
	}, strings.Fields(string(out)))
}

func TestNewRefusesWhatIsNoServerURL(t *testing.T) {
	for _, url := range []string{"", "localhost:8080", "ftp://host", "http://", "http://u:secret@host", "http://host?a=b"} {
		_, err := client.New(url)
		require.Error(t, err, url)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestNamesAndParametersAreEscaped(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer k", r.Header.Get("Authorization"))
		assert.Equal(t, "/v1/series/a%2Fb%20c%3F/rollups", r.URL.EscapedPath())
		assert.Equal(t, "filter=r%3Aa%26b&filter=r&from=2024-01-01T00%3A00%3A00%2B08%3A00", r.URL.RawQuery)
		_, _ = io.WriteString(w, `{"total":{"sum":"6"}}`)
	}, client.WithKey("k"))
	got, err := c.Rollups(t.Context(), "a/b c?", client.RollupQuery{From: "2024-01-01T00:00:00+08:00", Filters: []string{"r:a&b", "r"}})
	require.NoError(t, err)
	assert.Equal(t, "6", got.Total.Sum)
}

func TestAllRollupsFollowsTheCursor(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, map[string]string{
			"":   `{"buckets":[{"sum":"1"}],"next":"p2"}`,
			"p2": `{"buckets":[{"sum":"2"}],"stale":true}`,
		}[r.URL.Query().Get("cursor")])
	})
	got, err := c.AllRollups(t.Context(), "s", client.RollupQuery{})
	require.NoError(t, err)
	require.Len(t, got.Buckets, 2)
	assert.Equal(t, "2", got.Buckets[1].Sum)
	assert.True(t, got.Stale)
	assert.Empty(t, got.Next)
}

func TestProblemDetailsAreATypedError(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.WriteString(w, `{"title":"Too Many Requests","detail":"slow down","field":"key"}`)
	})
	_, err := c.Status(t.Context())
	refusal, ok := errors.AsType[*client.Error](err)
	require.True(t, ok)
	assert.Equal(t, "key", refusal.Field)
	assert.Equal(t, 7*time.Second, refusal.RetryAfter)
	assert.True(t, refusal.Temporary())
	assert.EqualError(t, err, "slow down (HTTP 429)")
}

func TestRedirectIsNotMistakenForAcceptance(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			http.Redirect(w, r, "/login", http.StatusFound)
			return
		}
		_, _ = io.WriteString(w, `{}`)
	})
	_, err := c.Ingest(t.Context(), []client.Event{{MessageID: "a", SignCode: "s"}}, client.IngestOptions{})
	assert.Equal(t, http.StatusFound, client.StatusOf(err))
}

func TestPartialRejectionIsAnError(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUnprocessableEntity)
		_, _ = io.WriteString(w, `{"accepted":1,"rejected":[{"index":1,"error":"value: no"}]}`)
	})
	got, err := c.Ingest(t.Context(), make([]client.Event, 2), client.IngestOptions{RetryFor: time.Hour})
	require.EqualError(t, err, "event 1 was rejected: value: no")
	assert.Equal(t, 1, got.Accepted)
}

func TestEventEncoding(t *testing.T) {
	line, err := client.Event{
		MessageID: "a", SignCode: "s", Value: "9007199254740993.5", Revision: 2,
		Timestamp: time.Unix(1728658311, 693).In(time.FixedZone("odd", 29143)),
		Fields:    map[string]any{"region": "eu"},
	}.MarshalJSON()
	require.NoError(t, err)
	assert.JSONEq(t, `{"messageId":"a","signCode":"s","value":"9007199254740993.5","revision":2,
		"timestamp":"2024-10-11T14:51:51.000000693Z","region":"eu"}`, string(line))

	_, err = client.Event{MessageID: "\xff"}.MarshalJSON()
	require.ErrorContains(t, err, "not UTF-8")
	_, err = client.Event{Fields: map[string]any{"value": 1}}.MarshalJSON()
	require.ErrorContains(t, err, "own member")
}
