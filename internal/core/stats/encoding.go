package stats

import (
	"errors"
	"fmt"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
)

const cellFormat = 1

var errMixedState = errors.New("cells of two logic types cannot be merged")

// What follows a cell's counts.
const (
	// With one value, sum, extremes and ends are all the same reading.
	hasOneValue = 1 << iota
	hasValues
	hasGrowth
	hasMembers
	hasExtra
)

// Encode returns the cell as SQL stores it.
func (c *Cell) Encode() []byte {
	w := packed.Writer{Buf: make([]byte, 0, 48+len(c.First.ID)+len(c.Last.ID))}
	w.Byte(cellFormat)
	c.Pack(&w)
	return w.Buf
}

// DecodeCell is the inverse of Encode.
func (l *Logic) DecodeCell(data []byte) (*Cell, error) {
	r, cell := packed.NewReader(data), new(Cell)
	r.Version(cellFormat)
	l.unpackCell(r, cell)
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("read a bucket: %w", err)
	}
	return cell, nil
}

// Unpack reads what Cell.Pack wrote into c, and uses c's memory again.
func (l *Logic) Unpack(data []byte, c *Cell) error {
	r := packed.NewReader(data)
	c.Reset()
	l.unpackCell(r, c)
	return r.Err()
}

// Pack writes the cell without its format, which is that of what holds it.
func (c *Cell) Pack(w *packed.Writer) {
	var parts byte
	for i, present := range [...]bool{c.Valued == 1, c.Valued > 1, !c.Growth.IsZero(), c.Members != nil, c.extra != nil} {
		if present {
			parts |= 1 << i
		}
	}
	w.Byte(parts)
	w.Int(c.Count)
	if c.Valued > 0 {
		c.First.Pack(w)
	}
	if parts&hasValues != 0 {
		c.Last.Pack(w)
		w.Int(c.Valued)
		c.Sum.Pack(w)
		c.Min.Pack(w)
		c.Max.Pack(w)
	}
	if parts&hasGrowth != 0 {
		c.Growth.Pack(w)
	}
	if parts&hasMembers != 0 {
		w.Int(c.Members.Spilled)
		w.Len(len(c.Members.Set) * MemberSize)
		for member := range c.Members.Set {
			w.Raw(member[:])
		}
	}
	if parts&hasExtra != 0 {
		w.Bytes(c.extra.encode())
	}
}

func (l *Logic) unpackCell(r *packed.Reader, c *Cell) {
	parts := r.Byte()
	c.Count = r.Int()
	if parts&(hasOneValue|hasValues) != 0 {
		c.First.Unpack(r)
	}
	if parts&hasOneValue != 0 {
		c.Valued, c.Sum, c.Min, c.Max = 1, c.First.Value, c.First.Value, c.First.Value
		c.Last.set(&c.First)
	}
	if parts&hasValues != 0 {
		c.Last.Unpack(r)
		c.Valued, c.Sum, c.Min, c.Max = r.Int(), decimal.Unpack(r), decimal.Unpack(r), decimal.Unpack(r)
	}
	if parts&hasGrowth != 0 {
		c.Growth = decimal.Unpack(r)
	}
	if parts&hasMembers != 0 {
		c.Members = &Members{Spilled: r.Int()}
		c.Members.AddPacked(r.Bytes())
	}
	if parts&hasExtra != 0 {
		if err := l.decodeExtra(c, r.Bytes()); err != nil {
			r.Fail(err)
		}
	}
}

func (l *Logic) decodeExtra(c *Cell, data []byte) (err error) {
	switch l.Kind {
	case Product:
		c.extra, err = decodeProduct(data)
	case Percentile:
		c.extra, err = l.decodeSketch(data)
	case Increase:
		c.extra, err = decodeReadings(data)
	case Plugin:
		c.extra = l.decodePlugin(data)
	default:
		err = errMixedState
	}
	if err != nil {
		return fmt.Errorf("%w: %w", packed.ErrDamaged, err)
	}
	return nil
}

// Pack writes the reading.
func (r *Reading) Pack(w *packed.Writer) {
	r.Time.Pack(w)
	w.Bytes(r.ID)
	r.Value.Pack(w)
}

// Unpack is the inverse of Pack.
func (r *Reading) Unpack(from *packed.Reader) {
	r.Time = event.UnpackTime(from)
	r.ID = append(r.ID[:0], from.Bytes()...)
	r.Value = decimal.Unpack(from)
}
