// Package ingest checks the events of a request and writes the good ones to
// the journal.
package ingest

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rollupd/rollupd/internal/base/coalesce"
	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/ratelimit"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/pipeline/forward"
	"github.com/rollupd/rollupd/internal/pipeline/metrics"
	"github.com/rollupd/rollupd/sdk/wire"
)

// MaxBodyBytes bounds a request once it is inflated.
const MaxBodyBytes = 32 << 20

// WaitLimit is how long a request waits for its events to be counted or saved.
const WaitLimit = 20 * time.Second

// Service is safe for concurrent use.
type Service struct {
	*checkpoint.Stores
	forwarder *forward.Forwarder
	metrics   *metrics.Metrics
	limiter   *ratelimit.Limiter
	saves     *coalesce.Runner[string]

	draining atomic.Bool
	// appending counts the requests that are past the check for draining.
	appending atomic.Int64
	// refreshedAt is when a refusal last made the catalog look at SQL, in Unix ms.
	refreshedAt atomic.Int64
}

// New returns the service.
func New(stores *checkpoint.Stores, f *forward.Forwarder, m *metrics.Metrics) *Service {
	s := &Service{Stores: stores, forwarder: f, metrics: m, limiter: ratelimit.New(time.Now)}
	s.saves = coalesce.New(1<<16, 1, s.save)
	return s
}

// Sender is who sends a request.
type Sender struct {
	// Require says why the sender may not write to a series, or returns nil.
	Require   func(signCode string) error
	KeyID     string
	RateLimit float64
}

// Request is the body of one POST.
type Request struct {
	Body   []byte
	Header map[string][]string
	Sender Sender
	Wait   Wait
}

// Ingest keeps the good events of a request and names the others. done says
// that what it was to wait for has happened. After an error
// nothing is kept. parsed is called once Body is no longer needed.
func (s *Service) Ingest(ctx context.Context, request Request, parsed func()) (reply wire.IngestReply, done bool, err error) {
	sub := s.NewSubmission()
	defer sub.Close()
	sub.indexed = request.Wait != NoWait
	err = event.ParseBody(request.Body, request.Header, sub.arrival, func(index int, signCode []byte, e *event.Event, bad error) {
		if bad == nil {
			bad = sub.admit(ctx, request.Sender, index, signCode, e)
		}
		if bad != nil {
			reply.Rejected = append(reply.Rejected, rejection(index, string(e.ID), bad))
		}
	})
	parsed()
	if err == nil {
		err = sub.forbidden
	}
	if err == nil {
		err = s.limit(sub, request.Sender)
	}
	if err == nil {
		err = sub.Append(ctx)
	}
	if err != nil {
		s.metrics.Refused.WithLabelValues(reasonFor(err)).Add(float64(max(sub.events, 1)))
		return wire.IngestReply{}, false, err
	}
	reply.Accepted = sub.events
	s.metrics.Accepted.Add(float64(sub.events))
	if len(reply.Rejected) > 0 {
		s.metrics.Refused.WithLabelValues(metrics.ReasonInvalid).Add(float64(len(reply.Rejected)))
	}
	if request.Wait != NoWait {
		done = sub.Await(ctx, request.Wait, &reply)
	}
	reply.Saved = done && request.Wait == Saved && len(reply.Rejected) > 0
	return reply, done, nil
}

func rejection(index int, messageID string, cause error) wire.Rejection {
	return wire.Rejection{Index: index, MessageID: messageID, Field: fault.FieldOf(cause), Error: cause.Error()}
}

func reasonFor(err error) string {
	switch fault.KindOf(err) {
	case fault.Throttled:
		return metrics.ReasonThrottled
	case fault.Unavailable:
		return metrics.ReasonUnavailable
	default:
		return metrics.ReasonInvalid
	}
}

func (s *Service) limit(sub *Submission, sender Sender) error {
	var claims []ratelimit.Claim
	if sender.RateLimit > 0 && sub.events > 0 {
		claims = append(claims, ratelimit.Claim{Bucket: "key " + sender.KeyID, PerSecond: sender.RateLimit, N: sub.events})
	}
	for _, p := range sub.parts {
		if p.defined.RateLimit > 0 && p.events > 0 {
			claims = append(claims, ratelimit.Claim{Bucket: fmt.Sprintf("series %q", p.signCode), PerSecond: p.defined.RateLimit, N: p.events})
		}
	}
	if len(claims) == 0 {
		return nil
	}
	return s.limiter.Take(claims)
}

// SetDraining stops or resumes ingest on this node.
func (s *Service) SetDraining(draining bool) { s.draining.Store(draining) }

// Draining says whether ingest is stopped.
func (s *Service) Draining() bool { return s.draining.Load() }

// Held returns the number of events that only this node may have. It is never
// zero while a request is on its way to the journal.
func (s *Service) Held() int64 { return s.appending.Load() + s.forwarder.Load().Events }
