package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

func TestServeLeavesNoGoroutineOnTheEmbeddedStores(t *testing.T) {
	hook := newReceiver(t)
	before := goleak.IgnoreCurrent()
	c, stop := serveHere(t)
	exercise(t, c, hook)
	stop()
	goleak.VerifyNone(t, before)
}

// The other roles run in a process of their own, so a leak is this role's.
func TestNoRoleLeavesAGoroutine(t *testing.T) {
	for role, others := range map[string]string{"api": "worker,reconciler", "worker": "api,reconciler", "reconciler": "api,worker"} {
		t.Run(role, func(t *testing.T) {
			stores, hook := harness.Real(t), newReceiver(t)
			peer := stores.Start("--role", others)
			before := goleak.IgnoreCurrent()
			c, stop := serveHere(t, "--role", role, "--redis", stores.RedisURL, "--mysql", stores.DSN)
			if role != "api" {
				c = clientOf(t, peer.Addr)
			}
			exercise(t, c, hook)
			stop()
			peer.Kill() // with its connection to the receiver
			goleak.VerifyNone(t, before)
		})
	}
}

func TestAStandbyWorkerLeavesNoGoroutineWhenItIsRelieved(t *testing.T) {
	stores, hook := harness.Real(t), newReceiver(t)
	before := goleak.IgnoreCurrent()
	c, stop := serveHere(t, "--role", "api,reconciler", "--min-workers", "1", "--redis", stores.RedisURL, "--mysql", stores.DSN)
	exercise(t, c, hook)
	awaitWorkerGoroutines(t, true)

	relief := stores.Start("--role", "worker")
	awaitWorkerGoroutines(t, false)
	relief.Terminate()
	awaitWorkerGoroutines(t, true)

	stop()
	goleak.VerifyNone(t, before)
}

func awaitWorkerGoroutines(t *testing.T, wanted bool) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint("a worker's goroutines to be there: ", wanted), func() error {
		var stacks strings.Builder
		require.NoError(t, pprof.Lookup("goroutine").WriteTo(&stacks, 2))
		if strings.Contains(stacks.String(), "github.com/rollupd/rollupd/worker.") != wanted {
			return errors.New(stacks.String())
		}
		return nil
	})
}

// serveHere runs serve in this process. stop ends its context and waits for it.
func serveHere(t *testing.T, flags ...string) (c *client.Client, stop func()) {
	t.Helper()
	addr := testenv.FreeAddr(t)
	args := slices.Concat([]string{"serve", "--listen", addr, "--data", t.TempDir(), "--log-level", "error"}, flags)
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, execute(ctx, args, &console{out: io.Discard, err: io.Discard})) })
	stop = func() { cancel(); serving.Wait() }
	t.Cleanup(stop)
	c = clientOf(t, addr)
	testenv.Eventually(t, "the node to be ready", func() error {
		require.False(t, t.Failed(), "serve has ended")
		return c.Ready(ctx)
	})
	return c, stop
}

// clientOf keeps no connection open, so it has no goroutines of its own.
func clientOf(t *testing.T, addr string) *client.Client {
	t.Helper()
	c, err := client.New("http://"+addr, client.WithHTTPClient(&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}))
	require.NoError(t, err)
	return c
}

// newReceiver outlives the check for leaks, so that a connection which a node
// leaves open to it shows.
func newReceiver(t *testing.T) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(server.Close)
	return server.URL
}

// exercise gives every role some work, and waits until it is done.
func exercise(t *testing.T, c *client.Client, hookURL string) {
	t.Helper()
	ctx, at := t.Context(), time.Date(2024, 3, 4, 12, 0, 0, 0, time.UTC)
	hook, err := c.CreateWebhook(ctx, wire.Webhook{URL: hookURL})
	require.NoError(t, err)
	sent, err := c.Ingest(ctx, []client.Event{
		{MessageID: "kept", SignCode: "orders", Value: "5", Timestamp: at},
		{MessageID: "mistaken", SignCode: "orders", Value: "7", Timestamp: at},
	}, client.IngestOptions{Wait: true})
	require.NoError(t, err)
	require.True(t, sent.Visible)
	voided, err := c.Void(ctx, "orders", "a mistake", "mistaken")
	require.NoError(t, err)
	require.Equal(t, 1, voided.Voided)
	report, err := c.Reconcile(ctx, wire.ReconcileRequest{})
	require.NoError(t, err)
	require.Equal(t, 1, report.Series)
	statement, err := c.IssueStatement(ctx, "orders", "2024-03")
	require.NoError(t, err)
	require.Equal(t, "5", statement.Total.Sum)
	testenv.Eventually(t, "the statement's notification", func() error {
		deliveries, err := c.Deliveries(ctx, hook.ID)
		if err == nil && (len(deliveries) == 0 || deliveries[0].State != "delivered") {
			err = fmt.Errorf("the deliveries are %+v", deliveries)
		}
		return err
	})
}
