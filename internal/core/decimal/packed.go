package decimal

import (
	"encoding/binary"

	"github.com/cockroachdb/apd/v3"

	"github.com/rollupd/rollupd/internal/base/packed"
)

// The packed form starts with a uvarint: rest<<4 | negative<<3 | tag.
//
//	tag 0 to 6  the tag is the scale and rest is the coefficient
//	tag 7       rest is the scale; a length byte and the big-endian coefficient follow
//
// So a price up to 1310.71 takes three bytes. The containers that store it
// carry the format's version.
const (
	tagLong     = 7
	negativeBit = 8
	restShift   = 4
)

// AppendPacked appends d's compact form, in which equal numbers are equal bytes.
func (d Decimal) AppendPacked(dst []byte) []byte {
	var sign uint64
	if d.Sign() < 0 {
		sign = negativeBit
	}
	if size := magnitude(d.coef); d.wide == nil && d.scale < tagLong && size < 1<<(64-restShift) {
		return binary.AppendUvarint(dst, size<<restShift|sign|uint64(d.scale))
	}
	var scratch apd.Decimal
	x := d.view(&scratch)
	length := (x.Coeff.BitLen() + 7) / 8
	dst = binary.AppendUvarint(dst, uint64(-x.Exponent)<<restShift|sign|tagLong)
	dst = append(append(dst, byte(length)), make([]byte, length)...)
	x.Coeff.FillBytes(dst[len(dst)-length:])
	return dst
}

// Pack writes d's compact form.
func (d Decimal) Pack(w *packed.Writer) { w.Buf = d.AppendPacked(w.Buf) }

// Unpack is the inverse of Pack.
func Unpack(r *packed.Reader) Decimal {
	head := r.Uint()
	rest, negative := int64(head>>restShift), head&negativeBit != 0
	if tag := int32(head & tagLong); tag != tagLong {
		if negative {
			rest = -rest
		}
		return narrow(rest, tag)
	}
	if rest > MaxDecimals {
		r.Fail(packed.ErrDamaged)
		return Decimal{}
	}
	x := &apd.Decimal{Negative: negative, Exponent: int32(-rest)}
	x.Coeff.SetBytes(r.Raw(int(r.Byte())))
	return fromExact(x)
}
