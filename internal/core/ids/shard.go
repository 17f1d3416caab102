package ids

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"

	"github.com/FastFilter/xorfilter"

	"github.com/rollupd/rollupd/internal/base/packed"
)

// A stored filter is its format, the library's own form of it, and a CRC32C.
const filterFormat = 1

// Filter says whether a shard may have a prefix. A false hit needs SQL, so it has 32
// bits an id: with ten runs, one new id in 400 million is a false hit.
type Filter = xorfilter.BinaryFuse[uint32]

// Shard is a shard of a run, as SQL stores it.
type Shard struct {
	FirstPage int64
	Pages     [][]byte
	// Filter has all its ids, and Corrections those of its corrections.
	Filter, Corrections []byte
}

// Builder builds shards, and uses its memory again for each.
type Builder struct {
	sorted          []Record
	starts          []int32
	all, corrected  []uint64
	filterWorkspace xorfilter.BinaryFuseBuilder
}

// Build returns the run's next shard, given all its records, and notes it in the run.
func (b *Builder) Build(run *Run, records []Record) (shard Shard, err error) {
	l, sorted := run.layout(), b.sort(records, run.shardBits())
	least, greatest := run.Prefixes(run.Built)
	shard.FirstPage = run.PageOf(least)
	shard.Pages = make([][]byte, run.PageOf(greatest)-shard.FirstPage+1)
	memory := make([]byte, 0, len(sorted)*l.recordSize()+8*len(shard.Pages))
	for i := range shard.Pages {
		page := memory[len(memory):]
		page = append(page, pageFormat)
		for ; len(sorted) > 0 && int64(sorted[0].prefix>>(64-l.pageBits)) == shard.FirstPage+int64(i); sorted = sorted[1:] {
			page = l.append(page, sorted[0])
		}
		memory = packed.Checksummed(page)
		shard.Pages[i] = memory
	}

	b.all, b.corrected = b.all[:0], b.corrected[:0]
	for _, r := range b.sorted {
		b.all = append(b.all, r.prefix)
		if r.correction() {
			b.corrected = append(b.corrected, r.prefix)
		}
	}
	if shard.Filter, err = b.filter(b.all); err != nil {
		return shard, err
	}
	shard.Corrections, err = b.filter(b.corrected)
	run.Built++
	run.FilterBytes += int64(len(shard.Filter))
	return shard, err
}

// sort is a counting sort into about as many bins as there are records, which their
// random prefixes fill evenly. All the prefixes share their first bits.
func (b *Builder) sort(records []Record, sharedBits int) []Record {
	binBits := bits.Len(uint(len(records) / 2))
	b.sorted = slices.Grow(b.sorted[:0], len(records))[:len(records)]
	b.starts = append(b.starts[:0], make([]int32, 1<<binBits+1)...)
	sorted, starts := b.sorted, b.starts
	for _, r := range records {
		starts[r.prefix<<sharedBits>>(64-binBits)+1]++
	}
	for bin := range 1 << binBits {
		starts[bin+1] += starts[bin]
	}
	for _, r := range records {
		start := &starts[r.prefix<<sharedBits>>(64-binBits)]
		sorted[*start] = r
		*start++
	}
	from := int32(0)
	for _, to := range starts[:1<<binBits] {
		if to-from > 1 {
			slices.SortFunc(sorted[from:to], func(x, y Record) int { return cmp.Compare(x.prefix, y.prefix) })
		}
		from = to
	}
	return sorted
}

func (b *Builder) filter(sorted []uint64) ([]byte, error) {
	filter, err := xorfilter.BuildBinaryFuse[uint32](&b.filterWorkspace, slices.Compact(sorted))
	if err != nil {
		return nil, err
	}
	stored := bytes.NewBuffer(append(make([]byte, 0, 4*len(filter.Fingerprints)+64), filterFormat))
	err = filter.Save(stored)
	return packed.Checksummed(stored.Bytes()), err
}

// DecodeFilter reads a stored filter into memory of its own.
func DecodeFilter(data []byte) (*Filter, error) {
	r := packed.NewCheckedReader(data)
	r.Version(filterFormat)
	if r.Err() != nil {
		return nil, r.Err()
	}
	return xorfilter.LoadBinaryFuse[uint32](bytes.NewReader(r.Rest()))
}
