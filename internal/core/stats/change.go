package stats

import (
	"fmt"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/calendar"
)

// Format 2 gives each cell's length, so that a reader can skip it.
const changeFormat = 2

// Change is what one receipt does to the rollups: first Set, then Add.
type Change struct {
	// Set replaces cells, of any granularity, that a correction has touched.
	// An empty cell removes its bucket.
	Set Cells
	// Add holds leaves.
	Add Cells
}

// Pack writes the change.
func (c Change) Pack(w *packed.Writer) {
	w.Byte(changeFormat)
	var packedCell packed.Writer
	for _, cells := range [...]Cells{c.Set, c.Add} {
		w.Len(len(cells))
		for key, cell := range cells {
			w.Byte(byte(key.Granularity))
			w.Int(key.Start)
			w.Text(key.Group)
			packedCell.Buf = packedCell.Buf[:0]
			cell.Pack(&packedCell)
			w.Bytes(packedCell.Buf)
		}
	}
}

// Edit is one cell of a change, still packed.
type Edit struct {
	Group, Cell []byte
	Start       int64
	Granularity calendar.Granularity
	// Replaces means that it stands for its own bucket. Any other edit is a leaf,
	// and adds to every bucket that it counts toward.
	Replaces bool
}

// EachEdit calls visit with the edits of packed changes, in order. They point into changes.
func (l *Logic) EachEdit(changes [][]byte, visit func(Edit) error) error {
	for _, change := range changes {
		r := packed.NewReader(change)
		format := r.Version(changeFormat)
		for _, replaces := range [...]bool{true, false} {
			for range r.Len() {
				edit := Edit{Replaces: replaces, Granularity: calendar.Granularity(r.Byte()), Start: r.Int(), Group: r.Bytes()}
				if format == changeFormat {
					edit.Cell = r.Bytes()
				} else {
					rest := r.Rest()
					l.unpackCell(r, new(Cell))
					edit.Cell = rest[:len(rest)-len(r.Rest())]
				}
				if edit.Granularity > calendar.Month {
					r.Fail(packed.ErrDamaged)
				}
				if r.Err() != nil {
					break
				}
				if err := visit(edit); err != nil {
					return err
				}
			}
		}
		if err := r.Err(); err != nil {
			return fmt.Errorf("read a receipt's buckets: %w", err)
		}
	}
	return nil
}
