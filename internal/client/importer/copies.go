package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/sdk/client"
)

// A pile of 25,000 ids takes about 15 MB to go through. Past maxPiles, whose
// tails take 32 MB, the piles grow instead.
const (
	copiesPerPile = 25_000
	maxPiles      = 2048
)

// copyOf is an event from a file or, if its origin is zero, from the server.
type copyOf struct {
	origin
	scope *scope
	event.Event
}

// copies brings the copies of each id together, in bounded memory.
type copies struct {
	*piles
	source *Source
	// byRevision keeps the revisions of an id apart.
	byRevision  bool
	key, record []byte
}

func (s *Source) newCopies(expected int64) *copies {
	return &copies{piles: newPiles(min(expected/copiesPerPile+1, maxPiles)), source: s}
}

// keyOf is valid until the next call.
func (c *copies) keyOf(sc *scope, e *event.Event) []byte {
	c.key = binary.AppendUvarint(c.key[:0], uint64(sc.index))
	if c.byRevision {
		c.key = binary.AppendUvarint(c.key, e.Revision)
	}
	c.key = append(c.key, e.ID...)
	return c.key
}

func (c *copies) addRow(r *record) error { return c.add(r.origin, r.target.scope, &r.Event) }

func (c *copies) add(at origin, sc *scope, e *event.Event) error {
	file := 0
	if at.file != nil {
		file = at.file.index + 1
	}
	w := packed.Writer{Buf: c.record[:0]}
	for _, n := range [...]int64{int64(sc.index), int64(file), int64(at.line), at.row} {
		w.Int(n)
	}
	c.record = e.AppendPacked(w.Buf)
	return c.piles.add(xxh3.Hash(c.keyOf(sc, e)), c.record)
}

// gather calls visit with each copy, in the order in which an id's were added,
// and with a state that they share. It calls done after an id's last copy.
// Memory follows the ids of a pile, however many copies each has.
func gather[State any](ctx context.Context, c *copies, visit func(*State, *copyOf) error, done func(*State) error) error {
	var reader event.Reader
	var inOrder []*State
	states := map[string]*State{}
	return c.each(ctx, func(records []byte) error {
		for r := packed.NewReader(records); r.More(); {
			one := &copyOf{scope: c.source.scopes[r.Int()]}
			if file := r.Int(); file > 0 {
				one.file = c.source.files[file-1]
			}
			one.line, one.row = int(r.Int()), r.Int()
			reader.Read(r, &one.Event)
			if r.Err() != nil {
				return fmt.Errorf("read back a temporary file: %w", r.Err())
			}
			key := c.keyOf(one.scope, &one.Event)
			state := states[string(key)]
			if state == nil {
				state = new(State)
				states[string(key)], inOrder = state, append(inOrder, state)
			}
			if err := visit(state, one); err != nil {
				return err
			}
		}
		return nil
	}, func() error {
		for _, state := range inOrder {
			if err := done(state); err != nil {
				return err
			}
		}
		clear(states)
		inOrder = nil
		return nil
	})
}

// download adds the events that a series counts.
func (c *copies) download(ctx context.Context, server *client.Client, sc *scope, q client.EventQuery) error {
	zone, err := calendar.Load(sc.series.Timezone)
	if err != nil {
		return err
	}
	body, err := server.ExportEvents(ctx, sc.signCode, q, "ndjson")
	if err != nil {
		return err
	}
	defer body.Close()
	// What the server has counted is not held to this machine's clock.
	farAhead := time.Now().AddDate(100, 0, 0).UnixMilli()
	lines := bufio.NewReaderSize(body, 1<<20)
	for {
		buffered, readErr := lines.Peek(lines.Size())
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return fmt.Errorf("the export of %s broke off: %w", sc.signCode, readErr)
		}
		if len(buffered) == 0 {
			return nil
		}
		whole := buffered[:bytes.LastIndexByte(buffered, '\n')+1]
		parseErr := event.ParseBody(whole, nil, farAhead, func(_ int, _ []byte, e *event.Event, bad error) {
			if err == nil {
				err = cmp.Or(bad, e.Resolve(zone, farAhead), c.add(origin{}, sc, e))
			}
		})
		if len(whole) == 0 {
			parseErr = io.ErrUnexpectedEOF
		}
		if err = cmp.Or(err, parseErr); err != nil {
			return fmt.Errorf("read the export of %s: %w", sc.signCode, err)
		}
		_, _ = lines.Discard(len(whole)) // They are in the buffer.
	}
}
