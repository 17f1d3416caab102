package journal

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// stored is a record as a test remembers it.
type stored struct {
	id      ID
	pos     uint64
	payload string
}

// open gives each recovered record one hold.
func open(t testing.TB, dir string, opts Options) (*Journal, []stored) {
	t.Helper()
	var recovered []stored
	j, err := Open(dir, opts, func(id ID, pos uint64, payload []byte) (int, error) {
		recovered = append(recovered, stored{id, pos, string(payload)})
		return 1, nil
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, j.Close()) })
	return j, recovered
}

func put(t require.TestingT, j *Journal, payloads ...string) []stored {
	var records []stored
	for _, payload := range payloads {
		require.NoError(t, j.Append([]byte(payload), 1, func(pos uint64) {
			records = append(records, stored{j.ID(), pos, payload})
		}))
	}
	return records
}

func read(t require.TestingT, j *Journal, r stored) string {
	payload := make([]byte, len(r.payload))
	require.NoError(t, j.Read(Piece{r.id, r.pos, payload}))
	return string(payload)
}

func release(j *Journal, records ...stored) {
	for _, r := range records {
		j.Release(r.id, []uint64{r.pos})
	}
}

func files(t require.TestingT, dir string) (paths []string, size int64) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.journal"))
	require.NoError(t, err)
	for _, path := range paths {
		info, err := os.Stat(path)
		require.NoError(t, err)
		size += info.Size()
	}
	return paths, size
}

func TestRecordsKeepTheirJournalAndPositionOverRestarts(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data", "journal")
	first, recovered := open(t, dir, Options{})
	require.Empty(t, recovered)
	want := put(t, first, "one", "two")
	require.NoError(t, first.Close())

	second, recovered := open(t, dir, Options{})
	assert.Equal(t, want, recovered)
	assert.NotEqual(t, first.ID(), second.ID())
	want = append(want, put(t, second, "three")...)
	require.NoError(t, second.Close())

	third, recovered := open(t, dir, Options{})
	assert.ElementsMatch(t, want, recovered)
	for _, r := range want {
		assert.Equal(t, r.payload, read(t, third, r))
	}
	assert.Equal(t, "ree", read(t, third, stored{want[2].id, want[2].pos + 2, "..."}))
}

func TestAFileGoesWithItsLastHold(t *testing.T) {
	dir := t.TempDir()
	j, _ := open(t, dir, Options{})
	var pos uint64
	require.NoError(t, j.Append([]byte("abc"), 3, func(p uint64) { pos = p }))
	j.Release(j.ID(), []uint64{pos, pos + 2, pos + 1000})
	j.Release(j.ID()+1, []uint64{pos})
	paths, size := files(t, dir)
	require.Len(t, paths, 1)
	assert.Equal(t, size, j.Bytes())

	j.Release(j.ID(), []uint64{pos + 1})
	assert.NoFileExists(t, paths[0])
	assert.Zero(t, j.Bytes())
	assert.Error(t, j.Read(Piece{j.ID(), pos, make([]byte, 1)}))
	assert.Greater(t, put(t, j, "next")[0].pos, pos+2)
}

func TestPastMaxBytesAppendIsRefusedUntilARelease(t *testing.T) {
	dir := t.TempDir()
	j, _ := open(t, dir, Options{MaxBytes: 8000})
	payload := string(bytes.Repeat([]byte("x"), 972)) // 1,000 bytes as a file
	records := put(t, j, slices.Repeat([]string{payload}, 8)...)
	require.ErrorIs(t, j.Append([]byte("y"), 1, func(uint64) { t.Error("a refused record was synced") }), ErrFull)
	_, size := files(t, dir)
	assert.EqualValues(t, 8000, size)

	release(j, records[3])
	put(t, j, payload)
}

func TestConcurrentAppendsAreReportedInPositionOrder(t *testing.T) {
	dir := t.TempDir()
	j, _ := open(t, dir, Options{MaxBytes: 64 << 10})
	var order []stored
	var senders sync.WaitGroup
	for sender := range 32 {
		senders.Go(func() {
			for n := range 20 {
				r := stored{id: j.ID(), payload: fmt.Sprint("record ", sender, n)}
				assert.NoError(t, j.Append([]byte(r.payload), 2, func(pos uint64) {
					r.pos = pos
					order = append(order, r)
				}))
				assert.Equal(t, r.payload, read(t, j, r))
				release(j, r)
			}
		})
	}
	senders.Wait()
	require.NoError(t, j.Close())
	assert.ErrorIs(t, j.Append([]byte("late"), 1, nil), ErrClosed)

	_, recovered := open(t, dir, Options{})
	assert.Len(t, recovered, 32*20)
	assert.Equal(t, order, recovered)
}

