package worker

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/scripts"
)

// flood adds n events of value 1 as producers do, and returns their stream ids.
func (r *rig) flood(prefix string, n int) []string {
	r.t.Helper()
	commands, err := r.Scripts.Client.Pipelined(r.ctx, func(p goredis.Pipeliner) error {
		for i := range n {
			p.XAdd(r.ctx, &goredis.XAddArgs{Stream: r.key(redis.Stream), Values: []any{"messageId", fmt.Sprint(prefix, i), "value", 1, "timestamp", march}})
		}
		return nil
	})
	require.NoError(r.t, err)
	ids := make([]string, n)
	for i, command := range commands {
		ids[i] = command.(*goredis.StringCmd).Val()
	}
	return ids
}

// chunkOf returns n events of value 1.
func chunkOf(prefix string, n int) (events []event.Event) {
	for i := range n {
		events = append(events, ev(fmt.Sprint(prefix, i), 1, march))
	}
	return events
}

func (r *rig) started() {
	r.xadd("first", 0, march)
	r.count()
}

func TestBacklogIsAcknowledgedToItsLastEntry(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.started()
		r.flood("a", fullBatch+10)
		ids := r.flood("a", 20) // repeats of the batch before, which is still being applied
		turn := r.newTurn()
		require.NoError(t, turn.run(r.ctx))
		require.Equal(t, strconv.Itoa(fullBatch+10), r.cachedSum(), "one turn takes several slices")
		require.Equal(t, int64(20), r.state().Duplicates)
		groups := r.Scripts.Client.XInfoGroups(r.ctx, r.key(redis.Stream)).Val()
		require.Equal(t, []any{int64(0), ids[19]}, []any{groups[0].Pending, groups[0].LastDeliveredID})
		require.Zero(t, r.Scripts.Peek(r.ctx, sign).Waiting)
	})
}

func TestBacklogFromAnotherHistoryIsNotRead(t *testing.T) {
	r := realRig(t)
	r.started()
	ids := r.flood("a", 50)
	stale := r.snapshot()
	opening, err := r.Scripts.Read(r.ctx, sign, quietBytes, false)
	require.NoError(t, err)
	entries := newBacklog(r.Scripts.Store, sign, opening)
	_, _, err = entries.next(r.ctx)
	require.NoError(t, err)
	// A replica that lacks some entries must not stand in for the Redis that has them.
	stale()
	r.do("xdel", r.key(redis.Stream), ids[10])
	_, _, err = entries.next(r.ctx)
	require.ErrorIs(t, err, scripts.ErrConflict)
}

func TestBacklogEndsWhereTheStreamDidAtTheRead(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.started()
		r.flood("a", 50)
		resume := r.pause()
		// A replica may have the read and lack these.
		r.flood("b", 5)
		require.NoError(t, resume())
		require.Equal(t, "50", r.cachedSum())
		r.requireTotal("55")
	})
}

func TestBacklogSkipsNoPendingEntryThatWasDeleted(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.started()
		ids := r.flood("a", 600)
		r.do("xreadgroup", "group", "rollupd", "dead", "count", 500, "streams", r.key(redis.Stream), ">")
		r.do("xdel", r.key(redis.Stream), ids[400])
		r.requireTotal("599")
		require.Equal(t, int64(1), r.row().Tally.Rejected)
	})
}

func TestBacklogIsNotAppliedToAStreamThatWasReplaced(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.started()
		r.save()
		r.flood("a", 50)
		turn := r.newTurn()
		var err error
		turn.opening, err = r.Scripts.Read(r.ctx, sign, quietBytes, false)
		require.NoError(t, err)
		// Moving the new stream's group to the old cursor would skip this entry.
		r.do("del", r.key(redis.Stream))
		r.do("xadd", r.key(redis.Stream), "1-1", "messageId", "b", "value", 7, "timestamp", march)
		require.ErrorIs(t, turn.work(r.ctx), scripts.ErrConflict)
		r.requireTotal("7")
	})
}

func TestMarksCarryOverTheBatchesOfATurn(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.started()
		bad := ev("bad", 0, march)
		bad.ValueKind, bad.Text = event.Text, []byte("x")
		now := time.Now()
		r.forward(0, 10, now, append(chunkOf("a", fullBatch), bad)...)
		r.forward(0, 10, now, chunkOf("a", fullBatch)...) // sent again
		r.forward(10, 20, now, chunkOf("b", fullBatch)...)
		r.forward(30, 40, now, chunkOf("c", 1)...) // after a gap
		require.NoError(t, r.newTurn().run(r.ctx))
		tally := r.state().Tally
		require.Equal(t, []int64{2*fullBatch + 2, 0}, []int64{tally.Counted, tally.Duplicates})
		require.Equal(t, []uint64{20, 10}, []uint64{tally.Mark(7).Pos, tally.Mark(7).RejectPos})
	})
}

func TestBatchOfWideEntriesStopsAtItsSize(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.started()
		const entries, width = 60, 50_000
		for i := range entries {
			r.xadd(fmt.Sprint("w", i), 1, march, "note", strings.Repeat("x", width))
		}
		r.count()
		unsaved, err := r.Scripts.Unsaved(r.ctx, sign, 2*entries*width, true)
		require.NoError(t, err)
		for _, body := range unsaved.Bodies {
			require.Less(t, len(body), batchBytes+2*width)
		}
		r.requireTotal(strconv.Itoa(entries))
	})
}
