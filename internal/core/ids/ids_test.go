package ids

import (
	"bytes"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/packed"
)

func numbered(i int64) Fingerprint { return KeyOf(1).Fingerprint(strconv.AppendInt(nil, i, 10)) }

func TestMirrorHoldsExactlyItsSpanAsItGrowsAndIsTrimmed(t *testing.T) {
	const start, distinct = 1000, 30_000
	mirror := NewMirror(start)
	for _, size := range []int64{1, 2, 100, pieceSize, 40_000, 3} {
		var joined []byte
		for i := range size {
			fp := numbered((mirror.Span().To + i) % distinct)
			joined = append(joined, fp[:]...)
		}
		mirror.Append(joined)
		middle := mirror.Span().From + mirror.Span().Len()/4
		mirror.Trim(middle)
		held := mirror.Span()
		require.LessOrEqual(t, held.From, middle)
		for id := range int64(distinct) {
			var want []int64
			for position := id; position < held.To; position += distinct {
				if position >= held.From {
					want = append(want, position)
				}
			}
			fp := numbered(id)
			if got := slices.Sorted(mirror.Positions(&fp)); !slices.Equal(want, got) {
				require.Equal(t, want, got, "id %d in %v", id, held)
			}
		}
	}
	require.Greater(t, mirror.Span().From, int64(start))
}

// build returns the shards of a run in which every seventh posting is a correction.
func build(t testing.TB, run *Run) (shards []Shard) {
	records := make([][]Record, run.Shards())
	for position := run.From; position < run.To; position++ {
		fp := numbered(position)
		shard := run.ShardOf(fp.Prefix())
		records[shard] = append(records[shard], NewRecord(&fp, position, position%7 == 0))
	}
	var builder Builder
	for _, some := range records {
		shard, err := builder.Build(run, some)
		require.NoError(t, err)
		shards = append(shards, shard)
	}
	return shards
}

func TestRunFindsEachOfItsPostingsAndNoOther(t *testing.T) {
	for _, span := range []Span{{0, 1}, {5, 200}, {1 << 40, 1<<40 + 40_000}, {12_345, 300_000}} {
		run := NewRun(span)
		shards := build(t, &run)
		var all, corrections []*Filter
		for _, shard := range shards {
			filter, err := DecodeFilter(shard.Filter)
			require.NoError(t, err)
			corrected, err := DecodeFilter(shard.Corrections)
			require.NoError(t, err)
			all, corrections = append(all, filter), append(corrections, corrected)
		}
		for position := span.From; position < span.To+1000; position += 1 + span.Len()/5000 {
			fp, inside := numbered(position), position < span.To
			shard, number := run.ShardOf(fp.Prefix()), run.PageOf(fp.Prefix())
			require.Equal(t, inside, all[shard].Contains(fp.Prefix()))
			require.Equal(t, inside && position%7 == 0, corrections[shard].Contains(fp.Prefix()))
			page, err := run.ReadPage(number, shards[shard].Pages[number-shards[shard].FirstPage])
			require.NoError(t, err)
			found := page.Find(nil, &fp)
			if !inside {
				require.Empty(t, found)
				continue
			}
			require.Len(t, found, 1)
			require.True(t, found[0].Overlaps(Span{position, position + 1}))
			require.LessOrEqual(t, found[0].Len(), int64(16))
			require.Equal(t, []Record{NewRecord(&fp, found[0].From, position%7 == 0)}, page.AppendRecords(nil, fp.Prefix(), fp.Prefix()))
		}
	}
}

func TestAnyChangedByteIsNoticed(t *testing.T) {
	run := NewRun(Span{0, 20})
	shard := build(t, &run)[0]
	for name, c := range map[string]struct {
		data []byte
		read func([]byte) error
	}{
		"page":   {shard.Pages[0], func(data []byte) error { _, err := run.ReadPage(0, data); return err }},
		"filter": {shard.Filter, func(data []byte) error { _, err := DecodeFilter(data); return err }},
		"list":   {(&Runs{Whole: []Run{run}}).Encode(), func(data []byte) error { _, err := DecodeRuns(data); return err }},
	} {
		require.NoError(t, c.read(c.data), name)
		for i := range c.data {
			changed := bytes.Clone(c.data)
			changed[i] ^= 0x10
			require.ErrorIs(t, c.read(changed), packed.ErrDamaged, name)
			require.ErrorIs(t, c.read(c.data[:i]), packed.ErrDamaged, name)
		}
		require.ErrorIs(t, c.read(packed.Checksummed([]byte{2})), packed.ErrNewerFormat, name)
	}
}

// grow seals a run a minute, merges all it can, and returns the postings it rewrote.
func grow(runs *Runs, now time.Time, postings int64, window time.Duration) (rewritten int64) {
	run := NewRun(Span{runs.Sealed(), runs.Sealed() + postings})
	run.Include(now.Unix(), now.UnixMilli(), now.UnixMilli())
	runs.Whole = append(runs.Whole, run)
	for merged := runs.NextMerge(window, now); merged != nil; merged = runs.NextMerge(window, now) {
		rewritten += merged.Len()
		runs.FinishMerge()
	}
	return rewritten
}

func TestRunsStayFewAndEachIDIsRewrittenAFewTimes(t *testing.T) {
	var runs Runs
	var rewritten int64
	for i := range int64(20_000) {
		rewritten += grow(&runs, time.Unix(60*i, 0), 4096+i*i%100_000, 0)
		require.Less(t, len(runs.Whole), 40)
	}
	require.Less(t, rewritten, 6*runs.Sealed())
	again, err := DecodeRuns(runs.Encode())
	require.NoError(t, err)
	require.Equal(t, runs.Whole, again.Whole)
}

func TestWindowBoundsTheFiltersThatAWorkerHolds(t *testing.T) {
	var runs Runs
	for minute := range int64(10_000) {
		now, held := time.Unix(60*minute, 0), int64(0)
		grow(&runs, now, 5000, time.Hour)
		for _, run := range runs.Whole {
			if !run.Expired(time.Hour, now) {
				held += run.Len()
			}
		}
		require.Less(t, held, int64(5000*60*9/4))
		require.Less(t, len(runs.Whole), 50)
	}
}
