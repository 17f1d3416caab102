package testenv

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// Redis is one real server. It persists nothing unless told to.
type Redis struct {
	*Process
	// Addr is host:port, and URL is what --redis takes. Restarts keep both.
	Addr, URL string
	// Client speaks RESP2, and reconnects after a restart.
	Client *redis.Client

	dir string
}

// StartRedis starts an empty server for the length of the test. Each setting
// is a line of redis.conf, such as "maxmemory 8mb".
func StartRedis(t T, settings ...string) *Redis {
	t.Helper()
	r := newRedis(t, append([]string{`save ""`, "repl-diskless-sync-delay 0"}, settings...))
	r.Start()
	return r
}

func newRedis(t T, settings []string, args ...string) *Redis {
	t.Helper()
	program := findProgram(t, "ROLLUPD_TEST_REDIS", "redis-server")
	addr, dir := FreeAddr(t), t.TempDir()
	config := filepath.Join(dir, "redis.conf")
	lines := append([]string{"bind 127.0.0.1", "port " + portOf(addr), "dir '" + dir + "'"}, settings...)
	require.NoError(t, os.WriteFile(config, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	r := &Redis{
		Process: NewProcess(t, filepath.Join(dir, "log"), append([]string{program, config}, args...)...),
		Addr:    addr,
		URL:     "redis://" + addr,
		Client:  redis.NewClient(&redis.Options{Addr: addr, Protocol: 2, ReadTimeout: Patience, DialerRetries: 1}),
		dir:     dir,
	}
	t.Cleanup(func() {
		_ = r.Client.Close()
		r.Kill()
	})
	return r
}

// Start runs the server on what it last saved, and waits until it answers.
func (r *Redis) Start() {
	r.t.Helper()
	r.Process.Start()
	r.Await(func() error {
		if err := dial(r.Addr); err != nil {
			return err
		}
		err := r.Client.Ping(context.Background()).Err()
		if redis.HasErrorPrefix(err, "NOAUTH") {
			return nil
		}
		return err
	})
}

// Stop saves the data and ends the server, so that Start loses nothing.
func (r *Redis) Stop() {
	r.t.Helper()
	// The reply is the closed connection.
	_ = r.Client.ShutdownSave(context.Background()).Err()
	r.Wait()
}

// Restart is Stop, then Start.
func (r *Redis) Restart() {
	r.t.Helper()
	r.Stop()
	r.Start()
}

// Snapshot gives the server's data as it is now, for Rollback.
func (r *Redis) Snapshot() []byte {
	r.t.Helper()
	r.Do("SAVE")
	snapshot, err := os.ReadFile(r.dumpPath())
	require.NoError(r.t, err)
	return snapshot
}

// Rollback kills the server and starts it from a snapshot.
func (r *Redis) Rollback(snapshot []byte) {
	r.t.Helper()
	r.Kill()
	require.NoError(r.t, os.WriteFile(r.dumpPath(), snapshot, 0o600))
	r.Start()
}

// Wipe kills the server and starts it empty.
func (r *Redis) Wipe() {
	r.t.Helper()
	r.Kill()
	if err := os.Remove(r.dumpPath()); !errors.Is(err, fs.ErrNotExist) {
		require.NoError(r.t, err)
	}
	r.Start()
}

// Do runs a command that must succeed.
func (r *Redis) Do(args ...any) any {
	r.t.Helper()
	reply, err := r.Client.Do(context.Background(), args...).Result()
	require.NoError(r.t, err, "%v on %s", args, r.Addr)
	return reply
}

// StartReplica starts a server that follows r, and waits until it has caught up.
func (r *Redis) StartReplica() *Redis {
	r.t.Helper()
	replica := StartRedis(r.t, "replicaof 127.0.0.1 "+portOf(r.Addr))
	replica.awaitReply("master_link_status:up", "INFO", "replication")
	return replica
}

// IsMaster reports whether the server is running and follows no other.
func (r *Redis) IsMaster() bool {
	return r.Running() && r.replies("role:master", "INFO", "replication") == nil
}

func (r *Redis) dumpPath() string { return filepath.Join(r.dir, "dump.rdb") }

// replies checks that a command's text reply contains want.
func (r *Redis) replies(want string, args ...any) error {
	text, err := r.Client.Do(context.Background(), args...).Text()
	if err == nil && !strings.Contains(text, want) {
		err = errors.New(r.Addr + " replied " + text)
	}
	return err
}

func (r *Redis) awaitReply(want string, args ...any) {
	r.t.Helper()
	Eventually(r.t, want, func() error { return r.replies(want, args...) })
}
