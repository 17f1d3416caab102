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
	"github.com/rollupd/rollupd/internal/base/durable"
	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/pipeline/catalog"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/pipeline/forward"
	"github.com/rollupd/rollupd/internal/pipeline/ingest"
	"github.com/rollupd/rollupd/internal/pipeline/metrics"
	"github.com/rollupd/rollupd/internal/pipeline/watch"
	"github.com/rollupd/rollupd/internal/service/amend"
	"github.com/rollupd/rollupd/internal/service/audit"
	"github.com/rollupd/rollupd/internal/service/auth"
	"github.com/rollupd/rollupd/internal/service/backup"
	"github.com/rollupd/rollupd/internal/service/cluster"
	"github.com/rollupd/rollupd/internal/service/define"
	"github.com/rollupd/rollupd/internal/service/notify"
	"github.com/rollupd/rollupd/internal/service/plugin"
	"github.com/rollupd/rollupd/internal/service/query"
	"github.com/rollupd/rollupd/internal/service/statement"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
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
	troubles *outage.Troubles
	metrics  *metrics.Metrics
	health   storeHealth

	*checkpoint.Stores
	plugins   *plugin.Registry
	watcher   *watch.Watcher
	notifier  *notify.Service
	definer   *define.Definer
	forwarder *forward.Forwarder
	ingest    *ingest.Service
	auditor   *audit.Auditor
	cluster   *cluster.Cluster
	keys      *auth.Service
}

// wire builds the services on the two stores, each from those before it. Their
// reports from Redis last until ctx ends.
func (n *node) wire(ctx context.Context, conn *redis.Conn, db *sqldb.DB) (err error) {
	n.troubles, n.metrics, n.plugins = outage.NewTroubles(n.log), metrics.New(), plugin.NewRegistry(db)
	lua := scripts.New(redis.NewStore(conn, n.Namespace))
	definitions := catalog.New(db, n.plugins, catalog.Settings{
		Timezone: n.Timezone, DedupWindow: n.DedupWindow, RedisRetention: n.RedisRetention,
		MaxIDs: n.MaxIDs, MaxSeries: n.MaxSeries, MaxGroups: n.MaxGroups,
	})
	n.watcher = watch.New(ctx, lua, definitions, n.troubles)
	n.notifier = notify.New(notify.Config{DB: db, Log: n.log, Troubles: n.troubles})
	n.Stores = checkpoint.New(db, lua, definitions, n.notifier, n.log, n.watcher.Hint)
	n.auditor = audit.New(n.Stores, n.notifier)
	id, err := nodeID(n.Data)
	if err != nil {
		return err
	}
	// Every role forwards, so that a journal left by an earlier role is not stranded.
	n.forwarder, err = forward.Open(forward.Config{
		Dir: filepath.Join(n.Data, "journal"), MaxBytes: n.maxJournal, Redis: lua.Store, DB: db,
		Log: n.log, Troubles: n.troubles, Added: n.watcher.Added,
	})
	if err != nil {
		return err
	}
	n.ingest = ingest.New(n.Stores, n.forwarder, n.metrics)
	host, _ := os.Hostname() // only shown
	n.cluster = cluster.New(cluster.Config{
		Stores: n.Stores, Ingest: n.ingest, Forwarder: n.forwarder, Watcher: n.watcher, Troubles: n.troubles, MinWorkers: n.MinWorkers,
		Self: wire.Node{ID: id, Host: host, Version: version, Roles: n.Role, StartedAt: time.Now().UTC().Truncate(time.Millisecond)},
	})
	n.definer = &define.Definer{Stores: n.Stores, Plugins: n.plugins, Alerts: n.notifier, Cluster: n.cluster}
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

func (n *node) workerConfig() worker.Config {
	return worker.Config{
		Stores: n.Stores, Definer: n.definer, Watcher: n.watcher, Metrics: n.metrics, Troubles: n.troubles,
		Owns: n.cluster.Owns, Counted: n.forwarder.Counted,
	}
}

func (n *node) reconcilerConfig() reconcile.Config {
	return reconcile.Config{Stores: n.Stores, Auditor: n.auditor, Watcher: n.watcher, Troubles: n.troubles, Log: n.log, AuditSchedule: n.auditSchedule}
}

// statementSource gives statements their figures.
type statementSource struct {
	*query.Service
	*audit.Auditor
	*cluster.Cluster
}

func (n *node) handler() http.Handler {
	config := api.Config{Auth: n.keys, Log: n.log, Ready: n.ready, Metrics: n.metrics.Handler(), Scratch: n.DB.Scratch}
	if !n.has(cluster.API) {
		return api.New(config, api.StatusRoutes(n.cluster))
	}
	config.Page = web.Handler()
	queries := query.New(n.Stores)
	amends := &amend.Service{Stores: n.Stores, Cluster: n.cluster, Ingest: n.ingest, Query: queries}
	statements := statement.New(statement.Config{DB: n.DB, Source: statementSource{queries, n.auditor, n.cluster}, Outbox: n.notifier})
	return api.New(config,
		api.StatusRoutes(n.cluster), api.IngestRoutes(n.ingest), api.SeriesRoutes(queries, n.definer), api.RollupRoutes(queries),
		api.EventRoutes(queries, amends), api.AuditRoutes(n.auditor), api.PluginRoutes(n.plugins), api.StatementRoutes(statements),
		api.AlertRoutes(n.notifier), api.WebhookRoutes(n.notifier), api.KeyRoutes(n.keys),
		api.BackupRoutes(backup.New(n.DB, n.Data, n.forwarder.Flush)), api.OpenAPIRoutes(),
	)
}
