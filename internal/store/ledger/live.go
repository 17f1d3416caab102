package ledger

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// Spans are in order of time.
type Spans []calendar.Span

// Overlap says whether they have a second from first to last.
func (s Spans) Overlap(first, last int64) bool {
	at := sort.Search(len(s), func(i int) bool { return s[i].End > first })
	return at < len(s) && s[at].Start <= last
}

// Has says whether they have a second.
func (s Spans) Has(sec int64) bool { return s.Overlap(sec, sec) }

// Add appends a later span.
func (s *Spans) Add(span calendar.Span) {
	if last := len(*s) - 1; last >= 0 && (*s)[last].End >= span.Start {
		(*s)[last].End = max((*s)[last].End, span.End)
	} else {
		*s = append(*s, span)
	}
}

// copyOf tells one copy of a messageId from its others.
type copyOf struct {
	time     event.Time
	revision uint64
}

// Live reads the events of a span of timestamps that are still counted.
type Live struct {
	// Extents are the blocks that may hold them, in ledger order.
	Extents   []codec.Extent
	ledger    *Ledger
	withdrawn map[string][]copyOf
}

// Overlapping describes the blocks that may have timestamps in some spans, in order.
func (l *Ledger) Overlapping(ctx context.Context, spans Spans) (extents []codec.Extent, _ error) {
	const oneByOne = 4
	asked := spans
	if len(spans) > oneByOne {
		asked = Spans{{Start: spans[0].Start, End: spans[len(spans)-1].End}}
	}
	for _, span := range asked {
		found, err := sqlstore.ExtentsOverlapping(ctx, l.tx, l.signCode, span.Start, span.End)
		if err != nil {
			return nil, err
		}
		extents = append(extents, found...)
	}
	for _, block := range l.Unsaved {
		extents = append(extents, block.Extent)
	}
	slices.SortFunc(extents, func(a, b codec.Extent) int { return cmp.Compare(a.Position, b.Position) })
	return slices.DeleteFunc(slices.Compact(extents), func(x codec.Extent) bool { return !spans.Overlap(x.MinTime, x.MaxTime) }), nil
}

// Live prepares to read some spans of timestamps, which are in order.
func (l *Ledger) Live(ctx context.Context, spans ...calendar.Span) (*Live, error) {
	extents, err := l.Overlapping(ctx, spans)
	if err != nil {
		return nil, err
	}
	return l.LiveIn(ctx, extents)
}

// LiveIn prepares to read the blocks that overlap some spans. A withdrawal has its
// event's timestamp, so they hold all that matter.
func (l *Ledger) LiveIn(ctx context.Context, extents []codec.Extent) (*Live, error) {
	live := &Live{Extents: extents, ledger: l, withdrawn: map[string][]copyOf{}}
	corrected := func(x codec.Extent) bool { return x.Corrections > 0 }
	return live, l.Blocks(ctx, extents, corrected, func(_ int64, postings []event.Event, damage error) error {
		for i := range postings {
			if e := &postings[i]; e.Kind != event.Counted {
				live.Withdraw(e)
			}
		}
		return damage
	})
}

// Withdraw leaves a copy out of what Each gives.
func (v *Live) Withdraw(e *event.Event) {
	v.withdrawn[string(e.ID)] = append(v.withdrawn[string(e.ID)], copyOf{e.Time, e.Revision})
}

func (v *Live) counts(e *event.Event) bool {
	return e.Kind == event.Counted && !slices.Contains(v.withdrawn[string(e.ID)], copyOf{e.Time, e.Revision})
}

// Each calls visit with the counted events of each wanted block, which may reach
// outside the span. They are valid only during the call, which must not use the
// transaction.
func (v *Live) Each(ctx context.Context, wanted func(codec.Extent) bool, visit func([]event.Event) error) error {
	return v.ledger.Blocks(ctx, v.Extents, wanted, func(_ int64, postings []event.Event, damage error) error {
		if damage != nil {
			return damage
		}
		return visit(v.counted(postings))
	})
}

func (v *Live) counted(postings []event.Event) []event.Event {
	if len(v.withdrawn) == 0 {
		return postings
	}
	return slices.DeleteFunc(postings, func(e event.Event) bool { return !v.counts(&e) })
}

// Decoders are a megabyte each, which a short read would spend most of its time clearing.
var decoders = sync.Pool{New: func() any { return new(codec.BlockReader) }}

// InParallel is Each on two goroutines, in no order. Each has a visitor of its own.
func (v *Live) InParallel(ctx context.Context, wanted func(codec.Extent) bool, newVisitor func() func([]event.Event) error) error {
	blocks := make(chan heldBlock, 8)
	// The transaction must outlive a visitor's failure, so it does not get this context.
	readers, failed := errgroup.WithContext(ctx)
	for range 2 {
		readers.Go(func() error {
			reader, _ := decoders.Get().(*codec.BlockReader)
			defer decoders.Put(reader)
			visit := newVisitor()
			for b := range blocks {
				postings, err := reader.Read(b.data)
				if err != nil {
					return damaged(b.position, err)
				}
				if err := visit(v.counted(postings)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := v.ledger.fetch(ctx, v.Extents, wanted, func(position int64, data []byte) error {
		select {
		case blocks <- heldBlock{position, slices.Clone(data)}:
			return nil
		case <-failed.Done():
			return failed.Err()
		}
	})
	close(blocks)
	return cmp.Or(readers.Wait(), err)
}
