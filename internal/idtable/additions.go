package idtable

import (
	"bytes"
	"slices"
)

// Entry is an id as the hash holds it.
type Entry struct {
	Fingerprint
	Tag byte
}

func (e *Entry) append(dst []byte) []byte { return append(append(dst, e.Fingerprint[:]...), e.Tag) }

// byShard returns, in order, each entry's shard above its index.
func (t *Table) byShard(entries []Entry) []uint64 {
	order := make([]uint64, len(entries))
	for i, entry := range entries {
		order[i] = uint64(t.Shard(entry.Fingerprint))<<32 | uint64(i)
	}
	slices.Sort(order)
	return order
}

// Additions are entries grouped by shard, in the form that apply.lua takes.
type Additions struct {
	// Names has the field name of each shard, and Counts a byte for the number
	// of its entries. Entries has them all, in the same order.
	Names, Counts, Entries []byte
}

// Arrange groups entries by shard. After Grow, no shard's share comes near
// the 255 that a count can hold.
func (t *Table) Arrange(entries []Entry) Additions {
	order := t.byShard(entries)
	a := Additions{
		Names:   make([]byte, 0, len(entries)*NameSize),
		Counts:  make([]byte, 0, len(entries)),
		Entries: make([]byte, 0, len(entries)*EntrySize),
	}
	for i, place := range order {
		if i == 0 || place>>32 != order[i-1]>>32 {
			a.Names = appendName(a.Names, uint32(place>>32))
			a.Counts = append(a.Counts, 0)
		}
		a.Counts[len(a.Counts)-1]++
		a.Entries = entries[uint32(place)].append(a.Entries)
	}
	return a
}

// Loader builds a table's shards in bulk, for a restore. It takes only one
// part of the ids, so that a large table is built in several passes.
type Loader struct {
	table       *Table
	part, parts uint32
	// Entries are binned by shard first, so that each bin is sorted in cache.
	bins [256][]Entry
}

// NewLoader returns a loader for one of the given number of parts.
func (t *Table) NewLoader(part, parts int) *Loader {
	return &Loader{table: t, part: uint32(part), parts: uint32(parts)}
}

// Add takes an id, unless it belongs to another part.
func (l *Loader) Add(id []byte, tag byte) {
	fp := l.table.Fingerprint(id)
	if shard := l.table.Shard(fp); shard%l.parts == l.part {
		bin := &l.bins[byte(shard/l.parts)]
		*bin = append(*bin, Entry{fp, tag})
	}
}

// Each calls visit with the name and value of every shard that has entries.
func (l *Loader) Each(visit func(name string, value []byte) error) error {
	for i, bin := range l.bins {
		l.bins[i] = nil
		order := l.table.byShard(bin)
		for start, end := 0, 0; start < len(order); start = end {
			shard := order[start] >> 32
			for end < len(order) && order[end]>>32 == shard {
				end++
			}
			value := make([]byte, 0, (end-start)*EntrySize)
			for _, place := range order[start:end] {
				// An id with many revisions comes many times.
				if entry := &bin[uint32(place)]; entry.Tag != TagPinned || !bytes.Contains(value, entry.append(nil)) {
					value = entry.append(value)
				}
			}
			if err := visit(Name(uint32(shard)), value); err != nil {
				return err
			}
		}
	}
	return nil
}
