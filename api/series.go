package api

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/service/auth"
	"github.com/rollupd/rollupd/internal/service/define"
	"github.com/rollupd/rollupd/internal/service/query"
	"github.com/rollupd/rollupd/sdk/wire"
)

// SeriesRoutes list, define and delete series.
func SeriesRoutes(queries *query.Service, definer *define.Definer) []Route {
	return []Route{
		{Method: http.MethodGet, Path: "/v1/series", Scope: auth.Read, Handle: func(c *gin.Context) error {
			list, err := queries.List(c.Request.Context(), query.ListRequest{
				Search: c.Query("search"), Limit: c.Query("limit"), Cursor: c.Query("cursor"), Allows: principal(c).Allows,
			})
			return reply(c, http.StatusOK, list, err)
		}},
		{Method: http.MethodGet, Path: "/v1/series/:signCode", Scope: auth.Read, Handle: func(c *gin.Context) error {
			series, err := queries.Series(c.Request.Context(), signCode(c))
			return reply(c, http.StatusOK, series, err)
		}},
		{Method: http.MethodPut, Path: "/v1/series/:signCode", Scope: auth.Admin, Handle: func(c *gin.Context) error {
			return putSeries(c, queries, definer)
		}},
		{Method: http.MethodDelete, Path: "/v1/series/:signCode", Scope: auth.Admin, Handle: func(c *gin.Context) error {
			return replyEmpty(c, definer.Delete(c.Request.Context(), signCode(c)))
		}},
		{Method: http.MethodPost, Path: "/v1/series/:signCode/resume", Scope: auth.Admin, Handle: func(c *gin.Context) error {
			return replyEmpty(c, definer.Resume(c.Request.Context(), signCode(c)))
		}},
		{Method: http.MethodPost, Path: "/v1/series/:signCode/preview", Scope: auth.Admin, Handle: func(c *gin.Context) error {
			var request wire.PreviewRequest
			if err := readJSON(c, &request); err != nil {
				return err
			}
			preview, err := queries.Preview(c.Request.Context(), signCode(c), request.TransferFunction)
			return reply(c, http.StatusOK, preview, err)
		}},
	}
}

func putSeries(c *gin.Context, queries *query.Service, definer *define.Definer) error {
	rebuild, err := flag(c, "rebuild")
	if err != nil {
		return err
	}
	var patch wire.SeriesPatch
	if err := readJSON(c, &patch); err != nil {
		return err
	}
	rebuilding, err := definer.Put(c.Request.Context(), signCode(c), patch, rebuild)
	if err != nil {
		return err
	}
	series, err := queries.Series(c.Request.Context(), signCode(c))
	return reply(c, doneOrAccepted(!rebuilding), series, err)
}
