package relay

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/internal/store/sql/sqltest"
	"github.com/rollupd/rollupd/scripts"
)

// The high bit is set, as in half of all ids.
const journal = 1<<63 | 7

type rig struct {
	*Relay
	t   *testing.T
	now time.Time
}

func newRig(t *testing.T) *rig {
	log := slog.New(slog.DiscardHandler)
	conn, err := redis.Open("", log)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	stores := checkpoint.New(sqltest.Open(t, ""), scripts.New(redis.NewStore(conn, "test")), nil, nil, log, nil)
	r := &rig{t: t, Relay: New(Config{Stores: stores, Troubles: outage.NewTroubles(log), Added: func(string) {}})}
	stores.Clock = func() time.Time { return r.now }
	return r
}

func (r *rig) write(change func(ctx context.Context, tx *sqldb.Tx) error) {
	require.NoError(r.t, r.DB.Write(r.t.Context(), func(tx *sqldb.Tx) error { return change(r.t.Context(), tx) }))
}

func (r *rig) leave(signCode string, previous, last uint64) {
	r.write(func(ctx context.Context, tx *sqldb.Tx) error {
		parcel := sqlstore.Parcel{SignCode: signCode, Journal: journal, Previous: previous, Last: last}
		return sqlstore.AddParcels(ctx, tx, []sqlstore.Parcel{parcel}, [][]byte{fmt.Append(nil, last)})
	})
}

func (r *rig) save(signCode string, pos uint64) {
	r.write(func(ctx context.Context, tx *sqldb.Tx) error {
		if err := sqlstore.CreateSeries(ctx, tx, []string{signCode}, series.Definition{}); err != nil {
			return err
		}
		return sqlstore.SaveProgress(ctx, tx, &sqlstore.Series{SignCode: signCode, Tally: series.Tally{Marks: []series.Mark{{Journal: journal, Pos: pos}}}})
	})
}

// stream runs a round, and lists a stream by the last position of each entry.
func (r *rig) stream(signCode string) (lasts []string) {
	r.round(r.t.Context(), true)
	for _, entry := range r.Scripts.Client.XRange(r.t.Context(), r.Scripts.Name(redis.Stream, signCode), "-", "+").Val() {
		lasts = append(lasts, entry.Values[codec.ParcelField].(string))
	}
	return lasts
}

func TestAParcelIsAddedInOrderUntilItIsSaved(t *testing.T) {
	r := newRig(t)
	r.leave("s", 0, 10)
	r.leave("s", 0, 10)
	r.leave("s", 10, 20)
	r.leave("s", 30, 40)
	require.Equal(t, []string{"10", "20"}, r.stream("s"), "a parcel after a gap waits")
	r.now = r.now.Add(stalled)
	require.Equal(t, []string{"10", "20"}, r.stream("s"), "one that waits in its stream is left alone")

	r.save("s", 10)
	r.Scripts.Client.FlushAll(t.Context())
	r.now = r.now.Add(stalled)
	require.Equal(t, []string{"20"}, r.stream("s"))
	r.save("s", 30)
	require.Equal(t, []string{"20", "40"}, r.stream("s"))

	r.save("s", 40)
	r.round(t.Context(), true)
	left, err := sqlstore.Parcels(t.Context(), r.DB)
	require.NoError(t, err)
	assert.Empty(t, left)
	assert.Empty(t, r.flights)
}

func TestAStandInEndsOnceItIsFullAndHasSavedWhatItWasGiven(t *testing.T) {
	r := newRig(t)
	r.leave("a", 0, 10)
	r.leave("b", 0, 10)
	r.Added = func(signCode string) {
		for field := range 100 {
			r.Scripts.Client.HSet(t.Context(), r.Scripts.Name(redis.Hours, signCode), field, 1)
		}
		r.save(signCode, 10)
		r.leave(signCode, 10, 20)
	}
	ctx, cancel := context.WithTimeout(t.Context(), longestWait/2)
	defer cancel()
	assert.ElementsMatch(t, []string{"a", "b"}, r.Fill(ctx, 2*seriesBytes+150*fieldBytes))
	require.NoError(t, ctx.Err())
	left, err := sqlstore.Parcels(t.Context(), r.DB)
	require.NoError(t, err)
	assert.Len(t, left, 2, "the later parcels are for the next one")
}
