package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/pipeline/catalog"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/pipeline/metrics"
	"github.com/rollupd/rollupd/internal/service/define"
	"github.com/rollupd/rollupd/internal/service/notify"
	"github.com/rollupd/rollupd/internal/service/plugin"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/internal/store/sql/sqltest"
	"github.com/rollupd/rollupd/internal/store/totals"
	"github.com/rollupd/rollupd/scripts"
	"github.com/rollupd/rollupd/test/testenv"
)

const sign = "s"

// march is a timestamp in Unix ms: 2024-03-04T10:00:00Z.
const (
	march = 1709546400000
	day   = 24 * 3600 * 1000
)

// rig is one series on real stores, with no loop running: each step of counting,
// saving and restoring happens when a test calls it.
type rig struct {
	*worker
	t   *testing.T
	ctx context.Context
	// lastPos is the last position that send has used.
	lastPos uint64
	// skipped is how far the clock is ahead.
	skipped time.Duration
}

// eachRig runs a test on the embedded stores, and on Redis with MariaDB.
func eachRig(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Run("embedded", func(t *testing.T) { test(t, newRig(t, "", "")) })
	t.Run("real", func(t *testing.T) { test(t, realRig(t)) })
}

func realRig(t *testing.T) *rig {
	return newRig(t, testenv.StartRedis(t).URL, testenv.NewDatabase(t).DSN)
}

func newRig(t *testing.T, redisURL, dsn string) *rig {
	log := slog.New(slog.DiscardHandler)
	conn, err := redis.Open(redisURL, log)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	db, s := sqltest.Open(t, dsn), scripts.New(redis.NewStore(conn, "rollupd"))
	plugins, alerts := plugin.NewRegistry(db), notify.New(notify.Config{DB: db, Log: log})
	t.Cleanup(plugins.Close)
	c := catalog.New(db, plugins, catalog.Settings{Timezone: "UTC", RedisRetention: time.Hour, MaxIDs: 1e6, MaxSeries: 10, MaxGroups: 1e6})
	require.NoError(t, c.Refresh(t.Context()))
	stores := checkpoint.New(db, s, c, alerts, log, func(string) {})
	config := Config{
		Stores: stores, Definer: &define.Definer{Stores: stores, Plugins: plugins, Alerts: alerts},
		Metrics: metrics.New(), Counted: func(string, *series.Tally) {},
	}
	r := &rig{worker: idleWorker(t, config), t: t, ctx: t.Context()}
	stores.Clock = func() time.Time { return time.Now().Add(r.skipped) }
	return r
}

func (r *rig) key(key redis.Key) string { return r.Scripts.Name(key, sign) }

func (r *rig) do(args ...any) any {
	r.t.Helper()
	reply, err := r.Scripts.Client.Do(r.ctx, args...).Result()
	if !errors.Is(err, goredis.Nil) {
		require.NoError(r.t, err)
	}
	return reply
}

// xadd adds an event as a producer does.
func (r *rig) xadd(id string, value any, timestamp int64, more ...any) {
	r.t.Helper()
	r.do(append([]any{"xadd", r.key(redis.Stream), "*", "messageId", id, "value", value, "timestamp", timestamp}, more...)...)
}

func ev(id string, value int64, timestamp int64) event.Event {
	return event.Event{ID: []byte(id), ValueKind: event.Number, Value: decimal.FromInt(value), Time: event.TimeOfMillis(timestamp)}
}

// forward adds one chunk as the forwarder of journal 7 does.
func (r *rig) forward(previous, pos uint64, arrival time.Time, events ...event.Event) {
	r.t.Helper()
	chunk := codec.Chunk{Arrival: arrival.UnixMilli(), Count: len(events)}
	for _, e := range events {
		chunk.Events = e.AppendPacked(chunk.Events)
	}
	var record codec.Record
	record.Reset()
	record.Add(sign, chunk)
	require.NoError(r.t, codec.EachChunk(record.Bytes(), func(c codec.Placed) {
		entry := codec.NewParcelWriter(7, previous, 1, c.Size)
		copy(entry.Chunk(pos, c.Size), record.Bytes()[c.Offset:])
		r.do("xadd", r.key(redis.Stream), "*", codec.ParcelField, entry.Bytes())
	}))
}

func (r *rig) newTurn() *turn {
	return &turn{worker: r.worker, ticket: &ticket{signCode: sign, habits: habits{upkeep: true}}}
}

// count takes turns until the stream is counted and no upkeep is due.
func (r *rig) count() {
	r.t.Helper()
	require.NoError(r.t, r.tryCount())
}

func (r *rig) tryCount() error {
	for held := r.newTurn().ticket; ; {
		t := &turn{worker: r.worker, ticket: held}
		if err := t.run(r.ctx); err != nil || !t.more {
			return err
		}
	}
}

func (r *rig) save() {
	r.t.Helper()
	r.count()
	require.NoError(r.t, r.Save(r.ctx, sign))
}

