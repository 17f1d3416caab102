package worker

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqltest"
	"github.com/rollupd/rollupd/scripts"
	"github.com/rollupd/rollupd/test/testenv"
)

// Like those of rules_test.go, each test here stands for one step of the way ids are kept.

func one(i int) event.Event { return ev(strconv.Itoa(i), 1, march+int64(i)) }

func revision(e event.Event, number uint64) event.Event {
	e.Revision = number
	return e
}

func void(id string) event.Event {
	return event.Event{ID: []byte(id), Kind: event.Void, Text: []byte("wrong")}
}

func TestScriptIsTheJudgeWhateverAWorkerHolds(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.limitLog(16)
		r.xadd("a", 1, march)
		r.count()
		earlier := r.state()
		r.xadd("b", 2, march)
		r.count()
		// apply claims to have checked an id against a mirror and filters.
		apply := func(id string, mirrored []byte, filtered int64) error {
			r.xadd(id, 100, march)
			o, err := r.Scripts.Read(r.ctx, sign, quietBytes, false)
			require.NoError(t, err)
			fp := o.State.Log.Key.Fingerprint([]byte(id))
			change := scripts.Change{From: o.Version, To: scripts.NewVersion(), State: o.State, Edits: new(redis.Edits)}
			return r.Scripts.Apply(r.ctx, sign, change, &scripts.Counting{Reader: o.Reader, Fingerprints: fp[:], Mirrored: mirrored, Filtered: filtered})
		}
		require.ErrorIs(t, apply("a", nil, 0), scripts.ErrRepeats, "no mirror")
		require.ErrorIs(t, apply("b", codec.Token(earlier.Token), 0), scripts.ErrRepeats, "a stale mirror")
		r.forget()
		require.ErrorIs(t, apply("b", codec.Token(r.state().Token), 1), scripts.ErrRepeats, "too few filters")
		r.replaceWorker()
		r.requireTotal("3")
		require.Equal(t, int64(3), r.row().Tally.Duplicates)
	})
}

func TestWorkersThatTakeTurnsKnowEachOthersIDs(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.send(1000, one)
		first := r.replaceWorker()
		r.send(2000, one)
		r.worker = first
		r.send(3000, one)
		r.requireTotal("3000")
	})
}

func TestMirrorOfAnotherHistoryIsNotUsed(t *testing.T) {
	r := realRig(t)
	r.xadd("a", 1, march)
	r.save()
	rollBack := r.snapshot()
	r.xadd("lost", 2, march)
	r.count()
	lost := r.state()
	rollBack()
	first := r.replaceWorker()
	r.xadd("b", 4, march)
	r.count()
	require.Equal(t, lost.Seq, r.state().Seq, "the two histories differ only in their tokens")
	r.worker = first
	r.xadd("lost", 2, march)
	r.requireTotal("7")
}

func TestIDsOfAWriteThatFailedAreStillNew(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.xadd("a", 1, march)
		r.count()
		r.xadd("b", 2, march)
		resume := r.pause()
		r.pause() // another reader fences the first
		require.ErrorIs(t, resume(), scripts.ErrConflict)
		r.requireTotal("3")
		require.Zero(t, r.row().Tally.Duplicates)
	})
}

func TestMirrorThatWasTrimmedInVainIsNotUsed(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		const n = 10_000
		r.send(n, one)
		r.seal()
		paused := r.newTurn()
		var err error
		paused.opening, err = r.Scripts.Read(r.ctx, sign, quietBytes, true)
		require.NoError(t, err)
		paused.opening.Version = scripts.NewVersion()
		require.ErrorIs(t, paused.work(r.ctx), scripts.ErrConflict)
		r.limitLog(1e6)
		r.send(n, one)
		r.requireTotal(strconv.Itoa(n))
	})
}

func TestLogIsTrimmedOnlyAsFarAsSQLHasRuns(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.limitLog(16)
		r.send(100, one)
		r.save()
		r.count()
		require.Zero(t, r.state().Log.Start, "saved is not sealed")
		require.True(t, r.sealStep())
		r.send(150, one)
		r.save()
		r.count()
		require.Equal(t, int64(100), r.state().Log.Start)
		require.EqualValues(t, 50/r.state().Log.PartSize, r.do("hlen", r.key(redis.IDs)))

		r.replaceWorker()
		r.send(151, one)
		r.requireTotal("151")
	})
}

