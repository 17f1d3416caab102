package main

import (
	"context"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/testenv"
)

// countOnce keeps only sums, in whole cents, which flatters the baseline.
const countOnce = `
if not redis.call('SET', KEYS[1], '', 'NX', 'EX', 86400) then return 0 end
for i = 2, 4 do redis.call('HINCRBY', KEYS[i], ARGV[i], ARGV[1]) end
return 1`

// runRedisBaseline is the usual Redis design: an XADD and a script call per
// event, pipelined, straight from the sender, with every write synced.
func runRedisBaseline(t *scope, _ options, w workload) result {
	ctx := context.Background()
	redis := testenv.StartRedis(t, syncEveryWrite...)
	script, err := redis.Client.ScriptLoad(ctx, countOnce).Result()
	require.NoError(t, err)
	requests := w.requests(func(dst []byte, batch []event) []byte {
		for i := range batch {
			e := &batch[i]
			name, buckets := signCode(e.series), labels(e.millis)
			dst = appendCommand(e.appendXAdd(dst), "EVALSHA", script, "4", string(e.appendID([]byte("seen:"+name+":"))),
				"hour:"+name, "day:"+name, "month:"+name, strconv.Itoa(int(e.cents)), buckets[0], buckets[1], buckets[2])
		}
		return dst
	})

	used := pids{redis: redis.Pid()}.meter()
	r := result{events: len(w.sent)}
	r.readable = timed(func() { require.NoError(t, sendRaw(redis.Addr, requests, w.conns, 0, readRedis(3))) })
	r.cpu = used()

	for series, want := range w.totals() {
		var hours []int64
		require.NoError(t, redis.Client.HVals(ctx, "hour:"+signCode(series)).ScanSlice(&hours))
		for _, cents := range hours {
			want.cents -= cents
		}
		require.Zero(t, want.cents, "sum of %s", signCode(series))
	}
	return r
}

// runStreamAlone is the most that any reader of XADD producers could reach.
func runStreamAlone(t *scope, _ options, w workload) result {
	redis, requests := testenv.StartRedis(t, syncEveryWrite...), w.xaddRequests()
	used := pids{redis: redis.Pid()}.meter()
	r := result{events: len(w.sent)}
	r.readable = timed(func() { require.NoError(t, sendRaw(redis.Addr, requests, w.conns, 0, readRedis(2))) })
	r.cpu = used()
	return r
}

func (w workload) xaddRequests() []request {
	return w.requests(func(dst []byte, batch []event) []byte {
		for i := range batch {
			dst = batch[i].appendXAdd(dst)
		}
		return dst
	})
}
