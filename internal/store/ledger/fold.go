package ledger

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sums"
)

// A fold takes whole months, about so many postings at a time, which bounds its scratch file.
const stretchPostings = 8 << 20

// Fold computes rollups from the ledger, in one pass and in bounded memory.
type Fold struct {
	Logic *stats.Logic
	// Span starts and ends on months. An increase series is read from its start all the same.
	Span calendar.Span
	// GroupMonths leaves out the hours and days of groups.
	GroupMonths bool
	// Progress, if set, is told of the events read so far.
	Progress func(events int64)
	// Emit gets each cell, which is valid only during the call. The series' own cells of
	// one granularity come in order, and so do its groups'.
	Emit func(stats.Key, *stats.Cell) error
}

type folding struct {
	Fold
	// events counts those that have been emitted.
	events int64
	ledger *Ledger
	// hours takes the samples. So does months, where groups need no hours.
	hours, months *sums.Sums
	opened        []*sums.Sums
	meters        stats.Meters

	// mu guards the sums and the counters while blocks are read.
	mu   sync.Mutex
	read int64
}

// Fold runs a fold, and returns the number of its events.
func (l *Ledger) Fold(ctx context.Context, fold Fold) (int64, error) {
	f, logic, span := &folding{Fold: fold, ledger: l, meters: stats.Meters{}}, fold.Logic, fold.Span
	defer func() {
		for _, s := range f.opened {
			s.Close()
		}
	}()
	meter := logic.Kind == stats.Increase
	if meter {
		span.Start = calendar.Always.Start
	}
	if f.GroupMonths && logic.Grouped() && !meter {
		f.months = f.newSums(stats.Grain{Granularity: calendar.Month})
	}
	f.hours = f.newSums(stats.Grain{Ungrouped: f.months != nil, Readings: meter})
	live, err := l.Live(ctx, logic.Stamped(span))
	if err != nil {
		return 0, err
	}
	for _, stretch := range f.stretches(live.Extents, span) {
		stamped := logic.Stamped(stretch)
		wanted := func(x codec.Extent) bool { return x.MaxTime >= stamped.Start && x.MinTime < stamped.End }
		if err := live.InParallel(ctx, wanted, func() func([]event.Event) error { return f.reader(stretch) }); err != nil {
			return 0, err
		}
		if err := f.drain(); err != nil {
			return 0, err
		}
	}
	return f.events, nil
}

func (f *folding) newSums(grain stats.Grain) *sums.Sums {
	s := sums.New(f.Logic, grain, f.ledger.tx.Scratch())
	s.Limit, f.opened = f.ledger.CellsInMemory, append(f.opened, s)
	return s
}

// stretches cuts a span only where blocks end, so events that are scattered in time are read once.
func (f *folding) stretches(extents []codec.Extent, span calendar.Span) (cut []calendar.Span) {
	postings := 0
	for _, x := range slices.SortedFunc(slices.Values(extents), func(a, b codec.Extent) int { return cmp.Compare(a.MaxTime, b.MaxTime) }) {
		if x.MaxTime >= span.Start {
			postings += x.Postings
		}
		if postings < stretchPostings {
			continue
		}
		if end := f.Logic.Zone.Bucket(calendar.Month, x.MaxTime).End; end < span.End {
			cut, span.Start, postings = append(cut, calendar.Span{Start: span.Start, End: end}), end, 0
		}
	}
	return append(cut, span)
}

// reader returns what one goroutine does with a block's events.
func (f *folding) reader(stretch calendar.Span) func([]event.Event) error {
	samples := NewSamples(f.Logic)
	covers := func(sec int64) bool { return stretch.Start <= sec && sec < stretch.End }
	return func(events []event.Event) error {
		picked, err := samples.Of(events, covers)
		if err != nil {
			return err
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.read += int64(len(picked))
		if f.Progress != nil {
			f.Progress(f.read)
		}
		if err := FoldAll(f.hours.Fold, picked); err != nil || f.months == nil {
			return err
		}
		return FoldAll(f.months.Fold, picked)
	}
}

// stage adds up the cells of one bucket after another, and passes the sums on.
type stage struct {
	*folding
	stats.Grain
	sums   *sums.Sums
	bucket calendar.Span
	next   *stage
}

func (f *folding) newStage(grain stats.Grain, next *stage) *stage {
	return &stage{folding: f, Grain: grain, sums: f.newSums(grain), next: next}
}

func (s *stage) add(key stats.Key, cell *stats.Cell) error {
	if key.Start < s.bucket.Start || key.Start >= s.bucket.End {
		if err := s.sums.Drain(s.pass); err != nil {
			return err
		}
		s.bucket = s.Logic.Zone.Bucket(s.Granularity, key.Start)
	}
	key.Granularity, key.Start = s.Granularity, s.bucket.Start
	if s.Ungrouped {
		key.Group = ""
	}
	return s.sums.Add(key, cell)
}

func (s *stage) pass(key stats.Key, cell *stats.Cell) error {
	if s.next != nil {
		if err := s.next.add(key, cell); err != nil {
			return err
		}
	}
	return s.emit(key, cell)
}

func (s *stage) finish() error {
	if err := s.sums.Drain(s.pass); err != nil || s.next == nil {
		return err
	}
	return s.next.finish()
}

// drain emits the hours of a stretch, and the days and months that they add up to.
func (f *folding) drain() error {
	var own, groups *stage
	for _, g := range slices.Backward(stats.Stored[:]) {
		own = f.newStage(stats.Grain{Granularity: g, Ungrouped: true}, own)
		if g == calendar.Month || g == calendar.Day && !f.GroupMonths {
			groups = f.newStage(stats.Grain{Granularity: g}, groups)
		}
	}
	err := f.hours.Drain(func(key stats.Key, leaf *stats.Cell) error {
		if f.Logic.Kind == stats.Increase {
			f.meters.Grow(key.Group, leaf)
		}
		switch {
		case key.Start < f.Span.Start:
			return nil
		case key.Group == "":
			return own.pass(key, leaf)
		}
		if err := cmp.Or(own.add(key, leaf), groups.add(key, leaf)); err != nil || f.GroupMonths {
			return err
		}
		return f.emit(key, leaf)
	})
	if err == nil && f.months != nil {
		err = f.months.Drain(f.emit)
	}
	if err != nil {
		return err
	}
	return cmp.Or(own.finish(), groups.finish())
}

func (f *folding) emit(key stats.Key, cell *stats.Cell) error {
	if key.Granularity == calendar.Month && key.Group == "" {
		f.events += cell.Count
	}
	return f.Emit(key, cell)
}
