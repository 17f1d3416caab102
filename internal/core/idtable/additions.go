package idtable

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"
)

// Tagged is an id as the hash holds it.
type Tagged struct {
	Fingerprint
	Tag byte
}

func (e *Tagged) append(dst []byte) []byte { return append(append(dst, e.Fingerprint[:]...), e.Tag) }

// byShard returns, in order, each entry's shard above its index.
func (t *Table) byShard(entries []Tagged) []uint64 {
	both := make([]uint64, 2*len(entries))
	order, spare := both[:len(entries)], both[len(entries):]
	for i := range entries {
		order[i] = uint64(t.Shard(entries[i].Fingerprint))<<32 | uint64(i)
	}
	// A radix sort, since shard numbers have only a few bytes.
	for shift := 32; shift < 32+bits.Len32(t.Shards); shift += 8 {
		var starts [257]uint32
		for _, place := range order {
			starts[int(byte(place>>shift))+1]++
		}
		for digit := range 256 {
			starts[digit+1] += starts[digit]
		}
		for _, place := range order {
			digit := byte(place >> shift)
			spare[starts[digit]] = place
			starts[digit]++
		}
		order, spare = spare, order
	}
	return order
}

// eachShard calls visit with the entries of each shard that has some, joined.
func (t *Table) eachShard(entries []Tagged, visit func(shard uint32, name, value []byte)) {
	order := t.byShard(entries)
	memory := make([]byte, 0, len(entries)*(NameSize+EntrySize))
	for len(order) > 0 {
		shard := uint32(order[0] >> 32)
		memory = appendName(memory[len(memory):], shard)
		for ; len(order) > 0 && uint32(order[0]>>32) == shard; order = order[1:] {
			memory = entries[uint32(order[0])].append(memory)
		}
		visit(shard, memory[:NameSize], memory[NameSize:])
	}
}

// Additions are entries grouped by shard, in the form that apply.lua takes.
type Additions struct {
	// Names has the field name of each shard, and Counts a byte for the number
	// of its entries. Entries has them all, in the same order.
	Names, Counts, Entries []byte
	// starts has each shard above its place in Entries.
	starts []uint64
}

// Onto returns a shard's value with those of its additions that it lacks.
func (a *Additions) Onto(shard uint32, value string) string {
	i, found := slices.BinarySearchFunc(a.starts, shard, func(start uint64, shard uint32) int { return cmp.Compare(uint32(start>>32), shard) })
	if !found {
		return value
	}
	// They are appended together, so a value has all or none.
	if added := string(a.Entries[uint32(a.starts[i]):][:int(a.Counts[i])*EntrySize]); !strings.Contains(value, added) {
		return value + added
	}
	return value
}

// Arrange groups entries by shard. After Grow, no shard's share comes near
// the 255 that a count can hold.
func (t *Table) Arrange(entries []Tagged) Additions {
	a := Additions{
		Names:   make([]byte, 0, len(entries)*NameSize),
		Counts:  make([]byte, 0, len(entries)),
		Entries: make([]byte, 0, len(entries)*EntrySize),
		starts:  make([]uint64, 0, len(entries)),
	}
	t.eachShard(entries, func(shard uint32, name, value []byte) {
		a.starts = append(a.starts, uint64(shard)<<32|uint64(len(a.Entries)))
		a.Names, a.Counts, a.Entries = append(a.Names, name...), append(a.Counts, byte(len(value)/EntrySize)), append(a.Entries, value...)
	})
	return a
}
