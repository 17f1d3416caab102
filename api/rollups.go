package api

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/core/export"
	"github.com/rollupd/rollupd/internal/service/auth"
	"github.com/rollupd/rollupd/internal/service/query"
)

// These mark an export as "stale" and "estimated" mark a JSON reply.
const (
	staleHeader     = "Rollupd-Stale"
	estimatedHeader = "Rollupd-Estimated"
)

// RollupRoutes read totals.
func RollupRoutes(queries *query.Service) []Route {
	return []Route{
		{Method: http.MethodGet, Path: "/v1/series/:signCode/rollups", Scope: auth.Read, Large: true, Handle: func(c *gin.Context) error {
			return getRollups(c, queries)
		}},
	}
}

func getRollups(c *gin.Context, queries *query.Service) error {
	fill, err := flag(c, "fill")
	if err != nil {
		return err
	}
	exact, err := flag(c, "exact")
	if err != nil {
		return err
	}
	request := query.Request{
		SignCode: signCode(c), Granularity: c.Query("granularity"), From: c.Query("from"), To: c.Query("to"), Timezone: c.Query("timezone"),
		GroupBy: c.QueryArray("groupBy"), Filter: c.QueryArray("filter"), Anchor: c.Query("anchor"), Fill: fill, Exact: exact, Top: c.Query("top"), Cursor: c.Query("cursor"),
	}
	format, err := exportFormat(c)
	if err != nil {
		return err
	}
	if format == "" {
		return sendPage(c, queries, request)
	}
	markStale(c, queries)
	writer := export.Rollups(c.Writer, format, request.Fields())
	rest, err := queries.EachBucket(c.Request.Context(), request, writer.Write)
	if err != nil {
		return err
	}
	if rest.Estimated {
		c.Header(estimatedHeader, "true")
	}
	return writer.Flush()
}

func sendPage(c *gin.Context, queries *query.Service, request query.Request) error {
	c.Header("Content-Type", "application/json; charset=utf-8")
	page := export.NewPage(c.Writer, request.Fields())
	rest, err := queries.Page(c.Request.Context(), request, page.Add)
	if err != nil {
		return err
	}
	return page.Finish(rest)
}

func markStale(c *gin.Context, queries *query.Service) {
	if queries.Stale() {
		c.Header(staleHeader, "true")
	}
}
