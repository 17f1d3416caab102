package worker

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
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

func randomDigits(random *rand.Rand, most int) string {
	digits := make([]byte, 1+random.IntN(most))
	for i := range digits {
		digits[i] = '0' + byte(random.IntN(10))
	}
	return string(digits)
}

// Lua's numbers are doubles, so any digit that passed through one would show here.
func TestHashesHoldExactSums(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		random, sum := rand.New(rand.NewPCG(1, 2)), new(big.Rat)
		for i := range 300 {
			text := []string{"", "-"}[random.IntN(2)] + randomDigits(random, 20) + "." + randomDigits(random, 30)
			value, _ := new(big.Rat).SetString(text)
			sum.Add(sum, value)
			r.xadd(strconv.Itoa(i), text, march+random.Int64N(20*day))
			if random.IntN(8) == 0 {
				r.count()
				require.Equal(t, strings.TrimRight(sum.FloatString(30), "0"), r.cachedSum())
			}
		}
		r.requireTotal(strings.TrimRight(sum.FloatString(30), "0"))
	})
}

// send forwards events 0 to n-1 at new positions of the journal.
func (r *rig) send(n int, numbered func(i int) event.Event) {
	events := []event.Event{}
	for i := range n {
		events = append(events, numbered(i))
	}
	for some := range slices.Chunk(events, 1000) {
		r.pile(some)
		r.count()
	}
}

func (r *rig) define(patch wire.SeriesPatch) *stats.Logic {
	_, err := r.Definer.Put(r.ctx, sign, patch, false)
	require.NoError(r.t, err)
	logic, err := r.Catalog.Logic(r.ctx, r.row().Definition.Key())
	require.NoError(r.t, err)
	return logic
}

func TestLargeSetOfDistinctValuesStaysExact(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		logic, sent := r.define(wire.SeriesPatch{LogicType: new("unique")}), 0
		month := stats.Key{Granularity: calendar.Month, Start: logic.Zone.Bucket(calendar.Month, march/1000).Start}
		requireDistinct := func(want int64) {
			r.save()
			// Once with the change in the log, and once merged.
			for range 2 {
				r.inTotals(func(_ *sqldb.Tx, saved *totals.View) error {
					cells, err := saved.Cells(r.ctx, []stats.Key{month})
					require.NoError(t, err)
					require.Equal(t, want, cells[month].Members.Len())
					require.NoError(t, saved.Complete(r.ctx, month, cells[month]))
					require.Len(t, cells[month].Members.Set, int(want))
					return nil
				})
				r.publish(1)
			}
			require.EqualValues(t, want, sqltest.Value[float64](t, r.DB, "SELECT `value` FROM rollups WHERE granularity = 'month'"))
		}
		for _, distinct := range []int{1500, 3000, 3001, 3001, 9000} {
			r.send(distinct, func(i int) event.Event { sent++; return ev(strconv.Itoa(sent), int64(i), march+int64(i%3)*day) })
			requireDistinct(int64(distinct))
		}
		r.send(1, func(int) event.Event { return event.Event{ID: []byte(strconv.Itoa(sent)), Kind: event.Void} })
		requireDistinct(8999)
	})
}

func TestMergedLedgerHoldsTheSameEventsInLessRoom(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		const n = 40
		for i := range n {
			r.xadd(strconv.Itoa(i), 1, march+int64(i))
			r.save()
		}
		size := func() int { return sqltest.Value[int](t, r.DB, "SELECT SUM(bytes) FROM ledger") }
		before := size()
		require.NoError(t, r.DB.Write(r.ctx, func(tx *sqldb.Tx) error {
			_, err := ledger.In(tx, sign).Merge(r.ctx)
			require.NoError(t, err)
			return ledger.In(tx, sign).Check(r.ctx, n)
		}))
		require.Equal(t, 1, sqltest.Value[int](t, r.DB, "SELECT COUNT(*) FROM ledger"))
		require.Less(t, size(), before/2)
		r.do("flushall")
		r.send(n, func(i int) event.Event { return ev(strconv.Itoa(i), 1, march) })
		r.requireTotal(strconv.Itoa(n))
	})
}

func TestReaderOutlivesItsSnapshotAndAMerge(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		// Blocks of one event each, of which every third is a day later.
		add := func(from, to int) {
			for i := from; i < to; i++ {
				r.xadd(strconv.Itoa(i), 1, march+int64(i%3/2)*day)
				r.save()
			}
		}
		add(0, 7)
		var reader ledger.Reader
		require.NoError(t, r.DB.Read(r.ctx, func(tx *sqldb.Tx) (err error) {
			reader.Live, err = ledger.In(tx, sign).Live(r.ctx, calendar.Span{Start: march / 1000, End: march/1000 + 1})
			return err
		}))
		add(7, 10)
		require.NoError(t, r.DB.Write(r.ctx, func(tx *sqldb.Tx) error {
			_, err := ledger.In(tx, sign).Merge(r.ctx)
			return err
		}))
		require.NoError(t, r.DB.Read(r.ctx, func(tx *sqldb.Tx) error { return reader.Fetch(r.ctx, tx) }))
		var read []string
		require.NoError(t, reader.Each(func(events []event.Event) error {
			for _, e := range events {
				read = append(read, string(e.ID))
			}
			return nil
		}))
		require.Equal(t, []string{"0", "1", "3", "4", "6"}, read)
		require.False(t, reader.More())
	})
}
