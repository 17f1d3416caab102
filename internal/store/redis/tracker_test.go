package redis

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	goredis "github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/test/testenv"
)

// reports gathers what a tracker says of the keys that start with "s:".
type reports struct {
	*Tracker
	mu   sync.Mutex
	keys []string
	lost int
}

func track(t *testing.T, c *Conn) *reports {
	r := &reports{}
	r.Tracker = c.Track(t.Context(), "s:", func(keys []string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.keys = append(r.keys, keys...)
	}, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.lost++
	})
	return r
}

func (r *reports) take() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	keys := r.keys
	r.keys = nil
	return keys
}

func (r *reports) losses() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lost
}

// assertReports waits out any outage, then checks that changes are reported.
func assertReports(t *testing.T, c *Conn, r *reports, keys ...string) {
	t.Helper()
	for _, key := range keys {
		awaitWrite(t, c, key)
	}
	testenv.Eventually(t, "tracking", func() error { return r.Barrier(t.Context()) })
	r.take()
	for _, key := range keys {
		require.NoError(t, c.Client.Incr(t.Context(), key).Err())
	}
	require.NoError(t, r.Barrier(t.Context()))
	assert.ElementsMatch(t, keys, r.take())
}

func TestABarrierComesAfterEveryEarlierChange(t *testing.T) {
	r := testenv.StartRedis(t)
	seen := track(t, open(t, r.URL))
	require.NoError(t, seen.Barrier(t.Context()))
	for i := range 300 {
		key := fmt.Sprint("s:", i)
		require.NoError(t, r.Client.XAdd(t.Context(), &goredis.XAddArgs{Stream: key, Values: []string{"value", "1"}}).Err())
		r.Do("SET", "other", i)
		require.NoError(t, seen.Barrier(t.Context()))
		require.Equal(t, []string{key}, seen.take())
	}
	assert.Equal(t, 1, seen.losses(), "only the first connect")
	assert.True(t, seen.Active())
}

func TestEachGapInTheReportsIsAdmitted(t *testing.T) {
	r := testenv.StartRedis(t)
	c := open(t, r.URL)
	seen := track(t, c)
	assertReports(t, c, seen, "s:a")
	for name, gap := range map[string]func(){
		"flush":          func() { r.Do("FLUSHALL") },
		"cut connection": func() { r.Do("CLIENT", "KILL", "TYPE", "pubsub") },
		"restart":        r.Wipe,
	} {
		before := seen.losses()
		gap()
		testenv.Eventually(t, "a barrier", func() error { return seen.Barrier(t.Context()) })
		assert.Greater(t, seen.losses(), before, name)
		assertReports(t, c, seen, "s:a")

		before = seen.losses()
		gap()
		testenv.Eventually(t, name+" to be noticed unasked", func() error {
			if seen.losses() == before {
				return errors.New("not yet")
			}
			return nil
		})
		assertReports(t, c, seen, "s:a")
	}
}

func TestABarrierFailsWhileRedisIsDown(t *testing.T) {
	r := testenv.StartRedis(t)
	c := open(t, r.URL+"?timeout=1s")
	seen := track(t, c)
	assertReports(t, c, seen, "s:a")
	r.Pause()
	assert.Equal(t, fault.Unavailable, fault.KindOf(seen.Barrier(t.Context())))
	assert.True(t, seen.Active())
	r.Resume()
	assertReports(t, c, seen, "s:a")
}

func TestAHostThatRefusesTrackingMakesItInactive(t *testing.T) {
	r := testenv.StartRedis(t, "user default on nopass ~* &* +@all -client|tracking")
	c := open(t, r.URL)
	seen := track(t, c)
	require.NoError(t, seen.Barrier(t.Context()))
	assert.False(t, seen.Active())
	assert.Equal(t, 1, seen.losses())
	assert.NoError(t, c.Breaker.Err())
}

func TestAStoppedTrackerPromisesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	tracker := open(t, testenv.StartRedis(t).URL).Track(ctx, "s:", func([]string) {}, func() {})
	require.NoError(t, tracker.Barrier(t.Context()))
	cancel()
	<-tracker.done
	assert.Error(t, tracker.Barrier(t.Context()))
}
