package worker

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/rollupd/rollupd/internal/core/idtable"
)

// Each half of the filter takes this many ids before the other is cleared for
// use, at which point it is wrong for about 1 new id in 100.
const (
	seenPairs    = 1 << 20
	seenCapacity = 6 << 20
)

// seenFilter guesses which ids this worker has met, so that Redis can be asked
// about those before the batch is computed. It is only a hint: a wrong guess
// costs a look-up or a second call of the script, and never a wrong count.
type seenFilter struct {
	// A Bloom filter of one word for each id. The two halves' words stand side by
	// side, so an id costs one cache miss.
	words [seenPairs][2]atomic.Uint64
	added atomic.Int64
}

func newSeenFilter() *seenFilter { return new(seenFilter) }

// half notes that n ids are coming, and returns the half to add them to.
func (f *seenFilter) half(n int) int {
	after := f.added.Add(int64(n))
	half := int(after / seenCapacity % 2)
	if after/seenCapacity != (after-int64(n))/seenCapacity {
		for i := range f.words {
			f.words[i][half].Store(0)
		}
	}
	return half
}

func (f *seenFilter) pair(fp idtable.Fingerprint) *[2]atomic.Uint64 {
	return &f.words[binary.LittleEndian.Uint32(fp[:])%seenPairs]
}

// meetAll adds the items' ids, and marks those that may have been there.
func (f *seenFilter) meetAll(items []item) {
	// In a loop of its own the cache misses overlap, which they cannot do across
	// meet's stores.
	for i := range items {
		f.pair(items[i].fp)[0].Load()
	}
	half := f.half(len(items))
	for i := range items {
		if it := &items[i]; it.first == it {
			it.met = f.meet(it.fp, half)
		}
	}
}

// meet adds fp, and says whether it may have been there.
func (f *seenFilter) meet(fp idtable.Fingerprint, half int) bool {
	pair := f.pair(fp)
	bits := uint64(1)<<(fp[4]&63) | 1<<(fp[5]&63) | 1<<(fp[6]&63) | 1<<(fp[7]&63)
	word := pair[half].Load()
	if word&bits == bits {
		return true
	}
	pair[half].Store(word | bits)
	return pair[1-half].Load()&bits == bits
}
