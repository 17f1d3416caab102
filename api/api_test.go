package api

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/service/auth"
	"github.com/rollupd/rollupd/internal/store/sql/sqltest"
	"github.com/rollupd/rollupd/sdk/wire"
)

// withBody is the path of a call that is described as taking a body.
const withBody = "/v1/keys"

// skeleton is a keyless server with one handler, which a test supplies.
type skeleton struct {
	http.Handler
	t   *testing.T
	log bytes.Buffer
}

func newSkeleton(t *testing.T, handle func(*gin.Context) error) *skeleton {
	s := &skeleton{t: t}
	log := slog.New(slog.NewTextHandler(&s.log, nil))
	keys, err := auth.New(auth.Config{DB: sqltest.Open(t, ""), DataDir: t.TempDir(), Loopback: true, Log: log})
	require.NoError(t, err)
	require.NoError(t, keys.Start(t.Context()))
	s.Handler = New(Config{Auth: keys, Log: log}, []Route{
		{Method: http.MethodPost, Path: withBody, Scope: auth.Admin, Handle: handle},
		{Method: http.MethodGet, Path: "/s/:signCode", Scope: auth.Read, Handle: handle},
	})
	return s
}

func (s *skeleton) call(method, path string, body io.Reader, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, path, body)
	request.Host = "localhost:8080"
	for i := 0; i < len(headers); i += 2 {
		if headers[i] == "Host" {
			request.Host = headers[i+1]
		}
		request.Header.Set(headers[i], headers[i+1])
	}
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, request)
	return recorder
}

func (s *skeleton) problem(status int, got *httptest.ResponseRecorder) (problem wire.Problem) {
	s.t.Helper()
	require.Equal(s.t, status, got.Code, got.Body.String())
	assert.Equal(s.t, "application/problem+json", got.Header().Get("Content-Type"))
	assert.Equal(s.t, "nosniff", got.Header().Get("X-Content-Type-Options"))
	require.NoError(s.t, json.Unmarshal(got.Body.Bytes(), &problem))
	assert.Equal(s.t, status, problem.Status)
	return problem
}

func TestErrorsBecomeProblemDetails(t *testing.T) {
	var outcome func() error
	s := newSkeleton(t, func(c *gin.Context) error {
		c.Header("Content-Type", "text/csv")
		return outcome()
	})
	failWith := func(err error) *httptest.ResponseRecorder {
		outcome = func() error { return err }
		return s.call("POST", withBody, nil)
	}
	assert.Equal(t, wire.Problem{Type: "about:blank", Title: "Bad Request", Status: 400, Detail: "query: from: is odd", Field: "from"},
		s.problem(400, failWith(fmt.Errorf("query: %w", fault.Field("from", "is odd")))))

	throttled := fault.New(fault.Throttled, "slow down")
	throttled.RetryAfter = 2100 * time.Millisecond
	assert.Equal(t, "3", failWith(throttled).Header().Get("Retry-After"))
	assert.Equal(t, "1", failWith(fault.New(fault.Unavailable, "down")).Header().Get("Retry-After"))
	s.problem(503, failWith(context.Canceled))
	s.problem(404, s.call("GET", "/nowhere", nil))
	assert.Contains(t, s.problem(405, s.call("GET", withBody, nil)).Detail, "use POST")
	assert.Empty(t, s.log.String(), "a caller's mistake is not logged")

	assert.NotContains(t, s.problem(500, failWith(errors.New("private cause"))).Detail, "private")
	outcome = func() error { panic("private panic") }
	assert.NotContains(t, s.problem(500, s.call("POST", withBody, nil)).Detail, "private")
	assert.Contains(t, s.log.String(), "private cause")
	assert.Contains(t, s.log.String(), "private panic")
}

