package api

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/service/auth"
	"github.com/rollupd/rollupd/sdk/wire"
)

// KeyRoutes manages API keys. They are global, since a key that could make keys
// could leave its prefixes.
func KeyRoutes(keys *auth.Service) []Route {
	h := keyHandlers{keys}
	return []Route{
		{Method: http.MethodPost, Path: "/v1/keys", Scope: auth.Admin, Global: true, Handle: h.create},
		{Method: http.MethodGet, Path: "/v1/keys", Scope: auth.Admin, Global: true, Handle: h.list},
		{Method: http.MethodPatch, Path: "/v1/keys/:id", Scope: auth.Admin, Global: true, Handle: h.update},
		{Method: http.MethodDelete, Path: "/v1/keys/:id", Scope: auth.Admin, Global: true, Handle: h.revoke},
	}
}

type keyHandlers struct{ keys *auth.Service }

func (h keyHandlers) create(c *gin.Context) error {
	var request wire.Key
	if err := readJSON(c, &request); err != nil {
		return err
	}
	key, err := h.keys.Create(c.Request.Context(), request)
	return reply(c, http.StatusCreated, key, err)
}

func (h keyHandlers) list(c *gin.Context) error {
	keys, err := h.keys.List(c.Request.Context())
	return reply(c, http.StatusOK, wire.KeyList{Keys: keys}, err)
}

func (h keyHandlers) update(c *gin.Context) error {
	var patch wire.KeyPatch
	if err := readJSON(c, &patch); err != nil {
		return err
	}
	key, err := h.keys.Update(c.Request.Context(), c.Param("id"), patch)
	return reply(c, http.StatusOK, key, err)
}

func (h keyHandlers) revoke(c *gin.Context) error {
	return replyEmpty(c, h.keys.Revoke(c.Request.Context(), c.Param("id")))
}
