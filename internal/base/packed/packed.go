// Package packed reads and writes the varints and byte strings that the
// stored formats are made of.
package packed

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

var (
	// ErrDamaged means that the bytes are not what a writer left.
	ErrDamaged = errors.New("damaged data")
	// ErrNewerFormat means that a later rollupd wrote the bytes.
	ErrNewerFormat = errors.New("written in a newer format; upgrade rollupd")
)

// Writer appends values to Buf.
type Writer struct{ Buf []byte }

// Byte appends one byte.
func (w *Writer) Byte(b byte) { w.Buf = append(w.Buf, b) }

// Bool appends one byte.
func (w *Writer) Bool(b bool) {
	if b {
		w.Byte(1)
	} else {
		w.Byte(0)
	}
}

// Uint appends a varint.
func (w *Writer) Uint(n uint64) { w.Buf = binary.AppendUvarint(w.Buf, n) }

// Int appends a zigzag varint.
func (w *Writer) Int(n int64) { w.Buf = binary.AppendVarint(w.Buf, n) }

// Len appends a length or a count.
func (w *Writer) Len(n int) { w.Uint(uint64(n)) }

// Fixed appends eight bytes, for random numbers that a varint would lengthen.
func (w *Writer) Fixed(n uint64) { w.Buf = binary.BigEndian.AppendUint64(w.Buf, n) }

// Raw appends b as it is.
func (w *Writer) Raw(b []byte) { w.Buf = append(w.Buf, b...) }

// Bytes appends b after its length.
func (w *Writer) Bytes(b []byte) { w.Len(len(b)); w.Raw(b) }

// Text appends s after its length.
func (w *Writer) Text(s string) { w.Len(len(s)); w.Buf = append(w.Buf, s...) }

// Reader takes values from the front of a buffer. After the first fault every
// call returns a zero value, so a caller checks Err once, at the end.
type Reader struct {
	buf []byte
	at  int
	err error
}

// NewReader reads buf. The byte strings that it returns alias buf.
func NewReader(buf []byte) *Reader { return &Reader{buf: buf} }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksummed appends a CRC32C of data.
func Checksummed(data []byte) []byte {
	return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

// NewCheckedReader reads what Checksummed was given, and fails if it has changed.
func NewCheckedReader(data []byte) *Reader {
	end := len(data) - crc32.Size
	if end < 0 || crc32.Checksum(data[:end], castagnoli) != binary.LittleEndian.Uint32(data[end:]) {
		return &Reader{err: fmt.Errorf("%w: wrong checksum", ErrDamaged)}
	}
	return NewReader(data[:end])
}

// Err returns the first fault.
func (r *Reader) Err() error { return r.err }

// Rest returns the unread bytes and leaves them unread.
func (r *Reader) Rest() []byte { return r.buf[r.at:] }

// More says whether there are unread bytes.
func (r *Reader) More() bool { return r.at < len(r.buf) }

// Fail records a fault that the caller has found, and ends the reading.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.at = len(r.buf)
}

// Version reads a format version, which is from 1 to the current one.
func (r *Reader) Version(current byte) byte {
	found := r.Byte()
	switch {
	case found > current:
		r.Fail(fmt.Errorf("format %d: %w", found, ErrNewerFormat))
	case found == 0:
		r.Fail(ErrDamaged)
	}
	return found
}

// Raw reads n bytes.
func (r *Reader) Raw(n int) []byte {
	if n < 0 || n > len(r.buf)-r.at {
		r.Fail(ErrDamaged)
		return nil
	}
	r.at += n
	return r.buf[r.at-n : r.at : r.at]
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.Raw(1); b != nil {
		return b[0]
	}
	return 0
}

// Bool reads one byte.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Uint reads a varint.
func (r *Reader) Uint() uint64 {
	if r.at < len(r.buf) && r.buf[r.at] < 0x80 {
		r.at++
		return uint64(r.buf[r.at-1])
	}
	value, n := binary.Uvarint(r.Rest())
	if n <= 0 {
		r.Fail(ErrDamaged)
		return 0
	}
	r.at += n
	return value
}

// Int reads a zigzag varint.
func (r *Reader) Int() int64 {
	zigzag := r.Uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Len reads a length, or a count of things that take a byte or more each. It
// is never more than the unread bytes, so it is safe to allocate by.
func (r *Reader) Len() int {
	n := r.Uint()
	if n > uint64(len(r.buf)-r.at) {
		r.Fail(ErrDamaged)
		return 0
	}
	return int(n)
}

// Fixed reads eight bytes.
func (r *Reader) Fixed() uint64 {
	if b := r.Raw(8); b != nil {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

// Bytes reads a byte string.
func (r *Reader) Bytes() []byte { return r.Raw(r.Len()) }

// Text reads a byte string into a copy.
func (r *Reader) Text() string { return string(r.Bytes()) }
