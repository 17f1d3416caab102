// Package idtable lays out the ids that Redis remembers for a series.
//
// They live in one hash. Each field is a shard, whose value is a run of
// entries: a fingerprint and a one-byte tag. The script only searches a shard
// and appends to it. Growing, shrinking and forgetting are worked out here.
package idtable

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/dchest/siphash"

	"github.com/rollupd/rollupd/internal/base/packed"
)

// Sizes in bytes. apply.lua has the same numbers.
const (
	// FingerprintSize gives a false match odds of n/2^80 among n ids, which
	// is under 1e-15 up to 1.2 billion.
	FingerprintSize = 10
	EntrySize       = FingerprintSize + 1
	NameSize        = 3
)

// A shard costs Redis about 60 bytes beside its entries, so at 12 entries an
// id takes about 16. Lua hashes every byte that it touches, so longer shards are
// slower.
const (
	load      = 12
	minShards = 32
	maxShards = 1 << (8 * NameSize)
)

// Fingerprint stands for a messageId.
type Fingerprint [FingerprintSize]byte

// Table describes the hash.
type Table struct {
	key    [2]uint64
	Shards uint32
	// Pinned counts the ids that are never forgotten.
	Pinned int64
	// Generations hold the other ids, oldest first.
	Generations []Generation
	nextTag     byte
	Forgotten   Horizon
	// Unswept is the number of shards, from the first, that may still hold
	// entries of a forgotten generation.
	Unswept uint32
}

// New returns an empty table, with a new key, that has room for n ids.
func New(n int64) Table {
	return Table{key: [2]uint64{rand.Uint64(), rand.Uint64()}, Shards: shardsFor(n), Forgotten: NoHorizon()}
}

func shardsFor(n int64) uint32 { return uint32(min(max(n/load+1, minShards), maxShards)) }

// Clone returns a copy that shares nothing with t.
func (t *Table) Clone() Table {
	clone := *t
	clone.Generations = slices.Clone(t.Generations)
	return clone
}

// SameKey says whether two tables come from the same restore.
func (t *Table) SameKey(other *Table) bool { return t.key == other.key }

// Count is the number of ids remembered.
func (t *Table) Count() int64 {
	count := t.Pinned
	for _, generation := range t.Generations {
		count += generation.Count
	}
	return count
}

// Fingerprint hashes id with the table's key, which no sender knows.
func (t *Table) Fingerprint(id []byte) Fingerprint {
	low, high := siphash.Hash128(t.key[0], t.key[1], id)
	var fp Fingerprint
	binary.LittleEndian.PutUint64(fp[:], low)
	binary.LittleEndian.PutUint16(fp[8:], uint16(high))
	return fp
}

// Shard returns the shard that holds fp.
func (t *Table) Shard(fp Fingerprint) uint32 {
	return shardOf(binary.LittleEndian.Uint32(fp[:]), t.Shards)
}

// shardOf is linear hashing: one more shard moves entries out of only one other.
func shardOf(hash, shards uint32) uint32 {
	mask := uint32(1)<<bits.Len32(shards-1) - 1
	if shard := hash & mask; shard < shards {
		return shard
	}
	return hash & (mask >> 1)
}

// Names returns the hash fields of shards.
func Names(shards []uint32) []string {
	joined := make([]byte, 0, len(shards)*NameSize)
	for _, shard := range shards {
		joined = appendName(joined, shard)
	}
	names, text := make([]string, len(shards)), string(joined)
	for i := range names {
		names[i] = text[i*NameSize:][:NameSize]
	}
	return names
}

func appendName(dst []byte, shard uint32) []byte {
	return append(dst, byte(shard), byte(shard>>8), byte(shard>>16))
}

// Holds says whether a shard's value has fp. It searches as apply.lua does, so
// that the two agree on a damaged shard too.
func Holds(value string, fp Fingerprint) bool { return strings.Contains(value, string(fp[:])) }

// Pack writes the table.
func (t *Table) Pack(w *packed.Writer) {
	w.Fixed(t.key[0])
	w.Fixed(t.key[1])
	w.Uint(uint64(t.Shards))
	w.Uint(uint64(t.Unswept))
	w.Int(t.Pinned)
	w.Byte(t.nextTag)
	w.Int(t.Forgotten.Time)
	w.Int(t.Forgotten.Arrival)
	w.Len(len(t.Generations))
	for _, g := range t.Generations {
		w.Byte(g.Tag)
		for _, number := range [...]int64{g.Count, g.Seq, g.Opened, g.Time, g.Arrival} {
			w.Int(number)
		}
	}
}

// Unpack is the inverse of Pack.
func (t *Table) Unpack(r *packed.Reader) {
	t.key = [2]uint64{r.Fixed(), r.Fixed()}
	t.Shards, t.Unswept = uint32(r.Uint()), uint32(r.Uint())
	t.Pinned, t.nextTag = r.Int(), r.Byte()
	t.Forgotten = Horizon{Time: r.Int(), Arrival: r.Int()}
	t.Generations = make([]Generation, r.Len())
	for i := range t.Generations {
		t.Generations[i] = Generation{Tag: r.Byte(), Count: r.Int(), Seq: r.Int(), Opened: r.Int(), Horizon: Horizon{Time: r.Int(), Arrival: r.Int()}}
	}
	if t.Shards < minShards || t.Shards > maxShards {
		r.Fail(packed.ErrDamaged)
	}
}
