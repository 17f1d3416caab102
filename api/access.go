package api

import (
	"net/http"
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/service/auth"
)

type principalKey struct{}

// principal is the caller of a route that is not public.
func principal(c *gin.Context) *auth.Principal {
	return c.MustGet(principalKey{}).(*auth.Principal)
}

// limited reports whether the request came with a key that has prefixes. Such a
// key may be a customer's, so it is told nothing about the server's machines.
func limited(c *gin.Context) bool {
	caller, admitted := c.Get(principalKey{})
	return admitted && caller.(*auth.Principal).Limited()
}

// causeWithheld stands for a message that may name hosts, addresses or files.
const causeWithheld = "a key with no prefixes is shown the cause"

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
