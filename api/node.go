package api

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/service/auth"
)

// nodeRoutes are the probes, the metrics and the page.
func nodeRoutes(cfg Config) []Route {
	routes := publicGet("/healthz", func(c *gin.Context) error {
		c.String(http.StatusOK, "ok\n")
		return nil
	})
	routes = append(routes, publicGet("/readyz", cfg.ready)...)
	if cfg.Metrics != nil {
		// Global, because the metrics name the hottest series.
		routes = append(routes, Route{Method: http.MethodGet, Path: "/metrics", Scope: auth.Read, Global: true, Handle: func(c *gin.Context) error {
			cfg.Metrics.ServeHTTP(c.Writer, c.Request)
			return nil
		}})
	}
	if cfg.Page != nil {
		page := func(c *gin.Context) error {
			// The page sets its own.
			c.Writer.Header().Del("Cache-Control")
			c.Writer.Header().Del("Content-Security-Policy")
			cfg.Page.ServeHTTP(c.Writer, c.Request)
			return nil
		}
		routes = append(routes, publicGet("/", page)...)
		routes = append(routes, publicGet("/assets/*file", page)...)
	}
	return routes
}

func publicGet(path string, handle func(*gin.Context) error) []Route {
	return []Route{
		{Method: http.MethodGet, Path: path, Scope: auth.Public, Handle: handle},
		{Method: http.MethodHead, Path: path, Scope: auth.Public, Handle: handle},
	}
}

func (cfg Config) ready(c *gin.Context) error {
	if err := cfg.Auth.Ready(); err != nil {
		return err
	}
	var cause error
	if cfg.Ready != nil {
		cause = cfg.Ready(c.Request.Context())
	}
	if cause == nil {
		c.String(http.StatusOK, "ready\n")
		return nil
	}
	if caller, _, err := cfg.Auth.Authenticate(c.Request.Context(), bearer(c.Request)); err != nil || caller.Limited() {
		return fault.New(fault.Unavailable, "this node is not ready; %s", causeWithheld)
	}
	return fault.New(fault.Unavailable, "%w", cause)
}
