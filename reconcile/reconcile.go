// Package reconcile runs the scheduled work: checkpoints, the comparison of
// Redis with SQL, rebuilds, audits and housekeeping.
package reconcile

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bsm/redislock"
	"github.com/robfig/cron/v3"

	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/pipeline/watch"
	"github.com/rollupd/rollupd/internal/service/audit"
	"github.com/rollupd/rollupd/scripts"
)

// A lock outlives a dead or paused holder by this long at most.
const lockLease = 3 * time.Second

// Config is what the reconciler needs.
type Config struct {
	*checkpoint.Stores
	Auditor       *audit.Auditor
	Watcher       *watch.Watcher
	Troubles      *outage.Troubles
	Log           *slog.Logger
	AuditSchedule cron.Schedule
}

// Reconciler may run on any number of nodes. Its locks only save work.
type Reconciler struct {
	Config
	locks *redislock.Client
	saves
	seals
	groups
	swept swept
	// loose has the series whose ledgers are worth merging.
	loose        watch.Set
	nextAudit    time.Time
	refoldFailed map[string]time.Time
}

// ParseSchedule reads a cron expression. It is in UTC unless it starts with
// CRON_TZ=, so that no clock change skips or repeats a run.
func ParseSchedule(expression string) (cron.Schedule, error) {
	if !strings.Contains(expression, " ") && !strings.HasPrefix(expression, "@") {
		// The parser panics on a zone with nothing after it.
		return nil, errors.New("it needs five fields")
	}
	schedule, err := cron.ParseStandard(expression)
	if spec, isSpec := schedule.(*cron.SpecSchedule); isSpec && spec.Location == time.Local {
		spec.Location = time.UTC
	}
	if err == nil && schedule.Next(time.Now()).IsZero() {
		err = errors.New("that time never comes")
	}
	return schedule, err
}

// New returns a reconciler that gathers hints from now on.
func New(config Config) *Reconciler {
	r := &Reconciler{Config: config, locks: redislock.New(config.Scripts.Client), refoldFailed: map[string]time.Time{}}
	r.sealNow, r.largeNow, r.publishNow = pace.NewSignal(), pace.NewSignal(), pace.NewSignal()
	r.swept.checkpoints = map[string]series.Checkpoint{}
	r.Watcher.Subscribe(watch.Subscriber{Changed: r.changed.Add, Swept: r.swept.add})
	return r
}

// Run runs the jobs until ctx ends. They go by timers, which no change of the clock can stop.
func (r *Reconciler) Run(ctx context.Context) {
	survive := cron.Recover(cron.PrintfLogger(slog.NewLogLogger(r.Log.Handler(), slog.LevelError)))
	var loops sync.WaitGroup
	for _, job := range []struct {
		every time.Duration
		// sooner, unless nil, cuts a wait short.
		sooner pace.Signal
		run    func(context.Context)
	}{
		{time.Second, nil, r.saveSmall},
		{time.Second / 4, r.largeNow, r.saveLarge},
		{time.Second, r.publishNow, r.publish},
		{time.Second, r.sealNow, r.seal},
		{time.Second, nil, r.verify},
		{time.Second, nil, r.rebuild},
		{time.Second, nil, r.audit},
		{mergeEvery, nil, r.mergeLedgers},
	} {
		loops.Go(func() {
			round := survive(cron.FuncJob(func() { job.run(ctx) }))
			for started := time.Now(); job.sooner.Wait(ctx, job.every-time.Since(started)); {
				started = time.Now()
				if r.storesUp() {
					round.Run()
				}
			}
		})
	}
	loops.Wait()
}

// locked runs work unless another node is doing it. Where the lock cannot be
// asked for, as on a full Redis, the work runs without: it is fenced by its own
// writes, and may be what frees the memory.
func (r *Reconciler) locked(ctx context.Context, name string, work func()) {
	lock, err := r.locks.Obtain(ctx, r.Scripts.Shared("lock:"+name), lockLease, nil)
	if errors.Is(err, redislock.ErrNotObtained) {
		return
	}
	if err == nil {
		holding, release := context.WithCancel(ctx)
		renewed := make(chan struct{})
		go func() {
			defer close(renewed)
			for pace.Sleep(holding, lockLease/3) && !errors.Is(lock.Refresh(holding, lockLease, nil), redislock.ErrNotObtained) {
				continue
			}
			_ = lock.Release(context.WithoutCancel(ctx)) // or else it expires
		}()
		defer func() { release(); <-renewed }()
	}
	work()
}

// note records how a try ended. The status shows a halted series in another way.
func (r *Reconciler) note(ctx context.Context, work, signCode string, err error) {
	if errors.Is(err, scripts.ErrHalted) {
		err = nil
	}
	r.Troubles.Note(ctx, work, signCode, err)
}

// due takes the series of a set, but for those that rest after failing at some work.
func (r *Reconciler) due(set *watch.Set, work string) []string {
	return slices.DeleteFunc(set.Take(), func(signCode string) bool {
		resting := !r.Troubles.Due(work, signCode)
		if resting {
			set.Add(signCode)
		}
		return resting
	})
}

func (r *Reconciler) storesUp() bool {
	return r.DB.Migrated() && r.DB.Writable() == nil && r.Scripts.Breaker.Err() == nil
}
