package main

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/rollupd/rollupd/internal/base/coalesce"
	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/pipeline/relay"
	"github.com/rollupd/rollupd/internal/pipeline/watch"
	"github.com/rollupd/rollupd/internal/service/audit"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/reconcile"
	"github.com/rollupd/rollupd/scripts"
	"github.com/rollupd/rollupd/worker"
)

// standInBytes bounds the series that a stand-in holds. Past it, an empty one follows.
const standInBytes = 256 << 20

// standIn counts the parcels in SQL for as long as that is needed. To SQL it is one more
// replica with another history, so Redis is restored when it is back.
func (n *node) standIn(ctx, needed context.Context) {
	n.log.Info("standing in for Redis")
	var counted []string
	for needed.Err() == nil {
		var err error
		counted, err = n.fillStandIn(needed)
		n.troubles.Note(needed, "stand in for Redis", "", err)
		if err != nil {
			return
		}
	}
	n.handBack(ctx, counted)
	n.log.Info("no longer standing in for Redis")
}

// fillStandIn runs a worker and a reconciler on a new embedded Redis, until ctx ends or
// that is full. It returns the series that it was given.
func (n *node) fillStandIn(ctx context.Context) (signCodes []string, _ error) {
	conn, err := redis.Open("", n.log)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	troubles := outage.NewTroubles(slog.New(slog.DiscardHandler))
	var loops sync.WaitGroup
	defer loops.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	lua := scripts.New(redis.NewStore(conn, n.Namespace))
	watcher := watch.New(ctx, lua, onlyStreams{}, troubles)
	stores := checkpoint.New(n.DB, lua, n.Catalog, n.notifier, n.log, watcher.Hint)
	stores.StandIn = true
	definer := *n.definer
	definer.Stores = stores

	counting := n.workerConfig()
	counting.Stores, counting.Definer, counting.Watcher, counting.Troubles = stores, &definer, watcher, troubles
	counting.Owns, counting.Counted = func(string) bool { return true }, func(string, *series.Tally) {}
	saving := n.reconcilerConfig()
	saving.Stores, saving.Auditor, saving.Watcher, saving.Troubles = stores, audit.New(stores, n.notifier), watcher, troubles
	saving.AuditSchedule = never{}
	reconciler := reconcile.New(saving)
	loops.Go(func() { reconciler.Run(ctx) })
	loops.Go(func() { worker.Run(ctx, counting) })
	loops.Go(func() { watcher.Run(ctx) })
	loops.Go(func() { n.showTroubles(ctx, troubles) })
	return relay.New(relay.Config{Stores: stores, Troubles: troubles, Added: watcher.Added}).Fill(ctx, standInBytes), nil
}

// showTroubles lists a stand-in's troubles among the node's, for as long as it runs.
func (n *node) showTroubles(ctx context.Context, troubles *outage.Troubles) {
	shown := map[outage.Trouble]bool{}
	show := func(current []outage.Trouble) {
		causes := map[outage.Trouble]error{}
		for _, t := range current {
			task := outage.Trouble{Work: "stand in for Redis to " + t.Work, SignCode: t.SignCode}
			shown[task], causes[task] = true, errors.New(t.Cause)
		}
		for task := range shown {
			n.troubles.Note(context.WithoutCancel(ctx), task.Work, task.SignCode, causes[task])
		}
	}
	pace.Every(ctx, time.Second, func() { show(troubles.Current()) })
	show(nil)
}

// onlyStreams keeps the sweep from loading series that have no events waiting.
type onlyStreams struct{}

func (onlyStreams) SignCodes() []string { return nil }

// never leaves the audit to the reconcilers, since it checks the real Redis too.
type never struct{}

func (never) Next(after time.Time) time.Time { return after.AddDate(100, 0, 0) }

// handBack restores the series that the stand-in had in hand, so that Redis does not show
// their old totals until the sweep comes. That makes up for any failure here.
func (n *node) handBack(ctx context.Context, signCodes []string) {
	const atOnce = 256
	defer n.watcher.SweepNow()
	for some := range slices.Chunk(signCodes, atOnce) {
		rows, err := sqlstore.ReadSeries(ctx, n.DB, some)
		if err != nil || n.Scripts.Breaker.Err() != nil {
			return
		}
		coalesce.ForEach(len(some), func(i int) { _, _ = n.Verify(ctx, some[i], rows[some[i]]) })
	}
}
