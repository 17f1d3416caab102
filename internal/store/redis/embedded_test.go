package redis

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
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

func TestCloseEndsABlockedReadAndRefusesNewConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := start(t)
		ended := make(chan error)
		go func() {
			ended <- client.XRead(t.Context(), &goredis.XReadArgs{Streams: []string{"stream", "0"}, Block: time.Hour}).Err()
		}()
		synctest.Wait()
		server.Close()
		assert.Error(t, <-ended)
		assert.Error(t, client.Ping(t.Context()).Err())
	})
}
