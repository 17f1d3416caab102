package client

import (
	"context"
	"io"
	"net/http"

	"github.com/rollupd/rollupd/sdk/wire"
)

// Status returns the backlog and the health of stores and nodes.
func (c *Client) Status(ctx context.Context) (wire.Status, error) {
	return get[wire.Status](ctx, c, v1("status"), nil)
}

// ForgetNode takes a vanished node off the status.
func (c *Client) ForgetNode(ctx context.Context, id string) error {
	return c.command(ctx, http.MethodDelete, v1("nodes", id))
}

// Drain stops ingest on the node and reports what its journal still holds.
// Call it again to poll.
func (c *Client) Drain(ctx context.Context) (wire.Drain, error) {
	return fetch[wire.Drain](ctx, c, request{method: http.MethodPost, path: v1("drain")})
}

// CancelDrain lets the node take events again.
func (c *Client) CancelDrain(ctx context.Context) error {
	return c.command(ctx, http.MethodDelete, v1("drain"))
}

// Backup streams a consistent copy of the embedded store. The caller closes it.
func (c *Client) Backup(ctx context.Context) (io.ReadCloser, error) {
	return c.download(ctx, v1("backup"), nil)
}

// Healthy returns nil if the process is alive.
func (c *Client) Healthy(ctx context.Context) error {
	return c.command(ctx, http.MethodGet, "/healthz")
}

// Ready returns nil if the node should be sent traffic.
func (c *Client) Ready(ctx context.Context) error {
	return c.command(ctx, http.MethodGet, "/readyz")
}

// Metrics streams the node's metrics as Prometheus text. The caller closes it.
func (c *Client) Metrics(ctx context.Context) (io.ReadCloser, error) {
	return c.download(ctx, "/metrics", nil)
}

// OpenAPI streams the description of the API as YAML. The caller closes it.
func (c *Client) OpenAPI(ctx context.Context) (io.ReadCloser, error) {
	return c.download(ctx, "/openapi.yaml", nil)
}
