package journal

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
)

// A segment file is named ID-START.journal, both as 16 hex digits, and the
// position of each byte is START plus its offset. Numbers are little-endian.
//
//	header  "rollupdJ" | version u32 | CRC32C of those 12 bytes
//	frame   length u32 | CRC32C of the payload | seal u32 | payload
//
// The header keeps its layout in every version. The seal covers the length, the
// payload's CRC, the journal's id and the frame's own position. So the search
// for the next frame after damage costs a constant per byte, and does not take
// a frame that is quoted inside a payload, or left over on the disk, for real.
//
// A thinned file, version 2, is named ID-START-END.journal, and replaces all files
// that start from START up to END. Each of its frames holds records that keep their
// positions:
//
//	record  position less START, uvarint | length, uvarint | payload
const (
	magic          = "rollupdJ"
	formatVersion  = 1
	thinnedVersion = 2
	headerSize     = 16
	frameOverhead  = 12
	nameFormat     = "%016x-%016x.journal"
	thinnedFormat  = "%016x-%016x-%016x.journal"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func segmentName(id ID, start uint64) string { return fmt.Sprintf(nameFormat, uint64(id), start) }

func thinnedName(id ID, start, until uint64) string {
	return fmt.Sprintf(thinnedFormat, uint64(id), start, until)
}

// parseSegmentName gives an until of zero unless the file is thinned.
func parseSegmentName(name string) (id ID, start, until uint64, ok bool) {
	if _, err := fmt.Sscanf(name, thinnedFormat, &id, &start, &until); err == nil {
		return id, start, until, until > start && name == thinnedName(id, start, until)
	}
	_, err := fmt.Sscanf(name, nameFormat, &id, &start)
	return id, start, 0, err == nil && name == segmentName(id, start)
}

func appendHeader(dst []byte, version uint32) []byte {
	dst = append(dst, magic...)
	dst = binary.LittleEndian.AppendUint32(dst, version)
	return binary.LittleEndian.AppendUint32(dst, checksum(dst[len(dst)-12:]))
}

// headerVersion reads the header at the start of data, if it is intact.
func headerVersion(data []byte) (version uint32, ok bool) {
	if len(data) < headerSize || string(data[:len(magic)]) != magic {
		return 0, false
	}
	return binary.LittleEndian.Uint32(data[8:]), binary.LittleEndian.Uint32(data[12:]) == checksum(data[:12])
}

func seal(id ID, pos uint64, lengthAndSum []byte) uint32 {
	salt := uint64(id) ^ pos
	return crc32.Update(uint32(salt^salt>>32), castagnoli, lengthAndSum)
}

// appendFrame frames payload, whose checksum is sum, for the position pos.
func appendFrame(dst []byte, id ID, pos uint64, payload []byte, sum uint32) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(payload)))
	dst = binary.LittleEndian.AppendUint32(dst, sum)
	dst = binary.LittleEndian.AppendUint32(dst, seal(id, pos, dst[len(dst)-8:]))
	return append(dst, payload...)
}

// frameSize reads the size that the frame at the start of data claims, and checks
// its seal. A payload is never empty, so a run of zeros is never a frame.
func frameSize(data []byte, id ID, pos uint64) (size uint64, sealed bool) {
	length := uint64(binary.LittleEndian.Uint32(data))
	return frameOverhead + length, length > 0 && binary.LittleEndian.Uint32(data[8:]) == seal(id, pos, data[:8])
}

// readFrame returns the payload of the frame at the start of data, if it is intact.
func readFrame(data []byte, id ID, pos uint64) (payload []byte, ok bool) {
	if len(data) <= frameOverhead {
		return nil, false
	}
	size, sealed := frameSize(data, id, pos)
	if !sealed || size > uint64(len(data)) {
		return nil, false
	}
	payload = data[frameOverhead:size]
	return payload, binary.LittleEndian.Uint32(data[4:]) == checksum(payload)
}
