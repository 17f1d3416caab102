package api

import (
	"net/http"
	"slices"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/service/auth"
	"github.com/rollupd/rollupd/internal/service/plugin"
)

// PluginRoutes manage WebAssembly aggregators, which all series share.
func PluginRoutes(plugins *plugin.Registry) []Route {
	return []Route{
		{Method: http.MethodGet, Path: "/v1/plugins", Scope: auth.Read, Handle: func(c *gin.Context) error {
			list, err := plugins.List(c.Request.Context())
			return reply(c, http.StatusOK, list, err)
		}},
		{Method: http.MethodPut, Path: "/v1/plugins/:name", Scope: auth.Admin, Global: true, Handle: func(c *gin.Context) error {
			wasm, release, err := readBody(c, plugin.MaxModuleBytes)
			if err != nil {
				return err
			}
			// The compiled module may keep parts of the bytes, and the buffer is used again.
			wasm = slices.Clone(wasm)
			release()
			uploaded, err := plugins.Put(c.Request.Context(), c.Param("name"), wasm)
			return reply(c, http.StatusOK, uploaded, err)
		}},
		{Method: http.MethodDelete, Path: "/v1/plugins/:name", Scope: auth.Admin, Global: true, Handle: func(c *gin.Context) error {
			return replyEmpty(c, plugins.Delete(c.Request.Context(), c.Param("name")))
		}},
	}
}
