package main

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/pipeline/metrics"
	"github.com/rollupd/rollupd/internal/service/cluster"
)

const scrapeWait = 5 * time.Second

// storeHealth is what the last look at the stores found.
type storeHealth struct {
	incarnation string
	memoryShare atomic.Uint64
}

// checkStores migrates SQL, and notices a Redis that is unfit, foreign, full or
// new. A store that is down is no error: the node runs without it. An error means
// that the node must not go on.
func (n *node) checkStores(ctx context.Context) error {
	if !n.DB.Migrated() {
		if err := n.DB.Migrate(ctx); err != nil && ctx.Err() == nil && fault.KindOf(err) != fault.Unavailable {
			return err
		}
	}
	info, err := n.Scripts.Inspect(ctx)
	if fault.KindOf(err) == fault.Invalid && n.health.incarnation == "" {
		return err
	}
	n.troubles.Note(ctx, "trust Redis", "", err)
	if err != nil {
		return nil
	}
	n.health.memoryShare.Store(math.Float64bits(info.MemoryShare))
	n.Catalog.FitMemory(info.MemoryShare)
	blank, err := n.CheckPairing(ctx)
	if fault.KindOf(err) == fault.Invalid {
		return err
	}
	if blank || info.Incarnation != n.health.incarnation {
		n.health.incarnation = info.Incarnation
		n.watcher.SweepNow()
	}
	return nil
}

// ready says why a load balancer should avoid this node. A node with the api role
// is of use as long as its journal takes events, whichever store is down.
func (n *node) ready(context.Context) error {
	switch {
	case n.ingest.Draining():
		return errors.New("this node is draining")
	case n.has(cluster.API):
		return n.forwarder.Refusal()
	}
	return errors.Join(n.Scripts.Breaker.Err(), n.DB.Writable())
}

func (n *node) snapshot() metrics.Snapshot {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeWait)
	defer cancel()
	report := n.cluster.Report(ctx, false, func(string) bool { return true })
	lastAudit, _ := n.auditor.UpTo(ctx, math.MaxInt64) // with SQL down, SQLUp says so
	snapshot := metrics.Snapshot{
		Version: version, Backlog: report.Backlog, Unsaved: report.Unsaved, Unpublished: report.Unpublished, CheckpointAge: report.CheckpointAge,
		JournalBytes: n.forwarder.Load().Bytes, JournalMaxBytes: n.maxJournal, DamagedJournalFiles: len(n.forwarder.Damage()),
		Series: report.Series, HaltedSeries: report.Halted, RedisUp: report.Stores.Redis.Up, SQLUp: report.Stores.SQL.Up,
		RedisMemoryShare: math.Float64frombits(n.health.memoryShare.Load()), Hot: report.Hot, Stuck: report.Stuck,
		LastAudit: lastAudit.FinishedAt, AuditDifferences: int64(lastAudit.Found),
	}
	for _, other := range report.Nodes {
		if other.Working {
			snapshot.LiveWorkers++
		}
		if cluster.Gone(other) {
			snapshot.VanishedNodes++
		}
	}
	return snapshot
}
