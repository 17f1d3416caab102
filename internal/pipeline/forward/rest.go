package forward

import (
	"runtime/metrics"
	"time"

	"github.com/rollupd/rollupd/internal/base/pace"
)

// While requests keep coming, small parcels are followed by a rest in which only
// full or awaited ones are sent. Each costs a turn, and the next ones are larger. On a
// node with no time to spare, fresher totals would cost requests that it cannot take.
var (
	sendRest     = pace.Rule{Times: 3, Least: 4 * time.Millisecond, Most: 3 * time.Second}
	overloadRest = pace.Rule{Times: 20, Least: 40 * time.Millisecond, Most: sendRest.Most}
)

// rest follows a round of small parcels.
type rest struct {
	began time.Time
	small int
	// load is the share of about the last loadLooks looks that found the node busy. Any
	// node is busy now and then, as after each round.
	load float64
}

const loadLooks = 64

// until notes whether the node is busy, and returns when the rest ends.
func (r *rest) until(busy bool) time.Time {
	r.load -= r.load / loadLooks
	if busy {
		r.load += 1.0 / loadLooks
	}
	rule := sendRest
	if r.load > 0.5 {
		rule = overloadRest
	}
	return r.began.Add(rule.After(time.Duration(r.small) * pace.TurnCost))
}

// shortOfCores says whether many goroutines wait for each core at this moment.
func shortOfCores() bool {
	// Senders on a timer come in bursts, which leave fewer than this waiting.
	const waitingPerCore = 8
	samples := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}, {Name: "/sched/gomaxprocs:threads"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() > waitingPerCore*samples[1].Value.Uint64()
}
