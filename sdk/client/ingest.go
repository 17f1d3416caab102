package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rollupd/rollupd/sdk/wire"
)

// IngestOptions say how a request of events is sent.
type IngestOptions struct {
	// Wait holds the reply until queries show the events, for up to 20 s.
	Wait bool
	// WaitSaved holds it until SQL has them too, so that they outlive the node's
	// disk. If that takes the server more than 20 s, the try fails with [ErrNotSaved].
	WaitSaved bool
	// RetryFor is how long to keep trying through network faults, 429 and
	// 5xx, with backoff and never sooner than Retry-After. Zero tries once.
	RetryFor time.Duration
	// OnRetry, if set, is told of each failed try and the pause after it.
	OnRetry func(err error, pause time.Duration)
}

// IngestResult is the server's answer to a request of events.
type IngestResult struct {
	wire.IngestReply
	// Visible means that the server confirmed that queries show the events.
	Visible bool
}

// ErrNotSaved means that a node has the events, and SQL is not known to. They are
// counted unless that node's disk is lost, and sending them again is safe.
var ErrNotSaved = errors.New("the events are accepted, but SQL does not hold them yet")

// tryTimeout ends a try whose connection went silent, so that another follows.
const tryTimeout = 90 * time.Second

// Ingest sends events in one request. If some are rejected, it returns the
// result together with a [*RejectedError].
func (c *Client) Ingest(ctx context.Context, events []Event, options IngestOptions) (IngestResult, error) {
	if len(events) == 0 {
		return IngestResult{}, nil
	}
	var body []byte
	now := time.Now()
	for i, e := range events {
		e.stamp(now)
		line, err := e.MarshalJSON()
		if err != nil {
			return IngestResult{}, fmt.Errorf("event %d: %w", i, err)
		}
		body = append(append(body, line...), '\n')
	}
	return c.IngestNDJSON(ctx, body, options)
}

// IngestNDJSON is [Client.Ingest] for events that are already encoded, one to
// a line.
func (c *Client) IngestNDJSON(ctx context.Context, body []byte, options IngestOptions) (IngestResult, error) {
	wait := flag(options.Wait)
	if options.WaitSaved {
		wait = "saved"
	}
	r := request{
		method: http.MethodPost, path: v1("events"), query: params("wait", wait),
		contentType: "application/x-ndjson", body: body, alsoOK: http.StatusUnprocessableEntity,
	}
	if options.RetryFor <= 0 {
		return c.postEvents(ctx, r, options.WaitSaved)
	}

	pauses := &politeBackOff{BackOff: &backoff.ExponentialBackOff{
		InitialInterval: 100 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 10 * time.Second,
	}}
	var last error
	result, err := backoff.Retry(ctx, func() (IngestResult, error) {
		tryCtx, cancel := context.WithTimeout(ctx, tryTimeout)
		defer cancel()
		result, err := c.postEvents(tryCtx, r, options.WaitSaved)
		if err == nil {
			return result, nil
		}
		if !worthRetrying(err) {
			return result, backoff.Permanent(err)
		}
		if ctx.Err() == nil {
			last = err
		}
		if refusal, ok := errors.AsType[*Error](err); ok {
			pauses.atLeast = refusal.RetryAfter
		}
		return result, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(options.RetryFor), backoff.WithNotify(options.OnRetry))
	if last != nil && ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		err = fmt.Errorf("%w, after: %w", err, last)
	}
	return result, err
}

func (c *Client) postEvents(ctx context.Context, r request, saved bool) (IngestResult, error) {
	var result IngestResult
	status, err := c.exchange(ctx, r, &result.IngestReply)
	result.Saved = result.Saved || saved && status == http.StatusOK
	result.Visible = result.Saved || status == http.StatusOK
	switch {
	case err != nil:
		return IngestResult{}, err
	case status == http.StatusUnprocessableEntity && len(result.Rejected) == 0:
		return IngestResult{}, &Error{Problem: wire.Problem{Status: status, Title: http.StatusText(status)}}
	case saved && !result.Saved:
		return IngestResult{}, ErrNotSaved
	case len(result.Rejected) > 0:
		return result, &RejectedError{Rejected: result.Rejected}
	}
	return result, nil
}

func worthRetrying(err error) bool {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Temporary()
	}
	_, rejected := errors.AsType[*RejectedError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !rejected && !untrusted
}

// politeBackOff adds its pause to the server's Retry-After, so that senders
// that were refused together do not return together.
type politeBackOff struct {
	backoff.BackOff
	atLeast time.Duration
}

func (p *politeBackOff) NextBackOff() time.Duration {
	pause := p.BackOff.NextBackOff()
	if p.atLeast > 0 {
		pause = p.atLeast + min(pause, p.atLeast/4)
	}
	p.atLeast = 0
	return pause
}
