package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// windowCells bounds a fold's memory to about 100 MB: a window of time ends
// where its leaves would pass this. A reading or a member weighs less.
const (
	windowCells     = 150_000
	readingsPerCell = 8
	membersPerCell  = 16
)

// Window is a part of a fold's result.
type Window struct {
	// Cells has every bucket that starts within its granularity's span.
	Cells stats.Cells
	Spans [len(stats.Stored)]calendar.Span
}

// EventError is an event of the ledger that a logic cannot count.
type EventError struct {
	MessageID string
	Cause     error
}

func (e *EventError) Error() string { return fmt.Sprintf("event %q: %s", e.MessageID, e.Cause) }

// Samples evaluates blocks of ledger events, and uses its memory again for each.
type Samples struct {
	sampler *stats.Sampler
	store   []stats.Sample
	picked  []*stats.Sample
	logic   *stats.Logic
}

// NewSamples returns an evaluator for a logic.
func NewSamples(logic *stats.Logic) *Samples {
	return &Samples{logic: logic, sampler: logic.NewSampler()}
}

// Of returns the samples of the events whose shifted time is wanted.
func (s *Samples) Of(events []event.Event, wanted func(sec int64) bool) ([]*stats.Sample, error) {
	s.store, s.picked = slices.Grow(s.store[:0], len(events))[:len(events)], s.picked[:0]
	for i := range events {
		if e := &events[i]; wanted(s.logic.Shifted(e.Time).Sec) {
			if err := s.sampler.Sample(e, &s.store[i]); err != nil {
				return nil, &EventError{string(e.ID), err}
			}
			s.picked = append(s.picked, &s.store[i])
		}
	}
	return s.picked, nil
}

// FoldAll folds samples that have been counted before, so that none may fail.
func FoldAll(folder *stats.Folder, samples []*stats.Sample) error {
	failed, err := folder.Add(samples)
	for s, cause := range failed {
		return &EventError{string(s.ID), cause}
	}
	return err
}

// Fold computes the rollups of a span that starts and ends on months, and
// returns the number of events. It calls emit for one window after another, and
// progress after each block. An increase series is folded from its start.
func (l *Ledger) Fold(ctx context.Context, logic *stats.Logic, span calendar.Span, progress func(events int64), emit func(Window) error) (int64, error) {
	return l.fold(ctx, &fold{logic: logic, progress: progress}, span, emit)
}

// Refold is Fold under a logic that is not the series' own. Times with no offset
// are read in its zone, and the events that it cannot count are left out and counted.
func (l *Ledger) Refold(ctx context.Context, logic *stats.Logic, span calendar.Span, emit func(Window) error) (uncountable int64, err error) {
	f := &fold{logic: logic, leftOut: map[string]bool{}}
	_, err = l.fold(ctx, f, span, emit)
	return int64(len(f.leftOut)), err
}

func (l *Ledger) fold(ctx context.Context, f *fold, span calendar.Span, emit func(Window) error) (_ int64, err error) {
	logic := f.logic
	if logic.Kind == stats.Increase {
		span.Start = sqlstore.Always.Start
	}
	if f.live, err = l.Live(ctx, f.stamped(span), nil); err != nil {
		return 0, err
	}
	f.maxCells, f.samples, f.latest = l.WindowCells, NewSamples(logic), map[string]stats.Reading{}
	window := Window{}
	for g := range window.Spans {
		window.Spans[g].End = span.Start
	}
	var unfinished stats.Cells
	for f.span.End = span.Start; f.span.End < span.End; {
		f.span = calendar.Span{Start: f.span.End, End: span.End}
		if window.Cells, err = f.window(ctx); err != nil {
			return 0, err
		}
		for key, cell := range unfinished {
			if err := window.Cells.At(key).Merge(cell); err != nil {
				return 0, err
			}
		}
		for _, g := range stats.Stored {
			window.Spans[g] = calendar.Span{Start: window.Spans[g].End, End: span.End}
			if f.span.End < span.End {
				window.Spans[g].End = logic.Zone.Bucket(g, f.span.End).Start
			}
		}
		unfinished = stats.Cells{}
		for key, cell := range window.Cells {
			if key.Start >= window.Spans[key.Granularity].End {
				unfinished[key] = cell
				delete(window.Cells, key)
			}
		}
		if err := emit(window); err != nil {
			return 0, err
		}
	}
	return f.events, nil
}

