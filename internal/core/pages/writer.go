package pages

import (
	"bytes"
	"math"

	"github.com/rollupd/rollupd/internal/base/packed"
)

// Writer cuts a bucket's entries, which come in order, into pages.
type Writer struct {
	// Put takes each page that is finished, and gives it its number.
	Put func(page Page, data []byte)
	// BucketBytes is about what the bucket holds. It grows as pages are put.
	BucketBytes int

	// A page is held back until the next is full too, and a short last one joins
	// it. So a page that has grown is split in halves.
	full, open draft
	last       []byte
}

type draft struct {
	Page
	entries packed.Writer
}

// pageSize keeps a page and its bucket's contents about as long as each other, since
// reading one group takes both. A page has from this many bytes to twice as many.
func pageSize(bucketBytes int) int {
	const itemBytes = 12
	return min(max(int(math.Sqrt(float64(itemBytes*bucketBytes))), 2<<10), 128<<10)
}

// Add appends an entry.
func (w *Writer) Add(e Entry) {
	entries := &w.open.entries
	if len(entries.Buf) == 0 {
		w.open.First, w.last = bytes.Clone(e.Group), w.last[:0]
	}
	packGroup(entries, w.last, e.Group)
	entries.Bool(e.Unpublished)
	entries.Bytes(e.Cell)
	w.last = append(w.last[:0], e.Group...)
	if e.Unpublished {
		w.open.Unpublished++
	}
	if len(entries.Buf) >= pageSize(w.BucketBytes) {
		w.put(&w.full)
		w.full, w.open = w.open, w.full
	}
}

// Flush ends a run of entries.
func (w *Writer) Flush() {
	if len(w.full.entries.Buf) == 0 {
		w.put(&w.open)
		return
	}
	w.full.entries.Raw(w.open.entries.Buf)
	w.full.Unpublished += w.open.Unpublished
	w.open.reset()
	w.put(&w.full)
}

func (w *Writer) put(d *draft) {
	if len(d.entries.Buf) == 0 {
		return
	}
	data := packed.Checksummed(append(append(make([]byte, 0, len(d.entries.Buf)+8), format), d.entries.Buf...))
	d.Bytes = len(data)
	w.BucketBytes += len(data)
	w.Put(d.Page, data)
	d.reset()
}

func (d *draft) reset() { *d = draft{entries: packed.Writer{Buf: d.entries.Buf[:0]}} }
