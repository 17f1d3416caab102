// Package outage is the circuit breaker in front of a store. While the store
// is down, calls fail at once and do not each wait for a timeout.
//
// The drivers have retried by the time they report a lost connection, so one
// such report opens the breaker. Troubles has the work that stands still while
// the stores are up.
package outage

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
)

// retryEvery is how often a store that is down is tried again.
const retryEvery = 200 * time.Millisecond

// Breaker tracks whether one store is up. It logs one line when an outage
// starts and one when it ends.
type Breaker struct {
	name  string
	log   *slog.Logger
	probe func() error

	// period is replaced at each change, so that a slow call that began in an
	// earlier one can neither reopen nor close the breaker.
	period atomic.Pointer[period]

	mu      sync.Mutex
	triedAt time.Time
	probing bool
}

// period is a stretch of time in which the store was up, or down.
type period struct {
	since time.Time
	err   error // nil while up
}

// downError marks an error that a breaker has already seen, so that the outage
// of one store, passed up through a call to another, does not open both.
type downError struct{ error }

func (e downError) Unwrap() error { return e.error }

// IsOutage says whether err comes from a store that its breaker knows to be down.
func IsOutage(err error) bool {
	_, down := errors.AsType[downError](err)
	return down
}

// New returns a breaker for the store with this name, which counts as up.
func New(name string, log *slog.Logger) *Breaker {
	b := &Breaker{name: name, log: log}
	b.period.Store(&period{since: time.Now()})
	return b
}

// ProbeWith makes the breaker learn of a recovery by running probe in the
// background, so that no caller waits on a store that is down. Without it, a
// call is let through now and then. The probe must bound its own time, and must
// not pass through Do. Call ProbeWith before any other method.
func (b *Breaker) ProbeWith(probe func() error) { b.probe = probe }

// Do runs call, or fails at once with fault.Unavailable during an outage.
//
// Only the store's own package can tell a lost connection from a refused
// command, so call reports an outage by returning a fault.Unavailable. Any
// other error passes through unchanged.
func (b *Breaker) Do(call func() error) error {
	began := b.period.Load()
	if began.err != nil && !b.retry(began) {
		return began.err
	}
	err := call()
	if IsOutage(err) {
		return err
	}
	switch {
	case fault.KindOf(err) == fault.Unavailable:
		return b.fail(began, err)
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		// The caller gave up, which says nothing about the store.
	case began.err != nil:
		b.recover(began)
	}
	return err
}

// Err returns nil while the store is up, and otherwise why it is down.
func (b *Breaker) Err() error {
	now := b.period.Load()
	if now.err != nil && b.probe != nil {
		b.retry(now)
	}
	return now.err
}

// retry starts the probe if one is due, or else reports whether the caller
// should try the store itself.
func (b *Breaker) retry(down *period) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.probing || time.Since(b.triedAt) < retryEvery {
		return false
	}
	b.triedAt = time.Now()
	if b.probe == nil {
		return true
	}
	b.probing = true
	go func() {
		if err := b.probe(); err == nil {
			b.recover(down)
		} else if fault.KindOf(err) == fault.Unavailable {
			// The cause can change: a server may come back with another password.
			b.period.CompareAndSwap(down, &period{since: down.since, err: markDown(err)})
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		b.probing = false
	}()
	return false
}

func markDown(cause error) error {
	err := fault.New(fault.Unavailable, "%w", downError{cause})
	err.RetryAfter = time.Second
	return err
}

func (b *Breaker) fail(began *period, cause error) error {
	err := markDown(cause)
	if began.err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if now := time.Now(); b.period.CompareAndSwap(began, &period{since: now, err: err}) {
		b.triedAt = now
		b.log.Warn("store is down", "store", b.name, "error", cause)
	}
	return err
}

func (b *Breaker) recover(down *period) {
	if b.period.CompareAndSwap(down, &period{since: time.Now()}) {
		b.log.Info("store is back", "store", b.name, "after", time.Since(down.since).Round(time.Millisecond))
	}
}

// IsNetwork reports whether err is a connection that was refused, was cut or
// timed out, as opposed to a caller's context that ended.
func IsNetwork(err error) bool {
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return !errors.Is(err, context.Canceled)
	}
	_, lookup := errors.AsType[*net.DNSError](err)
	return lookup || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed)
}
