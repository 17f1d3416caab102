package redis

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/test/testenv"
)

func open(t *testing.T, url string) *Conn {
	t.Helper()
	c, err := Open(url, slog.New(slog.NewTextHandler(t.Output(), nil)))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return c
}

func clusterURL(c *testenv.Cluster) string { return "redis+cluster://" + c.Masters[0].Addr }

func sentinelURL(s *testenv.Sentinel) string {
	return "redis+sentinel://" + s.Addr + "/" + testenv.MasterName
}

func awaitWrite(t *testing.T, c *Conn, key string) {
	t.Helper()
	testenv.Eventually(t, "a write", func() error {
		err := c.Client.Incr(t.Context(), key).Err()
		if err != nil {
			require.Equal(t, fault.Unavailable, fault.KindOf(err), "%v", err)
		}
		return err
	})
}

func incarnation(t *testing.T, c *Conn) string {
	t.Helper()
	var info Info
	testenv.Eventually(t, "an inspection", func() (err error) {
		info, err = c.Inspect(t.Context())
		return err
	})
	return info.Incarnation
}

func assertRefused(t *testing.T, url, want string) {
	t.Helper()
	_, err := open(t, url).Inspect(t.Context())
	assert.Equal(t, fault.Invalid, fault.KindOf(err), "%s: %v", url, err)
	assert.ErrorContains(t, err, want, url)
	assert.NotContains(t, fmt.Sprint(err), "hunter", url)
}

func TestEmbedded(t *testing.T) {
	c := open(t, "")
	assert.Equal(t, KindEmbedded, c.Kind)
	assert.EqualValues(t, 1, c.Client.Eval(t.Context(), "return redis.call('INCR', KEYS[1])", []string{"n"}).Val())
	_, err := c.Inspect(t.Context())
	require.NoError(t, err)
	tracker := c.Track(t.Context(), "", nil, nil)
	assert.False(t, tracker.Active())
	assert.NoError(t, tracker.Barrier(t.Context()))
}

func TestEveryCommandOfAPipelineLearnsOfAnOutage(t *testing.T) {
	c := open(t, "redis://"+testenv.FreeAddr(t))
	for _, breaker := range []string{"closed", "open"} {
		cmds, err := c.Client.Pipelined(t.Context(), func(pipe goredis.Pipeliner) error {
			pipe.Get(t.Context(), "a")
			pipe.Get(t.Context(), "b")
			return nil
		})
		assert.Equal(t, fault.Unavailable, fault.KindOf(err), breaker)
		for _, cmd := range cmds {
			assert.Equal(t, fault.Unavailable, fault.KindOf(cmd.Err()), breaker)
		}
		require.Error(t, c.Breaker.Err())
	}
	_, err := c.Inspect(t.Context())
	assert.Equal(t, fault.Unavailable, fault.KindOf(err))
}

func TestAConnectionLostDuringItsHandshakeIsAnOutage(t *testing.T) {
	for name, fail := range map[string]func(*net.TCPConn){
		"reset":  func(conn *net.TCPConn) { _ = conn.SetLinger(0) },
		"closed": func(*net.TCPConn) {},
		"silent": func(conn *net.TCPConn) { _, _ = io.Copy(io.Discard, conn) },
	} {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		require.NoError(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		go func() {
			for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
				_, _ = conn.Read(make([]byte, 1024))
				fail(conn)
				_ = conn.Close()
			}
		}()
		for _, form := range []string{"redis://%s", "redis+cluster://%s", "redis+sentinel://%s/main", "rediss://%s"} {
			c := open(t, fmt.Sprintf(form, listener.Addr())+"?timeout=200ms")
			_, err := c.Inspect(t.Context())
			assert.Equal(t, fault.Unavailable, fault.KindOf(err), "%s, %s: %v", name, form, err)
			assert.Error(t, c.Breaker.Err(), "%s, %s", name, form)
		}
	}
}

func TestARefusedCommandIsNoOutage(t *testing.T) {
	r := testenv.StartRedis(t)
	c, ctx := open(t, r.URL), t.Context()
	cmds, err := c.Client.Pipelined(ctx, func(pipe goredis.Pipeliner) error {
		pipe.Get(ctx, "missing")
		pipe.EvalSha(ctx, strings.Repeat("0", 40), nil)
		pipe.Set(ctx, "a", 1, 0)
		return nil
	})
	assert.Equal(t, goredis.Nil, err)
	assert.True(t, goredis.HasErrorPrefix(cmds[1].Err(), "NOSCRIPT"))
	assert.NoError(t, cmds[2].Err())

	r.Do("CONFIG", "SET", "maxmemory", 1000)
	assert.True(t, goredis.IsOOMError(c.Client.Set(ctx, "b", 1, 0).Err()))
	assert.NoError(t, c.probe(), "a full Redis is up")
	info, err := c.Inspect(ctx)
	require.NoError(t, err)
	assert.Greater(t, info.MemoryShare, 1.0)

	r.Pause()
	impatient, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, c.Client.Get(impatient, "a").Err(), context.DeadlineExceeded)
	assert.NoError(t, c.Breaker.Err())
}

