package dedup

import (
	"context"
	"math/bits"
	"runtime"
	"time"
	"unsafe"

	"github.com/edsrzf/mmap-go"

	"github.com/rollupd/rollupd/internal/base/hugepages"
	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/store/ledger"
)

// From this size on, a run's filters lie outside Go's heap, whose collector would
// keep as much room again.
const mappedBytes = 256 << 10

// run is a run with the filters of its shards. It never changes.
type run struct {
	ids.Run
	// expired means that it is past the series' window, and has only the filters of
	// its corrections.
	expired bool
	shards  []ids.Filter
	shift   int
}

func (r *run) has(prefix uint64) bool { return r.shards[prefix>>r.shift].Contains(prefix) }

// mayHold says whether an expired run may hold an event that a question's would repeat
// or correct: one with its timestamp, or one inside its window.
func (r *run) mayHold(q *Question, window time.Duration) bool {
	return q.Corrects || q.Time <= r.MaxTime || window == 0 || q.Arrival-window.Milliseconds() <= r.MaxArrival
}

func loadRun(ctx context.Context, l *ledger.Ledger, stored ids.Run, expired bool) (*run, error) {
	r := &run{Run: stored, expired: expired, shift: 64 - bits.TrailingZeros64(uint64(stored.Shards()))}
	var room []uint32
	if !expired && stored.FilterBytes >= mappedBytes {
		mapped, err := mmap.MapRegion(nil, int(stored.FilterBytes), mmap.COPY, mmap.ANON, 0)
		if err != nil {
			return nil, err
		}
		// Whoever reads a filter keeps the run alive.
		runtime.AddCleanup(r, func(mapped mmap.MMap) { _ = mapped.Unmap() }, mapped)
		room = unsafe.Slice((*uint32)(unsafe.Pointer(&mapped[0])), len(mapped)/4)
		hugepages.Ask(room)
	}
	return r, l.EachFilter(ctx, &stored, expired, func(filter *ids.Filter) {
		if size := len(filter.Fingerprints); size <= len(room) {
			copy(room, filter.Fingerprints)
			filter.Fingerprints, room = room[:size], room[size:]
		}
		r.shards = append(r.shards, *filter)
	})
}