func TestErrorAfterTheFirstByteCutsTheReply(t *testing.T) {
	server := httptest.NewServer(newSkeleton(t, func(c *gin.Context) error {
		c.String(http.StatusOK, "half an export")
		c.Writer.Flush()
		return fault.New(fault.Unavailable, "SQL went away")
	}))
	defer server.Close()
	response, err := server.Client().Post(server.URL+withBody, "", nil)
	require.NoError(t, err)
	defer response.Body.Close()
	_, err = io.ReadAll(response.Body)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestSignCodeInAPathIsUnescapedOnce(t *testing.T) {
	s := newSkeleton(t, func(c *gin.Context) error {
		c.String(http.StatusOK, signCode(c))
		return nil
	})
	for escaped, want := range map[string]string{
		"a%2Frollups": "a/rollups", "a+b%2Fc": "a+b/c", "a%20b": "a b", "50%25": "50%", "%252F": "%2F", "caf%C3%A9": "café", "%2E%2E": "..",
	} {
		assert.Equal(t, want, s.call("GET", "/s/"+escaped, nil).Body.String())
	}
	for _, bad := range []string{"%7Ba%7D", "a%00", "%FF", strings.Repeat("x", 201)} {
		assert.Equal(t, "signCode", s.problem(400, s.call("GET", "/s/"+bad, nil)).Field)
	}
}

func TestKeylessServerRefusesForeignHostsAndCrossSiteWrites(t *testing.T) {
	s := newSkeleton(t, func(c *gin.Context) error { return replyEmpty(c, nil) })
	for _, host := range []string{"localhost", "LOCALHOST:1", "127.0.0.1:8080", "127.0.0.2", "[::1]:8080"} {
		assert.Equal(t, 204, s.call("POST", withBody, nil, "Host", host).Code, host)
	}
	for _, host := range []string{"", "other.invalid", "localhost.other.invalid", "127.0.0.1.other.invalid:80", "192.0.2.1"} {
		s.problem(403, s.call("GET", "/s/a", nil, "Host", host))
		s.problem(403, s.call("GET", "/healthz", nil, "Host", host))
	}
	for _, header := range [][]string{
		{"Origin", "http://other.invalid"}, {"Origin", "http://localhost:3000"}, {"Origin", "null"},
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
	} {
		s.problem(403, s.call("POST", withBody, nil, header...))
	}
	assert.Equal(t, 204, s.call("POST", withBody, nil, "Origin", "http://localhost:8080").Code)
}

func TestRouteMustStateItsScope(t *testing.T) {
	assert.Panics(t, func() { New(Config{}, []Route{{Method: http.MethodGet, Path: "/x"}}) })
}

func gzipOf(t *testing.T, body []byte) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, err := w.Write(body)
	require.NoError(t, errors.Join(err, w.Close()))
	return packed.Bytes()
}

func requireNoBodyHeld(t *testing.T) {
	require.True(t, bytesInFlight.TryAcquire(maxBytesInFlight), "a buffer was not released")
	bytesInFlight.Release(maxBytesInFlight)
}

func TestBodyIsReadWholeOrRefused(t *testing.T) {
	const limit = 5 << 20
	s := newSkeleton(t, func(c *gin.Context) error {
		body, release, err := readBody(c, limit)
		if err == nil {
			defer release()
			c.String(http.StatusOK, "%x", sha256.Sum256(body))
		}
		return err
	})
	text := make([]byte, limit+1)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range text {
		text[i] = byte('a' + random.IntN(4))
	}
	for _, size := range []int{0, 1, smallestBuffer - 1, smallestBuffer, unprovenBytes + 1, 4 << 20, limit, limit + 1} {
		body := text[:size]
		for how, got := range map[string]*httptest.ResponseRecorder{
			"plain":   s.call("POST", withBody, bytes.NewReader(body)),
			"chunked": s.call("POST", withBody, bufio.NewReader(bytes.NewReader(body))),
			"gzip":    s.call("POST", withBody, bytes.NewReader(gzipOf(t, body)), "Content-Encoding", "gzip"),
		} {
			if size > limit {
				assert.Contains(t, s.problem(413, got).Detail, "5.0 MiB")
			} else {
				assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(body)), got.Body.String(), "%s, %d bytes", how, size)
			}
		}
	}

	packed := gzipOf(t, text[:1000])
	flipped := bytes.Clone(packed)
	flipped[len(flipped)-5] ^= 1 // in the checksum
	for _, bad := range [][]byte{nil, text[:100], packed[:len(packed)/2], packed[:len(packed)-1], flipped, append(bytes.Clone(packed), 'x')} {
		s.problem(400, s.call("POST", withBody, bytes.NewReader(bad), "Content-Encoding", "gzip"))
	}
	nothing := gzipOf(t, nil)
	endless := bufio.NewReader(bytes.NewReader(bytes.Repeat(nothing, limit/len(nothing)+1)))
	s.problem(413, s.call("POST", withBody, endless, "Content-Encoding", "gzip"))
	s.problem(400, s.call("POST", withBody, nil, "Content-Encoding", "br"))
	requireNoBodyHeld(t)

	const held = maxBytesInFlight - 1<<20
	require.True(t, bytesInFlight.TryAcquire(held))
	s.problem(503, s.call("POST", withBody, bytes.NewReader(text[:2<<20])))
	assert.Equal(t, 200, s.call("POST", withBody, bytes.NewReader(text[:100])).Code)
	bytesInFlight.Release(held)
	requireNoBodyHeld(t)
}

