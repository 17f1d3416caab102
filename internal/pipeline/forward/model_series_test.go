package forward

import (
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	goredis "github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// anchor starts every stream. It lies in the future, so the ids after it do not
// depend on the machine's clock, and a stream that is lost uses them again.
const anchor = "9000000000000-0"

// modelSeries plays the worker, the checkpoint and the faults of one series.
// Marks are in the real stores. Sets of chunks stand for the events.
type modelSeries struct {
	t                          *testing.T
	store                      *redis.Store
	db                         *sqldb.DB
	signCode, stream, stateKey string

	inRedis, inSQL, everCounted map[int]bool
	// chain has the checkpoints that led to the state in Redis.
	chain    []series.Checkpoint
	saved    series.State
	snapshot redisCopy
	blocked  bool
}

// redisCopy is all that Redis has of a series. The zero value is nothing.
type redisCopy struct {
	state   *series.State
	entries []goredis.XMessage
	counted map[int]bool
	chain   []series.Checkpoint
}

// emptyState is the least that DecodeState accepts.
func emptyState() series.State { return series.State{Log: ids.Log{PartSize: 1}} }

func newModelSeries(t *testing.T, signCode string, store *redis.Store, db *sqldb.DB) *modelSeries {
	s := &modelSeries{
		t: t, store: store, db: db, signCode: signCode,
		stream: store.Name(redis.Stream, signCode), stateKey: store.Name(redis.State, signCode),
		inSQL: map[int]bool{}, everCounted: map[int]bool{}, saved: emptyState(),
	}
	require.NoError(t, db.Write(t.Context(), func(tx *sqldb.Tx) error {
		return sqlstore.CreateSeries(t.Context(), tx, []string{signCode}, series.Definition{})
	}))
	s.become(redisCopy{})
	return s
}

func (s *modelSeries) do(args ...any) {
	require.NoError(s.t, s.store.Client.Do(s.t.Context(), args...).Err())
}

func (s *modelSeries) state() *series.State {
	data, err := s.store.Client.HGet(s.t.Context(), s.stateKey, "state").Bytes()
	if err != nil {
		require.ErrorIs(s.t, err, goredis.Nil)
		return nil
	}
	state, err := series.DecodeState(data)
	require.NoError(s.t, err)
	return state
}

func (s *modelSeries) entriesAfter(cursor series.StreamID) []goredis.XMessage {
	if s.blocked {
		return nil
	}
	entries, err := s.store.Client.XRange(s.t.Context(), s.stream, cursor.Next().String(), "+").Result()
	require.NoError(s.t, err)
	return slices.DeleteFunc(entries, func(entry goredis.XMessage) bool { return entry.ID == anchor })
}

func (s *modelSeries) followsSQL() bool { return slices.Contains(s.chain, s.saved.Checkpoint) }

// count is a worker's turn over at most so many entries. It returns the state
// that it wrote, if any.
func (s *modelSeries) count(most int) *series.State {
	state := s.state()
	restored := !s.followsSQL()
	if restored {
		state = s.saved.Clone()
	}
	entries := s.entriesAfter(state.Cursor)
	if len(entries) == 0 {
		return nil
	}
	if restored {
		s.inRedis, s.chain = maps.Clone(s.inSQL), []series.Checkpoint{state.Checkpoint}
	}
	for _, entry := range entries[:min(most, len(entries))] {
		parcel, err := codec.DecodeParcel([]byte(entry.Values[codec.ParcelField].(string)))
		require.NoError(s.t, err)
		s.countParcel(state, parcel)
		state.Cursor, err = series.ParseStreamID(entry.ID)
		require.NoError(s.t, err)
	}
	state.Checkpoint = state.Next()
	s.chain = append(s.chain, state.Checkpoint)
	s.do("hset", s.stateKey, "state", state.Encode())
	return state
}

// countParcel moves the mark as the worker's gatherParcel does.
func (s *modelSeries) countParcel(state *series.State, parcel codec.Parcel) {
	mark := state.Mark(parcel.Journal)
	gapless := parcel.Previous <= mark.Pos
	for _, chunk := range parcel.Chunks {
		if chunk.Pos <= mark.Pos {
			continue
		}
		id := int(binary.BigEndian.Uint64(chunk.Events))
		s.inRedis[id], s.everCounted[id] = true, true
		if gapless {
			mark.Pos, mark.Arrival = chunk.Pos, chunk.Arrival
		}
	}
	state.SetMark(mark)
}

func (s *modelSeries) checkpoint() {
	state := s.state()
	if !s.followsSQL() || state.Checkpoint == s.saved.Checkpoint {
		return
	}
	require.NoError(s.t, s.db.Write(s.t.Context(), func(tx *sqldb.Tx) error {
		return sqlstore.SaveProgress(s.t.Context(), tx, &sqlstore.Series{SignCode: s.signCode, Checkpoint: state.Checkpoint, Tally: state.Tally})
	}))
	s.saved.Checkpoint, s.saved.Tally, s.inSQL = state.Checkpoint, state.Tally, maps.Clone(s.inRedis)
}

// loseEntry deletes any one of the entries that wait to be counted.
func (s *modelSeries) loseEntry(random *rand.Rand) {
	var cursor series.StreamID
	if state := s.state(); state != nil {
		cursor = state.Cursor
	}
	if waiting := s.entriesAfter(cursor); len(waiting) > 0 {
		s.do("xdel", s.stream, pick(random, waiting).ID)
	}
}

func (s *modelSeries) takeSnapshot() {
	s.snapshot = redisCopy{s.state(), s.entriesAfter(series.StreamID{}), maps.Clone(s.inRedis), slices.Clone(s.chain)}
}

func (s *modelSeries) become(earlier redisCopy) {
	s.do("del", s.stateKey)
	if earlier.state != nil {
		s.do("hset", s.stateKey, "state", earlier.state.Encode())
	}
	s.inRedis, s.chain = maps.Clone(earlier.counted), slices.Clone(earlier.chain)
	s.replaceStream(earlier.entries)
}

func (s *modelSeries) replaceStream(entries []goredis.XMessage) {
	s.blocked = false
	s.do("del", s.stream)
	s.do("xadd", s.stream, anchor, "anchor", "")
	for _, entry := range entries {
		s.do("xadd", s.stream, entry.ID, codec.ParcelField, entry.Values[codec.ParcelField])
	}
}

// block puts a key of another type in the stream's place, so that XADD fails.
func (s *modelSeries) block() {
	s.blocked = true
	s.do("set", s.stream, "not a stream")
}

// unblock starts a new stream, whose first entries fall behind the cursor.
func (s *modelSeries) unblock() {
	if s.blocked {
		s.replaceStream(nil)
	}
}
