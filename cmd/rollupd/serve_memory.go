package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/rollupd/rollupd/internal/base/pace"
)

// boundGarbage keeps a large heap from doubling between collections, as Go's default
// would let it. A small one keeps that default, and GOGC overrides both.
func boundGarbage(ctx context.Context) {
	const garbage, leastPercent = 128 << 20, 40
	if os.Getenv("GOGC") != "" {
		return
	}
	live, current := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, 100
	pace.Every(ctx, 250*time.Millisecond, func() {
		metrics.Read(live)
		// In steps, since each change stops the world.
		if percent := int(max(min(10*garbage/max(live[0].Value.Uint64(), 1)*10, 100), leastPercent)); percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
	})
}
