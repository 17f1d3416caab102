package forward

import (
	"context"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/store/redis"
)

const (
	urgentProbe = 2 * time.Millisecond
	// Other queues are probed once they have stood still this long, and their
	// oldest entry is looked for after stalled.
	slowProbe     = 100 * time.Millisecond
	stalled       = time.Second
	probeCost     = 10 * time.Microsecond
	probesPerTrip = 512
)

var (
	probeRest       = pace.Rule{Times: 10, Most: time.Minute}
	detourProbeRest = pace.Rule{Times: 10, Most: 5 * time.Second}
)

// probeLoop learns what other nodes' workers have counted, and what Redis has lost.
func (f *Forwarder) probeLoop(ctx context.Context) {
	var nextPass time.Time
	for wait := slowProbe; f.probeNow.Wait(ctx, wait); {
		pass := f.Now().After(nextPass)
		queues, soonest := f.toProbe(pass)
		started := time.Now()
		for some := range slices.Chunk(queues, probesPerTrip) {
			f.Troubles.Note(ctx, "ask how far the series are counted", "", f.probe(ctx, some))
		}
		rest := probeRest.After(time.Duration(len(queues)) * probeCost)
		if f.Detoured() {
			rest = detourProbeRest.After(time.Since(started))
		}
		if pass {
			nextPass = f.Now().Add(max(slowProbe, rest))
		}
		wait = max(soonest, min(rest, slowProbe))
		if f.Load().Events == 0 {
			wait = emptyRest
		}
	}
}

// toProbe returns the queues to probe now, and how soon to look again.
func (f *Forwarder) toProbe(pass bool) (queues []*queue, soonest time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.Now()
	soonest = slowProbe
	for q := range f.urgent {
		// A worker of this node reports by itself, so it gets a moment to.
		still := now.Sub(q.movedAt)
		soonest = min(soonest, max(urgentProbe, still/4))
		if still >= urgentProbe && len(q.flights) > 0 {
			queues = append(queues, q)
		}
	}
	if pass {
		f.eachQueue(func(q *queue) {
			still := now.Sub(q.movedAt)
			if q.sent > 0 && (still >= stalled || still >= slowProbe && len(q.flights) > 0) {
				queues = append(queues, q)
			}
		})
	}
	return queues, soonest
}

func (f *Forwarder) probe(ctx context.Context, queues []*queue) error {
	probes, counted := make([]redis.Probe, len(queues)), make([]uint64, len(queues))
	f.mu.Lock()
	for i, q := range queues {
		probes[i].SignCode, counted[i] = q.signCode, q.counted
		if len(q.flights) > 0 && f.Now().Sub(q.movedAt) >= stalled {
			probes[i].Entry = q.flights[0].id
		}
	}
	f.mu.Unlock()
	asked, _ := f.route() // a store that is down fails the call
	if err := redis.Unanswered(probes, asked.Probe(ctx, probes)); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if current, _ := f.route(); current != asked {
		return nil
	}
	for i, q := range queues {
		// A queue that has moved meanwhile knows better than this answer.
		if probes[i].Err == nil && q.counted == counted[i] && len(q.chunks) > 0 {
			f.judge(q, probes[i])
		}
	}
	return nil
}

// judge sends again, in order, all that is past the mark in Redis, unless the
// oldest of it is in the stream ahead of the cursor.
func (f *Forwarder) judge(q *queue, p redis.Probe) {
	mark := p.Mark(uint64(q.journal))
	if mark.Pos > q.counted {
		f.advance(q, mark)
		return
	}
	forgotten := q.after(mark.Pos) < q.after(q.counted)
	sought := len(q.flights) > 0 && p.Entry == q.flights[0].id
	if !forgotten && (!sought || p.Waits()) {
		return
	}
	f.rewind(q, min(mark.Pos, q.counted))
}
