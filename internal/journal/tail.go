package journal

// tailBytes covers several tenths of a second of ingest at full speed.
const tailBytes = 16 << 20

// tail is a ring of the bytes written last. Records are read back in small
// pieces soon after their sync, and a system call for each would cost more
// than all the rest of their way to Redis.
type tail struct {
	ring       []byte
	start, end uint64
}

func (t *tail) write(pos uint64, data []byte) {
	if t.ring == nil {
		t.ring = make([]byte, tailBytes)
	}
	if pos != t.end {
		t.start = pos
	}
	t.end = pos + uint64(len(data))
	if t.end-t.start > tailBytes {
		t.start = t.end - tailBytes
	}
	if pos < t.start {
		data, pos = data[t.start-pos:], t.start
	}
	n := copy(t.ring[pos%tailBytes:], data)
	copy(t.ring, data[n:])
}

// read fills dst from pos on, if the ring has all of that range.
func (t *tail) read(pos uint64, dst []byte) bool {
	if pos < t.start || pos+uint64(len(dst)) > t.end {
		return false
	}
	n := copy(dst, t.ring[pos%tailBytes:])
	copy(dst[n:], t.ring)
	return true
}
