package forward

import (
	"runtime/metrics"
	"time"
)

// Counting an entry has a fixed cost of about 250 µs, whatever it holds. While
// requests keep coming, the sender rests for each small entry that it sent, so
// that the fixed costs take a small share of the machine and the next entries
// are larger.
const (
	restPerEntry = 400 * time.Microsecond
	// So many series can all be counted within 100 ms. Each further entry earns
	// twice the rest.
	promptEntries = 128
	leastRest     = 4 * time.Millisecond
	longestRest   = 3 * time.Second
	// A node that has no time to spare rests this many times as long. Fresher
	// totals would there be paid for with requests that it cannot take.
	overloadStretch = 10
	// A pause in the requests ends a rest.
	pause = 2 * time.Millisecond
)

// rest is a time in which only full or awaited entries are sent.
type rest struct {
	began  time.Time
	length time.Duration
	// load is the share of the last looks, about loadLooks of them, that found
	// the node busy. Any node is busy now and then, as after each round.
	load float64
}

const loadLooks = 160

// begin starts the rest that follows so many small entries.
func (r *rest) begin(now time.Time, entries int) {
	entries += max(0, entries-promptEntries)
	r.began, r.length = now, max(time.Duration(entries)*restPerEntry, leastRest)
}

// lasts says whether the rest goes on.
func (r *rest) lasts(now, appendedAt time.Time, busy bool) bool {
	r.load -= r.load / loadLooks
	if busy {
		r.load += 1.0 / loadLooks
	}
	length := r.length
	if r.load > 0.5 {
		length *= overloadStretch
	}
	// The longer the rest, the longer the pause that ends it.
	left := r.began.Add(min(length, longestRest)).Sub(now)
	return left > 0 && now.Sub(appendedAt) < pause+left/32
}

// shortOfCores says whether many goroutines wait for each core at this moment.
func shortOfCores() bool {
	// Senders on a timer come in bursts, which leave fewer than this waiting.
	const waitingPerCore = 8
	samples := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}, {Name: "/sched/gomaxprocs:threads"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() > waitingPerCore*samples[1].Value.Uint64()
}
