package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/rollupd/rollupd/api"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/client/demo"
	"github.com/rollupd/rollupd/internal/pipeline/relay"
	"github.com/rollupd/rollupd/internal/service/auth"
	"github.com/rollupd/rollupd/internal/service/cluster"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/reconcile"
	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/worker"
)

// Together these stay inside the 30 s that container runtimes commonly allow.
const (
	drainWait    = 20 * time.Second
	shutdownWait = 3 * time.Second
)

// Run serves until ctx ends, and then drains.
func (c *serveCmd) Run(ctx context.Context) (err error) {
	n := &node{serveCmd: c, log: c.logger()}
	if n.settings, err = c.check(); err != nil {
		return err
	}
	conn, err := redis.Open(c.Redis, n.log)
	if err != nil {
		return usageError{err}
	}
	defer conn.Close()
	lock, err := lockDataDir(c.Data)
	if err != nil {
		return err
	}
	defer lock.Close()
	db, err := sqldb.Open(c.MySQL, c.Data, n.log)
	if err != nil {
		return usageError{err}
	}
	defer db.Close()
	// The background work outlasts ctx, to drain.
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	if err := n.wire(background, conn, db); err != nil {
		return err
	}
	defer n.plugins.Close()
	defer n.forwarder.Close()
	server, err := n.open(ctx)
	if err != nil {
		return err
	}
	stopProfile, err := startProfile(c.Profile)
	if err != nil {
		return err
	}
	defer stopProfile()

	failed := make(chan error, 2)
	loops := n.start(background, failed)
	handler := n.handler()
	go func() { failed <- server.Serve(handler) }()
	n.log.Info("listening", "url", server.URL(), "node", n.cluster.Self.ID, "redis", conn.Kind, "sql", n.DB.Kind())
	if c.Demo {
		loops.Go(func() { n.runDemo(ctx, handler) })
	}
	select {
	case err = <-failed:
	case <-ctx.Done():
		n.drain(background)
	}
	closing, cancel := context.WithTimeout(background, shutdownWait)
	defer cancel()
	_ = server.Shutdown(closing) // a request that outlasts the wait is cut
	stop()
	loops.Wait()
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownWait)
	defer cancel()
	n.cluster.Leave(leaving)
	return err
}

// open checks the stores that are up, and binds the address.
func (n *node) open(ctx context.Context) (*api.Server, error) {
	if err := n.checkStores(ctx); err != nil {
		return nil, err
	}
	server, err := api.Listen(n.Listen, n.TLSCert, n.TLSKey, n.log)
	if err != nil {
		return nil, err
	}
	if n.keys, err = auth.New(auth.Config{DB: n.DB, DataDir: n.Data, AdminKey: n.AdminKey, Loopback: server.Loopback(), Log: n.log}); err != nil {
		return nil, err
	}
	if err := n.keys.Start(ctx); err != nil {
		return nil, err
	}
	// Their loops try again. Doing it now means that the first request finds them done.
	_ = n.Catalog.Refresh(ctx)
	n.cluster.Join(ctx)
	return server, nil
}

func (n *node) start(ctx context.Context, failed chan<- error) *sync.WaitGroup {
	loops := new(sync.WaitGroup)
	if n.has(cluster.Reconciler) {
		reconciler := reconcile.New(n.reconcilerConfig())
		loops.Go(func() { reconciler.Run(ctx) })
	}
	for _, loop := range []func(context.Context){n.watcher.Run, n.forwarder.Run, n.cluster.Run, n.keys.Run, n.notifier.Run, boundGarbage, n.runWorker} {
		loops.Go(func() { loop(ctx) })
	}
	loops.Go(func() { n.Catalog.Run(ctx, n.troubles) })
	loops.Go(func() {
		relay.New(relay.Config{Stores: n.Stores, Troubles: n.troubles, Added: n.watcher.Added}).Run(ctx, n.cluster.Relays)
	})
	loops.Go(func() { n.cluster.StandIn(ctx, func(needed context.Context) { n.standIn(ctx, needed) }) })
	loops.Go(func() {
		for pace.Sleep(ctx, 500*time.Millisecond) {
			if err := n.checkStores(ctx); err != nil {
				failed <- err
				return
			}
		}
	})
	return loops
}

// runWorker runs a worker by role, or whenever this standby is needed.
func (n *node) runWorker(ctx context.Context) {
	if n.has(cluster.Worker) {
		worker.Run(ctx, n.workerConfig())
		return
	}
	await := func(working bool) bool {
		return pace.Until(ctx, func() (bool, error) { return n.cluster.Working() == working, nil }) == nil
	}
	for n.MinWorkers > 0 && await(true) && ctx.Err() == nil {
		n.log.Info("standby worker started", "minWorkers", n.MinWorkers)
		needed, dismiss := context.WithCancel(ctx)
		go func() { await(false); dismiss() }()
		worker.Run(needed, n.workerConfig())
		n.log.Info("standby worker stopped")
	}
}

// drain stops ingest and waits for SQL to hold what the journal does. With SQL
// down that cannot happen, and the journal keeps it for the next start.
func (n *node) drain(ctx context.Context) {
	n.ingest.SetDraining(true)
	ctx, cancel := context.WithTimeout(ctx, drainWait)
	defer cancel()
	_ = pace.Until(ctx, func() (bool, error) {
		if n.ingest.Held() == 0 {
			return true, nil
		}
		if err := n.DB.Writable(); err != nil {
			return false, err
		}
		return false, n.forwarder.Release(ctx)
	})
	if held := n.ingest.Held(); held > 0 {
		n.log.Warn("stopping with events in the journal; start again with the same --data to count them", "events", held)
	}
}

// runDemo sends the demo's events through the API, in process, so that it needs
// neither the address nor a certificate.
func (n *node) runDemo(ctx context.Context, handler http.Handler) {
	c, err := client.New("http://localhost", client.WithKey(n.AdminKey), client.WithHTTPClient(&http.Client{Transport: inProcess{handler}}))
	if err == nil {
		err = demo.Run(ctx, c)
	}
	if err != nil && ctx.Err() == nil {
		n.log.Error("the demo stopped", "error", err)
	}
}

type inProcess struct{ handler http.Handler }

func (t inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	served := request.Clone(request.Context())
	served.Host, served.RemoteAddr = request.URL.Host, "127.0.0.1:0"
	if served.Body == nil {
		served.Body = http.NoBody
	}
	recorder := httptest.NewRecorder()
	t.handler.ServeHTTP(recorder, served)
	return recorder.Result(), served.Body.Close()
}

func startProfile(path string) (stop func(), err error) {
	if path == "" {
		return func() {}, nil
	}
	file, err := os.Create(path)
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		return nil, fmt.Errorf("--profile: %w", err)
	}
	return func() { pprof.StopCPUProfile(); _ = file.Close() }, nil
}
