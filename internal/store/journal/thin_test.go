package journal

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sparse holds the last bytes of records whose first kilobytes it has released.
type sparse struct {
	sync.Mutex
	kept []stored
}

const keptPrefix = "#"

func (h *sparse) EachKept(id ID, from, to uint64, visit func(Kept)) {
	for _, r := range h.kept {
		if r.id == id && from <= r.pos && r.pos < to {
			visit(Kept{Pos: r.pos, Size: len(r.payload), Prefix: []byte(keptPrefix)})
		}
	}
}

func (h *sparse) add(t *testing.T, j *Journal, records int) {
	t.Helper()
	const filler = 2000
	for range records {
		tail := fmt.Sprint("kept ", len(h.kept))
		require.NoError(t, j.Append([]byte(strings.Repeat(".", filler)+tail), 2, func(pos uint64) {
			h.kept = append(h.kept, stored{j.ID(), pos + filler, tail})
			j.Release(j.ID(), []uint64{pos})
		}))
	}
}

// asRecords is what Open finds once all is thinned.
func (h *sparse) asRecords() (records []stored) {
	for _, r := range h.kept {
		records = append(records, stored{r.id, r.pos - uint64(len(keptPrefix)), keptPrefix + r.payload})
	}
	return records
}

func (h *sparse) requireReadable(t *testing.T, j *Journal) {
	t.Helper()
	pieces := make([]Piece, len(h.kept))
	for i, r := range h.kept {
		pieces[i] = Piece{r.id, r.pos, make([]byte, len(r.payload))}
	}
	require.NoError(t, j.Read(pieces...))
	for i, r := range h.kept {
		require.Equal(t, r.payload, string(pieces[i].Into))
	}
}

var someTime = time.Date(2024, 3, 4, 0, 0, 0, 0, time.UTC)

func TestThinnedFilesKeepWhatIsHeldAndStayFew(t *testing.T) {
	dir, h := t.TempDir(), new(sparse)
	j, _ := open(t, dir, Options{MaxBytes: 1 << 20, create: new(disk).create})
	for range 100 {
		h.add(t, j, 40)
		require.NoError(t, j.Thin(h, someTime, true))
	}
	h.requireReadable(t, j)
	paths, size := files(t, dir)
	assert.Equal(t, size, j.Bytes())
	assert.Less(t, size, int64(25*len(h.kept)))
	assert.Less(t, len(paths), 10)
	require.NoError(t, j.Close())

	j, recovered := open(t, dir, Options{})
	require.Equal(t, h.asRecords(), recovered)
	h.requireReadable(t, j)
	release(j, h.kept...)
	require.NoError(t, j.Close())
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestWithRoomToSpareOnlyAFileThatStandsStillIsThinned(t *testing.T) {
	h := new(sparse)
	j, _ := open(t, t.TempDir(), Options{})
	for _, now := range []time.Time{someTime, someTime.Add(stillAfter)} {
		h.add(t, j, 10)
		require.NoError(t, j.Thin(h, now, false))
	}
	assert.Greater(t, j.Bytes(), int64(40_000))
	require.NoError(t, j.Thin(h, someTime.Add(2*stillAfter), false))
	assert.Less(t, j.Bytes(), int64(1000))
	h.add(t, j, 1)
	h.requireReadable(t, j)
}

func TestAHoldThatTheHolderDoesNotNameKeepsItsFile(t *testing.T) {
	h := new(sparse)
	j, _ := open(t, t.TempDir(), Options{})
	h.add(t, j, 10)
	unnamed := put(t, j, "synced, and not yet indexed")[0]
	require.NoError(t, j.Thin(h, someTime, true))
	assert.Equal(t, unnamed.payload, read(t, j, unnamed))
}

func TestACrashBeforeTheOldFilesGoRecoversEachRecordOnce(t *testing.T) {
	dir, h := t.TempDir(), new(sparse)
	j, _ := open(t, dir, Options{})
	h.add(t, j, 10)
	require.NoError(t, j.Thin(h, someTime, true))
	h.add(t, j, 10)
	before := t.TempDir()
	require.NoError(t, os.CopyFS(before, os.DirFS(dir)))
	require.NoError(t, j.Thin(h, someTime, true))
	require.NoError(t, j.Close())
	thinned, _ := files(t, dir)
	require.NoError(t, os.CopyFS(dir, os.DirFS(before)))

	j, recovered := open(t, dir, Options{})
	assert.Equal(t, h.asRecords(), recovered)
	assert.Empty(t, j.Damage())
	paths, _ := files(t, dir)
	assert.Equal(t, thinned, paths)
}

func TestAFullDiskIsFreedThroughTheSpare(t *testing.T) {
	dir, h, d := t.TempDir(), new(sparse), new(disk)
	j, _ := open(t, dir, Options{MaxBytes: 1 << 20, create: d.create})
	h.add(t, j, 300)
	d.fail("write", 1000)
	require.ErrorIs(t, j.Append([]byte("refused"), 1, nil), syscall.ENOSPC)
	require.NoError(t, j.Thin(h, someTime, true))
	assert.Less(t, j.Bytes(), int64(10_000))
	h.requireReadable(t, j)

	// With no spare either, nothing is lost.
	d.fail("write", 0)
	h.add(t, j, 10)
	d.fail("write", 1000)
	require.NoError(t, os.Remove(filepath.Join(dir, spareName)))
	require.Error(t, j.Thin(h, someTime, true))
	h.requireReadable(t, j)
	d.fail("write", 0)
	require.NoError(t, j.Thin(h, someTime.Add(time.Second), true))
	require.NoError(t, j.Close())
	_, recovered := open(t, dir, Options{})
	assert.Equal(t, h.asRecords(), recovered)
}

func TestDamageToAThinnedFileIsReportedAndCostsOneFrame(t *testing.T) {
	dir, h := t.TempDir(), new(sparse)
	j, _ := open(t, dir, Options{create: new(disk).create})
	h.add(t, j, 2000)
	require.NoError(t, j.Thin(h, someTime, true))
	require.NoError(t, j.Close())
	paths, _ := files(t, dir)
	data, err := os.ReadFile(paths[0])
	require.NoError(t, err)
	data[100] ^= 1
	require.NoError(t, os.WriteFile(paths[0], data, 0o600))

	j, recovered := open(t, dir, Options{})
	assert.Len(t, j.Damage(), 1)
	require.NotEmpty(t, recovered)
	h.kept = slices.Delete(h.kept, 0, len(h.kept)-len(recovered))
	assert.Equal(t, h.asRecords(), recovered)
	h.requireReadable(t, j)
}
