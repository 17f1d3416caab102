package main

import (
	"context"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

// longestWait ends a run that has stalled.
const longestWait = 10 * time.Minute

// syncEveryWrite makes Redis keep the promise that the other systems make.
var syncEveryWrite = []string{"appendonly yes", "appendfsync always"}

// startMariaDB starts the durable server that rollupd and the baseline both get.
func startMariaDB(t *scope, tuning ...string) *testenv.MySQL {
	return testenv.StartMySQL(t, append(tuning, "--innodb-buffer-pool-size=2G", "--innodb-log-file-size=1G", "--innodb-flush-log-at-trx-commit=1")...)
}

// server is one rollupd node with all its roles and default settings.
type server struct {
	*harness.Node
	t *scope
}

func startServer(t *scope, o options, redisSettings ...string) server {
	redis, mariadb := testenv.StartRedis(t, redisSettings...), startMariaDB(t)
	stores := harness.On(t, redis.URL, redis.Client, mariadb.NewDatabase(t))
	stores.RedisServer, stores.MySQLServer = redis, mariadb
	return startOn(t, o, stores)
}

func startOn(t *scope, o options, stores *harness.Stores) server {
	n := stores.NewNode(o.serveFlags...)
	if o.profile != "" {
		path, err := filepath.Abs(o.profile)
		require.NoError(t, err)
		n.Env = append(n.Env, "ROLLUPD_PROFILE="+path)
		t.Cleanup(func() { n.Terminate() })
	}
	n.Start()
	return server{n, t}
}

func (s server) pids() pids {
	if s.IsEmbedded() {
		return pids{rollupd: s.Pid()}
	}
	return pids{s.Pid(), s.RedisServer.Pid(), s.MySQLServer.Pid()}
}

// await polls the status gently. A slow answer earns a longer pause, though never
// so long that it would show in the time measured.
func (s server) await(ok func(wire.Status) bool) {
	for deadline := time.Now().Add(longestWait); ; {
		asked := time.Now()
		status, err := s.Client.Status(context.Background())
		require.NoError(s.t, err)
		if ok(status) {
			return
		}
		require.True(s.t, asked.Before(deadline), "stalled at %+v", status)
		time.Sleep(min(max(10*time.Millisecond, 4*time.Since(asked)), 100*time.Millisecond))
	}
}

func (s server) awaitSaved() { s.await(func(status wire.Status) bool { return status.Drained }) }

// measure times send, which delivers w, until the totals are readable and saved.
func (s server) measure(w workload, send func() error) result {
	r := result{events: len(w.sent)}
	last := signCode(w.sent[len(w.sent)-1].series)
	used := s.pids().meter()
	start := time.Now()
	require.NoError(s.t, send())
	s.await(func(status wire.Status) bool { return status.Backlog == 0 })
	r.readable = time.Since(start)
	whenStopped := s.Total(last).Count
	s.await(func(status wire.Status) bool { return status.Backlog == 0 && status.Unsaved == 0 })
	r.saved, r.cpu = time.Since(start), used()
	s.awaitSaved()
	r.published, r.peak = time.Since(start), peakMemory(s.Pid())
	require.Equal(s.t, s.Total(last).Count, whenStopped, "the clock stopped before %s was readable", last)
	return r
}

// ingest is measure over HTTP, at the top rate.
func (s server) ingest(w workload) result {
	requests := w.httpRequests()
	return s.measure(w, func() error { return sendRaw(s.Addr, requests, w.conns, 0, readHTTP) })
}

// check compares every series' month totals, and a hundred series' days and
// hours, with what was sent.
func (s server) check(totals map[int32]total) {
	for series, want := range totals {
		granularities := []string{"month", "day", "hour"}
		if series >= 100 {
			granularities = granularities[:1]
		}
		for _, granularity := range granularities {
			got, err := s.Client.Rollups(context.Background(), signCode(series), client.RollupQuery{Granularity: granularity})
			require.NoError(s.t, err)
			require.Equal(s.t, want.count, got.Total.Count, "count of %s by %s", signCode(series), granularity)
			require.Equal(s.t, harness.Plain(string(appendCents(nil, want.cents))), got.Total.Sum, "sum of %s by %s", signCode(series), granularity)
		}
	}
}

// run is ingest, then check.
func (s server) run(w workload) result {
	r := s.ingest(w)
	s.check(w.totals())
	return r
}

// runXAdd has producers write an entry per event. Redis syncs each write,
// since it is all that holds these events until they are saved.
func runXAdd(t *scope, o options, w workload) result {
	s := startServer(t, o, syncEveryWrite...)
	requests := w.xaddRequests()
	r := s.measure(w, func() error { return sendRaw(s.RedisServer.Addr, requests, w.conns, 0, readRedis(2)) })
	s.check(w.totals())
	return r
}
