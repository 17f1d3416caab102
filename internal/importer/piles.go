package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/rollupd/rollupd/internal/event"
)

// A pile of 100,000 events takes about 30 MB to sort. Past maxPiles open files,
// which is 50 million events on each side, the piles grow instead.
const (
	eventsPerPile = 100_000
	maxPiles      = 1000
)

// piles spreads events over temporary files by their ids, so that all copies
// of an id can be brought together a pile at a time.
type piles struct {
	dir     string
	files   []*os.File
	writers []*bufio.Writer
}

// copyOf is an event from a line of a file, or from the server if line is 0.
type copyOf struct {
	series, line int
	event.Event
}

func newPiles(events int64) (*piles, error) {
	dir, err := os.MkdirTemp("", "rollupd-compare-*")
	if err != nil {
		return nil, err
	}
	p := &piles{dir: dir}
	for i := range min(events/eventsPerPile+1, maxPiles) {
		file, err := os.Create(filepath.Join(dir, strconv.FormatInt(i, 10)))
		if err != nil {
			p.discard()
			return nil, err
		}
		p.files, p.writers = append(p.files, file), append(p.writers, bufio.NewWriterSize(file, 32<<10))
	}
	return p, nil
}

func (p *piles) discard() {
	for _, file := range p.files {
		_ = file.Close()
	}
	_ = os.RemoveAll(p.dir)
}

func (p *piles) add(series, line int, e *event.Event) error {
	w := p.writers[xxh3.HashSeed(e.ID, uint64(series))%uint64(len(p.writers))]
	_, err := w.Write(e.AppendPacked(binary.AppendUvarint(binary.AppendUvarint(w.AvailableBuffer(), uint64(series)), uint64(line))))
	return err
}

// each yields the copies of each id, in the order in which they were added.
func (p *piles) each(ctx context.Context, yield func([]copyOf) error) error {
	var reader event.Reader
	var copies []copyOf
	for i, file := range p.files {
		if err := cmp.Or(ctx.Err(), p.writers[i].Flush()); err != nil {
			return err
		}
		data, err := os.ReadFile(file.Name())
		if err != nil {
			return err
		}
		reader.Reset()
		for copies = copies[:0]; len(data) > 0; {
			series, a := binary.Uvarint(data)
			line, b := binary.Uvarint(data[a:])
			one := copyOf{series: int(series), line: int(line)}
			n, err := reader.Read(data[a+b:], &one.Event)
			if err != nil {
				return fmt.Errorf("read back %s: %w", file.Name(), err)
			}
			copies, data = append(copies, one), data[a+b+n:]
		}
		if err := eachID(copies, yield); err != nil {
			return err
		}
	}
	return nil
}

func eachID(copies []copyOf, yield func([]copyOf) error) error {
	byID := func(a, b int) int {
		return cmp.Or(copies[a].series-copies[b].series, bytes.Compare(copies[a].ID, copies[b].ID))
	}
	order := make([]int, len(copies))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(byID(a, b), a-b) })
	var same []copyOf
	for i, at := range order {
		if same = append(same, copies[at]); i+1 < len(order) && byID(at, order[i+1]) == 0 {
			continue
		}
		if err := yield(same); err != nil {
			return err
		}
		same = same[:0]
	}
	return nil
}
