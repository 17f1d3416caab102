// Package api is rollupd's HTTP interface.
//
// Each area of the API has a file that returns its routes. A route states who
// may call it, and its handler returns an error. New puts the access checks in
// front of the handlers, refuses the parameters and bodies that openapi.yaml does
// not give a route, and turns the handlers' errors into problem details.
package api

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/scratch"
	"github.com/rollupd/rollupd/internal/service/auth"
)

// Route is one call of the API.
type Route struct {
	// Path is in gin's syntax. A :signCode in it is checked for form, and
	// against the key's prefixes, before Handle runs.
	Method, Path string
	Scope        auth.Scope
	Handle       func(*gin.Context) error
	// Global marks a call that reaches beyond any one series. A key that is
	// limited to prefixes is refused.
	Global bool
	// Large marks a reply that grows with the data. It is sent once Handle has returned.
	Large bool
}

// Config is what the routes of every role need.
type Config struct {
	Auth *auth.Service
	Log  *slog.Logger
	// Ready says why a load balancer should avoid this node. Nil is always ready.
	Ready func(context.Context) error
	// Metrics serves /metrics, and Page serves / and /assets/. Nil leaves them out.
	Metrics, Page http.Handler
	// Scratch takes the large replies that wait for their clients.
	Scratch scratch.Dir
}

// Routes lists every route that New serves for the same arguments.
func Routes(cfg Config, areas ...[]Route) []Route {
	return append(nodeRoutes(cfg), slices.Concat(areas...)...)
}

// New returns the handler for the given areas, the probes, the metrics and the page.
func New(cfg Config, areas ...[]Route) http.Handler {
	gin.SetMode(gin.ReleaseMode)
	engine := gin.New()
	_ = engine.SetTrustedProxies(nil) // only a malformed address fails
	// Match on the escaped path, so that %2F stays inside its signCode. gin's
	// own unescaping would then turn + into a space.
	engine.UseEscapedPath = true
	engine.UnescapePathValues = false
	engine.RedirectTrailingSlash = false
	engine.HandleMethodNotAllowed = true

	spools := newSpools(cfg.Scratch)
	for _, route := range Routes(cfg, areas...) {
		if route.Large {
			route.Handle = spools.around(route.Handle)
		}
		if route.Scope == "" {
			panic("api: route " + route.Method + " " + route.Path + " states no scope")
		}
		route.Handle = described().operation(route.Method, route.Path).strict(route.Handle)
		engine.Handle(route.Method, route.Path, cfg.serve(route))
	}
	engine.NoRoute(cfg.serve(Route{Scope: auth.Public, Handle: func(c *gin.Context) error {
		return fault.New(fault.NotFound, "%.200q is not a path of this node; see /openapi.yaml on a node with the api role, "+
			"and write a / inside a signCode as %%2F", c.Request.URL.EscapedPath())
	}}))
	engine.NoMethod(cfg.serve(Route{Scope: auth.Public, Handle: func(c *gin.Context) error {
		writeProblem(c, http.StatusMethodNotAllowed, "",
			fmt.Sprintf("%.20s is not allowed here; use %s", c.Request.Method, c.Writer.Header().Get("Allow")))
		return nil
	}}))
	return engine
}

// Replies share these slices, which saves an allocation for each header. Set
// replaces a slice and Add outgrows it, so nothing writes to them.
var (
	noSniff   = []string{"nosniff"}
	noStore   = []string{"no-store"}
	noContent = []string{"default-src 'none'; frame-ancestors 'none'"}
)

// serve wraps a handler in everything that the routes have in common.
func (cfg Config) serve(route Route) gin.HandlerFunc {
	return func(c *gin.Context) {
		header := c.Writer.Header()
		header["X-Content-Type-Options"] = noSniff
		header["Cache-Control"] = noStore
		header["Content-Security-Policy"] = noContent
		if err := cfg.run(route, c); err != nil {
			cfg.fail(c, err)
		}
	}
}

func (cfg Config) run(route Route, c *gin.Context) (err error) {
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
			panic(cause)
		} else if cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	for i, param := range c.Params {
		if c.Params[i].Value, err = url.PathUnescape(param.Value); err != nil {
			return fault.Field(param.Key, "%w", err)
		}
	}
	if err := cfg.admit(route, c); err != nil {
		return err
	}
	return route.Handle(c)
}
