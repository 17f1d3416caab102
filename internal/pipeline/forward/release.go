package forward

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

const (
	releaseRows = 2000
	// With an empty journal, the loops wake this seldom. A checkpoint takes as long.
	emptyRest = time.Second
)

var releaseRest = pace.Rule{Times: 10, Least: 200 * time.Millisecond, Most: 2 * time.Second}

// releaseLoop lets go of the chunks that SQL's marks cover.
func (f *Forwarder) releaseLoop(ctx context.Context) {
	for rest := releaseRest.Least; f.releaseNow.Wait(ctx, rest); {
		started := time.Now()
		f.Troubles.Note(ctx, "read the marks in SQL", "", f.Release(ctx))
		f.Troubles.Note(ctx, "free the journal's disk", "", f.thin())
		f.Troubles.Note(ctx, "accept events", "", f.explainRefusal())
		rest = releaseRest.After(time.Since(started))
		if f.Load().Events == 0 {
			rest = emptyRest
		}
	}
}

// Release reads SQL's marks now, and releases what they cover.
func (f *Forwarder) Release(ctx context.Context) error {
	signCodes := map[string]bool{}
	f.mu.Lock()
	f.eachQueue(func(q *queue) {
		// What an earlier process left may have been saved without our knowing.
		if q.counted >= q.chunks[0].pos || q.journal != f.journal.ID() || f.Now().Sub(q.movedAt) >= stalled && q.sent > 0 {
			signCodes[q.signCode] = true
		}
	})
	f.mu.Unlock()
	return f.ReleaseSeries(ctx, slices.Sorted(maps.Keys(signCodes)))
}

// Saved says whether SQL is known to hold a series up to a chunk of this journal.
func (f *Forwarder) Saved(signCode string, last uint64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	q := f.queues[f.journal.ID()][signCode]
	return q == nil || q.chunks[0].pos > last
}

// ReleaseSeries is Release for some series.
func (f *Forwarder) ReleaseSeries(ctx context.Context, signCodes []string) error {
	for some := range slices.Chunk(signCodes, releaseRows) {
		rows, err := sqlstore.ReadSeries(ctx, f.DB, some)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if row.Err == nil {
				f.release(row)
			}
		}
	}
	return nil
}

func (f *Forwarder) release(row *sqlstore.Series) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id, queues := range f.queues {
		q, mark := queues[row.SignCode], row.Tally.Mark(uint64(id))
		if q == nil || mark.Pos < q.chunks[0].pos {
			continue
		}
		f.advance(q, mark)
		n := q.after(mark.Pos)
		positions := make([]uint64, n)
		for i, c := range q.chunks[:n] {
			positions[i] = c.pos
			q.bytes -= q.cost(int(c.size))
		}
		f.journal.Release(id, positions)
		f.chunks -= int64(n)
		f.events -= int64(q.eventsBefore(n) - q.base)
		f.releasedAt = f.Now()
		f.freedAt, q.freedAt = f.releasedAt, f.releasedAt
		q.base, q.chunks = q.eventsBefore(n), q.chunks[n:]
		if len(q.chunks) > 0 {
			continue
		}
		q.chunks = nil
		delete(queues, q.signCode)
		if len(queues) == 0 {
			delete(f.queues, id)
		}
	}
}
