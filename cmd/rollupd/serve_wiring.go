package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rollupd/rollupd/api"
	"github.com/rollupd/rollupd/internal/amend"
	"github.com/rollupd/rollupd/internal/audit"
	"github.com/rollupd/rollupd/internal/auth"
	"github.com/rollupd/rollupd/internal/backup"
	"github.com/rollupd/rollupd/internal/catalog"
	"github.com/rollupd/rollupd/internal/checkpoint"
	"github.com/rollupd/rollupd/internal/define"
	"github.com/rollupd/rollupd/internal/durable"
	"github.com/rollupd/rollupd/internal/forward"
	"github.com/rollupd/rollupd/internal/ingest"
	"github.com/rollupd/rollupd/internal/metrics"
	"github.com/rollupd/rollupd/internal/nodes"
	"github.com/rollupd/rollupd/internal/notify"
	"github.com/rollupd/rollupd/internal/pace"
	"github.com/rollupd/rollupd/internal/query"
	"github.com/rollupd/rollupd/internal/redisconn"
	"github.com/rollupd/rollupd/internal/redisstore"
	"github.com/rollupd/rollupd/internal/restore"
	"github.com/rollupd/rollupd/internal/sqldb"
	"github.com/rollupd/rollupd/internal/statement"
	"github.com/rollupd/rollupd/internal/status"
	"github.com/rollupd/rollupd/internal/watch"
	"github.com/rollupd/rollupd/reconcile"
	"github.com/rollupd/rollupd/scripts"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/web"
	"github.com/rollupd/rollupd/worker"
)

// node is one server's parts.
type node struct {
	*serveCmd
	settings
	log      *slog.Logger
	troubles *pace.Troubles
	metrics  *metrics.Metrics

	db      *sqldb.DB
	scripts *scripts.Scripts
	stores  storeHealth

	catalog   *catalog.Catalog
	watcher   *watch.Watcher
	restorer  *restore.Restorer
	notifier  *notify.Service
	saver     *checkpoint.Saver
	definer   *define.Definer
	forwarder *forward.Forwarder
	ingest    *ingest.Service
	queries   *query.Service
	auditor   *audit.Auditor
	nodes     *nodes.Registry
	status    *status.Service
	keys      *auth.Service
}

// wire builds the services on the two stores. Their reports from Redis last
// until ctx ends.
func (n *node) wire(ctx context.Context, redis *redisconn.Conn) (err error) {
	n.troubles, n.metrics = pace.NewTroubles(n.log), metrics.New()
	n.scripts = scripts.New(redisstore.New(redis, n.Namespace))
	n.catalog = catalog.New(n.db, catalog.Settings{
		Timezone: n.Timezone, DedupWindow: n.DedupWindow, RedisRetention: n.RedisRetention,
		MaxIDs: n.MaxIDs, MaxSeries: n.MaxSeries, MaxGroups: n.MaxGroups,
	})
	n.watcher = watch.New(ctx, n.scripts, n.catalog, n.troubles)
	n.restorer = restore.New(restore.NewPairing(n.db, n.scripts.Store), n.scripts, n.catalog, n.log, n.watcher.Hint)
	n.notifier = notify.New(notify.Config{DB: n.db, Log: n.log, Series: func(ctx context.Context, signCode string) (wire.Series, error) {
		return n.queries.Series(ctx, signCode)
	}})
	n.saver = checkpoint.New(n.db, n.scripts, n.catalog, n.restorer, n.notifier)
	n.queries = query.New(n.db, n.scripts, n.catalog, n.saver)
	n.auditor = audit.New(n.db, n.scripts, n.catalog, n.saver, n.restorer, n.notifier)
	id, err := nodeID(n.Data)
	if err != nil {
		return err
	}
	// Every role forwards, so that a journal left by an earlier role is not stranded.
	n.forwarder, err = forward.Open(forward.Config{
		Dir: filepath.Join(n.Data, "journal"), MaxBytes: n.maxJournal, Redis: n.scripts.Store, DB: n.db,
		Log: n.log, Troubles: n.troubles, Added: n.watcher.Added,
	})
	if err != nil {
		return err
	}
	n.ingest = ingest.New(n.db, n.catalog, n.forwarder, n.saver, n.metrics)
	host, _ := os.Hostname() // only shown
	n.nodes = nodes.New(nodes.Config{
		DB: n.db, Scripts: n.scripts, Troubles: n.troubles, MinWorkers: n.MinWorkers, Describe: n.describe, Holds: n.forwarder.Held, Reassigned: n.watcher.SweepNow,
		Self: wire.Node{ID: id, Host: host, Version: version, Roles: n.Role, StartedAt: time.Now().UTC().Truncate(time.Millisecond)},
	})
	n.status = status.New(status.Config{
		DB: n.db, Scripts: n.scripts, Catalog: n.catalog, Saver: n.saver, Forwarder: n.forwarder, Watcher: n.watcher, Nodes: n.nodes, Troubles: n.troubles,
	})
	n.definer = define.New(n.db, n.scripts, n.catalog, n.restorer, n.notifier, n.status.AwaitAccepted)
	n.metrics.Observe(n.snapshot)
	return nil
}

