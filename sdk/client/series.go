package client

import (
	"context"
	"net/http"

	"github.com/rollupd/rollupd/sdk/wire"
)

// SeriesQuery selects a page of series.
type SeriesQuery struct {
	// Search is a part of the signCode or title, in any letter case.
	Search string
	Limit  int
	// Cursor is the Next of the page before.
	Cursor string
}

// ListSeries returns a page of series, in signCode order.
func (c *Client) ListSeries(ctx context.Context, q SeriesQuery) (wire.SeriesList, error) {
	return get[wire.SeriesList](ctx, c, v1("series"), params("search", q.Search, "limit", number(q.Limit), "cursor", q.Cursor))
}

// Series returns a series' definition and counters.
func (c *Client) Series(ctx context.Context, signCode string) (wire.Series, error) {
	return get[wire.Series](ctx, c, v1("series", signCode), nil)
}

// PutSeries defines or changes a series. A change that would alter existing
// totals fails with status 409; see [Client.RebuildSeries].
func (c *Client) PutSeries(ctx context.Context, signCode string, patch wire.SeriesPatch) (wire.Series, error) {
	return send[wire.Series](ctx, c, http.MethodPut, v1("series", signCode), patch)
}

// RebuildSeries changes a series and starts to recompute its totals. Poll
// [Client.Series] until Rebuild is nil or has failed.
func (c *Client) RebuildSeries(ctx context.Context, signCode string, patch wire.SeriesPatch) (wire.Series, error) {
	return send[wire.Series](ctx, c, http.MethodPut, v1("series", signCode)+"?rebuild=true", patch)
}

// DeleteSeries removes a series with its events and totals.
func (c *Client) DeleteSeries(ctx context.Context, signCode string) error {
	return c.command(ctx, http.MethodDelete, v1("series", signCode))
}

// ResumeSeries lets a halted series go on from a database that was rolled back.
func (c *Client) ResumeSeries(ctx context.Context, signCode string) error {
	return c.command(ctx, http.MethodPost, v1("series", signCode, "resume"))
}

// Preview shows what a transform would make of a series' newest events.
func (c *Client) Preview(ctx context.Context, signCode, transferFunction string) (wire.Preview, error) {
	return send[wire.Preview](ctx, c, http.MethodPost, v1("series", signCode, "preview"), wire.PreviewRequest{TransferFunction: transferFunction})
}

// PutPlugin uploads a WebAssembly aggregator.
func (c *Client) PutPlugin(ctx context.Context, name string, wasm []byte) (wire.Plugin, error) {
	return fetch[wire.Plugin](ctx, c, request{method: http.MethodPut, path: v1("plugins", name), contentType: "application/wasm", body: wasm})
}

// Plugins lists the uploaded aggregators.
func (c *Client) Plugins(ctx context.Context) ([]wire.Plugin, error) {
	list, err := get[wire.PluginList](ctx, c, v1("plugins"), nil)
	return list.Plugins, err
}

// DeletePlugin removes an aggregator.
func (c *Client) DeletePlugin(ctx context.Context, name string) error {
	return c.command(ctx, http.MethodDelete, v1("plugins", name))
}
