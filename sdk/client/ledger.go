package client

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/rollupd/rollupd/sdk/wire"
)

// EventQuery selects events by id, or by time in [From, To).
type EventQuery struct {
	MessageIDs []string
	// From and To are timestamps, dates or months. Empty means no bound.
	From, To string
	// Filters are as in [RollupQuery].
	Filters []string
	// Order is "asc" or "desc", by event time.
	Order string
	Limit int
	// Cursor is the Next of the page before.
	Cursor string
}

func (q EventQuery) values(format string) url.Values {
	query := params("from", q.From, "to", q.To, "order", q.Order, "limit", number(q.Limit), "cursor", q.Cursor, "format", format)
	query["messageId"] = q.MessageIDs
	query["filter"] = q.Filters
	return query
}

// Events returns a page of a series' events.
func (c *Client) Events(ctx context.Context, signCode string, q EventQuery) (wire.EventList, error) {
	return get[wire.EventList](ctx, c, v1("series", signCode, "events"), q.values(""))
}

// ExportEvents streams all counted events of a range as "csv" or "ndjson", in
// no particular order. The caller closes it.
func (c *Client) ExportEvents(ctx context.Context, signCode string, q EventQuery, format string) (io.ReadCloser, error) {
	return c.download(ctx, v1("series", signCode, "events"), q.values(format))
}

// Rejects returns a page of the events that a worker could not count, oldest
// first. A limit of 0 and an empty cursor give the first page.
func (c *Client) Rejects(ctx context.Context, signCode string, limit int, cursor string) (wire.RejectList, error) {
	return get[wire.RejectList](ctx, c, v1("series", signCode, "rejects"), params("limit", number(limit), "cursor", cursor))
}

// RetryRejects tries the rejects with these ids again, or all if none is given.
func (c *Client) RetryRejects(ctx context.Context, signCode string, ids ...int64) (wire.RetryReply, error) {
	return send[wire.RetryReply](ctx, c, http.MethodPost, v1("series", signCode, "rejects", "retry"), wire.RetryRequest{IDs: ids})
}

// VoidResult is the server's answer to a void.
type VoidResult struct {
	wire.VoidReply
	// Visible means that queries show the voids. Otherwise they are kept and
	// still on their way.
	Visible bool
}

// Void takes events out of every total. It is safe to repeat.
func (c *Client) Void(ctx context.Context, signCode, reason string, messageIDs ...string) (VoidResult, error) {
	var result VoidResult
	r, err := jsonRequest(http.MethodPost, v1("series", signCode, "voids"), wire.VoidRequest{MessageIDs: messageIDs, Reason: reason})
	if err != nil {
		return result, err
	}
	status, err := c.exchange(ctx, r, &result.VoidReply)
	result.Visible = status == http.StatusOK
	return result, err
}
