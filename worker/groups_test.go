package worker

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqltest"
	"github.com/rollupd/rollupd/internal/store/totals"
	"github.com/rollupd/rollupd/sdk/wire"
)

// requireFold holds what SQL gives against the ledger's fold, in so little memory that
// the fold needs its scratch file. It returns the number of groups' cells.
func (r *rig) requireFold(logic *stats.Logic) (groupCells int) {
	r.t.Helper()
	r.inTotals(func(tx *sqldb.Tx, saved *totals.View) error {
		l, folded := ledger.In(tx, sign), stats.Cells{}
		l.CellsInMemory = 50
		_, err := l.Fold(r.ctx, ledger.Fold{Logic: logic, Span: calendar.Always, Emit: func(key stats.Key, cell *stats.Cell) error {
			require.Nil(r.t, folded[key], "%v comes twice", key)
			return folded.At(key).Merge(cell)
		}})
		require.NoError(r.t, err)
		seen := 0
		for _, share := range []*totals.Share{saved.Of(nil), saved.Of(stats.Filter{})} {
			groupCells = 0
			for _, g := range stats.Stored {
				require.NoError(r.t, share.Each(r.ctx, g, calendar.Always, func(p totals.Part) error {
					seen, groupCells = seen+1, groupCells+1
					require.NotNil(r.t, folded[p.Key], p.Key)
					require.NoError(r.t, saved.Complete(r.ctx, p.Key, p.Cell))
					require.Empty(r.t, logic.Differences(folded[p.Key], p.Cell), p.Key)
					return nil
				}))
			}
		}
		require.Len(r.t, folded, seen)
		return nil
	})
	return groupCells
}

// Events, voids and revisions come in small and large checkpoints, with merges and
// publishing at random between them.
func TestGroupsEqualTheLedgerWhereverTheirChangesAre(t *testing.T) {
	for seed, logicType := range []string{"sum", "increase", "unique"} {
		t.Run(logicType, func(t *testing.T) {
			eachRig(t, func(t *testing.T, r *rig) {
				logic := r.define(wire.SeriesPatch{LogicType: &logicType, GroupBy: &[]string{"meter", "site"}})
				random, sent := rand.New(rand.NewPCG(uint64(seed), 1)), 0
				var logged, merged bool
				for range 12 {
					r.send([]int{3, 40, 600}[random.IntN(3)], func(int) event.Event {
						sent++
						e := ev(strconv.Itoa(sent), random.Int64N(1000), march+random.Int64N(3)*14*day+random.Int64N(2*3600_000))
						e.Fields = fmt.Appendf(nil, `{"meter":%d,"site":%d}`, random.IntN(150), random.IntN(2))
						switch earlier := []byte(strconv.Itoa(1 + random.IntN(sent))); random.IntN(40) {
						case 0:
							e = event.Event{ID: earlier, Kind: event.Void}
						case 1:
							e.ID, e.Revision = earlier, uint64(sent)
						}
						return e
					})
					r.save()
					logged, merged = logged || r.row().Logged > 0, merged || r.row().Logged == 0
					cells := r.requireFold(logic)
					if random.IntN(2) == 0 {
						r.publish(1 + random.IntN(300))
						require.Equal(t, cells, r.requireFold(logic))
						require.Equal(t, cells, sqltest.Value[int](t, r.DB, "SELECT COUNT(*) FROM group_rollups"))
						require.EqualValues(t, 3*r.state().Counted, sqltest.Value[int](t, r.DB, "SELECT SUM(`count`) FROM group_rollups"))
					}
				}
				require.True(t, logged && merged, "both ways of saving were taken")
				require.Greater(t, sqltest.Value[int](t, r.DB, "SELECT COUNT(*) FROM group_pages"), sqltest.Value[int](t, r.DB, "SELECT COUNT(*) FROM group_buckets"))
			})
		})
	}
}

func TestCheckpointDoesNotWaitForAPublisher(t *testing.T) {
	r := realRig(t)
	logic := r.define(wire.SeriesPatch{GroupBy: &[]string{"meter"}})
	r.xadd("a", 1, march, "meter", "m")
	r.save()
	require.NoError(t, r.DB.Write(r.ctx, func(tx *sqldb.Tx) error {
		sqltest.Value[int](t, tx, "SELECT COUNT(*) FROM group_buckets FOR UPDATE")
		r.xadd("b", 2, march, "meter", "m")
		r.requireTotal("3")
		require.ErrorIs(t, r.MergeLog(r.ctx, sign), totals.ErrHeld)
		return nil
	}))
	require.Equal(t, 3, r.requireFold(logic))
	r.publish(10)
	require.Equal(t, 9.0, sqltest.Value[float64](t, r.DB, "SELECT SUM(`sum`) FROM group_rollups"))
}