// inTotals runs read on the saved buckets.
func (r *rig) inTotals(read func(*sqldb.Tx, *totals.View) error) {
	r.t.Helper()
	row := r.row()
	logic, err := r.Catalog.Logic(r.ctx, row.Definition.Key())
	require.NoError(r.t, err)
	require.NoError(r.t, r.DB.Read(r.ctx, func(tx *sqldb.Tx) error { return read(tx, totals.In(tx, row, logic, nil)) }))
}

// publish merges the log, and brings group_rollups up to date in steps of so many rows.
func (r *rig) publish(rows int) {
	r.t.Helper()
	require.NoError(r.t, r.MergeLog(r.ctx, sign))
	waiting, err := sqlstore.WaitingBuckets(r.ctx, r.DB)
	require.NoError(r.t, err)
	for round := totals.NewRound(sign, waiting[sign]); !round.Done(); {
		require.NoError(r.t, r.DB.Write(r.ctx, func(tx *sqldb.Tx) (err error) {
			round, err = round.Step(r.ctx, tx, rows, func(row *sqlstore.Series) (*stats.Logic, error) { return r.Catalog.Logic(r.ctx, row.Definition.Key()) })
			return cmp.Or(err, round.Skipped)
		}))
	}
}

// limitLog sets --max-ids.
func (r *rig) limitLog(most int64) {
	r.Catalog.MaxIDs = most
	r.Catalog.FitMemory(0)
}

// sealStep takes the next step on the runs, and says whether there was one.
func (r *rig) sealStep() bool { return r.pauseSealing()() }

// pauseSealing computes that step, and returns the rest of it.
func (r *rig) pauseSealing() (resume func() bool) {
	r.t.Helper()
	var step *ledger.Step
	tally := r.row().Tally
	require.NoError(r.t, r.DB.Read(r.ctx, func(tx *sqldb.Tx) (err error) {
		step, err = new(ledger.Sealer).Next(r.ctx, ledger.In(tx, sign), &tally, r.Catalog.Retention(sign).IDs, false, r.Now())
		return err
	}))
	return func() bool {
		if !step.Empty() {
			require.NoError(r.t, r.DB.Write(r.ctx, func(tx *sqldb.Tx) error { return step.Write(r.ctx, tx) }))
		}
		return !step.Empty()
	}
}

// seal saves, and puts every id in a run.
func (r *rig) seal() {
	r.t.Helper()
	r.save()
	r.limitLog(0)
	for r.sealStep() {
		continue
	}
}

// forget leaves every id in a run, and none in Redis.
func (r *rig) forget() {
	r.t.Helper()
	r.seal()
	require.NoError(r.t, r.Restore(r.ctx, sign, scripts.Always))
	require.Zero(r.t, r.do("exists", r.key(redis.IDs)))
}

// replaceWorker puts one that remembers nothing in its place, and returns the old one.
func (r *rig) replaceWorker() (old *worker) {
	old, r.worker = r.worker, idleWorker(r.t, r.Config)
	return old
}

// idleWorker runs no lanes, and none of its turns waits for another.
func idleWorker(t *testing.T, config Config) *worker {
	w := newWorker(t.Context(), config)
	w.scheduler.aside, w.scheduler.hotPool = maxAside, make(chan struct{}, 1<<16)
	t.Cleanup(w.memory.Wait)
	return w
}

func (r *rig) state() *series.State {
	r.t.Helper()
	peek := r.Scripts.Peek(r.ctx, sign)
	require.NoError(r.t, peek.Err)
	require.NotNil(r.t, peek.State)
	return peek.State
}

func (r *rig) row() *sqlstore.Series {
	r.t.Helper()
	row, err := sqlstore.GetSeries(r.ctx, r.DB, sign)
	require.NoError(r.t, err)
	return row
}

// cachedSum and savedSum return the sum of March 2024, in Redis and in SQL.
func (r *rig) cachedSum() string {
	r.t.Helper()
	return fmt.Sprint(r.do("hget", r.key(redis.Months), "2024-03"))
}

func (r *rig) savedSum() string {
	r.t.Helper()
	sum := "<nil>"
	months := sqlstore.Range{SignCode: sign, Granularity: calendar.Month, Span: calendar.Always, Public: true}
	require.NoError(r.t, months.Each(r.ctx, r.DB, func(row *sqlstore.Row) error {
		d, err := decimal.ParseTotal([]byte(row.Public.Sum))
		sum = d.String()
		return err
	}))
	return sum
}

func (r *rig) requireTotal(sum string) {
	r.t.Helper()
	r.save()
	require.Equal(r.t, sum, r.cachedSum(), "in Redis")
	require.Equal(r.t, sum, r.savedSum(), "in SQL")
}

// snapshot returns a function that puts the series' keys back as they are now,
// as a failover to a stale replica does.
func (r *rig) snapshot() (rollBack func()) {
	dumps := map[string]any{}
	for key := range redis.KeyCount {
		dumps[r.key(key)] = r.do("dump", r.key(key))
	}
	return func() {
		for key, dump := range dumps {
			r.do("del", key)
			if dump != nil {
				r.do("restore", key, 0, dump)
			}
		}
	}
}
