package api

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/export"
	"github.com/rollupd/rollupd/internal/service/amend"
	"github.com/rollupd/rollupd/internal/service/auth"
	"github.com/rollupd/rollupd/internal/service/query"
	"github.com/rollupd/rollupd/sdk/wire"
)

// EventRoutes look up and void events, and list and retry rejects.
func EventRoutes(queries *query.Service, amends *amend.Service) []Route {
	return []Route{
		{Method: http.MethodGet, Path: "/v1/series/:signCode/events", Scope: auth.Read, Large: true, Handle: func(c *gin.Context) error {
			return getEvents(c, queries)
		}},
		{Method: http.MethodPost, Path: "/v1/series/:signCode/voids", Scope: auth.Admin, Handle: func(c *gin.Context) error {
			var request wire.VoidRequest
			if err := readJSON(c, &request); err != nil {
				return err
			}
			result, shown, err := amends.Void(c.Request.Context(), signCode(c), request)
			return reply(c, doneOrAccepted(shown), result, err)
		}},
		{Method: http.MethodGet, Path: "/v1/series/:signCode/rejects", Scope: auth.Read, Large: true, Handle: func(c *gin.Context) error {
			list, err := amends.Rejects(c.Request.Context(), signCode(c), c.Query("limit"), c.Query("cursor"))
			return reply(c, http.StatusOK, list, err)
		}},
		{Method: http.MethodPost, Path: "/v1/series/:signCode/rejects/retry", Scope: auth.Admin, Handle: func(c *gin.Context) error {
			var request wire.RetryRequest
			if err := readJSON(c, &request); err != nil {
				return err
			}
			result, err := amends.Retry(c.Request.Context(), signCode(c), request.IDs)
			return reply(c, http.StatusOK, result, err)
		}},
	}
}

func getEvents(c *gin.Context, queries *query.Service) error {
	request := query.EventRequest{
		SignCode: signCode(c), MessageIDs: c.QueryArray("messageId"), Filter: c.QueryArray("filter"),
		From: c.Query("from"), To: c.Query("to"), Order: c.Query("order"), Limit: c.Query("limit"), Cursor: c.Query("cursor"),
	}
	format, err := exportFormat(c)
	if err != nil {
		return err
	}
	if format == "" {
		if len(request.MessageIDs) > 0 && (request.From != "" || request.To != "" || len(request.Filter) > 0) {
			return fault.Field("messageId", "gives every copy of an id, so from, to and filter cannot go with it")
		}
		list, err := queries.Events(c.Request.Context(), request)
		return reply(c, http.StatusOK, list, err)
	}
	markStale(c, queries)
	writer := export.Events(unspooled(c), format)
	if err := queries.EachEvent(c.Request.Context(), request, func(e *event.Event) error { return writer.Write(request.SignCode, e) }); err != nil {
		return err
	}
	return writer.Flush()
}
