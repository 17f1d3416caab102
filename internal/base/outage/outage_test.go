package outage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/fault"
)

func up() error   { return nil }
func down() error { return fault.New(fault.Unavailable, "connection refused") }

func newBreaker() (*Breaker, *bytes.Buffer) {
	var log bytes.Buffer
	return New("redis", slog.New(slog.NewTextHandler(&log, nil))), &log
}

func TestAnOutageFailsFastAndIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, log := newBreaker()
		calls := 0
		for range 1000 {
			err := b.Do(func() error { calls++; return down() })
			require.Equal(t, fault.Unavailable, fault.KindOf(err))
			time.Sleep(time.Millisecond)
		}
		assert.Equal(t, 5, calls, "one try every 200 ms")
		assert.ErrorContains(t, b.Err(), "connection refused")

		require.NoError(t, b.Do(up))
		require.NoError(t, b.Do(up))
		assert.NoError(t, b.Err())
		assert.Equal(t, 1, strings.Count(log.String(), "store is down"))
		assert.Equal(t, 1, strings.Count(log.String(), "store is back"))
	})
}

func TestOnlyAnOutageOfThisStoreOpensIt(t *testing.T) {
	other, _ := newBreaker()
	for name, err := range map[string]error{
		"a refused statement":    errors.New("syntax error"),
		"a caller that gave up":  context.Canceled,
		"a client that hung up":  &net.OpError{Op: "write", Err: io.ErrClosedPipe},
		"another store's outage": fmt.Errorf("save: %w", other.Do(down)),
	} {
		b, log := newBreaker()
		assert.Equal(t, err, b.Do(func() error { return err }), name)
		assert.NoError(t, b.Err(), name)
		assert.Empty(t, log.String(), name)
	}
}

func TestACancelledTryIsNoRecovery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := newBreaker()
		require.Error(t, b.Do(down))
		time.Sleep(retryEvery)
		require.ErrorIs(t, b.Do(func() error { return context.Canceled }), context.Canceled)
		assert.Error(t, b.Err())
	})
}

func TestASlowCallFromAnEarlierPeriodChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := newBreaker()
		require.Error(t, b.Do(func() error {
			require.Error(t, b.Do(down))
			time.Sleep(retryEvery)
			require.NoError(t, b.Do(up))
			return down()
		}))
		assert.NoError(t, b.Err(), "a late failure")

		require.NoError(t, b.Do(func() error {
			require.Error(t, b.Do(down))
			return nil
		}))
		assert.Error(t, b.Err(), "a late success")
	})
}

func TestWithAProbeNoCallerWaitsOnTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := newBreaker()
		answer := make(chan error)
		var probes atomic.Int32
		b.ProbeWith(func() error { probes.Add(1); return <-answer })
		require.Error(t, b.Do(down))
		for range 10 {
			time.Sleep(retryEvery)
			require.Error(t, b.Do(up))
		}
		assert.EqualValues(t, 1, probes.Load(), "one probe at a time")

		answer <- fault.New(fault.Unavailable, "wrong password")
		synctest.Wait()
		assert.ErrorContains(t, b.Err(), "wrong password")
		answer <- nil
		synctest.Wait()
		assert.NoError(t, b.Do(up))
	})
}

func TestIsNetwork(t *testing.T) {
	for _, err := range []error{io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, &net.DNSError{}, &net.OpError{Err: context.DeadlineExceeded}} {
		assert.True(t, IsNetwork(fmt.Errorf("call: %w", err)), "%T", err)
	}
	for _, err := range []error{nil, errors.New("no"), context.DeadlineExceeded, &net.OpError{Err: context.Canceled}} {
		assert.False(t, IsNetwork(err), "%T", err)
	}
}
