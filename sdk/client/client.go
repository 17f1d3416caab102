// Package client calls rollupd's HTTP API.
//
// [Client] has a typed call for every route. [Sender] batches events and
// retries them, which is safe because each has its id and timestamp before
// the first try. The package imports nothing of the server.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Client talks to one server. It is safe for concurrent use.
type Client struct {
	base string
	key  string
	http *http.Client
}

// Option configures a [Client].
type Option func(*Client)

// WithKey sends an API key with every request.
func WithKey(key string) Option {
	return func(c *Client) { c.key = key }
}

// WithHTTPClient replaces the transport, for example to trust a private CA.
func WithHTTPClient(h *http.Client) Option {
	return func(c *Client) { c.http = h }
}

// New returns a client for the server at baseURL, such as
// "http://127.0.0.1:8080". Calls have no time limit but their context's.
func New(baseURL string, options ...Option) (*Client, error) {
	u, err := url.Parse(baseURL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		// The text is left out, since it may hold a password.
		return nil, fmt.Errorf("the server's URL must look like http://127.0.0.1:8080, with no user or query")
	}
	c := &Client{base: strings.TrimRight(u.String(), "/"), http: &http.Client{Transport: sharedTransport}}
	for _, option := range options {
		option(c)
	}
	// A followed redirect turns a POST into a GET, whose 200 would pass for
	// the acceptance of events that were never delivered.
	direct := *c.http
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c.http = &direct
	return c, nil
}

// sharedTransport keeps more idle connections than the default two, so that
// concurrent callers do not open one per request.
var sharedTransport = func() http.RoundTripper {
	standard, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return http.DefaultTransport
	}
	t := standard.Clone()
	t.MaxIdleConnsPerHost = 64
	return t
}()

type request struct {
	method, path string
	query        url.Values
	contentType  string
	body         []byte
	// alsoOK is a status outside 2xx whose body is the call's normal reply.
	alsoOK int
}

// open sends a request. The caller closes the body of a successful reply.
func (c *Client) open(ctx context.Context, r request) (*http.Response, error) {
	target := c.base + r.path
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	req, err := http.NewRequestWithContext(ctx, r.method, target, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	if r.contentType != "" {
		req.Header.Set("Content-Type", r.contentType)
	}
	if c.key != "" {
		req.Header.Set("Authorization", "Bearer "+c.key)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode/100 == 2 || resp.StatusCode == r.alsoOK {
		return resp, nil
	}
	defer closeBody(resp)
	return nil, errorOf(resp)
}

// exchange sends a request, decodes its reply into out unless that is nil,
// and returns the status.
func (c *Client) exchange(ctx context.Context, r request, out any) (int, error) {
	resp, err := c.open(ctx, r)
	if err != nil {
		return 0, err
	}
	defer closeBody(resp)
	if out != nil {
		if err := json.NewDecoder(resp.Body).Decode(out); err != nil {
			return 0, fmt.Errorf("%s %s: the reply is cut short or not rollupd's: %w", r.method, c.base+r.path, err)
		}
	}
	return resp.StatusCode, nil
}

// closeBody reads what little is left, which lets the connection be reused.
func closeBody(resp *http.Response) {
	_, _ = io.CopyN(io.Discard, resp.Body, 4096)
	_ = resp.Body.Close()
}

func jsonRequest(method, path string, in any) (request, error) {
	body, err := json.Marshal(in)
	return request{method: method, path: path, contentType: "application/json", body: body}, err
}

func fetch[T any](ctx context.Context, c *Client, r request) (T, error) {
	var out T
	_, err := c.exchange(ctx, r, &out)
	return out, err
}

func get[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	return fetch[T](ctx, c, request{method: http.MethodGet, path: path, query: query})
}

func send[T any](ctx context.Context, c *Client, method, path string, in any) (T, error) {
	r, err := jsonRequest(method, path, in)
	if err != nil {
		var none T
		return none, err
	}
	return fetch[T](ctx, c, r)
}

// command makes a call that has no body either way.
func (c *Client) command(ctx context.Context, method, path string) error {
	_, err := c.exchange(ctx, request{method: method, path: path}, nil)
	return err
}

// download returns the body of a GET as it arrives.
func (c *Client) download(ctx context.Context, path string, query url.Values) (io.ReadCloser, error) {
	resp, err := c.open(ctx, request{method: http.MethodGet, path: path, query: query})
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

// v1 joins path segments under /v1, escaping each.
func v1(segments ...string) string {
	path := "/v1"
	for _, segment := range segments {
		path += "/" + url.PathEscape(segment)
	}
	return path
}

// params makes a query of name, value pairs, leaving out the empty values.
func params(pairs ...string) url.Values {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return query
}

func number(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

func flag(on bool) string {
	if on {
		return "true"
	}
	return ""
}
