// Package ratelimit holds the token buckets that limit ingest. They live in
// memory, so a limit holds on each node by itself.
package ratelimit

import (
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/rollupd/rollupd/internal/base/fault"
)

// The range of a limit, in events a second. Zero, for no limit, is allowed too.
const (
	MinRate = 0.001
	MaxRate = 1e9
)

const sweepEvery = time.Minute

// Check refuses a value that is no use as a rateLimit.
func Check(perSecond float64) error {
	if perSecond == 0 || perSecond >= MinRate && perSecond <= MaxRate {
		return nil
	}
	return fault.Field("rateLimit", "%v is out of range; give %v to %.0f events a second, or 0 for no limit", perSecond, MinRate, MaxRate)
}

// Claim asks one bucket for N tokens.
type Claim struct {
	// Bucket names the bucket, in words that can go into a refusal: `series "orders"`.
	Bucket string
	// PerSecond is the bucket's rate as of now. Zero is no limit.
	PerSecond float64
	N         int
}

// Limiter is a set of buckets, each of which holds one second's tokens.
type Limiter struct {
	now func() time.Time

	mu      sync.Mutex
	buckets map[string]*rate.Limiter
	sweptAt time.Time
}

// New returns a Limiter that reads the time from now.
func New(now func() time.Time) *Limiter {
	return &Limiter{now: now, buckets: map[string]*rate.Limiter{}, sweptAt: now()}
}

// Take grants every claim or none. A refusal is a fault.Throttled whose
// RetryAfter is when the same claims would pass.
//
// A claim larger than its bucket could never pass by the usual rule. It passes
// when the bucket is full and leaves it in debt, which keeps the average rate.
func (l *Limiter) Take(claims []Claim) error {
	if len(claims) == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now()
	l.sweep(now)

	var longest float64 // seconds
	var tightest Claim
	for _, claim := range claims {
		if claim.PerSecond <= 0 {
			continue
		}
		bucket := l.bucket(claim, now)
		missing := float64(min(claim.N, bucket.Burst())) - bucket.TokensAt(now)
		if wait := missing / claim.PerSecond; wait > longest {
			longest, tightest = wait, claim
		}
	}
	// A wait below the clock's resolution is only rounding.
	if wait := time.Duration(longest * float64(time.Second)); wait > 0 {
		err := fault.New(fault.Throttled, "%s is limited to %v events a second, and nothing was kept; send the request again later, or raise its rateLimit",
			tightest.Bucket, tightest.PerSecond)
		err.RetryAfter = wait + time.Nanosecond
		return err
	}
	for _, claim := range claims {
		if claim.PerSecond > 0 {
			// ReserveN goes into debt, but only for a claim within the burst.
			bucket := l.buckets[claim.Bucket]
			burst := bucket.Burst()
			bucket.SetBurstAt(now, max(burst, claim.N))
			bucket.ReserveN(now, claim.N)
			bucket.SetBurstAt(now, burst)
		}
	}
	return nil
}

func (l *Limiter) bucket(claim Claim, now time.Time) *rate.Limiter {
	limit, burst := rate.Limit(claim.PerSecond), int(math.Ceil(min(claim.PerSecond, MaxRate)))
	bucket := l.buckets[claim.Bucket]
	if bucket == nil {
		bucket = rate.NewLimiter(limit, burst)
		l.buckets[claim.Bucket] = bucket
	} else if bucket.Limit() != limit {
		bucket.SetLimitAt(now, limit)
		bucket.SetBurstAt(now, burst)
	}
	return bucket
}

// sweep forgets the full buckets, which are the same as new ones.
func (l *Limiter) sweep(now time.Time) {
	if now.Sub(l.sweptAt) < sweepEvery {
		return
	}
	l.sweptAt = now
	for name, bucket := range l.buckets {
		if bucket.TokensAt(now) >= float64(bucket.Burst()) {
			delete(l.buckets, name)
		}
	}
}
