package api

import (
	"context"
	"errors"
	"math"
	"net"
	"net/http"
	"strconv"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/sdk/wire"
)

var statusOfKind = map[fault.Kind]int{
	fault.Invalid:         http.StatusBadRequest,
	fault.Unauthenticated: http.StatusUnauthorized,
	fault.Forbidden:       http.StatusForbidden,
	fault.NotFound:        http.StatusNotFound,
	fault.Conflict:        http.StatusConflict,
	fault.TooLarge:        http.StatusRequestEntityTooLarge,
	fault.Throttled:       http.StatusTooManyRequests,
	fault.Unavailable:     http.StatusServiceUnavailable,
}

// fail answers with a handler's error.
func (cfg Config) fail(c *gin.Context, err error) {
	known := cfg.classify(c, err)
	if c.Writer.Written() {
		// The status is already sent. Only a broken connection tells the client
		// that what it has is not the whole reply.
		panic(http.ErrAbortHandler)
	}
	if known == nil {
		writeProblem(c, http.StatusInternalServerError, "", "the server failed; its log has the cause")
		return
	}
	detail := known.Error()
	if known.Kind == fault.Unavailable && limited(c) {
		detail = "the server cannot finish this now, so send it again shortly; " + causeWithheld
	}
	switch known.Kind {
	case fault.Throttled, fault.Unavailable:
		c.Header("Retry-After", strconv.FormatFloat(max(1, math.Ceil(known.RetryAfter.Seconds())), 'f', 0, 64))
	case fault.Unauthenticated:
		c.Header("WWW-Authenticate", `Bearer realm="rollupd"`)
	default:
	}
	writeProblem(c, statusOfKind[known.Kind], known.Field, detail)
}

// classify returns err as the caller should see it. If it is the server's own
// fault, classify logs it and returns nil.
func (cfg Config) classify(c *gin.Context, err error) *fault.Error {
	if inner, ok := errors.AsType[*fault.Error](err); ok && inner.Kind != fault.Internal {
		whole := fault.New(inner.Kind, "%w", err)
		whole.Field, whole.RetryAfter = inner.Field, inner.RetryAfter
		return whole
	}
	_, clientGone := errors.AsType[*net.OpError](err)
	if clientGone && c.Writer.Written() || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return fault.New(fault.Unavailable, "the request was stopped before it finished; send it again")
	}
	// The route's pattern, since a path could hold a secret typed by mistake.
	cfg.Log.Error("request failed", "method", c.Request.Method, "route", c.FullPath(), "error", err)
	return nil
}

func writeProblem(c *gin.Context, status int, field, detail string) {
	// The handler may have set these for the reply that it meant to send.
	c.Writer.Header().Del("Content-Disposition")
	c.Writer.Header().Del("Content-Length")
	c.Header("Content-Type", "application/problem+json")
	c.JSON(status, wire.Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: detail, Field: field})
}
