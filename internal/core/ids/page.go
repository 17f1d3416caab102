package ids

import (
	"bytes"
	"encoding/binary"

	"github.com/rollupd/rollupd/internal/base/packed"
)

// A page is its format, its records in order of fingerprint, and a CRC32C. A record is
// the fingerprint, less the whole bytes that the page's number gives, and two bytes:
// a bit for a correction, and the number of the step of the run that the posting is in.
const (
	pageFormat = 1
	stepBits   = 15
	placeSize  = 2
)

// Record is a posting as a run knows it.
type Record struct {
	prefix uint64
	// rest is the last 16 bits of the fingerprint, the position, and a bit for a
	// correction. Two words sort faster than four fields.
	rest uint64
}

// NewRecord describes a posting. A correction is a withdrawal, or has a revision.
func NewRecord(fp *Fingerprint, position int64, correction bool) Record {
	r := Record{fp.Prefix(), uint64(binary.BigEndian.Uint16(fp[8:]))<<48 | uint64(position)<<1}
	if correction {
		r.rest |= 1
	}
	return r
}

// Prefix is that of its fingerprint.
func (r Record) Prefix() uint64 { return r.prefix }

func (r Record) position() int64  { return int64(r.rest << 16 >> 17) }
func (r Record) correction() bool { return r.rest&1 != 0 }

// stepShift gives the size of the steps in which the run knows a position. They are
// aligned, so that each lies within one step of any run that it is merged into.
func (r *Run) stepShift() (shift int) {
	for (r.To-1)>>shift-r.From>>shift >= 1<<stepBits {
		shift++
	}
	return shift
}

// layout is what reading and writing a run's pages needs.
type layout struct {
	run                        *Run
	pageBits, skipped, stepped int
}

func (r *Run) layout() layout { return layout{r, r.pageBits(), r.pageBits() / 8, r.stepShift()} }

func (l layout) recordSize() int { return FingerprintSize - l.skipped + placeSize }

func (l layout) append(page []byte, r Record) []byte {
	var whole [FingerprintSize + placeSize]byte
	step := r.position()>>l.stepped - l.run.From>>l.stepped
	binary.BigEndian.PutUint64(whole[:], r.prefix)
	binary.BigEndian.PutUint32(whole[8:], uint32(r.rest>>48<<16|uint64(step)<<1|r.rest&1))
	return append(page, whole[l.skipped:]...)
}

// step returns the positions that a record's last two bytes stand for.
func (l layout) step(place uint16) Span {
	from := (l.run.From>>l.stepped + int64(place>>1)) << l.stepped
	return Span{max(from, l.run.From), min(from+1<<l.stepped, l.run.To)}
}

// Page is a page that has been read and checked.
type Page struct {
	layout
	number  int64
	records []byte
}

// ReadPage checks a page of the run. The result points into data.
func (r *Run) ReadPage(number int64, data []byte) (Page, error) {
	in, l := packed.NewCheckedReader(data), r.layout()
	in.Version(pageFormat)
	if len(in.Rest())%l.recordSize() != 0 {
		in.Fail(packed.ErrDamaged)
	}
	return Page{l, number, in.Rest()}, in.Err()
}

// Find appends the spans in which the postings with a fingerprint lie.
func (p Page) Find(spans []Span, fp *Fingerprint) []Span {
	sought, size := fp[p.skipped:], p.recordSize()
	for rest := p.records; len(rest) > 0; rest = rest[size:] {
		if rest[len(sought)-1] == fp[FingerprintSize-1] && bytes.Equal(rest[:len(sought)], sought) {
			spans = append(spans, p.step(binary.BigEndian.Uint16(rest[len(sought):])))
		}
	}
	return spans
}

// AppendRecords appends the page's records with a prefix from least to greatest.
func (p Page) AppendRecords(records []Record, least, greatest uint64) []Record {
	var whole [FingerprintSize + placeSize]byte
	binary.BigEndian.PutUint64(whole[:], uint64(p.number)<<(64-p.pageBits))
	for rest, size := p.records, p.recordSize(); len(rest) > 0; rest = rest[size:] {
		copy(whole[p.skipped:], rest)
		fp, place := (*Fingerprint)(whole[:]), binary.BigEndian.Uint16(whole[FingerprintSize:])
		if prefix := fp.Prefix(); least <= prefix && prefix <= greatest {
			records = append(records, NewRecord(fp, p.step(place).From, place&1 != 0))
		}
	}
	return records
}
