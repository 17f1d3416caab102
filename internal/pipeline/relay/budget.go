package relay

import (
	"context"
	"maps"
	"slices"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/store/redis"
)

// About what the embedded Redis takes for a series, a part of its log, and any other field.
const (
	seriesBytes = 8 << 10
	partBytes   = 4 << 10
	fieldBytes  = 200
)

// A Redis that is full gets this long to save what it has been given, and at most the
// second if it saves nothing, since one large series may still be loading.
const (
	finishWait  = 2 * time.Second
	longestWait = 30 * time.Second
)

var weighRest = pace.Rule{Times: 10, Least: 250 * time.Millisecond, Most: 2 * time.Second}

// Fill relays into an embedded Redis until ctx ends, or until the series that it has
// loaded take more than budget bytes. The caller then goes on with an empty one. It
// returns those series.
func (r *Relay) Fill(ctx context.Context, budget int64) (signCodes []string) {
	defer r.noteTroubles(context.WithoutCancel(ctx), nil)
	weights, touched := map[string]int64{}, map[string]bool{}
	var weighAt, fullAt time.Time
	var savedSince int
	for rest := time.Duration(0); pace.Sleep(ctx, rest); {
		started, full := time.Now(), !fullAt.IsZero()
		saved := r.round(ctx, !full)
		rest = busyRest.After(time.Since(started))
		for p := range r.flights {
			touched[p.SignCode], weights[p.SignCode] = true, max(weights[p.SignCode], seriesBytes)
		}
		if full {
			savedSince += saved
			if waited := time.Since(fullAt); len(r.flights) == 0 || savedSince > 0 && waited > finishWait || waited > longestWait {
				break
			}
		} else if started := time.Now(); started.After(weighAt) && len(touched) > 0 {
			// One series alone would only be loaded again.
			if r.weigh(ctx, touched, weights) > budget && len(weights) > 1 {
				fullAt = time.Now()
			}
			clear(touched)
			weighAt = time.Now().Add(weighRest.After(time.Since(started)))
		}
	}
	return slices.Collect(maps.Keys(weights))
}

// weigh brings the weights of some series up to date, and returns the sum of all.
func (r *Relay) weigh(ctx context.Context, touched map[string]bool, weights map[string]int64) (total int64) {
	const hashes = int(redis.KeyCount - redis.IDs)
	for some := range slices.Chunk(slices.Collect(maps.Keys(touched)), tripParcels) {
		var lengths []goredis.Cmder
		for _, signCode := range some {
			for key := redis.IDs; key < redis.KeyCount; key++ {
				lengths = append(lengths, goredis.NewIntCmd(ctx, "hlen", r.Scripts.Name(key, signCode)))
			}
		}
		if r.Scripts.Do(ctx, lengths...) != nil {
			break // only the end of ctx fails an embedded Redis
		}
		for i, signCode := range some {
			own := lengths[i*hashes:][:hashes]
			weights[signCode] = seriesBytes + own[0].(*goredis.IntCmd).Val()*partBytes
			for _, length := range own[1:] {
				weights[signCode] += length.(*goredis.IntCmd).Val() * fieldBytes
			}
		}
	}
	for _, weight := range weights {
		total += weight
	}
	return total
}
