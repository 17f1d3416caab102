package worker

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqltest"
	"github.com/rollupd/rollupd/scripts"
)

// Each test here stands for one step that, left out, loses an event, counts one
// twice or stalls a series. docs/architecture.md lists them.

func TestMarkDoesNotPassAGap(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		now := time.Now()
		r.forward(0, 10, now, ev("a", 1, march))
		r.forward(20, 30, now, ev("c", 4, march)) // the entry for 20 was lost
		r.requireTotal("5")
		require.Equal(t, uint64(10), r.row().Tally.Mark(7).Pos, "a mark of 30 would release the lost chunk")

		r.forward(10, 20, now, ev("b", 2, march))
		r.forward(20, 30, now, ev("c", 4, march))
		r.requireTotal("7")
		require.Equal(t, uint64(30), r.row().Tally.Mark(7).Pos)
	})
}

func TestChunkSentAgainIsNoDuplicate(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		for range 2 {
			r.forward(0, 10, time.Now(), ev("a", 1, march))
			r.requireTotal("1")
		}
		require.Zero(t, r.row().Tally.Duplicates)
	})
}

func TestPendingEntriesComeBeforeNewOnes(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.xadd("first", 0, march)
		r.count()
		r.xadd("a", 1, march)
		r.do("xreadgroup", "group", "rollupd", "dead", "streams", r.key(redis.Stream), ">")
		r.xadd("a", 100, march)
		r.xadd("b", 2, march)
		r.requireTotal("3")
		require.Zero(t, r.Scripts.Peek(r.ctx, sign).Waiting)
	})
}

// pause reads a batch, and returns the rest of the turn.
func (r *rig) pause() (resume func() error) {
	t := r.newTurn()
	var err error
	t.opening, err = r.Scripts.Read(r.ctx, sign, quietBytes, false)
	require.NoError(r.t, err)
	return func() error { return t.work(r.ctx) }
}

func TestPausedWorkerWritesNothing(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.xadd("first", 0, march)
		r.count()
		r.xadd("bad", "x", march)
		resume := r.pause()
		r.xadd("a", 1, march)
		r.count()
		require.ErrorIs(t, resume(), scripts.ErrConflict)
		r.requireTotal("1")
		require.Equal(t, int64(1), r.row().Tally.Rejected)
	})
}

func TestBatchReadFromAnotherHistoryIsNotApplied(t *testing.T) {
	r := realRig(t)
	r.xadd("first", 0, march)
	r.count()
	rollBack := r.snapshot()
	r.xadd("lost", 100, march)
	resume := r.pause()
	// The replica has the same version, and another entry with an earlier id. A
	// cursor past that entry would have it trimmed uncounted.
	rollBack()
	r.do("xadd", r.key(redis.Stream), r.state().Cursor.Next().String(), "messageId", "a", "value", 1, "timestamp", march)
	require.ErrorIs(t, resume(), scripts.ErrConflict)
	r.requireTotal("1")
}

func TestBatchThatCountsNothingIsSavedToo(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.forward(0, 10, time.Now(), ev("a", 1, march))
		r.save()
		r.forward(0, 20, time.Now(), ev("a", 1, march))
		r.xadd("bad", "x", march)
		r.save()
		tally := r.row().Tally
		require.Equal(t, []int64{1, 1, 20}, []int64{tally.Duplicates, tally.Rejected, int64(tally.Mark(7).Pos)})
		require.Zero(t, r.do("xlen", r.key(redis.Stream)))
	})
}

func TestStaleReplicaThatReusesSequenceNumbersIsRestored(t *testing.T) {
	r := realRig(t)
	r.xadd("a", 1, march)
	r.save()
	rollBack := r.snapshot()
	r.xadd("b", 2, march)
	r.save()
	rollBack()
	r.xadd("c", 4, march)
	r.count()
	require.Equal(t, r.row().Seq, r.state().Seq, "the two histories differ only in their tokens")
	// Neither may the checkpoint take c for saved, nor trim it from the stream.
	require.NoError(t, r.Save(r.ctx, sign))
	r.requireTotal("7")
}

