package decimal

import (
	"encoding/binary"

	"github.com/cockroachdb/apd/v3"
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

// ReadPacked reads a number from the start of src and returns the bytes that it
// took. n is 0 if src is cut short or malformed.
func ReadPacked(src []byte) (d Decimal, n int) {
	head, n := binary.Uvarint(src)
	if n <= 0 {
		return Decimal{}, 0
	}
	rest, negative := int64(head>>restShift), head&negativeBit != 0
	if tag := int32(head & tagLong); tag != tagLong {
		if negative {
			rest = -rest
		}
		return narrow(rest, tag), n
	}
	if rest > MaxDecimals || n == len(src) || int(src[n]) >= len(src)-n {
		return Decimal{}, 0
	}
	end := n + 1 + int(src[n])
	x := &apd.Decimal{Negative: negative, Exponent: int32(-rest)}
	x.Coeff.SetBytes(src[n+1 : end])
	return fromExact(x), end
}
