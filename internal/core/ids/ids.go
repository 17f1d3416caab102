// Package ids lays out how a series remembers its messageIds.
//
// Every posting of the ledger has a fingerprint. Those of the latest postings are a
// log in Redis, which a worker copies into a mirror. Older ones are sealed into runs
// in SQL. A run has pages, which give each fingerprint's place in the ledger, and
// filters, which spare reading a page for an id that is new.
package ids

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/dchest/siphash"
)

// FingerprintSize gives a false match odds of n/2^80 among n ids, which is under
// 1e-15 up to 1.2 billion. apply.lua has the same number.
const FingerprintSize = 10

// Fingerprint stands for a messageId.
type Fingerprint [FingerprintSize]byte

// Prefix is the fingerprint's first 64 bits, by which everything is sorted and filtered.
func (f *Fingerprint) Prefix() uint64 { return binary.BigEndian.Uint64(f[:]) }

// Key keeps senders from choosing ids whose fingerprints collide.
type Key [2]uint64

// KeyOf derives the key from a database's random id, so that it lasts as long as
// the runs do.
func KeyOf(databaseID int64) Key {
	sum := sha256.Sum256(binary.BigEndian.AppendUint64([]byte("rollupd ids"), uint64(databaseID)))
	return Key{binary.BigEndian.Uint64(sum[:]), binary.BigEndian.Uint64(sum[8:])}
}

// Fingerprint hashes a messageId.
func (k Key) Fingerprint(id []byte) (fp Fingerprint) {
	high, low := siphash.Hash128(k[0], k[1], id)
	binary.BigEndian.PutUint64(fp[:], high)
	binary.BigEndian.PutUint16(fp[8:], uint16(low))
	return fp
}

// Span is the ledger's positions from From up to, but not including, To.
type Span struct{ From, To int64 }

// Len counts the positions.
func (s Span) Len() int64 { return s.To - s.From }

// Overlaps says whether two spans share a position.
func (s Span) Overlaps(other Span) bool { return s.From < other.To && other.From < s.To }
