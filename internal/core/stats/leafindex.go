package stats

import (
	"math/bits"
	"math/rand/v2"

	"github.com/zeebo/xxh3"
)

// With this many leaves, finding one misses the processor's cache several times.
const manyLeaves = 8192

// leafIndex finds many leaves at once, so that the misses overlap. It tells keys apart
// by 128 bits of a hash with a secret seed.
type leafIndex struct {
	seed  uint64
	slots []leafSlot
	used  int
	// touched keeps the reads that only load the cache from being left out.
	touched int64
}

type leafSlot struct {
	hash xxh3.Uint128
	cell *Cell
}

const leavesAtOnce = 32

// find gives each of up to leavesAtOnce samples its leaf.
func (x *leafIndex) find(f *Folder, samples []*Sample, cells []*Cell) {
	if 2*(x.used+leavesAtOnce) > len(x.slots) {
		*x = leafIndex{seed: rand.Uint64(), slots: make([]leafSlot, 1<<bits.Len(uint(3*len(f.Leaves))))}
	}
	var hashes [leavesAtOnce]xxh3.Uint128
	mask := uint64(len(x.slots) - 1)
	for i, s := range samples {
		key := f.Leaf(s)
		hashes[i] = xxh3.HashString128Seed(key.Group, x.seed)
		hashes[i].Lo += uint64(key.Start) * 0x9e3779b97f4a7c15 // odd, so each start gives another sum
	}
	for _, hash := range hashes[:len(samples)] {
		x.touched += int64(x.slots[hash.Lo&mask].hash.Hi)
	}
	for i, hash := range hashes[:len(samples)] {
		at := hash.Lo & mask
		for x.slots[at].cell != nil && x.slots[at].hash != hash {
			at = (at + 1) & mask
		}
		if x.slots[at].cell == nil {
			x.slots[at], x.used = leafSlot{hash, f.Leaves.At(f.Leaf(samples[i]))}, x.used+1
		}
		cells[i] = x.slots[at].cell
	}
	for _, cell := range cells {
		x.touched += cell.Count + cell.First.Time.Sec + cell.Last.Time.Sec + int64(cell.Growth.Sign())
	}
}
