package client

import (
	"context"
	"io"
	"net/url"

	"github.com/rollupd/rollupd/sdk/wire"
)

// RollupQuery selects the events of [From, To), in buckets.
type RollupQuery struct {
	// Granularity is minute, 5m, 15m, hour, day (the default), week, month, quarter, year or all.
	Granularity string
	// From and To are timestamps, dates or months. Empty means no bound.
	From, To string
	// Timezone is the zone of the buckets, and Anchor a local date and time at which
	// they start, such as 2025-01-31T06:00. Empty means the series' own.
	Timezone, Anchor string
	// Exact gives percentiles exactly.
	Exact   bool
	GroupBy []string
	// Filters are NAME:VALUE, or a bare NAME for events without that field.
	// Filters with the same name are alternatives.
	Filters []string
	// Fill includes the buckets that have no events.
	Fill bool
	// Top keeps the largest groups, and joins the rest as "other".
	Top int
	// Cursor is the Next of the page before.
	Cursor string
}

func (q RollupQuery) values(format string) url.Values {
	query := params("granularity", q.Granularity, "from", q.From, "to", q.To, "timezone", q.Timezone,
		"anchor", q.Anchor, "exact", flag(q.Exact), "fill", flag(q.Fill), "top", number(q.Top), "cursor", q.Cursor, "format", format)
	query["groupBy"] = q.GroupBy
	query["filter"] = q.Filters
	return query
}

// Rollups returns a page of buckets, oldest first.
func (c *Client) Rollups(ctx context.Context, signCode string, q RollupQuery) (wire.Rollups, error) {
	return get[wire.Rollups](ctx, c, v1("series", signCode, "rollups"), q.values(""))
}

// AllRollups returns the buckets of every page.
func (c *Client) AllRollups(ctx context.Context, signCode string, q RollupQuery) (wire.Rollups, error) {
	all, err := c.Rollups(ctx, signCode, q)
	for err == nil && all.Next != "" {
		q.Cursor = all.Next
		var page wire.Rollups
		page, err = c.Rollups(ctx, signCode, q)
		all.Buckets = append(all.Buckets, page.Buckets...)
		all.Next, all.Stale = page.Next, all.Stale || page.Stale
	}
	return all, err
}

// ExportRollups streams every bucket as "csv" or "ndjson". The caller closes it.
func (c *Client) ExportRollups(ctx context.Context, signCode string, q RollupQuery, format string) (io.ReadCloser, error) {
	return c.download(ctx, v1("series", signCode, "rollups"), q.values(format))
}
