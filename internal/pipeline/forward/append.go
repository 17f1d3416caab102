package forward

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/journal"
)

const (
	// Past this backlog, a series' senders wait for it to be counted. It is about
	// half a second of work.
	crowdedEvents = 1 << 18
	// Each chunk takes 16 bytes of memory. Past the first number all senders
	// wait for checkpoints, and past the second they are refused.
	crowdedChunks = 4 << 20
	maxChunks     = 8 << 20
	// A sender is held back only while that helps, and not for long: with a
	// store down, the journal takes what comes.
	progressWindow = 2 * time.Second
	freeingWindow  = 3 * time.Second
	longestHold    = 5 * time.Second
)

func throttled(format string, args ...any) error {
	err := fault.New(fault.Throttled, format, args...)
	err.RetryAfter = 5 * time.Second
	return err
}

// Append returns once a record of so many chunks is synced, with its position.
// has says whether the record holds a series. After an error nothing is kept.
func (f *Forwarder) Append(ctx context.Context, record *codec.Record, chunks int, has func(signCode string) bool) (pos uint64, err error) {
	deadline := time.Now().Add(longestHold)
	payload := record.Bytes()
	refusal := pace.Until(ctx, func() (bool, error) {
		patient := time.Now().Before(deadline)
		hold, freeing, refusal := f.admit(has)
		if hold && patient {
			return false, nil
		} else if refusal != nil {
			return false, refusal
		}
		err = f.journal.Append(payload, chunks, func(at uint64) {
			pos = at
			_, _ = f.index(f.journal.ID(), at, payload) // a Record always reads back
		})
		if err != nil {
			f.wanted.Store(true)
			f.releaseNow.Send()
		}
		return !errors.Is(err, journal.ErrFull) || !freeing || !patient, nil
	})
	if refusal != nil {
		return 0, refusal
	}
	if err != nil {
		f.failure.Store(&failure{at: f.Now(), cause: err})
	} else if f.failure.Load() != nil {
		f.failure.Store(nil)
	}
	switch {
	case errors.Is(err, journal.ErrFull):
		return 0, throttled("the journal is full at %d bytes of events that SQL does not hold yet; nothing was kept, so send the request again later", f.MaxBytes)
	case err != nil:
		return 0, fault.New(fault.Unavailable, "nothing was kept, so send the request again later: %w", err)
	}
	return pos, nil
}

// failure is the journal's last refusal, until an append succeeds.
type failure struct {
	at    time.Time
	cause error
}

// lastFailure forgets a failure after a while, since a node that gets no requests
// cannot find out that its disk has recovered.
func (f *Forwarder) lastFailure() error {
	const remembered = 5 * time.Second
	if last := f.failure.Load(); last != nil && f.Now().Sub(last.at) < remembered {
		return last.cause
	}
	return nil
}

// Refusal says why the journal would refuse any request now, or returns nil.
func (f *Forwarder) Refusal() error {
	if err := f.lastFailure(); err != nil {
		return err
	}
	_, freeing, err := f.admit(func(string) bool { return false })
	if !freeing && f.journal.Bytes() >= f.MaxBytes-f.MaxBytes/100 {
		return journal.ErrFull
	}
	return err
}

// explainRefusal is Refusal with the way out.
func (f *Forwarder) explainRefusal() error {
	switch err := f.Refusal(); {
	case err == nil:
		return nil
	case errors.Is(err, journal.ErrFull) || fault.KindOf(err) == fault.Throttled:
		return errors.New("the journal is full of events that SQL does not hold yet; mend what keeps them from being saved, or raise --max-journal")
	default:
		return fmt.Errorf("%w; make room on the disk under --data, or mend it", err)
	}
}

