package api

import (
	"net/http"
	"strconv"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/service/auth"
	"github.com/rollupd/rollupd/internal/service/notify"
	"github.com/rollupd/rollupd/sdk/wire"
)

// WebhookRoutes manages webhooks and their deliveries. They are global, since a
// webhook hears of every series. Even listing needs admin, since a receiver's
// URL is often its password.
func WebhookRoutes(notifier *notify.Service) []Route {
	h := webhookHandlers{notifier}
	return []Route{
		{Method: http.MethodPost, Path: "/v1/webhooks", Scope: auth.Admin, Global: true, Handle: h.create},
		{Method: http.MethodGet, Path: "/v1/webhooks", Scope: auth.Admin, Global: true, Handle: h.list},
		{Method: http.MethodDelete, Path: "/v1/webhooks/:id", Scope: auth.Admin, Global: true, Handle: h.delete},
		{Method: http.MethodGet, Path: "/v1/webhooks/:id/deliveries", Scope: auth.Admin, Global: true, Handle: h.deliveries},
		{Method: http.MethodPost, Path: "/v1/webhooks/:id/deliveries/:delivery/retry", Scope: auth.Admin, Global: true, Handle: h.retry},
	}
}

type webhookHandlers struct{ notifier *notify.Service }

func (h webhookHandlers) create(c *gin.Context) error {
	var request wire.Webhook
	if err := readJSON(c, &request); err != nil {
		return err
	}
	hook, err := h.notifier.CreateWebhook(c.Request.Context(), request)
	return reply(c, http.StatusCreated, hook, err)
}

func (h webhookHandlers) list(c *gin.Context) error {
	hooks, err := h.notifier.Webhooks(c.Request.Context())
	return reply(c, http.StatusOK, wire.WebhookList{Webhooks: hooks}, err)
}

func (h webhookHandlers) delete(c *gin.Context) error {
	return replyEmpty(c, h.notifier.DeleteWebhook(c.Request.Context(), c.Param("id")))
}

func (h webhookHandlers) deliveries(c *gin.Context) error {
	// What is not a number gives a limit that Deliveries refuses.
	limit, _ := strconv.Atoi(c.DefaultQuery("limit", "100"))
	query := notify.DeliveryQuery{State: c.Query("state"), Before: c.Query("before"), Limit: limit}
	deliveries, err := h.notifier.Deliveries(c.Request.Context(), c.Param("id"), query)
	return reply(c, http.StatusOK, wire.DeliveryList{Deliveries: deliveries}, err)
}

func (h webhookHandlers) retry(c *gin.Context) error {
	delivery, err := h.notifier.Retry(c.Request.Context(), c.Param("id"), c.Param("delivery"))
	return reply(c, http.StatusAccepted, delivery, err)
}
