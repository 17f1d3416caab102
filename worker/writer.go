package worker

import (
	"context"
	"time"

	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/scripts"
)

// writer sends a turn's writes in the background, so that Redis runs one while the
// next is computed. Its state and its reads stand as if all had succeeded. That is
// safe because each write is fenced by the version that the one before leaves: after
// a failure, none takes effect.
type writer struct {
	scripts *scripts.Scripts
	// series is its signCode.
	series          string
	state           *series.State
	version, reader scripts.Version
	// open has the writes that Redis may not have yet, of which the first sent
	// are on their way.
	open []*write
	sent int
	// known has the fields that the turn has read or written, ids aside. It is nil
	// in a turn of one batch.
	known map[field]string
}

type field struct {
	hash redis.Key
	name string
}

type write struct {
	change scripts.Change
	// counting and applied are nil in a write that counts nothing.
	counting *scripts.Counting
	applied  func(took time.Duration)

	done chan struct{}
	err  error
}

// apply adds a batch to the writes. applied is called, on any goroutine, once Redis
// has counted it.
func (w *writer) apply(state *series.State, edits *redis.Edits, entries []redis.Entry, counting *scripts.Counting, applied func(took time.Duration)) {
	counting.Reader, counting.Entries = w.reader, len(entries)
	for i := 0; i < len(entries) && entries[len(entries)-1].Pending; i++ {
		counting.Acks = append(counting.Acks, entries[i].ID)
	}
	w.add(state, edits, &write{counting: counting, applied: applied})
}

// edit adds a write that counts nothing.
func (w *writer) edit(state *series.State, edits *redis.Edits) { w.add(state, edits, new(write)) }

func (w *writer) add(state *series.State, edits *redis.Edits, next *write) {
	next.done = make(chan struct{})
	next.change = scripts.Change{From: w.version, To: scripts.NewVersion(), State: state, Edits: edits}
	w.version, w.state, w.open = next.change.To, state, append(w.open, next)
	for hash := redis.IDs + 1; hash < redis.KeyCount && w.known != nil; hash++ {
		for name, value := range edits.Hashes[hash].All {
			w.known[field{hash, name}] = string(value)
		}
	}
}

// send starts the writes that wait. They wait for the next read, which would
// otherwise stand behind them in Redis.
func (w *writer) send(ctx context.Context) {
	for ; w.sent < len(w.open); w.sent++ {
		go w.run(ctx, w.open[w.sent], w.open[:w.sent])
	}
}

func (w *writer) run(ctx context.Context, next *write, before []*write) {
	defer close(next.done)
	next.err = outcomeOf(before)
	if next.err == nil {
		next.err = w.call(ctx, next)
	}
}

func (w *writer) call(ctx context.Context, next *write) error {
	if next.counting == nil {
		return w.scripts.Edit(ctx, w.series, next.change)
	}
	started := time.Now()
	err := w.scripts.Apply(ctx, w.series, next.change, next.counting)
	if err == nil {
		next.applied(time.Since(started))
	}
	return err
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

// flush returns once Redis has all the writes, or with the first failure.
func (w *writer) flush(ctx context.Context) error {
	for ; w.sent < len(w.open); w.sent++ {
		w.run(ctx, w.open[w.sent], w.open[:w.sent])
	}
	if err := outcomeOf(w.open); err != nil {
		return err
	}
	w.open, w.sent = nil, 0
	return nil
}

// readFields returns fields of the hashes, ids aside, as the writes leave them.
func (w *writer) readFields(ctx context.Context, fields *redis.Fields) (*redis.Fields, error) {
	if w.known == nil {
		if err := w.flush(ctx); err != nil {
			return nil, err
		}
		return w.read(ctx, fields)
	}
	var unknown, values redis.Fields
	for hash, names := range fields {
		for _, name := range names {
			if _, known := w.known[field{redis.Key(hash), name}]; !known {
				unknown[hash] = append(unknown[hash], name)
			}
		}
	}
	read, err := w.read(ctx, &unknown)
	if err != nil {
		return nil, err
	}
	for hash, names := range fields {
		for i, name := range unknown[hash] {
			w.known[field{redis.Key(hash), name}] = read[hash][i]
		}
		for _, name := range names {
			values[hash] = append(values[hash], w.known[field{redis.Key(hash), name}])
		}
	}
	return &values, nil
}

func (w *writer) read(ctx context.Context, fields *redis.Fields) (*redis.Fields, error) {
	w.send(ctx)
	return w.scripts.ReadFields(ctx, w.series, fields)
}