func TestJSONBodiesAreStrict(t *testing.T) {
	var got wire.Alert
	s := newSkeleton(t, func(c *gin.Context) error {
		got = wire.Alert{}
		return replyEmpty(c, readJSON(c, &got))
	})
	post := func(body string) *httptest.ResponseRecorder { return s.call("POST", withBody, strings.NewReader(body)) }
	assert.Equal(t, 204, post(" \n").Code)
	assert.Equal(t, 204, post(`{"above": 9007199254740993.10, "group": {"a": 42, "b": null}}`).Code)
	assert.Equal(t, wire.Alert{Above: "9007199254740993.10", Group: wire.Group{"a": new("42"), "b": nil}}, got)

	deep := strings.Repeat("[", 1<<20)
	for body, want := range map[string]string{
		`{"signcode": "s"}`:            "signcode: this call has no such member",
		`{"perGroup": "yes"}`:          "perGroup: must be true or false",
		`{"group": {"a": []}}`:         "group.a: must be a string",
		`{"lastFiredAt": "then"}`:      "lastFiredAt: must be",
		`[]`:                           "must be a JSON object",
		`{"above": "1"`:                "not valid JSON",
		`{"above": 1.}`:                "not valid JSON",
		`{} {}`:                        "not valid JSON",
		`{"above": "1", "above": "2"}`: "duplicate",
		"{\"signCode\": \"\xff\"}":     "UTF-8",
		`{"lastFiredAt": ` + deep:      "max depth",
	} {
		assert.Contains(t, s.problem(400, post(body)).Detail, want)
	}
	s.problem(413, post(strings.Repeat(" ", maxJSONBytes+1)))
}

func TestWriteFailsOnlyWhenTheClientStopsReading(t *testing.T) {
	server, client := net.Pipe()
	defer client.Close()
	go func() { _, _ = io.CopyN(io.Discard, client, 3*writeStep) }()
	written, err := stallConn{server, time.Second}.Write(make([]byte, 10*writeStep))
	assert.Equal(t, 3*writeStep, written)
	assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestServerDropsAClientThatNeverFinishesItsBody(t *testing.T) {
	s := newSkeleton(t, func(c *gin.Context) error { return readJSON(c, new(wire.Key)) })
	server, err := Listen("127.0.0.1:0", "", "", slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	assert.True(t, server.Loopback())
	assert.Zero(t, server.http.WriteTimeout, "it would cut long exports")
	server.http.ReadTimeout = time.Second
	served := make(chan error)
	go func() { served <- server.Serve(s) }()

	conn, err := net.Dial("tcp", strings.TrimPrefix(server.URL(), "http://"))
	require.NoError(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "POST "+withBody+" HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{")
	answer, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Contains(t, string(answer), "did not arrive")

	require.NoError(t, server.Shutdown(t.Context()))
	assert.NoError(t, <-served)
	requireNoBodyHeld(t)
}