type fold struct {
	maxCells int
	logic    *stats.Logic
	live     *Live
	samples  *Samples
	progress func(int64)
	events   int64
	// leftOut has the ids that Refold could not count. It is nil in Fold.
	leftOut map[string]bool
	// latest has each group's last reading before the window.
	latest map[string]stats.Reading

	span     calendar.Span
	folder   *stats.Folder
	readings map[string][]stats.Reading
	// unweighed counts the events since the window was last weighed.
	unweighed int
}

// stamped returns the stored timestamps that may count toward a span.
func (f *fold) stamped(span calendar.Span) calendar.Span {
	const widestOffsets = 2 * 24 * 3600
	if f.leftOut != nil {
		span = calendar.Span{Start: span.Start - widestOffsets, End: span.End + widestOffsets}
	}
	return f.logic.Stamped(span)
}

func (f *fold) covers(sec int64) bool { return f.span.Start <= sec && sec < f.span.End }

// countable returns the events that a logic which is not the series' own can count.
func (f *fold) countable(events []event.Event) []event.Event {
	kept := events[:0]
	for _, e := range events {
		err := e.Relocate(f.logic.Zone)
		if !f.covers(f.logic.Shifted(e.Time).Sec) {
			continue
		}
		if err == nil && f.samples.sampler.Sample(&e, new(stats.Sample)) == nil {
			kept = append(kept, e)
		} else {
			f.leftOut[string(e.ID)] = true
		}
	}
	return kept
}

// window folds from span.Start, and moves span.End back as far as memory needs.
func (f *fold) window(ctx context.Context) (stats.Cells, error) {
	f.folder, f.readings = f.logic.NewFolder(), map[string][]stats.Reading{}
	wanted := func(x codec.Extent) bool {
		stamped := f.stamped(f.span)
		return x.MaxTime >= stamped.Start && x.MinTime < stamped.End
	}
	if err := f.live.Each(ctx, wanted, f.add); err != nil {
		return nil, err
	}
	leaves := f.folder.Leaves
	for group, readings := range f.readings {
		if before, found := f.latest[group]; found {
			readings = append(readings, before)
		}
		stats.SortReadings(readings)
		if len(readings) > 0 {
			f.logic.AddGrowth(leaves, group, readings, false)
			f.latest[group] = readings[len(readings)-1]
		}
	}
	return leaves, f.logic.Spread(leaves)
}

func (f *fold) add(events []event.Event) error {
	if f.leftOut != nil {
		events = f.countable(events)
	}
	samples, err := f.samples.Of(events, f.covers)
	if err != nil {
		return err
	}
	if err := FoldAll(f.folder, samples); err != nil {
		return err
	}
	if f.logic.Kind == stats.Increase {
		for _, s := range samples {
			f.readings[s.Group] = append(f.readings[s.Group], s.Kept())
		}
	}
	f.events += int64(len(samples))
	f.unweighed += len(samples)
	if f.unweighed >= f.maxCells/2 {
		for f.unweighed = 0; f.shrink(); {
			continue
		}
	}
	if f.progress != nil {
		f.progress(f.events)
	}
	return nil
}

// shrink halves a window that has grown too heavy, and says whether it did. One hour cannot be halved.
func (f *fold) shrink() bool {
	weight, hours := int64(0), map[int64]bool{}
	for key, leaf := range f.folder.Leaves {
		hours[key.Start] = true
		weight += 1 + leaf.Members.Len()/membersPerCell
		if f.logic.Kind == stats.Increase {
			weight += leaf.Count / readingsPerCell
		}
	}
	if weight <= int64(f.maxCells) || len(hours) == 1 {
		return false
	}
	f.span.End = slices.Sorted(maps.Keys(hours))[len(hours)/2]
	for key, leaf := range f.folder.Leaves {
		if key.Start >= f.span.End {
			f.events -= leaf.Count
			delete(f.folder.Leaves, key)
		}
	}
	for group, readings := range f.readings {
		f.readings[group] = slices.DeleteFunc(readings, func(r stats.Reading) bool { return r.Time.Sec >= f.span.End })
	}
	return true
}
