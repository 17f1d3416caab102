package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"sync"
	"time"
)

// maxBatchBytes keeps a request far below the server's 32 MiB.
const maxBatchBytes = 4 << 20

// ErrClosed is returned by [Sender.Send] after [Sender.Close].
var ErrClosed = errors.New("the sender is closed")

// SenderConfig tunes a [Sender]. The zero value is fine.
type SenderConfig struct {
	// BatchSize is the most events in a request. The default is 1,000.
	BatchSize int
	// Linger is how long an event waits for others. The default is 100 ms.
	Linger time.Duration
	// QueueSize is the most events held in memory; past it, Send blocks. The
	// default is 100,000.
	QueueSize int
	// RetryFor is how long one batch is retried before its events count as
	// failed. The default is no limit.
	RetryFor time.Duration
	// WaitSaved takes an event for accepted only once SQL holds it, so that it
	// outlives the disk of the node that answered.
	WaitSaved bool
	// OnFailure, if set, takes each event that was not accepted, in place of
	// the report by Flush or Close. It must not call the sender.
	OnFailure func(Failure)
}

// Failure is an event that the server is not known to have accepted. Its id
// and timestamp are filled in, so sending it again cannot count it twice.
type Failure struct {
	Event Event
	Err   error
}

// UnsentError lists the events that were not accepted.
type UnsentError struct {
	Failures []Failure
}

func (e *UnsentError) Error() string {
	first := e.Failures[0]
	return fmt.Sprintf("%d event(s) not accepted; the first is %q: %v", len(e.Failures), first.Event.MessageID, first.Err)
}

// Unwrap returns the first event's cause.
func (e *UnsentError) Unwrap() error { return e.Failures[0].Err }

// Sender sends events in batches, in the order in which it took them. It is
// safe for concurrent use. Events are only in memory until the server accepts
// them, so call [Sender.Close] before the program ends.
type Sender struct {
	client *Client
	config SenderConfig
	abort  context.CancelCauseFunc
	done   chan struct{}

	// intake is held for reading while a caller writes to queue, and for
	// writing while Close closes it. closing sends blocked callers away first.
	intake    sync.RWMutex
	queue     chan queued
	closing   chan struct{}
	closeOnce sync.Once

	mu       sync.Mutex
	failures []Failure
}

// queued is an event with its encoding, or a request to flush.
type queued struct {
	event   Event
	line    []byte
	flushed chan struct{}
}

// NewSender starts a sender.
func (c *Client) NewSender(config SenderConfig) *Sender {
	config.BatchSize = cmp.Or(max(config.BatchSize, 0), 1000)
	config.Linger = cmp.Or(max(config.Linger, 0), 100*time.Millisecond)
	config.QueueSize = cmp.Or(max(config.QueueSize, 0), 100_000)
	config.RetryFor = cmp.Or(max(config.RetryFor, 0), math.MaxInt64)
	ctx, abort := context.WithCancelCause(context.Background())
	s := &Sender{
		client: c, config: config, abort: abort,
		queue: make(chan queued, config.QueueSize), closing: make(chan struct{}), done: make(chan struct{}),
	}
	go s.run(ctx)
	return s
}

// Send queues an event, giving it a random id and the present time if it has
// none. It blocks while the queue is full. After an error the event is still
// the caller's.
func (s *Sender) Send(ctx context.Context, e Event) error {
	if e.MessageID == "" {
		e.MessageID = rand.Text()
	}
	e.stamp(time.Now())
	e.Fields = maps.Clone(e.Fields)
	line, err := e.MarshalJSON()
	if err != nil {
		return err
	}
	s.mu.Lock()
	uncollected := len(s.failures)
	s.mu.Unlock()
	if uncollected >= s.config.QueueSize {
		return fmt.Errorf("%d events were not accepted: collect them with Flush, or set OnFailure", uncollected)
	}
	return s.enqueue(ctx, queued{event: e, line: line})
}