// nodeID names the data folder, so that a node that starts again is the same node.
func nodeID(dir string) (string, error) {
	path := filepath.Join(dir, "node-id")
	stored, err := os.ReadFile(path)
	if id := strings.TrimSpace(string(stored)); id != "" {
		return id, nil
	}
	id := strings.ToLower(rand.Text()[:12])
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = durable.WriteFile(path, []byte(id+"\n"))
	}
	if err != nil {
		return "", fmt.Errorf("cannot use --data: %w", err)
	}
	return id, nil
}

func (n *node) describe(self *wire.Node) {
	load := n.forwarder.Load()
	self.Backlog, self.JournalEvents, self.JournalBytes = load.Backlog, load.Events, load.Bytes
	if n.ingest.Draining() {
		self.State = nodes.Draining
	}
}

func (n *node) workerConfig() worker.Config {
	return worker.Config{
		DB: n.db, Scripts: n.scripts, Catalog: n.catalog, Restorer: n.restorer, Saver: n.saver, Definer: n.definer,
		Watcher: n.watcher, Metrics: n.metrics, Troubles: n.troubles, Owns: n.nodes.Owns, Counted: n.forwarder.Counted,
	}
}

func (n *node) reconcilerConfig() reconcile.Config {
	return reconcile.Config{
		DB: n.db, Scripts: n.scripts, Catalog: n.catalog, Saver: n.saver, Auditor: n.auditor,
		Watcher: n.watcher, Troubles: n.troubles, Log: n.log, AuditSchedule: n.auditSchedule,
	}
}

// statementSource gives statements their figures.
type statementSource struct {
	*query.Service
	auditor *audit.Auditor
	status  *status.Service
}

func (s statementSource) AwaitAccepted(ctx context.Context, signCode string) error {
	return s.status.AwaitAccepted(ctx, signCode)
}

func (s statementSource) Audit(ctx context.Context, signCode, period string) (wire.Reconciliation, error) {
	return s.auditor.Month(ctx, signCode, period)
}

func (n *node) handler() http.Handler {
	config := api.Config{Auth: n.keys, Log: n.log, Ready: n.ready, Metrics: n.metrics.Handler()}
	if !n.has(nodes.API) {
		return api.New(config, api.StatusRoutes(n.status))
	}
	config.Page = web.Handler()
	amends := &amend.Service{DB: n.db, Scripts: n.scripts, Catalog: n.catalog, Saver: n.saver, Status: n.status, Ingest: n.ingest, Query: n.queries}
	statements := statement.New(statement.Config{DB: n.db, Source: statementSource{n.queries, n.auditor, n.status}, Outbox: n.notifier})
	return api.New(config,
		api.StatusRoutes(n.status), api.IngestRoutes(n.ingest), api.SeriesRoutes(n.queries, n.definer), api.RollupRoutes(n.queries),
		api.EventRoutes(n.queries, amends), api.AuditRoutes(n.auditor), api.PluginRoutes(n.catalog), api.StatementRoutes(statements),
		api.AlertRoutes(n.notifier), api.WebhookRoutes(n.notifier), api.KeyRoutes(n.keys),
		api.BackupRoutes(backup.New(n.db, n.Data, n.forwarder.Flush)), api.OpenAPIRoutes(),
	)
}
