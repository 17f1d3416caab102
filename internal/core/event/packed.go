package event

import (
	"encoding/binary"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/decimal"
)

// The packed form is a uvarint of flags and then, in this order:
//
//	id        16 bytes if the flags hold a UUID form, else bytes
//	time      varint of Unix ms; if hasDetail, a uvarint of further ns plus a
//	          million times how the time was sent
//	value     a packed decimal, if the value is a Number
//	revision  uvarint, if hasRevision
//	Text, Fields, Transfer, Logic   bytes, each if its flag is set
//
// "bytes" is a uvarint length and the content. The usual flags fit one byte, so
// a UUID, a time in ms and a price take 26. The containers that store the form
// carry its version.
const (
	formMask       = 7
	valueKindShift = 3 // two bits
	hasFields      = 1 << 5
	hasDetail      = 1 << 6
	hasText        = 1 << 7
	hasRevision    = 1 << 8
	isLocal        = 1 << 9
	hasTransfer    = 1 << 10
	hasLogic       = 1 << 11
	kindShift      = 12 // two bits
	flagBits       = 14

	hasBytes = hasText | hasFields | hasTransfer | hasLogic
)

// How a time was sent, where that matters later. A resolved time has its offset
// added to sentLocal, which no offset reaches.
const (
	sentUntimed = 1
	sentLocal   = 100_000
)

func (e *Event) timeDetail() uint64 {
	nanos := uint64(e.Time.Nanos % 1e6)
	switch {
	case e.Resolved:
		return nanos + 1e6*uint64(sentLocal+e.Offset)
	case e.Untimed:
		return nanos + 1e6*sentUntimed
	}
	return nanos
}

func (e *Event) setTimeDetail(detail uint64) {
	e.Time.Nanos += int32(detail % 1e6)
	switch sent := detail / 1e6; sent {
	case 0:
	case sentUntimed:
		e.Untimed = true
	default:
		e.Resolved, e.Offset = true, int32(sent)-sentLocal
	}
}

func flagIf(set bool, flag uint64) uint64 {
	if set {
		return flag
	}
	return 0
}

// AppendPacked appends the event's compact form, which leaves out Arrival.
func (e *Event) AppendPacked(dst []byte) []byte { return e.appendPacked(dst, e.ID, e.Time.Millis()) }

// AppendRemainder is AppendPacked with no id and no whole milliseconds, for a
// container that keeps those in columns.
func (e *Event) AppendRemainder(dst []byte) []byte { return e.appendPacked(dst, nil, 0) }

func (e *Event) appendPacked(dst, id []byte, millis int64) []byte {
	var uuid [16]byte
	form, isUUID := PackUUID(&uuid, id)
	detail := e.timeDetail()
	flags := uint64(form) | uint64(e.ValueKind)<<valueKindShift | uint64(e.Kind)<<kindShift |
		flagIf(detail > 0, hasDetail) | flagIf(e.Local, isLocal) | flagIf(e.Revision > 0, hasRevision) |
		flagIf(len(e.Text) > 0, hasText) | flagIf(len(e.Fields) > 0, hasFields) |
		flagIf(len(e.Transfer) > 0, hasTransfer) | flagIf(len(e.Logic) > 0, hasLogic)
	dst = binary.AppendUvarint(dst, flags)
	if isUUID {
		dst = append(dst, uuid[:]...)
	} else {
		dst = appendBytes(dst, id)
	}
	dst = binary.AppendVarint(dst, millis)
	if detail > 0 {
		dst = binary.AppendUvarint(dst, detail)
	}
	if e.ValueKind == Number {
		dst = e.Value.AppendPacked(dst)
	}
	if e.Revision > 0 {
		dst = binary.AppendUvarint(dst, e.Revision)
	}
	if flags&hasBytes == 0 {
		return dst
	}
	for _, part := range [...]*[]byte{&e.Text, &e.Fields, &e.Transfer, &e.Logic} {
		if len(*part) > 0 {
			dst = appendBytes(dst, *part)
		}
	}
	return dst
}

func appendBytes(dst, content []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(content))), content...)
}

// Reader unpacks events. Its zero value is ready, for one goroutine at a time.
type Reader struct {
	// ids holds the UUIDs that were spelled out again.
	ids []byte
}

// Reset reuses the memory of the ids read so far, which makes them invalid.
func (r *Reader) Reset() { r.ids = r.ids[:0] }

// Read unpacks the next event into e, and returns the bytes that it took. e keeps
// its Arrival; its slices point into in's buffer or into the Reader.
func (r *Reader) Read(in *packed.Reader, e *Event) (raw []byte) {
	raw = in.Rest()
	if form, _, _ := e.unpack(in); form != 0 && e.ID != nil {
		e.ID = r.spell(e.ID, form)
	}
	return raw[:len(raw)-len(in.Rest())]
}

// Transcode unpacks the next event into e, and appends its remainder to dst. A UUID
// stays as its 16 bytes, and is of the form returned.
func (e *Event) Transcode(dst []byte, in *packed.Reader) (_ []byte, form byte) {
	form, flags, afterTime := e.unpack(in)
	const noID, noMillis = 0, 0
	dst = append(binary.AppendUvarint(dst, flags&^formMask), noID, noMillis)
	return append(dst, afterTime[:len(afterTime)-len(in.Rest())]...), form
}

func (e *Event) unpack(in *packed.Reader) (form byte, flags uint64, afterTime []byte) {
	flags = in.Uint()
	e.reset(e.Arrival)
	e.Local, e.ValueKind, e.Kind = flags&isLocal != 0, ValueKind(flags>>valueKindShift&3), Kind(flags>>kindShift)
	form = byte(flags & formMask)
	if flags>>flagBits != 0 || form > UUIDForms || e.ValueKind > Text {
		in.Fail(packed.ErrDamaged)
	}
	if form == 0 {
		e.ID = in.Bytes()
	} else {
		e.ID = in.Raw(16)
	}
	e.Time = TimeOfMillis(in.Int())
	afterTime = in.Rest()
	if flags&hasDetail != 0 {
		e.setTimeDetail(in.Uint())
	}
	if e.ValueKind == Number {
		e.Value = decimal.Unpack(in)
	}
	if flags&hasRevision != 0 {
		e.Revision = in.Uint()
	}
	if flags&hasBytes != 0 {
		e.Text, e.Fields = bytesIf(in, flags&hasText), bytesIf(in, flags&hasFields)
		e.Transfer, e.Logic = bytesIf(in, flags&hasTransfer), bytesIf(in, flags&hasLogic)
	}
	return form, flags, afterTime
}

func bytesIf(in *packed.Reader, flag uint64) []byte {
	if flag == 0 {
		return nil
	}
	return in.Bytes()
}

func (r *Reader) spell(uuid []byte, form byte) []byte {
	if cap(r.ids)-len(r.ids) < 36 {
		// Earlier ids keep their own memory, so there is nothing to copy.
		r.ids = make([]byte, 0, min(2*cap(r.ids)+256, 1<<20))
	}
	start := len(r.ids)
	r.ids = AppendUUID(r.ids, uuid, form)
	return r.ids[start:len(r.ids):len(r.ids)]
}