// Flush waits until every event queued so far is accepted or has failed. It
// returns an [*UnsentError] with the failures since the last Flush.
func (s *Sender) Flush(ctx context.Context) error {
	flushed := make(chan struct{})
	if err := s.enqueue(ctx, queued{flushed: flushed}); err != nil {
		return err
	}
	select {
	case <-flushed:
		return s.report()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close sends what is queued and stops the sender. It keeps trying until ctx
// ends, and returns an [*UnsentError] with whatever was not accepted.
func (s *Sender) Close(ctx context.Context) error {
	s.closeOnce.Do(func() {
		close(s.closing)
		s.intake.Lock()
		defer s.intake.Unlock()
		close(s.queue)
	})
	select {
	case <-s.done:
	case <-ctx.Done():
	}
	s.abort(context.Cause(ctx))
	<-s.done
	return s.report()
}

func (s *Sender) enqueue(ctx context.Context, q queued) error {
	s.intake.RLock()
	defer s.intake.RUnlock()
	select {
	case <-s.closing:
		return ErrClosed
	default:
	}
	// Room in the queue wins over an ended context: the usual ctx is that of
	// the request being metered, whose usage counts even if its caller left.
	select {
	case s.queue <- q:
		return nil
	default:
	}
	select {
	case s.queue <- q:
		return nil
	case <-s.closing:
		return ErrClosed
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *Sender) run(ctx context.Context) {
	defer close(s.done)
	for first := range s.queue {
		batch, flushed := s.gather(first)
		s.deliver(ctx, batch)
		if flushed != nil {
			close(flushed)
		}
	}
}

// gather fills a batch until it is full, has lingered, or meets a flush.
func (s *Sender) gather(next queued) (batch []queued, flushed chan struct{}) {
	linger := time.NewTimer(s.config.Linger)
	defer linger.Stop()
	for size, open := 0, true; open && next.flushed == nil; {
		batch = append(batch, next)
		size += len(next.line)
		if len(batch) == s.config.BatchSize || size >= maxBatchBytes {
			break
		}
		select {
		case next, open = <-s.queue:
		case <-linger.C:
			open = false
		}
	}
	return batch, next.flushed
}

func (s *Sender) deliver(ctx context.Context, batch []queued) {
	if len(batch) == 0 {
		return
	}
	var body []byte
	for _, q := range batch {
		body = append(append(body, q.line...), '\n')
	}
	result, err := s.client.IngestNDJSON(ctx, body, IngestOptions{RetryFor: s.config.RetryFor, WaitSaved: s.config.WaitSaved})
	if StatusOf(err) == http.StatusRequestEntityTooLarge && len(batch) > 1 {
		// A proxy may take less than the server does.
		s.deliver(ctx, batch[:len(batch)/2])
		s.deliver(ctx, batch[len(batch)/2:])
		return
	}
	if err == nil || len(result.Rejected) > 0 {
		if err = checkReply(result, len(batch)); err == nil {
			for _, r := range result.Rejected {
				s.fail(batch[r.Index].event, errors.New(r.Error))
			}
			return
		}
	}
	for _, q := range batch {
		s.fail(q.event, err)
	}
}

// checkReply makes sure that a reply accounts for every event of a request.
func checkReply(result IngestResult, sent int) error {
	consistent := result.Accepted+len(result.Rejected) == sent
	for _, r := range result.Rejected {
		consistent = consistent && r.Index >= 0 && r.Index < sent
	}
	if !consistent {
		return fmt.Errorf("the reply accepts %d and rejects %d of %d events", result.Accepted, len(result.Rejected), sent)
	}
	return nil
}

func (s *Sender) fail(e Event, err error) {
	if s.config.OnFailure != nil {
		s.config.OnFailure(Failure{e, err})
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = append(s.failures, Failure{e, err})
}

func (s *Sender) report() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.failures) == 0 {
		return nil
	}
	err := &UnsentError{Failures: s.failures}
	s.failures = nil
	return err
}
