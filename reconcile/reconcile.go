// Package reconcile runs the scheduled work: checkpoints, the comparison of
// Redis with SQL, rebuilds, audits and housekeeping.
package reconcile

import (
	"context"
	"errors"
	"log/slog"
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
	swept swept
	// loose has the series whose ledgers are worth merging.
	loose        watch.Set
	nextAudit    time.Time
	refoldFailed map[string]time.Time
}

// ParseSchedule reads a cron expression. It is in UTC unless it starts with
// CRON_TZ=, so that no clock change skips or repeats a run.
func ParseSchedule(expression string) (cron.Schedule, error) {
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
	r.sealNow = pace.NewSignal()
	r.swept.checkpoints = map[string]series.Checkpoint{}
	r.Watcher.Subscribe(watch.Subscriber{Changed: r.changed.Add, Swept: r.swept.add})
	return r
}

// Run runs the jobs until ctx ends.
func (r *Reconciler) Run(ctx context.Context) {
	quiet, failures := cron.DiscardLogger, cron.PrintfLogger(slog.NewLogLogger(r.Log.Handler(), slog.LevelError))
	jobs := cron.New(cron.WithLogger(quiet), cron.WithChain(cron.SkipIfStillRunning(quiet), cron.Recover(failures)))
	for _, job := range []struct {
		every time.Duration
		run   func(context.Context)
	}{
		{time.Second, r.saveSmall},
		{time.Second, r.saveLarge},
		{time.Second, r.verify},
		{time.Second, r.rebuild},
		{time.Second, r.audit},
		{mergeEvery, r.merge},
	} {
		jobs.Schedule(cron.Every(job.every), cron.FuncJob(func() { job.run(ctx) }))
	}
	jobs.Start()
	r.sealLoop(ctx)
	<-jobs.Stop().Done()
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

// note records a series' trouble. One that passes by itself, or that the status
// shows in another way, is none.
func (r *Reconciler) note(ctx context.Context, work, signCode string, err error) {
	if errors.Is(err, scripts.ErrBusy) || errors.Is(err, scripts.ErrConflict) || errors.Is(err, scripts.ErrHalted) {
		err = nil
	}
	r.Troubles.Note(ctx, work, signCode, err)
}

func (r *Reconciler) storesUp() bool {
	return r.DB.Migrated() && r.DB.Breaker().Err() == nil && r.Scripts.Breaker.Err() == nil
}