// admit says whether a request should wait, and why it is refused if it does not.
// freeing means that checkpoints are making room in the journal.
func (f *Forwarder) admit(has func(string) bool) (hold, freeing bool, refusal error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.Now()
	if f.chunks >= maxChunks {
		return false, false, throttled("the journal holds %d chunks that SQL does not hold yet; nothing was kept, so send the request again later", f.chunks)
	}
	hold = f.chunks >= crowdedChunks && now.Sub(f.releasedAt) < longestHold
	for signCode, q := range f.crowded {
		switch overfull := q.bytes > f.MaxBytes/2; {
		case !overfull && q.backlog <= crowdedEvents:
			delete(f.crowded, signCode)
		case !has(signCode):
		case overfull:
			return now.Sub(q.freedAt) < freeingWindow, false,
				throttled("series %q fills half of the journal with events that SQL does not hold yet; nothing was kept, so send the request again later", signCode)
		case now.Sub(q.movedAt) < progressWindow:
			hold = true
		}
	}
	return hold, now.Sub(f.freedAt) < freeingWindow, nil
}

// Journal returns the id under which Append writes.
func (f *Forwarder) Journal() uint64 { return uint64(f.journal.ID()) }

// Expedite sends the series' chunks now, however few, because a caller waits.
func (f *Forwarder) Expedite(signCodes iter.Seq[string]) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for signCode := range signCodes {
		if q := f.queues[f.journal.ID()][signCode]; q != nil && q.backlog > 0 {
			f.urgent[q], f.hurry = true, true
			f.makeReady(q)
		}
	}
	f.sendNow.Send()
}

// Await returns once a series is counted up to a chunk of this journal. clean
// means that no event from the chunk at first on was rejected; without it, SQL
// has the answer.
func (f *Forwarder) Await(ctx context.Context, signCode string, first, last uint64) (clean bool, err error) {
	err = f.await(ctx, f.journal.ID(), signCode, func(q *queue) bool {
		clean = q.rejectPos < first
		return q.counted >= last
	})
	return clean && err == nil, err
}

// Held returns the last chunk that each journal holds for a series, and sends the
// series' chunks now, because a caller waits for them.
func (f *Forwarder) Held(signCode string) (lasts []series.Mark) {
	f.Expedite(slices.Values([]string{signCode}))
	f.mu.Lock()
	defer f.mu.Unlock()
	for id, queues := range f.queues {
		if q := queues[signCode]; q != nil {
			lasts = append(lasts, series.Mark{Journal: uint64(id), Pos: q.chunks[len(q.chunks)-1].pos})
		}
	}
	return lasts
}

func (f *Forwarder) await(ctx context.Context, id journal.ID, signCode string, done func(*queue) bool) error {
	for {
		f.mu.Lock()
		q := f.queues[id][signCode]
		if q == nil || done(q) {
			f.mu.Unlock()
			return nil
		}
		moved := make(chan struct{})
		q.waiters, f.urgent[q], f.hurry = append(q.waiters, moved), true, true
		f.mu.Unlock()
		f.sendNow.Send()
		f.probeNow.Send()
		select {
		case <-moved:
		case <-ctx.Done():
			f.mu.Lock()
			q.waiters = slices.DeleteFunc(q.waiters, func(waiter chan struct{}) bool { return waiter == moved })
			f.mu.Unlock()
			return ctx.Err()
		}
	}
}

// Flush returns once SQL holds all that was accepted before the call.
func (f *Forwarder) Flush(ctx context.Context) error {
	lasts := map[*queue]uint64{}
	f.mu.Lock()
	f.eachQueue(func(q *queue) { lasts[q] = q.chunks[len(q.chunks)-1].pos })
	f.mu.Unlock()
	return pace.Until(ctx, func() (bool, error) {
		f.releaseNow.Send()
		f.mu.Lock()
		defer f.mu.Unlock()
		for q, last := range lasts {
			if len(q.chunks) == 0 || q.chunks[0].pos > last {
				delete(lasts, q)
			}
		}
		return len(lasts) == 0, nil
	})
}
