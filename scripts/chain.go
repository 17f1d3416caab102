package scripts

import (
	"context"
	"time"

	"github.com/rollupd/rollupd/internal/core/idtable"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/redis"
)

var (
	applyScript = define("keys", "edits", "apply")
	editScript  = define("keys", "edits", "edit")
)

// Chain is the writes of one turn. They go out in the background, so that Redis
// runs one while the next is computed. The slice and the chain's reads stand as
// if all had succeeded. That is safe because each write is fenced by the version
// that the one before leaves: after a failure, none takes effect.
type Chain struct {
	scripts *Scripts
	slice   *Slice
	// open has the writes that Redis may not have yet, of which the first sent
	// are on their way.
	open []*write
	sent int
	// known has the fields that the turn has read or written, ids aside. It is nil
	// in a turn of one slice.
	known map[field]string
}

type write struct {
	call    *call
	shards  *redis.HashEdit
	added   idtable.Additions
	applied func(took time.Duration)

	done chan struct{}
	err  error
}

// Chain starts at a slice that was just read. long means that several will be
// applied.
func (s *Scripts) Chain(slice *Slice, long bool) *Chain {
	c := &Chain{scripts: s, slice: slice}
	if long {
		c.known = map[field]string{}
	}
	return c
}

// Outcome is what counting a slice writes.
type Outcome struct {
	Entries    []Entry
	State      *series.State
	Head, Body []byte
	IDs        idtable.Additions
	Edits      *redis.Edits
}

// Apply writes an outcome and acknowledges its entries. applied is called, on any
// goroutine, once Redis has done so. If one of the ids is counted already, the
// chain fails with ErrRepeats.
func (c *Chain) Apply(o Outcome, applied func(took time.Duration)) {
	from, to := c.advance(o.State, o.Edits)
	call := c.scripts.start(applyScript, c.slice.SignCode, from, string(c.slice.reader), to,
		o.State.Encode(), o.State.Seq, o.State.Cursor.String(), o.Head, o.Body, o.IDs.Names, o.IDs.Counts, o.IDs.Entries, len(o.Entries))
	call.addEdits(o.Edits)
	var acks []any
	if o.Entries[len(o.Entries)-1].pending {
		for _, entry := range o.Entries {
			acks = append(acks, entry.ID)
		}
	}
	call.addRun(acks)
	c.open = append(c.open, &write{call: call, shards: &o.Edits.Hashes[redis.IDs], added: o.IDs, applied: applied})
}

// Edit writes a new state and edits that count nothing.
func (c *Chain) Edit(state *series.State, edits *redis.Edits) {
	from, to := c.advance(state, edits)
	call := c.scripts.start(editScript, c.slice.SignCode, from, to, state.Encode())
	call.addEdits(edits)
	c.open = append(c.open, &write{call: call, shards: &edits.Hashes[redis.IDs], applied: func(time.Duration) {}})
}

func (c *Chain) advance(state *series.State, edits *redis.Edits) (from, to string) {
	from = string(c.slice.version)
	c.slice.version, c.slice.State = newVersion(), state
	c.remember(edits)
	return from, string(c.slice.version)
}

// send starts the writes that wait. They wait for the next read, which would
// otherwise stand behind them in Redis.
func (c *Chain) send(ctx context.Context) {
	for ; c.sent < len(c.open); c.sent++ {
		w, before := c.open[c.sent], c.open[:c.sent]
		w.done = make(chan struct{})
		go func() {
			defer close(w.done)
			if w.err = outcomeOf(before); w.err != nil {
				return
			}
			started := time.Now()
			if _, w.err = c.scripts.run(ctx, w.call); w.err == nil {
				w.applied(time.Since(started))
			}
		}()
	}
}

// outcomeOf waits for writes that were sent, of which the last has any failure.
func outcomeOf(writes []*write) error {
	if len(writes) == 0 {
		return nil
	}
	last := writes[len(writes)-1]
	<-last.done
	return last.err
}

// prune drops the writes that Redis has, and returns a failure that is known.
func (c *Chain) prune() error {
	for ; c.sent > 0; c.open, c.sent = c.open[1:], c.sent-1 {
		select {
		case <-c.open[0].done:
			if err := c.open[0].err; err != nil {
				return err
			}
		default:
			return nil
		}
	}
	return nil
}

// Flush returns once Redis has all the writes, or with the first failure.
func (c *Chain) Flush(ctx context.Context) error {
	c.send(ctx)
	if err := outcomeOf(c.open); err != nil {
		return err
	}
	c.open, c.sent = nil, 0
	return nil
}