func TestAnOutageOpensTheBreakerUntilRedisServesAgain(t *testing.T) {
	r := testenv.StartRedis(t)
	_, nowhere, _ := strings.Cut(testenv.FreeAddr(t), ":")
	for name, outage := range map[string]struct{ begin, end func() }{
		"killed":  {r.Kill, r.Start},
		"paused":  {r.Pause, r.Resume},
		"demoted": {func() { r.Do("REPLICAOF", "127.0.0.1", nowhere) }, func() { r.Do("REPLICAOF", "NO", "ONE") }},
		"short of replicas": {
			func() { r.Do("CONFIG", "SET", "min-replicas-to-write", 1) },
			func() { r.Do("CONFIG", "SET", "min-replicas-to-write", 0) },
		},
	} {
		c := open(t, r.URL+"?timeout=1s")
		awaitWrite(t, c, "n")
		outage.begin()
		assert.Equal(t, fault.Unavailable, fault.KindOf(c.Client.Incr(t.Context(), "n").Err()), name)
		assert.Error(t, c.Breaker.Err(), name)
		assert.Error(t, c.probe(), name)
		outage.end()
		awaitWrite(t, c, "n")
	}
}

func TestTheIncarnationChangesOnlyWithARestart(t *testing.T) {
	r := testenv.StartRedis(t)
	c := open(t, r.URL)
	before := incarnation(t, c)
	assert.Equal(t, before, incarnation(t, c))
	r.Restart()
	assert.NotEqual(t, before, incarnation(t, c))
}

func TestAnUnfitServerIsRefusedWithTheWayOut(t *testing.T) {
	r := testenv.StartRedis(t)
	assertRefused(t, "redis+cluster://"+r.Addr, serverForm)
	assertRefused(t, "redis+sentinel://"+r.Addr+"/main", serverForm)
	assertRefused(t, r.URL+"/999", "database number")
	assertRefused(t, r.StartReplica().URL, "replica")
	for _, policy := range []string{"allkeys-lru", "volatile-ttl"} {
		r.Do("CONFIG", "SET", "maxmemory-policy", policy)
		_, err := open(t, r.URL).Inspect(t.Context())
		assert.ErrorIs(t, err, ErrEvicts)
		assertRefused(t, r.URL, "noeviction")
	}
	assert.ErrorContains(t, open(t, r.URL).checkFit(map[string]string{"redis_version": "6.2.14"}), "7.0 or later")
}

func TestPasswords(t *testing.T) {
	r := testenv.StartRedis(t, "requirepass hunter/2", "user app on >hunter3 ~* &* +@all")
	assertRefused(t, r.URL, "password")
	assertRefused(t, "redis://:hunter4@"+r.Addr, "password")
	for _, user := range []string{":hunter%2F2", "app:hunter3"} {
		c := open(t, "redis://"+user+"@"+r.Addr+"/1")
		assertReports(t, c, track(t, c), "s:a")
	}
}

func TestTLSWithAPrivateAuthority(t *testing.T) {
	testenv.NeedReal(t)
	// httptest has a self-signed certificate for 127.0.0.1.
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	addr := testenv.FreeAddr(t)
	_, port, _ := strings.Cut(addr, ":")
	r := testenv.StartRedis(t, "tls-port "+port, "tls-cert-file "+certFile, "tls-key-file "+keyFile,
		"tls-ca-cert-file "+certFile, "tls-auth-clients no")

	assertRefused(t, "rediss://"+addr, "ca_file")
	assertRefused(t, "rediss://"+addr+"?server_name=other.invalid&ca_file="+certFile, "server_name")
	c := open(t, "rediss://"+addr+"?ca_file="+certFile)
	assertReports(t, c, track(t, c), "s:a")

	// The server's alert races with its reset, so either kind is right.
	r.Do("CONFIG", "SET", "tls-auth-clients", "yes")
	_, err = open(t, "rediss://"+addr+"?ca_file="+certFile).Inspect(t.Context())
	assert.Contains(t, []fault.Kind{fault.Invalid, fault.Unavailable}, fault.KindOf(err), "%v", err)
}

func TestClusterSurvivesAReshardingAndAFailover(t *testing.T) {
	cluster := testenv.StartCluster(t, true)
	assertRefused(t, cluster.Masters[0].URL, clusterForm)
	c := open(t, clusterURL(cluster))
	masters, err := c.Masters(t.Context())
	require.NoError(t, err)
	require.Len(t, masters, 3)
	keys := []string{"s:{a}", "s:{b}", "s:{c}"}
	require.ElementsMatch(t, []int{0, 1, 2}, []int{cluster.ShardOf(keys[0]), cluster.ShardOf(keys[1]), cluster.ShardOf(keys[2])})
	seen := track(t, c)
	assertReports(t, c, seen, keys...)

	cluster.MoveSlot(keys[0])
	assertReports(t, c, seen, keys...)

	before, losses := incarnation(t, c), seen.losses()
	cluster.Failover(0)
	assertReports(t, c, seen, keys...)
	assert.Greater(t, seen.losses(), losses)
	assert.NotEqual(t, before, incarnation(t, c))

	masters, err = c.Masters(t.Context())
	require.NoError(t, err)
	for _, node := range append(cluster.Masters, cluster.Replicas...) {
		node.Kill()
	}
	assert.Equal(t, fault.Unavailable, fault.KindOf(masters[0].Ping(t.Context()).Err()), "a master's client is guarded too")
}

func TestSentinelSurvivesAFailover(t *testing.T) {
	sentinel := testenv.StartSentinel(t)
	assertRefused(t, "redis://"+sentinel.Addr, sentinelForm)
	assertRefused(t, sentinelURL(sentinel)+"-typo", "no master of that name")
	c := open(t, sentinelURL(sentinel))
	seen := track(t, c)
	assertReports(t, c, seen, "s:a")

	before, losses := incarnation(t, c), seen.losses()
	sentinel.Failover()
	assertReports(t, c, seen, "s:a")
	assert.Greater(t, seen.losses(), losses)
	assert.NotEqual(t, before, incarnation(t, c))
}