func TestPiecesInAnyOrderAreReadAcrossFilesAndJournals(t *testing.T) {
	dir, random := t.TempDir(), rand.NewChaCha8([32]byte{})
	var j *Journal
	var records []stored
	for range 2 {
		if j != nil {
			require.NoError(t, j.Close())
		}
		j, _ = open(t, dir, Options{MaxBytes: minSegments * 2 * windowBytes})
		for _, size := range []int{40, windowBytes + 5, 40, 40, maxGapBytes + 1, 40, windowBytes - 100, 40, 40, 40} {
			payload := make([]byte, size)
			_, _ = random.Read(payload)
			records = append(records, put(t, j, string(payload))...)
		}
	}
	rapid.Check(t, func(rt *rapid.T) {
		var pieces []Piece
		var want []string
		for _, i := range rapid.SliceOf(rapid.IntRange(0, len(records)-1)).Draw(rt, "records") {
			r := records[i]
			from := rapid.IntRange(0, len(r.payload)-1).Draw(rt, "from")
			to := rapid.IntRange(from+1, len(r.payload)).Draw(rt, "to")
			pieces, want = append(pieces, Piece{r.id, r.pos + uint64(from), make([]byte, to-from)}), append(want, r.payload[from:to])
		}
		require.NoError(rt, j.Read(slices.Clone(pieces)...))
		for i, p := range pieces {
			require.Zero(rt, bytes.Compare([]byte(want[i]), p.Into), "piece %d", i)
		}
	})
}

func TestHeldRecordsSurviveAnyMixOfReleasesFaultsAndRestarts(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		dir, disk := t.TempDir(), &disk{}
		held := map[stored]bool{}
		var refused []string
		var j *Journal
		start := func() {
			found := map[stored]bool{}
			var err error
			j, err = Open(dir, Options{MaxBytes: 2000, create: disk.create}, func(id ID, pos uint64, payload []byte) (int, error) {
				r := stored{id, pos, string(payload)}
				require.NotContains(rt, refused, r.payload)
				if !held[r] {
					return 0, nil
				}
				found[r] = true
				return 1, nil
			})
			require.NoError(rt, err)
			require.Equal(rt, held, found)
			require.Empty(rt, j.Damage())
		}
		start()
		defer func() { require.NoError(rt, j.Close()) }()
		for step, action := range rapid.SliceOfN(rapid.IntRange(0, 9), 1, 25).Draw(rt, "actions") {
			switch {
			case action < 6:
				payload := fmt.Sprint(step, ":", rapid.StringN(0, 90, 90).Draw(rt, "payload"))
				disk.fail(map[int]string{4: "write", 5: "sync"}[action], 1)
				if j.Append([]byte(payload), 1, func(pos uint64) { held[stored{j.ID(), pos, payload}] = true }) != nil {
					refused = append(refused, payload)
				}
			case action < 9 && len(held) > 0:
				records := slices.SortedFunc(maps.Keys(held), func(a, b stored) int { return bytes.Compare([]byte(a.payload), []byte(b.payload)) })
				r := records[rapid.IntRange(0, len(records)-1).Draw(rt, "released")]
				release(j, r)
				delete(held, r)
			case action == 9:
				require.NoError(rt, j.Close())
				start()
			}
			for r := range held {
				require.Equal(rt, r.payload, read(rt, j, r))
			}
			_, size := files(rt, dir)
			require.Equal(rt, size, j.Bytes())
			require.Equal(rt, len(held) == 0, size == 0)
		}
	})
}

// BenchmarkRead takes the chunks of 256 series among 10,000, as a pipeline does.
func BenchmarkRead(b *testing.B) {
	const size = 16 << 20
	j, _ := open(b, b.TempDir(), Options{})
	r := put(b, j, string(make([]byte, size)))[0]
	pieces := make([]Piece, size/40*256/10_000)
	for i := range pieces {
		pieces[i] = Piece{r.id, r.pos + rand.Uint64N(size-40), make([]byte, 40)}
	}
	for b.Loop() {
		require.NoError(b, j.Read(slices.Clone(pieces)...))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(pieces)), "ns/piece")
}
