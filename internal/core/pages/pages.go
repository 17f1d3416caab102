// Package pages packs the cells of a bucket's groups, in order of group, many to a row.
//
// A page and a bucket's contents are each a format, their items, and a CRC32C. An
// item starts with a group: how many bytes it shares with the one before, and the rest.
//
//	page      group, whether it is unpublished, the cell
//	contents  a page's first group, its number, its bytes, its unpublished cells
package pages

import (
	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/calendar"
)

const format = 1

// A BucketID is a granularity, a start and room for a page's number, in that order.
const (
	numberBits = 20
	startBits  = 39
	earliest   = -1 << (startBits - 1)
)

// BucketID names a bucket of a series. Its pages have the ids that follow it.
type BucketID int64

// IDOf returns the id of the bucket that starts at a Unix second.
func IDOf(g calendar.Granularity, start int64) BucketID {
	return BucketID((int64(g)<<startBits | (min(max(start, earliest), -earliest-1) - earliest)) << numberBits)
}

// Granularity is the bucket's.
func (id BucketID) Granularity() calendar.Granularity {
	return calendar.Granularity(id >> (startBits + numberBits))
}

// Start is the bucket's.
func (id BucketID) Start() int64 { return int64(id)>>numberBits&(1<<startBits-1) + earliest }

// Page returns the id of one of the bucket's pages.
func (id BucketID) Page(number int) int64 { return int64(id) + int64(number) }

// Next is past the ids of the bucket's pages.
func (id BucketID) Next() BucketID { return id + 1<<numberBits }

// Page describes one page of a bucket.
type Page struct {
	First         []byte
	Number, Bytes int
	// Unpublished counts the cells that group_rollups does not have yet. Setting
	// it to zero publishes them all, so that the page need not be written again.
	Unpublished int
}

// Contents lists a bucket's pages, in order of group.
type Contents []Page

// Sums returns the pages' bytes, and their unpublished cells.
func (c Contents) Sums() (bytes, unpublished int) {
	for _, page := range c {
		bytes, unpublished = bytes+page.Bytes, unpublished+page.Unpublished
	}
	return bytes, unpublished
}

// Encode returns the contents as SQL stores them.
func (c Contents) Encode() []byte {
	w := packed.Writer{Buf: append(make([]byte, 0, 32+16*len(c)), format)}
	w.Len(len(c))
	var before []byte
	for _, page := range c {
		packGroup(&w, before, page.First)
		w.Len(page.Number)
		w.Len(page.Bytes)
		w.Len(page.Unpublished)
		before = page.First
	}
	return packed.Checksummed(w.Buf)
}

// DecodeContents is the inverse of Encode.
func DecodeContents(data []byte) (Contents, error) {
	r := packed.NewCheckedReader(data)
	r.Version(format)
	contents := make(Contents, r.Len())
	groups := make([]byte, 0, 3*len(data))
	var group []byte
	for i := range contents {
		group = unpackGroup(r, group)
		groups = append(groups, group...)
		contents[i] = Page{First: groups[len(groups)-len(group):], Number: int(r.Uint()), Bytes: int(r.Uint()), Unpublished: int(r.Uint())}
	}
	return contents, r.Err()
}

func packGroup(w *packed.Writer, before, group []byte) {
	shared := 0
	for shared < min(len(before), len(group)) && before[shared] == group[shared] {
		shared++
	}
	w.Len(shared)
	w.Bytes(group[shared:])
}

// unpackGroup turns the group before into the next.
func unpackGroup(r *packed.Reader, before []byte) []byte {
	shared := r.Uint()
	if shared > uint64(len(before)) {
		r.Fail(packed.ErrDamaged)
		return nil
	}
	return append(before[:shared], r.Bytes()...)
}

// Entry is one group of a page.
type Entry struct {
	Group []byte
	// Cell is packed. It is empty where the group has left the bucket, and its
	// row in group_rollups may not have yet.
	Cell        []byte
	Unpublished bool
}

// Each calls visit with the entries of a page, which are valid only during the call.
func (p Page) Each(data []byte, visit func(Entry) error) error {
	r := packed.NewCheckedReader(data)
	r.Version(format)
	if len(data) != p.Bytes {
		r.Fail(packed.ErrDamaged)
	}
	entry := Entry{Group: make([]byte, 0, 64)}
	for r.More() {
		entry = Entry{Group: unpackGroup(r, entry.Group), Unpublished: r.Bool() && p.Unpublished > 0, Cell: r.Bytes()}
		if r.Err() != nil || len(entry.Cell) == 0 && !entry.Unpublished {
			continue
		}
		if err := visit(entry); err != nil {
			return err
		}
	}
	return r.Err()
}
