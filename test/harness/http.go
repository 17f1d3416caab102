package harness

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
)

// Reply is an HTTP response, read to its end.
type Reply struct {
	Status int
	Header http.Header
	Body   string

	t       T
	request string
}

// Request sends body as it is. Headers are pairs of name and value; the
// content type is JSON unless they say otherwise.
func (n *Node) Request(method, path, body string, headers ...string) Reply {
	n.t.Helper()
	request, err := http.NewRequest(method, n.URL+path, strings.NewReader(body))
	require.NoError(n.t, err)
	request.Header.Set("Content-Type", "application/json")
	if n.AdminKey != "" {
		request.Header.Set("Authorization", "Bearer "+n.AdminKey)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := n.http.Do(request)
	require.NoError(n.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(n.t, err)
	return Reply{Status: response.StatusCode, Header: response.Header, Body: string(text), t: n.t, request: method + " " + path}
}

// Get is Request without a body.
func (n *Node) Get(path string) Reply {
	n.t.Helper()
	return n.Request(http.MethodGet, path, "")
}

// Post sends body to /v1/events.
func (n *Node) Post(body string, headers ...string) Reply {
	n.t.Helper()
	return n.Request(http.MethodPost, "/v1/events", body, headers...)
}

// PostWait is Post with ?wait=true.
func (n *Node) PostWait(body string, headers ...string) Reply {
	n.t.Helper()
	return n.Request(http.MethodPost, "/v1/events?wait=true", body, headers...)
}

// SeriesPath is the route of a series.
func SeriesPath(signCode string) string { return "/v1/series/" + url.PathEscape(signCode) }

// Expect fails the test unless the reply has this status.
func (r Reply) Expect(status int) Reply {
	r.t.Helper()
	require.Equal(r.t, status, r.Status, "%s: %.2000s", r.request, r.Body)
	return r
}

// Into decodes the body, and refuses members that v lacks.
func (r Reply) Into(v any) {
	r.t.Helper()
	decoder := json.NewDecoder(strings.NewReader(r.Body))
	decoder.DisallowUnknownFields()
	require.NoError(r.t, decoder.Decode(v), "%s: %.2000s", r.request, r.Body)
}

// Ingested decodes the reply to a request of events.
func (r Reply) Ingested() (reply wire.IngestReply) {
	r.t.Helper()
	r.Into(&reply)
	return reply
}

// Problem checks that the reply is problem details with this status.
func (r Reply) Problem(status int) (problem wire.Problem) {
	r.t.Helper()
	r.Expect(status).Into(&problem)
	require.Contains(r.t, r.Header.Get("Content-Type"), "application/problem+json")
	require.Equal(r.t, status, problem.Status)
	require.NotEmpty(r.t, problem.Detail)
	return problem
}