func TestTrimKeepsWhatFollowsTheSavedReceipt(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.xadd("a", 1, march)
		r.count()
		r.xadd("b", 2, march)
		require.NoError(t, r.Save(r.ctx, sign))
		require.Equal(t, int64(1), r.do("xlen", r.key(redis.Stream)))
		r.requireTotal("3")
	})
}

func TestCheckpointWhoseReplyWasLostIsNotSavedTwice(t *testing.T) {
	r := realRig(t)
	r.xadd("a", 1, march)
	r.count()
	untrim := r.snapshot()
	r.save()
	untrim()
	r.xadd("b", 2, march)
	r.requireTotal("3")
	require.Equal(t, int64(2), r.row().Tally.Postings)
}

func TestDamageToAHashStaysOutOfSQL(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.xadd("a", 1, march)
		r.save()
		r.do("hset", r.key(redis.Months), "2024-03", "1000")
		r.xadd("b", 2, march)
		r.save()
		require.Equal(t, "3", r.savedSum())
	})
}

func TestAnyMissingKeyLeadsToARestoreThatCountsTheStreamAgain(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.xadd("saved", 1000, march)
		r.save()
		for i, key := range []redis.Key{redis.State, redis.Heads, redis.Bodies, redis.IDs, redis.Hours, redis.Days, redis.Months} {
			r.xadd(r.key(key), 1, march)
			r.count()
			r.do("del", r.key(key))
			r.xadd("saved", 1000, march)
			r.requireTotal(strconv.Itoa(1001 + i))
			require.Equal(t, r.cachedSum(), r.do("hget", r.key(redis.Hours), "2024-03-04T10+00:00"))
			require.Equal(t, r.cachedSum(), r.do("hget", r.key(redis.Days), "2024-03-04"))
		}
	})
}

func TestPausedRestoreWritesNothing(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.xadd("a", 1, march)
		r.save()
		old := r.state()
		paused, err := r.Scripts.Claim(r.ctx, sign, scripts.Always)
		require.NoError(t, err)
		require.NoError(t, r.Restore(r.ctx, sign, scripts.Always))
		require.ErrorIs(t, paused.Finish(r.ctx, old, new(redis.Edits)), scripts.ErrConflict)
		r.requireTotal("1")
	})
}

func TestRolledBackDatabaseIsNeverCopiedOverRedis(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.xadd("a", 1, march)
		r.save()
		backup := r.row()
		r.xadd("b", 2, march)
		r.save()
		sqltest.Exec(t, r.DB, "UPDATE series SET seq = ?, token = ?", backup.Seq, backup.Token)
		_, err := r.Verify(r.ctx, sign, r.row())
		require.ErrorIs(t, err, scripts.ErrHalted)
		require.ErrorIs(t, r.newTurn().run(r.ctx), scripts.ErrHalted)
		require.Equal(t, "3", r.cachedSum())
	})
}

func TestRowReadBeforeALaterCheckpointIsNoRollback(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.xadd("a", 1, march)
		r.save()
		earlier := r.row()
		r.xadd("b", 2, march)
		r.save()
		version := r.do("hget", r.key(redis.State), "version")
		_, err := r.Verify(r.ctx, sign, earlier)
		require.NoError(t, err)
		require.Equal(t, version, r.do("hget", r.key(redis.State), "version"), "nothing was restored")
	})
}

func TestDeletionKeepsMarksAndDropsEarlierArrivals(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		before := time.Now()
		r.forward(0, 10, before, ev("a", 100, march))
		r.save()
		require.NoError(t, r.Definer.Delete(r.ctx, sign))
		r.forward(10, 20, before, ev("b", 100, march))
		r.save()
		require.Equal(t, "<nil>", r.savedSum())
		require.True(t, r.row().Deleted)
		require.Equal(t, uint64(20), r.row().Tally.Mark(7).Pos, "or the journal would hold these chunks for ever")
	})
}

func TestBucketLeavesRedisAfterItsRetentionAndStillTakesLateEvents(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.xadd("a", 1, march)
		r.save()
		r.skipped = r.Catalog.RedisRetention - time.Minute
		r.count()
		require.Equal(t, "1", r.cachedSum())
		r.skipped = 2 * r.Catalog.RedisRetention
		r.count()
		require.Equal(t, "<nil>", r.cachedSum())
		r.xadd("b", 2, march)
		r.requireTotal("3")
	})
}
