package api

import (
	"net/http"
	"slices"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/service/auth"
	"github.com/rollupd/rollupd/internal/service/notify"
	"github.com/rollupd/rollupd/sdk/wire"
)

// AlertRoutes manages alerts. A key that is limited to prefixes sees and
// changes only the alerts of its own series.
func AlertRoutes(notifier *notify.Service) []Route {
	h := alertHandlers{notifier}
	return []Route{
		{Method: http.MethodPost, Path: "/v1/alerts", Scope: auth.Admin, Handle: h.create},
		{Method: http.MethodGet, Path: "/v1/alerts", Scope: auth.Read, Handle: h.list},
		{Method: http.MethodDelete, Path: "/v1/alerts/:id", Scope: auth.Admin, Handle: h.delete},
	}
}

type alertHandlers struct{ notifier *notify.Service }

func (h alertHandlers) create(c *gin.Context) error {
	var request wire.Alert
	if err := readJSON(c, &request); err != nil {
		return err
	}
	if err := reach(principal(c), request.SignCode); err != nil {
		return err
	}
	alert, err := h.notifier.CreateAlert(c.Request.Context(), request)
	return reply(c, http.StatusCreated, alert, err)
}

func (h alertHandlers) list(c *gin.Context) error {
	caller, only := principal(c), c.Query("signCode")
	if only != "" {
		if err := reach(caller, only); err != nil {
			return err
		}
	}
	alerts, err := h.notifier.Alerts(c.Request.Context(), only)
	alerts = slices.DeleteFunc(alerts, func(alert wire.Alert) bool { return !caller.Allows(alert.SignCode) })
	return reply(c, http.StatusOK, wire.AlertList{Alerts: alerts}, err)
}

func (h alertHandlers) delete(c *gin.Context) error {
	return replyEmpty(c, h.notifier.DeleteAlert(c.Request.Context(), c.Param("id"), principal(c).Allows))
}
