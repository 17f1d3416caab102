package worker

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqltest"
	"github.com/rollupd/rollupd/scripts"
	"github.com/rollupd/rollupd/sdk/wire"
)

// pile forwards events and counts none of them.
func (r *rig) pile(events []event.Event) {
	for some := range slices.Chunk(events, 1024) {
		r.lastPos++
		r.forward(0, r.lastPos, time.Now(), some...)
	}
}

func TestLongTurnSeesItsOwnWrites(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.started()
		// The mirror grows several times, and each batch repeats ids of those before.
		const n = 10 * fullBatch
		random, events := rand.New(rand.NewPCG(1, 2)), chunkOf("a", n)
		for i := 9; i < n; i += 10 {
			events[i] = events[i-1-random.IntN(min(i, 2*fullBatch))]
		}
		r.pile(events)
		turn := r.newTurn()
		require.NoError(t, turn.run(r.ctx))
		require.Zero(t, turn.wary, "the script found a repeat that the worker should have")
		require.Equal(t, strconv.Itoa(n-n/10), r.cachedSum())

		r.replaceWorker()
		r.pile(events)
		r.requireTotal(strconv.Itoa(n - n/10))
	})
}

func TestNoBatchIsAppliedAfterOneThatFailed(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.started()
		events := chunkOf("a", 4*fullBatch)
		r.pile(events)
		// Another worker reads as soon as the first batch is counted.
		r.Counted = func(string, *series.Tally) { r.do("hset", r.key(redis.State), "reader", "another") }
		require.ErrorIs(t, r.newTurn().run(r.ctx), scripts.ErrConflict)
		require.Equal(t, strconv.Itoa(fullBatch), r.cachedSum())
		r.Counted = func(string, *series.Tally) {}
		r.requireTotal(strconv.Itoa(len(events)))
	})
}

func TestLongTurnGivesWhatShortOnesDo(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	events := make([]event.Event, 5*fullBatch)
	for i := range events {
		e := ev(strconv.Itoa(i), int64(i+random.IntN(9)), march+int64(i)*20_000)
		e.Fields = fmt.Appendf(nil, `{"meter":%d}`, random.IntN(1+i/1000))
		// Only one batch has corrections, since those wait for the writes before them.
		switch kind, earlier := random.IntN(100), random.IntN(i+1); {
		case kind < 5 && earlier < i:
			e = events[earlier]
		case kind == 5 && i/fullBatch == 3:
			e = event.Event{ID: []byte(strconv.Itoa(earlier)), Kind: event.Void}
		case kind == 6 && i/fullBatch == 3:
			e.ID, e.Revision = []byte(strconv.Itoa(earlier)), uint64(i)
		}
		events[i] = e
	}
	for _, logicType := range []string{"sum", "increase", "unique"} {
		t.Run(logicType, func(t *testing.T) {
			outcome := func(send func(r *rig)) []string {
				r := newRig(t, "", "")
				r.define(wire.SeriesPatch{LogicType: &logicType, GroupBy: &[]string{"meter"}})
				r.count()
				send(r)
				r.save()
				r.publish(1000)
				state := r.state()
				seen := []string{fmt.Sprint(state.Counted, state.Duplicates, state.Voided, state.Revised, state.Rejected, state.Groups)}
				for _, table := range []string{"rollups", "group_rollups"} {
					seen = append(seen, sqltest.Value[string](t, r.DB, "SELECT GROUP_CONCAT(bucket_label || ' ' || value || ' ' || count, ',' ORDER BY bucket_label, value, count) FROM "+table))
				}
				for _, label := range []string{"2024-03-04", "2024-03-05", "2024-03-06"} {
					seen = append(seen, r.do("hget", r.key(redis.Days), label).(string))
				}
				return seen
			}
			short := outcome(func(r *rig) { r.send(len(events), func(i int) event.Event { return events[i] }) })
			require.Equal(t, short, outcome(func(r *rig) { r.pile(events) }))
		})
	}
}
