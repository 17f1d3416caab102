package api

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/auth"
	"github.com/rollupd/rollupd/internal/event"
	"github.com/rollupd/rollupd/internal/fault"
)

type principalKey struct{}

var crossOrigin = http.NewCrossOriginProtection()

// principal is the caller of a route that is not public.
func principal(c *gin.Context) *auth.Principal {
	return c.MustGet(principalKey{}).(*auth.Principal)
}

// signCode is the series in the path. The caller is allowed to reach it.
func signCode(c *gin.Context) string { return c.Param("signCode") }

// admit decides whether the request may reach the route's handler.
func (cfg Config) admit(route Route, c *gin.Context) error {
	if route.Scope == auth.Public {
		if cfg.Auth.Open() {
			return checkLocal(c.Request)
		}
		return nil
	}
	caller, local, err := cfg.Auth.Authenticate(c.Request.Context(), bearer(c.Request))
	if err == nil && local {
		err = checkLocal(c.Request)
	}
	switch {
	case err != nil:
		return err
	case !caller.Can(route.Scope):
		return fault.New(fault.Forbidden, "this call needs a key of scope %s, and this key's is %s", route.Scope, caller.Scope)
	case route.Global && caller.Limited():
		return fault.New(fault.Forbidden, "this call reaches beyond this key's prefixes; use a key that has none")
	}
	if code, named := c.Params.Get("signCode"); named {
		if err := reach(caller, code); err != nil {
			return err
		}
	}
	c.Set(principalKey{}, caller)
	return nil
}

// reach checks a signCode's form, and that the caller may use it.
func reach(caller *auth.Principal, signCode string) error {
	if err := event.CheckSignCode([]byte(signCode)); err != nil {
		return err
	}
	return caller.Require(signCode)
}

func bearer(r *http.Request) string {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(secret)
}

// checkLocal protects a server that has no key from the web pages that its user
// visits. Such a page can post to loopback, or point its own name at it.
func checkLocal(r *http.Request) error {
	if !isLoopbackHost(r.Host) {
		return fault.New(fault.Forbidden, "with no API key the server answers only to localhost, not to the Host %.200q; "+
			"set ROLLUPD_ADMIN_KEY to serve other names", r.Host)
	}
	if crossOrigin.Check(r) != nil {
		return fault.New(fault.Forbidden, "with no API key the server refuses writes from other sites; set ROLLUPD_ADMIN_KEY and send a key")
	}
	return nil
}

func isLoopbackHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback()
	}
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}