func TestLogThatLostAPartLeadsToARestore(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.limitLog(80)
		sent := 41
		r.send(sent, one)
		// The script searches the log for a few ids, and the worker copies it for many.
		for _, copies := range []int{1, 1000} {
			for _, harm := range [][]any{{"hdel", "1"}, {"hdel", "4"}, {"hset", "1", "short"}, {"hset", "4", "short"}} {
				r.save()
				epoch := r.state().Log.Epoch
				r.do(append([]any{harm[0], r.key(redis.IDs)}, harm[1:]...)...)
				r.replaceWorker()
				r.pile(slices.Repeat([]event.Event{one(12), one(40), one(sent)}, copies))
				sent++
				if err := r.tryCount(); err != nil {
					require.ErrorIs(t, err, packed.ErrDamaged)
				}
				r.requireTotal(strconv.Itoa(sent))
				require.NotEqual(t, epoch, r.state().Log.Epoch, harm)
			}
		}
		// A worker with a mirror could count on, but would append to a broken log.
		r.do("hdel", r.key(redis.IDs), "1")
		r.send(sent+1, one)
		require.EqualValues(t, 5, r.do("hlen", r.key(redis.IDs)))
	})
}

func TestFingerprintKeyOutlivesRestoresAndIsTheDatabasesOwn(t *testing.T) {
	keys := map[ids.Key]bool{}
	for range 2 {
		r := newRig(t, "", "")
		r.xadd("a", 1, march)
		r.forget()
		keys[r.state().Log.Key] = true
		r.do("flushall")
		r.replaceWorker()
		r.xadd("a", 100, march)
		r.requireTotal("1")
	}
	require.Len(t, keys, 2)
}

func TestRepeatIsKnownHoweverLateAndWhateverItHolds(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.forward(0, 10, time.Now().AddDate(-1, 0, 0), ev("a", 1, march))
		r.forget()
		r.forward(0, 20, time.Now(), ev("a", 100, march+day), ev("b", 2, march))
		r.requireTotal("3")
	})
}

func TestWindowFreesAnIDOnlyForAnotherTimestamp(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.Catalog.DedupWindow = time.Hour
		long := time.Now().AddDate(-1, 0, 0)
		r.forward(0, 10, long, ev("replayed", 1, march), ev("reused", 2, march), ev("late", 4, march))
		r.forget()
		r.forward(0, 20, time.Now(), ev("replayed", 100, march), ev("reused", 8, march+day))
		r.forward(0, 30, long.Add(time.Minute), ev("late", 100, march+day))
		r.requireTotal("15")
		r.forget()
		r.forward(0, 40, time.Now(), ev("reused", 100, march+2*day))
		r.requireTotal("15")
	})
}

func TestCorrectionFindsItsEventAndHoldsForGood(t *testing.T) {
	for _, window := range []time.Duration{0, time.Hour} {
		eachRig(t, func(t *testing.T, r *rig) {
			r.Catalog.DedupWindow = window
			long := time.Now().AddDate(-1, 0, 0)
			r.forward(0, 10, long, ev("revised", 100, march), ev("voided", 100, march))
			r.forget()
			r.forward(0, 20, long.Add(24*time.Hour), revision(ev("revised", 1, march+day), 2), void("voided"))
			for pos, lose := range []func(){r.save, r.forget, func() { r.do("flushall") }} {
				lose()
				r.forward(0, uint64(30+pos), time.Now(), ev("revised", 100, march+2*day), ev("voided", 100, march+2*day))
				r.requireTotal("1")
			}
		})
	}
}

func TestNewIDsAreCountedWhileSQLIsDown(t *testing.T) {
	mysql := testenv.StartMySQL(t)
	r := newRig(t, testenv.StartRedis(t).URL, mysql.NewDatabase(t).DSN)
	r.send(1000, one)
	r.forget()
	r.xadd("loads the filters", 1, march)
	r.count()
	mysql.Stop()
	r.send(5000, func(i int) event.Event { return one(1000 + i) })
	require.Equal(t, "6001", r.cachedSum())
	r.xadd("7", 100, march)
	require.Error(t, r.tryCount(), "only a page can tell a repeat from a false hit")
	mysql.Start()
	testenv.Eventually(t, "counting goes on", r.tryCount)
	r.requireTotal("6001")
}

func TestDamagedRunsAreBuiltAgain(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.send(1000, one)
		for _, harm := range []string{
			"UPDATE id_pages SET data = 'x' WHERE page = 3", "DELETE FROM id_pages WHERE page = 3", "UPDATE id_filters SET everything = 'x'",
			"DELETE FROM id_filters", "UPDATE id_runs SET runs = 'x'",
		} {
			r.forget()
			r.replaceWorker()
			sqltest.Exec(t, r.DB, harm)
			events := make([]event.Event, 1000)
			for i := range events {
				events[i] = one(i)
			}
			r.pile(events)
			require.Equal(t, fault.Unavailable, fault.KindOf(r.tryCount()), harm)
			r.requireTotal("1000")
		}
	})
}

