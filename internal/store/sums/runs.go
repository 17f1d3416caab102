package sums

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/base/scratch"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/stats"
)

const bufferBytes = 32 << 10

// runs are stretches of a file, each with sums in order. A sum is its length, its key and its cell.
type runs struct {
	dir  scratch.Dir
	file *scratch.File
	// sizes has each run's bytes.
	sizes []int64
}

// Close frees the file.
func (r *runs) Close() {
	if r.file != nil {
		_ = r.file.Close() // nothing in it is needed
	}
	r.file, r.sizes = nil, nil
}

func (r *runs) write(sums []sum) (err error) {
	if r.file == nil {
		if r.file, err = r.dir.Create(); err != nil {
			return err
		}
	}
	out := bufio.NewWriterSize(r.file, 8*bufferBytes)
	var record, framed packed.Writer
	var size int64
	for _, s := range sums {
		record.Buf, framed.Buf = record.Buf[:0], framed.Buf[:0]
		record.Byte(byte(s.Granularity))
		record.Int(s.Start)
		record.Text(s.Group)
		s.cell.Pack(&record)
		framed.Bytes(record.Buf)
		_, _ = out.Write(framed.Buf) // the buffer keeps any error for Flush
		size += int64(len(framed.Buf))
	}
	r.sizes = append(r.sizes, size)
	return out.Flush()
}

// head is the next sum of a run.
type head struct {
	in           *bufio.Reader
	key          stats.Key
	record, cell []byte
}

// advance returns io.EOF at the run's end.
func (h *head) advance() error {
	size, err := binary.ReadUvarint(h.in)
	if err != nil {
		return err
	}
	h.record = slices.Grow(h.record[:0], int(size))[:size]
	if _, err := io.ReadFull(h.in, h.record); err != nil {
		return err
	}
	r := packed.NewReader(h.record)
	h.key, h.cell = stats.Key{Granularity: calendar.Granularity(r.Byte()), Start: r.Int(), Group: r.Text()}, r.Rest()
	return r.Err()
}

// queue has the heads, the least last.
type queue []*head

// push moves a head on, and puts it in its place unless its run has ended.
func (q *queue) push(h *head) error {
	if err := h.advance(); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	at, _ := slices.BinarySearchFunc(*q, h, func(a, b *head) int { return b.key.Compare(a.key) })
	*q = slices.Insert(*q, at, h)
	return nil
}

func (r *runs) merge(logic *stats.Logic, visit func(stats.Key, *stats.Cell) error) error {
	var heads queue
	var offset int64
	for _, size := range r.sizes {
		if err := heads.push(&head{in: bufio.NewReaderSize(io.NewSectionReader(r.file, offset, size), bufferBytes)}); err != nil {
			return err
		}
		offset += size
	}
	var total, part stats.Cell
	for len(heads) > 0 {
		key := heads[len(heads)-1].key
		total.Reset()
		for len(heads) > 0 && heads[len(heads)-1].key == key {
			least := heads[len(heads)-1]
			heads = heads[:len(heads)-1]
			if err := cmp.Or(logic.Unpack(least.cell, &part), total.Merge(&part), heads.push(least)); err != nil {
				return err
			}
		}
		if err := visit(key, &total); err != nil {
			return err
		}
	}
	return nil
}
