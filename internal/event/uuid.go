package event

import "slices"

// A UUID's form says how to spell its 16 bytes again: 1 to 4 in the order lower
// case with dashes, upper with dashes, lower without, upper without.
const (
	formUpper    = 1
	formNoDashes = 2
	// UUIDForms is the highest form.
	UUIDForms = 4
)

// hexDigits maps a digit to its value in the low bits, and to its class above.
const (
	classLower = 0x10
	classUpper = 0x20
	classOther = classLower | classUpper
)

var hexDigits = func() (table [256]byte) {
	for c := range table {
		switch {
		case '0' <= c && c <= '9':
			table[c] = byte(c - '0')
		case 'a' <= c && c <= 'f':
			table[c] = byte(c-'a'+10) | classLower
		case 'A' <= c && c <= 'F':
			table[c] = byte(c-'A'+10) | classUpper
		default:
			table[c] = classOther
		}
	}
	return table
}()

// Where each byte's two digits stand, with dashes and without.
var (
	dashedAt = [16]uint8{0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34}
	plainAt  = [16]uint8{0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30}
)

// PackUUID fills dst if id is a UUID in one letter case, with or without
// dashes. form is then from 1 to UUIDForms, and otherwise 0.
func PackUUID(dst *[16]byte, id []byte) (form byte, ok bool) {
	positions := &dashedAt
	switch {
	case len(id) == 32:
		form, positions = formNoDashes, &plainAt
	case len(id) != 36 || id[8] != '-' || id[13] != '-' || id[18] != '-' || id[23] != '-':
		return 0, false
	}
	var seen byte
	for i, at := range positions {
		high, low := hexDigits[id[at]], hexDigits[id[at+1]]
		dst[i] = high<<4 | low&0xf
		seen |= high | low
	}
	switch seen & classOther {
	case classOther:
		return 0, false
	case classUpper:
		form |= formUpper
	}
	return form + 1, true
}

// AppendUUID appends the id that PackUUID turned into form and the first 16
// bytes of packed.
func AppendUUID(dst, packed []byte, form byte) []byte {
	digits, positions, length := "0123456789abcdef", &dashedAt, 36
	if (form-1)&formUpper != 0 {
		digits = "0123456789ABCDEF"
	}
	if (form-1)&formNoDashes != 0 {
		positions, length = &plainAt, 32
	}
	dst = slices.Grow(dst, length)
	id := dst[len(dst) : len(dst)+length]
	id[8], id[13], id[18], id[23] = '-', '-', '-', '-' // overwritten in a form without dashes
	for i, b := range (*[16]byte)(packed) {
		at := positions[i]
		id[at], id[at+1] = digits[b>>4], digits[b&0xf]
	}
	return dst[:len(dst)+length]
}
