package journal

import (
	"bytes"
	"encoding/hex"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const testID ID = 7

// build returns the bytes of a segment, and its records.
func build(id ID, start uint64, payloads ...string) (data []byte, records []stored) {
	data = appendHeader(nil, formatVersion)
	for _, payload := range payloads {
		pos := start + uint64(len(data))
		data = appendFrame(data, id, pos, []byte(payload), checksum([]byte(payload)))
		records = append(records, stored{id, pos + frameOverhead, payload})
	}
	return data, records
}

func save(t *testing.T, dir string, id ID, start uint64, data []byte) string {
	path := filepath.Join(dir, segmentName(id, start))
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func without(records []stored, drop func(r stored, start, end int) bool) (kept []stored) {
	for _, r := range records {
		if !drop(r, int(r.pos)-frameOverhead, int(r.pos)+len(r.payload)) {
			kept = append(kept, r)
		}
	}
	return kept
}

// A change here makes the journals on users' disks unreadable.
func TestTheFormatIsStable(t *testing.T) {
	data, _ := build(testID, 0, "event")
	assert.Equal(t, "726f6c6c7570644a01000000e4426cd505000000c4a9863fe9188d136576656e74", hex.EncodeToString(data))
}

func TestATailTornAtAnyByteIsDroppedQuietly(t *testing.T) {
	data, records := build(testID, 0, "one", "two")
	for size := range len(data) {
		// A power cut can also leave the file at its new size, ending in zeros.
		for _, padding := range []int{0, 100} {
			dir := t.TempDir()
			save(t, dir, testID, 0, append(slices.Clone(data[:size]), make([]byte, padding)...))
			j, recovered := open(t, dir, Options{})
			require.Equal(t, without(records, func(_ stored, _, end int) bool { return end > size }), recovered, "cut at %d", size)
			require.Empty(t, j.Damage(), "cut at %d", size)
			_, onDisk := files(t, dir)
			require.Equal(t, onDisk, j.Bytes())
		}
	}
}

func TestAFlippedBitBeforeTheLastRecordIsReportedAndTheRestRecovered(t *testing.T) {
	data, records := build(testID, 0, "one", "two", "three")
	for offset := range int(records[2].pos) - frameOverhead {
		dir, damaged := t.TempDir(), slices.Clone(data)
		damaged[offset] ^= 4
		save(t, dir, testID, 0, damaged)
		j, recovered := open(t, dir, Options{})
		require.Equal(t, without(records, func(_ stored, start, end int) bool { return start <= offset && offset < end }), recovered)
		require.Len(t, j.Damage(), 1, "byte %d", offset)
		require.Equal(t, "three", read(t, j, records[2]))
	}
}

func TestAShortFileThatIsNotTheLastIsDamage(t *testing.T) {
	dir := t.TempDir()
	first, early := build(testID, 0, "one", "two")
	second, late := build(testID, uint64(len(first)), "three")
	save(t, dir, testID, 0, first[:len(first)-1])
	save(t, dir, testID, uint64(len(first)), second)
	j, recovered := open(t, dir, Options{})
	assert.Equal(t, []stored{early[0], late[0]}, recovered)
	assert.Len(t, j.Damage(), 1)
}

func TestAnOverwrittenFileIsDamage(t *testing.T) {
	dir := t.TempDir()
	save(t, dir, testID, 0, []byte(strings.Repeat("garbage ", 20)))
	j, _ := open(t, dir, Options{})
	assert.Len(t, j.Damage(), 1)
}

func TestDamageIsKeptAndReportedUntilTheOperatorDeletesIt(t *testing.T) {
	dir := t.TempDir()
	data, records := build(testID, 0, "one", "two")
	data[records[0].pos] = 'X'
	path := save(t, dir, testID, 0, data)
	aside := filepath.Join(dir, damagedDir, filepath.Base(path))
	var log bytes.Buffer
	j, recovered := open(t, dir, Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	assert.Contains(t, log.String(), "level=ERROR")
	release(j, recovered...)
	assert.NoFileExists(t, path)
	require.NoError(t, j.Close())

	j, recovered = open(t, dir, Options{})
	assert.Empty(t, recovered)
	require.Len(t, j.Damage(), 1)
	assert.Contains(t, j.Damage()[0], aside)
	kept, err := os.ReadFile(aside)
	require.NoError(t, err)
	assert.Equal(t, data, kept)
	require.NoError(t, os.Remove(aside))
	assert.Empty(t, j.Damage())
}

func TestAFrameQuotedInATornPayloadIsNotRecovered(t *testing.T) {
	dir := t.TempDir()
	quoted, _ := build(testID, 0, "forged")
	data, records := build(testID, 0, "one", string(quoted)+"end")
	save(t, dir, testID, 0, data[:len(data)-1])
	j, recovered := open(t, dir, Options{})
	assert.Equal(t, records[:1], recovered)
	assert.Empty(t, j.Damage())
}

func TestOlderJournalsAreReplayedFirst(t *testing.T) {
	dir := t.TempDir()
	var want []stored
	for age, id := range []ID{5, 9, 2} {
		data, records := build(id, 0, "event")
		written := time.Unix(int64(1e9+age), 0)
		require.NoError(t, os.Chtimes(save(t, dir, id, 0, data), written, written))
		want = append(want, records...)
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("not a segment"), 0o600))
	_, recovered := open(t, dir, Options{})
	assert.Equal(t, want, recovered)
}

func TestANewerFormatIsRefusedBeforeAnythingChanges(t *testing.T) {
	dir := t.TempDir()
	data, _ := build(testID, 0, "one")
	save(t, dir, testID, 0, data[:len(data)-1])
	newer := save(t, dir, testID+1, 0, appendHeader(nil, thinnedVersion+1))
	_, before := files(t, dir)
	_, err := Open(dir, Options{}, func(ID, uint64, []byte) (int, error) { return 0, nil })
	require.ErrorIs(t, err, ErrNewerFormat)
	assert.ErrorContains(t, err, newer)
	_, after := files(t, dir)
	assert.Equal(t, before, after)
}

func TestAnErrorFromTheCallerStopsOpenAndLosesNothing(t *testing.T) {
	dir := t.TempDir()
	data, records := build(testID, 0, "one")
	save(t, dir, testID, 0, data)
	unreadable := errors.New("unknown record")
	_, err := Open(dir, Options{}, func(ID, uint64, []byte) (int, error) { return 0, unreadable })
	require.ErrorIs(t, err, unreadable)
	_, recovered := open(t, dir, Options{})
	assert.Equal(t, records, recovered)
}

// FuzzScan puts arbitrary bytes between two good records.
func FuzzScan(f *testing.F) {
	whole, _ := build(testID, 0, "one", "two")
	f.Add([]byte{})
	f.Add(whole)
	f.Add(bytes.Repeat([]byte{0xff}, 40))
	f.Add([]byte{1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'x'})
	f.Fuzz(func(t *testing.T, noise []byte) {
		collect := func(data []byte) (found []string, readable int) {
			readable, end, err := scan(data, testID, 0, func(pos uint64, payload []byte) error {
				require.Equal(t, data[pos:int(pos)+len(payload)], payload)
				found = append(found, string(payload))
				return nil
			})
			require.NoError(t, err)
			require.LessOrEqual(t, readable, end)
			require.LessOrEqual(t, end, len(data))
			return found, readable
		}
		collect(noise)

		data, _ := build(testID, 0, "first record")
		data = append(data, noise...)
		data = appendFrame(data, testID, uint64(len(data)), []byte("last"), checksum([]byte("last")))
		found, readable := collect(data)
		require.Equal(t, "first record", found[0])
		require.Equal(t, "last", found[len(found)-1])
		require.Equal(t, headerSize+len(found)*frameOverhead+len(strings.Join(found, "")), readable)
	})
}

func TestAFlippedBitInTheLastRecordIsReportedAndKept(t *testing.T) {
	for _, payload := range []string{"two", "ends in zeros\x00\x00"} {
		data, records := build(testID, 0, "one", payload)
		for offset := int(records[1].pos) - frameOverhead; offset < len(data); offset++ {
			dir, damaged := t.TempDir(), slices.Clone(data)
			damaged[offset] ^= 4
			path := save(t, dir, testID, 0, damaged)
			j, recovered := open(t, dir, Options{})
			require.Equal(t, records[:1], recovered)
			require.Len(t, j.Damage(), 1, "byte %d", offset)
			kept, err := os.ReadFile(filepath.Join(dir, damagedDir, filepath.Base(path)))
			require.NoError(t, err)
			require.Equal(t, damaged, kept)
		}
	}
}

// A file that lost its end after the sync looks the same as an unfinished write.
func TestATornTailIsKeptBeforeItIsCutOff(t *testing.T) {
	dir := t.TempDir()
	data, records := build(testID, 0, "one", "two")
	save(t, dir, testID, 0, data[:len(data)-1])
	j, _ := open(t, dir, Options{})
	assert.Empty(t, j.Damage())
	copies, err := filepath.Glob(filepath.Join(dir, "torn", "*"))
	require.NoError(t, err)
	require.Len(t, copies, 1)
	kept, err := os.ReadFile(copies[0])
	require.NoError(t, err)
	assert.Equal(t, data[records[1].pos-frameOverhead:len(data)-1], kept)
}

func TestATornTailThatCannotBeKeptIsNotCutOff(t *testing.T) {
	dir := t.TempDir()
	data, _ := build(testID, 0, "one", "two")
	path := save(t, dir, testID, 0, data[:len(data)-1])
	require.NoError(t, os.WriteFile(filepath.Join(dir, "torn"), nil, 0o600))
	j, _ := open(t, dir, Options{})
	assert.Len(t, j.Damage(), 1)
	left, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, data[:len(data)-1], left)
}
