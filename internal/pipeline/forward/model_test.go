package forward

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/store/journal"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqltest"
)

// Each seed takes the forwarder's steps, its neighbours' and some faults in an
// order of its own, with no loop running.
func TestEveryAcceptedChunkIsHeldUntilItReachesSQL(t *testing.T) {
	const seeds, stepsPerSeed = 40, 150
	log := slog.New(slog.DiscardHandler)
	conn, err := redis.Open("", log)
	require.NoError(t, err)
	defer conn.Close()
	db := sqltest.Open(t, "")
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := newModel(t, seed, redis.NewStore(conn, "model"), db, log)
			steps := m.steps()
			for range stepsPerSeed {
				m.take(pick(m.random, steps))
			}
			m.settle()
		})
	}
}

// accepted is a chunk for which Append has returned. Its content is its index in
// model.accepted.
type accepted struct {
	series       *modelSeries
	journal, pos uint64
	events       int64
}

type model struct {
	t      *testing.T
	random *rand.Rand
	now    time.Time
	config Config
	f      *Forwarder

	series   []*modelSeries
	accepted []accepted
	trace    []string
}

type step struct {
	name   string
	weight int
	do     func(*modelSeries)
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func newModel(t *testing.T, seed uint64, store *redis.Store, db *sqldb.DB, log *slog.Logger) *model {
	m := &model{t: t, random: rand.New(rand.NewPCG(seed, 0)), now: time.Date(2024, 3, 4, 0, 0, 0, 0, time.UTC)}
	for _, name := range []string{"a", "b"} {
		m.series = append(m.series, newModelSeries(t, fmt.Sprint(name, seed), store, db))
	}
	m.config = Config{
		Dir: t.TempDir(), MaxBytes: 1 << 30, Redis: store, DB: db, Log: log,
		Troubles: outage.NewTroubles(log), Added: m.interrupt, Clock: func() time.Time { return m.now },
	}
	m.open()
	t.Cleanup(func() {
		_ = m.f.Close()
		if t.Failed() {
			t.Log("steps:", strings.Join(m.trace, ", "))
		}
	})
	return m
}

// steps lists each step as many times as its weight.
func (m *model) steps() (steps []step) {
	for _, s := range []step{
		{"append", 10, m.append},
		{"send", 10, func(*modelSeries) { m.send(m.random.IntN(4) == 0) }},
		{"probe", 6, func(*modelSeries) { m.probe(m.random.IntN(4) > 0) }},
		{"release", 5, func(*modelSeries) { m.release() }},
		{"expedite", 1, func(s *modelSeries) { m.f.Expedite(slices.Values([]string{s.signCode})) }},
		{"wait", 6, func(*modelSeries) {
			m.now = m.now.Add(pick(m.random, []time.Duration{urgentProbe, slowProbe, stalled}))
		}},
		{"count here", 4, m.countHere},
		{"count elsewhere", 4, func(s *modelSeries) { s.count(1 + m.random.IntN(3)) }},
		{"checkpoint", 5, (*modelSeries).checkpoint},
		{"snapshot", 2, (*modelSeries).takeSnapshot},
		{"lose an entry", 3, func(s *modelSeries) { s.loseEntry(m.random) }},
		{"wipe Redis", 1, func(*modelSeries) {
			for _, s := range m.series {
				s.become(redisCopy{})
			}
		}},
		{"roll back", 1, func(s *modelSeries) { s.become(s.snapshot) }},
		{"block", 1, (*modelSeries).block},
		{"unblock", 4, (*modelSeries).unblock},
		{"thin", 4, func(*modelSeries) { require.NoError(m.t, m.f.journal.Thin(holder{m.f}, m.now, true)) }},
		{"restart", 1, func(*modelSeries) { m.restart() }},
	} {
		steps = append(steps, slices.Repeat([]step{s}, s.weight)...)
	}
	return steps
}

func (m *model) take(next step) {
	s := pick(m.random, m.series)
	m.trace = append(m.trace, next.name+" "+s.signCode)
	next.do(s)
	m.check()
}

// interrupt does in the middle of a round what the other goroutines may do there.
func (m *model) interrupt(string) {
	if m.random.IntN(4) == 0 {
		s := pick(m.random, m.series)
		m.trace = append(m.trace, "(meanwhile "+s.signCode+")")
		m.countHere(s)
		s.checkpoint()
		m.release()
	}
}

func (m *model) open() {
	var err error
	m.f, err = Open(m.config)
	require.NoError(m.t, err)
}

func (m *model) restart() {
	require.NoError(m.t, m.f.Close())
	m.open()
}

func (m *model) append(*modelSeries) {
	var record codec.Record
	record.Reset()
	first, chunks := len(m.accepted), 1+m.random.IntN(4)
	for range chunks {
		s, events := pick(m.random, m.series), pick(m.random, []int{1, 7, codec.MaxChunkEvents})
		content := make([]byte, 8+4*events) // an event takes a byte at least
		binary.BigEndian.PutUint64(content, uint64(len(m.accepted)))
		record.Add(s.signCode, codec.Chunk{Arrival: m.now.UnixMilli(), Count: events, Events: content})
		m.accepted = append(m.accepted, accepted{series: s, journal: m.f.Journal(), events: int64(events)})
	}
	pos, err := m.f.Append(m.t.Context(), &record, chunks, func(string) bool { return false })
	require.NoError(m.t, err)
	require.NoError(m.t, codec.EachChunk(record.Bytes(), func(c codec.Placed) {
		m.accepted[first].pos = pos + uint64(c.Offset)
		first++
	}))
}

// mayFail allows only the error that a blocked stream explains.
func (m *model) mayFail(err error) {
	if err != nil {
		require.ErrorContains(m.t, err, "WRONGTYPE")
		require.True(m.t, slices.ContainsFunc(m.series, func(s *modelSeries) bool { return s.blocked }), err)
	}
}

func (m *model) send(resting bool) {
	m.f.retryDue(m.t.Context())
	_, _, err := m.f.round(m.t.Context(), resting)
	require.NoError(m.t, err)
}

func (m *model) probe(pass bool) {
	if queues, _ := m.f.toProbe(pass); len(queues) > 0 {
		m.mayFail(m.f.probe(m.t.Context(), queues))
	}
}

func (m *model) release() { require.NoError(m.t, m.f.Release(m.t.Context())) }

func (m *model) countHere(s *modelSeries) {
	if state := s.count(1 + m.random.IntN(3)); state != nil {
		m.f.Counted(s.signCode, &state.Tally)
	}
}

// check holds after every step.
func (m *model) check() {
	var want Load
	var chunks int64
	for id, c := range m.accepted {
		covered := c.pos <= c.series.saved.Mark(c.journal).Pos
		require.True(m.t, !covered || c.series.inSQL[id], "SQL's mark has passed over chunk %d", id)
		q := m.f.queues[journal.ID(c.journal)][c.series.signCode]
		if q == nil || !slices.ContainsFunc(q.chunks, func(h held) bool { return h.pos == c.pos }) {
			require.True(m.t, covered, "chunk %d was released before SQL's mark covered it", id)
			continue
		}
		chunks++
		want.Events += c.events
		if c.pos > q.counted {
			want.Backlog += c.events
		} else {
			require.True(m.t, c.series.everCounted[id], "chunk %d passes for counted, and no worker has seen it", id)
		}
	}
	load := m.f.Load()
	want.Bytes = load.Bytes
	require.Equal(m.t, want, load)
	require.Equal(m.t, chunks, m.f.chunks, "chunks held")
	flying := 0
	m.f.eachQueue(func(q *queue) {
		for _, flight := range q.flights {
			flying += flight.size
		}
	})
	require.Equal(m.t, flying, m.f.flyingBytes, "bytes in flight")
}

// settle ends the faults. The worker is another node's, so the forwarder has to
// find out everything by itself.
func (m *model) settle() {
	const mostRounds = 100
	m.trace = append(m.trace, "settle")
	m.f.Added = func(string) {}
	for _, s := range m.series {
		s.unblock()
	}
	for round := 0; m.f.Load().Events > 0; round++ {
		require.Less(m.t, round, mostRounds, "the journal is stuck at %+v", m.f.Load())
		m.send(false)
		for _, s := range m.series {
			s.count(len(m.accepted))
			s.checkpoint()
		}
		m.now = m.now.Add(stalled)
		m.probe(true)
		m.release()
		m.check()
	}
	for id, c := range m.accepted {
		require.True(m.t, c.series.inSQL[id], "chunk %d never reached SQL", id)
	}
	require.Empty(m.t, slices.Collect(maps.Keys(m.f.queues)))
	m.now = m.now.Add(longestRetry)
	m.f.retryDue(m.t.Context())
	require.Empty(m.t, m.f.failing)
	m.restart()
	require.Equal(m.t, Load{}, m.f.Load(), "the journal on disk is empty too")
}
