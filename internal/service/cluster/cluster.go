// Package cluster tells which rollupd processes there are, shares the series among
// the live workers, and says how far all of them have got.
//
// Heartbeats go to Redis, so that counting can be handed over while SQL is down.
// Each node also leaves a row in SQL, so that one that vanished with events in
// its journal is still listed after a wipe. While any node has lost Redis, the rows
// serve as heartbeats too.
package cluster

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/pipeline/forward"
	"github.com/rollupd/rollupd/internal/pipeline/ingest"
	"github.com/rollupd/rollupd/internal/pipeline/watch"
	"github.com/rollupd/rollupd/sdk/wire"
)

// The roles.
const (
	API        = "api"
	Worker     = "worker"
	Reconciler = "reconciler"
)

// The states of a node.
const (
	Alive    = "alive"
	Draining = "draining"
	Stopped  = "stopped"
	Vanished = "vanished"
)

// Config is this node's parts.
type Config struct {
	*checkpoint.Stores
	Ingest    *ingest.Service
	Forwarder *forward.Forwarder
	Watcher   *watch.Watcher
	Troubles  *outage.Troubles
	// Self has the fields that never change.
	Self wire.Node
	// MinWorkers makes the node a standby.
	MinWorkers int
}

// Cluster is this node's view of all nodes. It is safe for concurrent use.
type Cluster struct {
	Config
	peers
	roll
	detour
	survey
}

// New returns a cluster that knows only this node.
func New(config Config) *Cluster {
	c := &Cluster{Config: config, peers: peers{asks: map[string]string{}}}
	c.choose = pace.NewSignal()
	c.working.Store(slices.Contains(config.Self.Roles, Worker))
	c.workers.Store(&[]uint64{xxh3.HashString(config.Self.ID)})
	c.Watcher.Subscribe(watch.Subscriber{Changed: c.changed.Add})
	return c
}
