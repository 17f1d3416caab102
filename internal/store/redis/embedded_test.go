package redis

import (
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bsm/redislock"
	goredis "github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rollupd/rollupd/test/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T) (*embeddedServer, *goredis.Client) {
	server, err := startEmbedded()
	require.NoError(t, err)
	client := goredis.NewClient(&goredis.Options{Dialer: server.Dial, Protocol: 2, ReadTimeout: time.Minute, MaxRetries: -1, DialerRetries: 1})
	t.Cleanup(func() {
		require.NoError(t, client.Close())
		server.Close()
	})
	return server, client
}

func TestALargePipelineGetsEveryReplyInOrder(t *testing.T) {
	_, client := start(t)
	padding := strings.Repeat("x", 1000)
	pipe := client.Pipeline()
	var replies []*goredis.StringCmd
	for i := range 5000 {
		replies = append(replies, pipe.Echo(t.Context(), strconv.Itoa(i)+padding))
	}
	_, err := pipe.Exec(t.Context())
	require.NoError(t, err)
	for i, reply := range replies {
		require.Equal(t, strconv.Itoa(i)+padding, reply.Val())
	}
}

func TestKeysExpireWithTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, client := start(t)
		require.NoError(t, client.Set(t.Context(), "lock", "held", 10*time.Second).Err())
		time.Sleep(9 * time.Second)
		assert.Equal(t, "held", client.Get(t.Context(), "lock").Val())
		time.Sleep(2 * time.Second)
		assert.ErrorIs(t, client.Get(t.Context(), "lock").Err(), goredis.Nil)
	})
}

func TestItOpensNoPort(t *testing.T) {
	server, _ := start(t)
	assert.Nil(t, server.redis.Server().Addr())
}

func TestCloseRefusesNewConnections(t *testing.T) {
	server, client := start(t)
	require.NoError(t, client.Ping(t.Context()).Err())
	server.Close()
	assert.Error(t, client.Ping(t.Context()).Err())
}

func TestLocksAreHeldRenewedAndExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, client := start(t)
		obtain := func() (*redislock.Lock, error) {
			return redislock.Obtain(t.Context(), client, "lock", 3*time.Second, nil)
		}
		lock, err := obtain()
		require.NoError(t, err)
		time.Sleep(2 * time.Second)
		require.NoError(t, lock.Refresh(t.Context(), 3*time.Second, nil))
		time.Sleep(2 * time.Second)
		_, err = obtain()
		require.ErrorIs(t, err, redislock.ErrNotObtained)
		time.Sleep(2 * time.Second)
		lock, err = obtain()
		require.NoError(t, err)
		assert.NoError(t, lock.Release(t.Context()))
	})
}

func TestScriptsGiveWhatTheyGiveInRedis(t *testing.T) {
	server := testenv.StartRedis(t).Client
	_, embedded := start(t)
	for _, script := range []string{
		"return", "return {KEYS[1], ARGV[1], #ARGV, 2.9, -1, true, false, {}, {{1}}, 'cut', nil, 'off'}",
		"return redis.call('HSET', KEYS[1], 1, ARGV[1], 2^40, '')", "return redis.call('HMGET', KEYS[1], '1', 'none', '1099511627776')",
		"return redis.call('TYPE', KEYS[1])", "return redis.call('TYPE', KEYS[1]).ok", "return redis.call('HGET', KEYS[1], 'none') == false",
		"return redis.call('LLEN', KEYS[1])", "return redis.pcall('LLEN', KEYS[1])", "return type(redis.pcall('LLEN', KEYS[1]).err)",
		"return redis.call('HGET', KEYS[1], {})", "return redis.call()", "return nil + 1", "return (", "return redis.status_reply('OK')",
		"return #redis.call('HGET', KEYS[1], 1)",
	} {
		want, wantErr := server.Eval(t.Context(), script, []string{"k"}, "a\r\n\x00\xff").Result()
		got, err := embedded.Eval(t.Context(), script, []string{"k"}, "a\r\n\x00\xff").Result()
		assert.Equal(t, want, got, script)
		assert.Equal(t, wantErr != nil, err != nil, script)
		assert.Equal(t, hasPrefix(wantErr, "WRONGTYPE"), hasPrefix(err, "WRONGTYPE"), script)
	}
}

func TestNoCommandRunsInsideAScript(t *testing.T) {
	_, client := start(t)
	script := goredis.NewScript("for i = 1, 50 do redis.call('INCR', KEYS[1]) end return 1")
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			for range 50 {
				assert.NoError(t, script.Run(t.Context(), client, []string{"n"}).Err())
				assert.Zero(t, client.IncrBy(t.Context(), "n", 0).Val()%50)
			}
		})
	}
	clients.Wait()
	assert.Equal(t, "10000", client.Get(t.Context(), "n").Val())
}