func TestIDsAreFoundAtEachStepOfAMerge(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		const runs, each = 8, 34_000 // two shards
		r.limitLog(2 * each)
		for run := range runs {
			r.pile(chunkOf(strconv.Itoa(run)+"-", each))
			r.save()
			require.True(t, r.sealStep())
		}
		r.limitLog(16)
		total, steps := runs*each, 0
		for more := true; more; steps++ {
			require.NoError(t, r.Restore(r.ctx, sign, scripts.Always))
			for run := range runs {
				repeats := chunkOf(strconv.Itoa(run)+"-", 200)
				r.pile(repeats)
				if run == steps {
					r.pile([]event.Event{void(string(repeats[0].ID))})
					total--
				}
			}
			r.requireTotal(strconv.Itoa(total))
			more = r.sealStep()
		}
		require.Equal(t, 3, steps)
		require.Equal(t, 1, sqltest.Value[int](t, r.DB, "SELECT COUNT(*) FROM (SELECT run FROM id_pages UNION SELECT run FROM id_filters) AS runs"))
	})
}

func TestSeriesThatWasDeletedTakesItsOldIDsAgain(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.send(100, one)
		r.forget()
		r.send(101, one)
		require.NoError(t, r.Definer.Delete(r.ctx, sign))
		r.forward(r.lastPos, r.lastPos+10, time.Now().Add(time.Minute), one(1))
		require.ErrorIs(t, r.tryCount(), scripts.ErrConflict, "its first event defines it anew")
		r.forget()
		r.forward(0, r.lastPos+20, time.Now().Add(time.Minute), one(1), one(2))
		r.requireTotal("2")
	})
}

func TestPausedSealerDoesNoHarm(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.limitLog(16)
		r.send(100, one)
		r.save()
		beforeDeletion, beforeSealing := r.pauseSealing(), r.pauseSealing()
		require.NoError(t, r.Definer.Delete(r.ctx, sign))
		require.True(t, beforeDeletion())
		r.forward(r.lastPos, r.lastPos+10, time.Now().Add(time.Minute), one(1))
		require.ErrorIs(t, r.tryCount(), scripts.ErrConflict)
		r.forget()
		require.True(t, beforeSealing())
		r.replaceWorker()
		r.forward(0, r.lastPos+20, time.Now().Add(time.Minute), one(1), one(2))
		r.requireTotal("2")
	})
}

func TestMirrorsStayWithinTheirBudget(t *testing.T) {
	r := newRig(t, "", "")
	r.memory.Budget = 1000
	r.send(2000, one)
	require.Nil(t, r.memory.TakeMirror(sign, r.state()))
	r.send(2001, one)
	r.requireTotal("2001")
}

// The model is a map, and the steps come in any order.
func TestEachIDCountsOnceThroughSealsMergesAndHandOvers(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		type latest struct{ value, revision int64 }
		random, model, voided, other := rand.New(rand.NewPCG(3, 4)), map[int]latest{}, map[int]bool{}, r.replaceWorker()
		r.limitLog(32)
		for range 150 {
			events := make([]event.Event, 1+random.IntN(40))
			for i := range events {
				id, next := random.IntN(2*len(model)+1), latest{random.Int64N(1000), max(random.Int64N(20)-17, 0)}
				events[i] = revision(ev(strconv.Itoa(id), next.value, march+random.Int64N(20*day)), uint64(next.revision))
				switch old, taken := model[id]; {
				case taken && random.IntN(20) == 0:
					events[i], model[id], voided[id] = void(strconv.Itoa(id)), latest{}, true
				case !taken || !voided[id] && next.revision > old.revision:
					model[id] = next
				}
			}
			r.pile(events)
			r.save()
			switch random.IntN(12) {
			case 0:
				r.do("flushall")
			case 1, 2:
				r.worker, other = other, r.worker
			default:
				r.sealStep()
			}
			r.count()
		}
		var sum int64
		for _, counted := range model {
			sum += counted.value
		}
		r.pile([]event.Event{ev("last", 0, march)})
		r.requireTotal(strconv.FormatInt(sum, 10))
		require.Less(t, r.state().LogLength(), int64(200))
		require.Less(t, sqltest.Value[int](t, r.DB, "SELECT COUNT(*) FROM id_filters"), 20, "runs were merged")
	})
}
