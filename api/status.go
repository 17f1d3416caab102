package api

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/auth"
	"github.com/rollupd/rollupd/internal/status"
)

// StatusRoutes show the system's progress and nodes.
func StatusRoutes(service *status.Service) []Route {
	return []Route{
		{Method: http.MethodGet, Path: "/v1/status", Scope: auth.Read, Handle: func(c *gin.Context) error {
			return reply(c, http.StatusOK, service.Report(c.Request.Context(), true, principal(c).Allows).Status, nil)
		}},
		{Method: http.MethodDelete, Path: "/v1/nodes/:id", Scope: auth.Admin, Global: true, Handle: func(c *gin.Context) error {
			return replyEmpty(c, service.Nodes.Forget(c.Request.Context(), c.Param("id")))
		}},
	}
}
