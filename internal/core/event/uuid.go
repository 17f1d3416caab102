package event

import (
	"encoding/binary"
	"slices"
)

// A UUID's form says how to spell its 16 bytes again: 1 to 4 in the order lower
// case with dashes, upper with dashes, lower without, upper without.
const (
	formUpper    = 1
	formNoDashes = 2
	// UUIDForms is the highest form.
	UUIDForms = 4
)

// An id is packed or spelled four times on its way to the ledger, so these
// functions take eight digits at once, one in each byte of a word.
const (
	eachByte = 0x0101010101010101
	// How far the letters stand from where they would if they followed 9.
	lowerGap = 'a' - '9' - 1
	upperGap = 'A' - '9' - 1
)

var le = binary.LittleEndian

// spellDigits turns eight values below 16 into their digits.
func spellDigits(values, gap uint64) uint64 {
	return values + '0'*eachByte + (values+6*eachByte)>>4&eachByte*gap
}

// packDigits turns eight digits into four bytes. wrong is 0 only if spelling
// them again gives the same digits.
func packDigits(digits, gap uint64) (packed uint32, wrong uint64) {
	values := (digits&(0xf*eachByte) + digits>>6&eachByte*9) & (0xf * eachByte)
	x := (values<<4 | values>>8) & 0x00ff00ff00ff00ff
	x = (x | x>>8) & 0x0000ffff0000ffff
	return uint32(x | x>>16), spellDigits(values, gap) ^ digits
}

// unpackDigits is the inverse of packDigits.
func unpackDigits(packed uint32, gap uint64) uint64 {
	x := (uint64(packed) | uint64(packed)<<16) & 0x0000ffff0000ffff
	x = (x | x<<8) & 0x00ff00ff00ff00ff
	return spellDigits((x>>4|x<<8)&(0xf*eachByte), gap)
}

// PackUUID fills dst if id is a UUID in one letter case, with or without
// dashes. form is then from 1 to UUIDForms, and otherwise 0.
func PackUUID(dst *[16]byte, id []byte) (form byte, ok bool) {
	var words [4]uint64
	switch {
	case len(id) == 32:
		form = formNoDashes
		words = [4]uint64{le.Uint64(id), le.Uint64(id[8:]), le.Uint64(id[16:]), le.Uint64(id[24:])}
	case len(id) == 36 && id[8] == '-' && id[13] == '-' && id[18] == '-' && id[23] == '-':
		words[0], words[3] = le.Uint64(id), le.Uint64(id[28:])
		words[1] = uint64(le.Uint32(id[9:])) | uint64(le.Uint32(id[14:]))<<32
		words[2] = uint64(le.Uint32(id[19:])) | uint64(le.Uint32(id[24:]))<<32
	default:
		return 0, false
	}
	// Of all digits, only capitals lack this bit.
	const notCapital = 0x20 * eachByte
	gap := uint64(lowerGap)
	if words[0]&words[1]&words[2]&words[3]&notCapital != notCapital {
		form, gap = form|formUpper, upperGap
	}
	for i := range words {
		packed, wrong := packDigits(words[i], gap)
		if wrong != 0 {
			return 0, false
		}
		le.PutUint32(dst[4*i:], packed)
	}
	return form + 1, true
}

// AppendUUID appends the id that PackUUID turned into form and the first 16
// bytes of packed.
func AppendUUID(dst, packed []byte, form byte) []byte {
	gap := uint64(lowerGap)
	if (form-1)&formUpper != 0 {
		gap = upperGap
	}
	packed = packed[:16]
	a, b := unpackDigits(le.Uint32(packed), gap), unpackDigits(le.Uint32(packed[4:]), gap)
	c, d := unpackDigits(le.Uint32(packed[8:]), gap), unpackDigits(le.Uint32(packed[12:]), gap)
	if (form-1)&formNoDashes != 0 {
		return le.AppendUint64(le.AppendUint64(le.AppendUint64(le.AppendUint64(dst, a), b), c), d)
	}
	dst = slices.Grow(dst, 36)[:len(dst)+36]
	id := (*[36]byte)(dst[len(dst)-36:])
	id[8], id[13], id[18], id[23] = '-', '-', '-', '-'
	le.PutUint64(id[:], a)
	le.PutUint32(id[9:], uint32(b))
	le.PutUint32(id[14:], uint32(b>>32))
	le.PutUint32(id[19:], uint32(c))
	le.PutUint32(id[24:], uint32(c>>32))
	le.PutUint64(id[28:], d)
	return dst
}
