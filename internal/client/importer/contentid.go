package importer

import (
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/rollupd/rollupd/internal/client/tabular"
	"github.com/rollupd/rollupd/internal/core/event"
)

// contentVersion leads what is hashed. Changing it, or anything else about the
// content, makes a file that was imported before count again.
const contentVersion = 1

// rowsPerPass bounds the table of rows seen, at 10 bytes a row, to 60 MB. A
// longer file is read once for each share of that size.
var rowsPerPass int64 = 6_000_000

// contentIDs names the rows of a file that has no id column. An id is a hash
// of the row's content and of how many equal rows came before it, so that
// equal rows of one file all count, and those of an overlapping file do not.
type contentIDs struct {
	passes, pass int
	// slots is an open-addressed table: 56 bits of a content's hash, and 8 of
	// its count. A false match, at odds of 1 in 10^16 a row, only skips a number.
	slots []uint64
	used  int
	// many holds the counts that 8 bits cannot, and any row that finds the table full.
	many    map[xxh3.Uint128]uint64
	content []byte
}

func newContentIDs(rows int64) *contentIDs {
	passes := max(1, (rows+rowsPerPass-1)/rowsPerPass)
	return &contentIDs{passes: int(passes), slots: make([]uint64, rows/passes*5/4+64)}
}

func (c *contentIDs) start(pass int) {
	if pass > 0 {
		clear(c.slots)
	}
	c.pass, c.used, c.many = pass, 0, map[xxh3.Uint128]uint64{}
}

// appendID appends the row's id, unless the row is another pass's share.
func (c *contentIDs) appendID(dst []byte, r *record, appendFields func([]byte, *tabular.Row) []byte, row *tabular.Row) ([]byte, bool) {
	content := c.content[:0]
	content = append(content, contentVersion, byte(r.ValueKind))
	content = binary.AppendVarint(binary.AppendVarint(content, r.Time.Sec), int64(r.Time.Nanos))
	content = append(r.Value.Append(content), 0)
	for _, text := range [][]byte{r.Text, r.Logic, r.Transfer} {
		content = append(binary.AppendUvarint(content, uint64(len(text))), text...)
	}
	content = appendFields(content, row)
	hash := xxh3.Hash128(content)

	// Each series numbers its own rows, so that a file of one series and a
	// file of all give the same ids.
	key := hash
	series := xxh3.HashString(r.target.signCode)
	key.Lo, key.Hi = key.Lo^series, key.Hi^series
	c.content = content
	if key.Lo%uint64(c.passes) != uint64(c.pass) {
		return dst, false
	}
	if before := c.count(key); before > 0 {
		hash = xxh3.Hash128(binary.AppendUvarint(append(content, 0), before))
	}
	packed := hash.Bytes()
	return event.AppendUUID(dst, packed[:], 1), true // The ledger keeps a UUID in 16 bytes.
}

// count returns how often key was seen before.
func (c *contentIDs) count(key xxh3.Uint128) uint64 {
	const countBits = 0xff
	tag := key.Hi &^ countBits
	at, _ := bits.Mul64(key.Lo, uint64(len(c.slots)))
	for c.slots[at] != 0 && c.slots[at]&^countBits != tag {
		at++
		if at == uint64(len(c.slots)) {
			at = 0
		}
	}
	before := c.slots[at] & countBits
	if before == countBits || before == 0 && c.used == len(c.slots)-1 {
		c.many[key]++
		return before + c.many[key] - 1
	}
	if before == 0 {
		c.used++
	}
	c.slots[at] = tag | (before + 1)
	return before
}
