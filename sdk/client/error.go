package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/rollupd/rollupd/sdk/wire"
)

// Error is a refusal by the server, with its problem details.
type Error struct {
	wire.Problem
	// RetryAfter is how long the server asked the caller to wait, or 0.
	RetryAfter time.Duration
}

func (e *Error) Error() string {
	if e.Detail == "" {
		return fmt.Sprintf("HTTP %d %s", e.Status, e.Title)
	}
	return fmt.Sprintf("%s (HTTP %d)", e.Detail, e.Status)
}

// Temporary reports whether the same request may succeed later.
func (e *Error) Temporary() bool {
	return e.Status == http.StatusRequestTimeout || e.Status == http.StatusTooManyRequests ||
		(e.Status >= 500 && e.Status != http.StatusNotImplemented)
}

// StatusOf returns the HTTP status of the [Error] in err's chain, or 0.
func StatusOf(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return 0
}

// RejectedError means that some events of a request were rejected. The
// others were kept.
type RejectedError struct {
	Rejected []wire.Rejection
}

func (e *RejectedError) Error() string {
	first := e.Rejected[0]
	if len(e.Rejected) == 1 {
		return fmt.Sprintf("event %d was rejected: %s", first.Index, first.Error)
	}
	return fmt.Sprintf("%d events were rejected, first event %d: %s", len(e.Rejected), first.Index, first.Error)
}

func errorOf(resp *http.Response) *Error {
	e := &Error{RetryAfter: retryAfter(resp.Header.Get("Retry-After"))}
	// A proxy's error page has no problem details; its status still tells.
	_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&e.Problem)
	e.Status = resp.StatusCode
	if e.Title == "" {
		e.Title = http.StatusText(resp.StatusCode)
	}
	if target := resp.Header.Get("Location"); target != "" && e.Detail == "" {
		e.Detail = fmt.Sprintf("the server redirects to %q: use its own URL", target)
	}
	return e
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}
