package redis

import (
	"context"
	"fmt"
	"slices"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/series"
)

// Mark is how far the series has counted a journal.
func (p *Probe) Mark(journal uint64) series.Mark {
	if p.State == nil {
		return series.Mark{Journal: journal}
	}
	return p.State.Mark(journal)
}

// Cursor is the last entry that the series has counted.
func (p *Probe) Cursor() series.StreamID {
	if p.State == nil {
		return series.StreamID{}
	}
	return p.State.Cursor
}

// Waits says whether the entry is in the stream, ahead of the cursor.
func (p *Probe) Waits() bool { return p.HasEntry && p.Entry.Compare(p.Cursor()) > 0 }

// Unanswered returns the error of a call of Probe, unless that is only of some series,
// whose own Err then says so.
func Unanswered(probes []Probe, err error) error {
	if slices.ContainsFunc(probes, func(p Probe) bool { return p.Err != nil }) {
		return nil
	}
	return err
}

// IsFull says whether a write was refused for lack of memory.
func IsFull(err error) bool { return hasPrefix(err, "OOM ") }

// ExplainAdd returns an addition's error with the way out.
func (s *Store) ExplainAdd(a Addition) error {
	switch key := s.Name(Stream, a.SignCode); {
	case fault.KindOf(a.Err) == fault.Unavailable:
		return a.Err
	case IsFull(a.Err):
		return fmt.Errorf("%w; the events are kept, and wait until Redis has room: raise its maxmemory", a.Err)
	case hasPrefix(a.Err, "WRONGTYPE "):
		return fmt.Errorf("the key %s is not a stream; the events are kept, and are counted once that key is deleted or renamed", key)
	case hasPrefix(a.Err, "NOPERM "):
		return fmt.Errorf("%w; the events are kept, and are counted once the Redis user may XADD to %s", a.Err, key)
	default:
		return fmt.Errorf("%w; the events are kept, and are counted once XADD to %s works: if a producer has used up its ids, delete that key", a.Err, key)
	}
}

// Tail is what follows an entry in a series' stream.
type Tail struct {
	SignCode string
	After    series.StreamID
}

// EachInTails calls visit with up to most entries of each tail, in order. A key that is
// no stream has none.
func (s *Store) EachInTails(ctx context.Context, tails []Tail, most int, visit func(tail int, id series.StreamID, entry Entry)) error {
	const perPage = 32
	tails, open := slices.Clone(tails), make([]int, len(tails))
	for i := range open {
		open[i] = i
	}
	for read := 0; read < most && len(open) > 0; read += perPage {
		pages := make([]goredis.Cmder, len(open))
		for i, tail := range open {
			pages[i] = goredis.NewSliceCmd(ctx, "xrange", s.Name(Stream, tails[tail].SignCode), "("+tails[tail].After.String(), "+", "count", perPage)
		}
		if err := s.pipelines.Do(ctx, pages...); err != nil {
			return err
		}
		var more []int
		for i, tail := range open {
			entries := ParseEntries(pages[i].(*goredis.SliceCmd).Val(), false)
			for _, entry := range entries {
				id, err := series.ParseStreamID(entry.ID)
				if err != nil {
					return err
				}
				tails[tail].After = id
				visit(tail, id, entry)
			}
			if len(entries) == perPage {
				more = append(more, tail)
			}
		}
		open = more
	}
	return nil
}
