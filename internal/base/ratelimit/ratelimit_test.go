package ratelimit

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/fault"
)

func stopped() (*Limiter, *time.Time) {
	now := time.Unix(1_700_000_000, 0)
	return New(func() time.Time { return now }), &now
}

func retryAfter(t *testing.T, err error) time.Duration {
	t.Helper()
	refusal, ok := errors.AsType[*fault.Error](err)
	require.True(t, ok, "not refused")
	require.Equal(t, fault.Throttled, refusal.Kind)
	return refusal.RetryAfter
}

func TestRefusalTakesFromNoBucket(t *testing.T) {
	l, _ := stopped()
	require.NoError(t, l.Take([]Claim{{"series", 10, 10}}))
	err := l.Take([]Claim{{"key", 100, 100}, {"series", 10, 5}})
	assert.Equal(t, 500*time.Millisecond, retryAfter(t, err).Round(time.Millisecond))
	assert.ErrorContains(t, err, "series is limited to 10 events a second")
	assert.NoError(t, l.Take([]Claim{{"key", 100, 100}, {"unlimited", 0, 1e6}}))
}

func TestLargeBatchPassesAndLeavesADebt(t *testing.T) {
	l, now := stopped()
	require.NoError(t, l.Take([]Claim{{"b", 10, 1000}}))
	*now = now.Add(90 * time.Second) // past a sweep
	assert.Equal(t, 10*time.Second, retryAfter(t, l.Take([]Claim{{"b", 10, 1000}})).Round(time.Millisecond))
}

func TestNewRateAppliesAtOnce(t *testing.T) {
	l, now := stopped()
	require.NoError(t, l.Take([]Claim{{"b", 1000, 1}}))
	require.NoError(t, l.Take([]Claim{{"b", 2, 2}}))
	assert.Error(t, l.Take([]Claim{{"b", 2, 1}}))
	assert.Equal(t, time.Millisecond, retryAfter(t, l.Take([]Claim{{"b", 1000, 1}})).Round(time.Millisecond))
	*now = now.Add(time.Second)
	assert.NoError(t, l.Take([]Claim{{"b", 1000, 999}}))
}

func TestSenderThatObeysRetryAfterGetsTheRate(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, perSecond := range []float64{MinRate, 0.3, 1, 7.5, 1000, MaxRate} {
		l, now := stopped()
		start, sent := *now, 0
		const largest = 50
		for range 2000 {
			claims := []Claim{{"b", perSecond, 1 + random.IntN(largest)}}
			if err := l.Take(claims); err != nil {
				*now = now.Add(retryAfter(t, err))
				require.NoError(t, l.Take(claims))
			}
			sent += claims[0].N
		}
		earned := now.Sub(start).Seconds() * perSecond
		assert.LessOrEqual(t, float64(sent), earned+math.Ceil(perSecond)+largest, "too fast at %v", perSecond)
		assert.GreaterOrEqual(t, float64(sent), earned, "too slow at %v", perSecond)
	}
}

func TestIdleBucketsAreForgotten(t *testing.T) {
	l, now := stopped()
	for i := range 100 {
		require.NoError(t, l.Take([]Claim{{fmt.Sprint(i), 1, 1}}))
	}
	*now = now.Add(sweepEvery)
	require.NoError(t, l.Take([]Claim{{"busy", 1, 1}}))
	assert.Len(t, l.buckets, 1)
}

func TestCheck(t *testing.T) {
	for _, good := range []float64{0, MinRate, MaxRate} {
		assert.NoError(t, Check(good))
	}
	for _, bad := range []float64{-1, MinRate / 2, MaxRate + 1, math.NaN(), math.Inf(1)} {
		assert.Equal(t, fault.Invalid, fault.KindOf(Check(bad)), bad)
	}
}
