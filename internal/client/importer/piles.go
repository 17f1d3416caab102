package importer

import (
	"context"
	"errors"
	"fmt"
	"os"
)

// chunkBytes is how much of a pile stays in memory.
const chunkBytes = 16 << 10

// piles spreads records by a hash, so that those with the same hash can be
// brought together a pile at a time. All piles share one temporary file, which
// a small job never needs.
type piles struct {
	piles []pile
	file  *os.File
	size  int64
}

type pile struct {
	stored []chunk
	tail   []byte
}

type chunk struct{ offset, size int64 }

func newPiles(n int64) *piles { return &piles{piles: make([]pile, n)} }

func (p *piles) add(hash uint64, record []byte) (err error) {
	to := &p.piles[hash%uint64(len(p.piles))]
	if len(to.tail)+len(record) > chunkBytes {
		err = p.store(to)
	}
	to.tail = append(to.tail, record...)
	return err
}

func (p *piles) store(from *pile) (err error) {
	if p.file == nil {
		if p.file, err = os.CreateTemp("", "rollupd-ids-*"); err != nil {
			return fmt.Errorf("keep the ids in %s: %w", os.TempDir(), err)
		}
		// Where an open file can lose its name, even a killed process leaves nothing behind.
		_ = os.Remove(p.file.Name())
	}
	if _, err := p.file.Write(from.tail); err != nil {
		return fmt.Errorf("keep the ids in %s: %w", os.TempDir(), err)
	}
	size := int64(len(from.tail))
	from.stored, from.tail = append(from.stored, chunk{p.size, size}), from.tail[:0]
	p.size += size
	return nil
}

// each gives read the records of one pile, in order and many at a time, and
// then calls done before it goes on to the next pile.
func (p *piles) each(ctx context.Context, read func(records []byte) error, done func() error) error {
	for _, one := range p.piles {
		for _, c := range one.stored {
			records := make([]byte, c.size)
			if _, err := p.file.ReadAt(records, c.offset); err != nil {
				return err
			}
			if err := read(records); err != nil {
				return err
			}
		}
		if err := errors.Join(ctx.Err(), read(one.tail)); err != nil {
			return err
		}
		if err := done(); err != nil {
			return err
		}
	}
	return nil
}

func (p *piles) discard() {
	if p.file != nil {
		_ = p.file.Close()
		_ = os.Remove(p.file.Name())
	}
	*p = piles{}
}
