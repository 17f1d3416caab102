package ids

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/rollupd/rollupd/internal/base/hugepages"
)

const (
	// A slot has a posting's place in the mirror, plus one, under a few more bits of
	// its fingerprint, which spare most reads of the fingerprint itself.
	placeBits = 23
	placeMask = 1<<placeBits - 1
	// MaxMirror is the most that a mirror can hold.
	MaxMirror = placeMask - 1
	// Fingerprints lie in pieces, so that growing and trimming copy none of them.
	pieceBits = 12
	pieceSize = 1 << pieceBits
)

// Mirror is a worker's copy of a log, as a hash table.
type Mirror struct {
	// Epoch and Token name the receipt up to which it is the log. A sequence number
	// would not do, since a stale replica uses those again.
	Epoch, Token int64

	held   Span
	pieces [][]Fingerprint
	// slots is open-addressed, and at most two thirds full.
	slots   []uint32
	touched uint32
}

// NewMirror returns an empty mirror that starts at a position.
func NewMirror(start int64) *Mirror { return &Mirror{held: Span{start, start}} }

// Span is the postings that it holds.
func (m *Mirror) Span() Span { return m.held }

// Bytes is about the memory that it takes.
func (m *Mirror) Bytes() int64 {
	const overhead = 200
	size := int64(len(m.pieces)) * pieceSize
	if len(m.pieces) == 1 {
		size = int64(cap(m.pieces[0]))
	}
	return overhead + size*FingerprintSize + 4*int64(len(m.slots))
}

func (m *Mirror) at(place uint32) *Fingerprint { return &m.pieces[place>>pieceBits][place%pieceSize] }

// slotOf returns where a fingerprint's search begins, and its bits in a slot.
func slotOf(fp *Fingerprint) (first, tag uint32) {
	prefix := fp.Prefix()
	return uint32(prefix), uint32(prefix>>32) &^ placeMask
}

// Touch starts the read of memory that a look for a fingerprint needs. In a loop of
// its own many such reads overlap, which they cannot do among the look's branches.
func (m *Mirror) Touch(fp *Fingerprint) {
	if len(m.slots) > 0 {
		first, _ := slotOf(fp)
		m.touched |= m.slots[first&uint32(len(m.slots)-1)]
	}
}

// Has says whether any posting has a fingerprint.
func (m *Mirror) Has(fp *Fingerprint) bool {
	for range m.Positions(fp) {
		return true
	}
	return false
}

// Positions yields the postings that have a fingerprint, in no order.
func (m *Mirror) Positions(fp *Fingerprint) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		i, tag := slotOf(fp)
		for mask := uint32(len(m.slots) - 1); len(m.slots) > 0 && m.slots[i&mask] != 0; i++ {
			slot := m.slots[i&mask]
			if place := slot&placeMask - 1; slot&^placeMask == tag && *m.at(place) == *fp && !yield(m.held.From+int64(place)) {
				return
			}
		}
	}
}

// Append adds the next postings' fingerprints, which are joined as in the log.
func (m *Mirror) Append(joined []byte) {
	indexed := uint32(m.held.Len())
	for ; len(joined) >= FingerprintSize; joined = joined[FingerprintSize:] {
		last := len(m.pieces) - 1
		if last < 0 || len(m.pieces[last]) == pieceSize {
			// Most series stay within a first piece, which therefore starts small.
			m.pieces = append(m.pieces, make([]Fingerprint, 0, min(len(m.pieces), 1)*pieceSize))
			last++
		}
		m.pieces[last] = append(m.pieces[last], Fingerprint(joined))
		m.held.To++
	}
	if 3*m.held.Len() > 2*int64(len(m.slots)) {
		m.reindex()
	} else {
		m.index(indexed)
	}
}

// Trim drops the whole pieces before a position.
func (m *Mirror) Trim(position int64) {
	if dropped := int((position - m.held.From) / pieceSize); dropped > 0 {
		m.pieces = slices.Delete(m.pieces, 0, dropped)
		m.held.From += int64(dropped) * pieceSize
		m.reindex()
	}
}

func (m *Mirror) reindex() {
	sizeBits := bits.Len64(uint64(3 * m.held.Len() / 2))
	if sizeBits > 16 && sizeBits < placeBits {
		sizeBits += sizeBits % 2 // a busy series' grows fourfold, to be indexed less often
	}
	if size := 1 << sizeBits; size > len(m.slots) || 4*size < len(m.slots) {
		m.slots = make([]uint32, size)
		hugepages.Ask(m.slots)
	} else {
		clear(m.slots)
	}
	m.index(0)
}

func (m *Mirror) index(from uint32) {
	slots, mask := m.slots, uint32(len(m.slots)-1)
	const ahead = 64
	end := uint32(m.held.Len())
	for place := from; place < end; place++ {
		for next := place; place%ahead == 0 && next < min(place+ahead, end); next++ {
			m.Touch(m.at(next))
		}
		i, tag := slotOf(m.at(place))
		for slots[i&mask] != 0 {
			i++
		}
		slots[i&mask] = tag | (place + 1)
	}
}
