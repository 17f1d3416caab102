package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/pull"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/internal/store/sums"
	"github.com/rollupd/rollupd/internal/store/totals"
)

// A fold of more events than this is a large read.
const smallFold = 200_000

// folding adds up the ledger's events of some hours, by the buckets and groups of a reply.
type folding struct {
	*plan
	hours ledger.Spans

	// mu guards the rest while blocks are read.
	mu  sync.Mutex
	out *sums.Sums
	// readings takes every meter's, in an increase series. Those of the reply are tagged.
	readings *sums.Sums
	// leftOut counts the events that a foreign logic cannot.
	leftOut int64
}

func (p *plan) newFolding(v *snapshot, hours ledger.Spans) *folding {
	f := &folding{plan: p, hours: hours, out: sums.New(p.replies, stats.Grain{Granularity: p.granularity}, v.tx.Scratch())}
	if p.logic.Kind == stats.Increase {
		f.readings = sums.New(p.logic, stats.Grain{Readings: true}, v.tx.Scratch())
		if p.ledgerOnly {
			f.hours = ledger.Spans{{Start: calendar.Always.Start, End: p.span.End}}
		}
	}
	return f
}

func (f *folding) close() {
	f.out.Close()
	if f.readings != nil {
		f.readings.Close()
	}
}

// run reads the ledger, unless that is more than so many events.
func (f *folding) run(ctx context.Context, v *snapshot, most int) error {
	l, err := v.ledger(ctx, f.hours, f.foreign)
	if err != nil {
		return err
	}
	var stamped ledger.Spans
	for _, span := range f.hours {
		if f.readings == nil {
			span = calendar.Span{Start: max(span.Start, f.from.Sec), End: min(span.End, f.to.Sec+1)}
		}
		if f.foreign {
			const widestOffsets = 2 * 24 * 3600
			span = calendar.Span{Start: span.Start - widestOffsets, End: span.End + widestOffsets}
		}
		stamped.Add(f.logic.Stamped(span))
	}
	extents, err := l.Overlapping(ctx, stamped)
	if err != nil {
		return err
	}
	events := 0
	for _, x := range extents {
		events += x.Postings
	}
	switch {
	case events > most:
		return fault.New(fault.Invalid, "this query would read %d events one by one, and the limit is %d; narrow from and to, or %s", events, most,
			cmp.Or(f.unstored, "start the range and its buckets on whole hours of the series' zone"))
	case events > smallFold && !v.large:
		return errNeedLarge
	}
	live, err := l.LiveIn(ctx, extents)
	if err != nil {
		return err
	}
	if err := live.InParallel(ctx, nil, f.newReader); err != nil || f.readings == nil {
		return err
	}
	return f.splitReadings(ctx, v)
}

// newReader returns what one goroutine does with a block's events.
func (f *folding) newReader() func([]event.Event) error {
	r := &eventReader{folding: f, passes: f.condition.on(f.logic), sampler: f.logic.NewSampler(), grouper: f.replies.NewSampler()}
	if f.readings == nil {
		r.sampler = f.logic.Recut(nil, f.logic.Zone, false).NewSampler()
	}
	return r.read
}

type eventReader struct {
	*folding
	passes func(*event.Event) bool
	// sampler finds no groups but a meter's, and grouper those of the reply.
	sampler, grouper *stats.Sampler
	store            [512]stats.Sample
	picked           []*stats.Sample
}

func (r *eventReader) read(events []event.Event) error {
	var leftOut int64
	for i := range events {
		e := &events[i]
		var unreadable error
		if r.foreign {
			unreadable = e.Relocate(r.logic.Zone)
		}
		at := r.logic.Shifted(e.Time)
		if !r.hours.Has(at.Sec) {
			continue
		}
		wanted := at.Compare(r.from) >= 0 && at.Compare(r.to) < 0 && r.passes(e)
		if !wanted && r.readings == nil {
			continue
		}
		s := &r.store[len(r.picked)]
		switch err := cmp.Or(unreadable, r.sampler.Sample(e, s)); {
		case err == nil:
		case !r.foreign:
			return &ledger.EventError{MessageID: string(e.ID), Cause: err}
		default:
			if wanted {
				leftOut++
			}
			continue
		}
		if err := r.pick(s, wanted); err != nil {
			return err
		}
	}
	return r.flush(leftOut)
}

// A tag is a group of the reply after this, since that group may be "".
const tagMark = "+"

func (r *eventReader) pick(s *stats.Sample, wanted bool) (err error) {
	var group string
	if wanted && len(r.groupBy) > 0 {
		if group, err = r.grouper.Group(s.Event); err != nil {
			return fmt.Errorf("event %.80q: %w", s.ID, err)
		}
	}
	if r.readings == nil {
		s.Group = group
	} else if wanted {
		s.Tag = tagMark + group
	}
	r.picked = append(r.picked, s)
	if len(r.picked) < len(r.store) {
		return nil
	}
	return r.flush(0)
}

func (r *eventReader) flush(leftOut int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	picked := r.picked
	r.picked, r.leftOut = r.picked[:0], r.leftOut+leftOut
	return ledger.FoldAll(cmp.Or(r.readings, r.out).Fold, picked)
}

// splitReadings gives each reading its rise. The rise to a meter's first of an hour
// follows from that hour's stored growth, so no earlier one is read.
func (f *folding) splitReadings(ctx context.Context, v *snapshot) error {
	var meters stats.Meters
	var stored pull.Cursor[totals.Part]
	defer stored.Stop()
	if f.ledgerOnly {
		meters = stats.Meters{}
	} else {
		share := v.totals.Of(nil)
		if f.logic.Grouped() {
			share = v.totals.Of(f.filter)
		}
		stored.Start(func(visit func(totals.Part) error) (err error) {
			for i := 0; i < len(f.hours) && err == nil; i++ {
				err = share.Each(ctx, calendar.Hour, f.hours[i], visit)
			}
			return err
		})
	}
	return f.readings.Drain(func(key stats.Key, leaf *stats.Cell) error {
		if !f.filter.Has([]byte(key.Group)) {
			return nil
		}
		for stored.More && stored.Item.Compare(key) < 0 {
			stored.Advance()
		}
		if stored.More && stored.Item.Key == key && stored.Item.Cell.Count == leaf.Count {
			leaf.Growth = stored.Item.Cell.Growth
		} else if !f.ledgerOnly {
			return cmp.Or(stored.Err, sqlstore.Damaged(f.logic, key, errors.New("it differs from the ledger")))
		}
		return meters.Split(key.Group, leaf, func(tag string, reading *stats.Cell) error {
			start := f.zone.Bucket(f.granularity, reading.First.Time.Sec).Start
			return f.out.Add(stats.Key{Granularity: f.granularity, Start: start, Group: tag[len(tagMark):]}, reading)
		})
	})
}

// ledger returns the series' ledger, with its unsaved postings if any are in some hours.
// With anywhere, any may be.
func (v *snapshot) ledger(ctx context.Context, hours ledger.Spans, anywhere bool) (*ledger.Ledger, error) {
	l := ledger.In(v.tx, v.signCode)
	if len(v.heads) == 0 {
		return l, nil
	}
	if len(v.bodies) == 0 {
		patch, err := v.totals.OwnPatch(ctx)
		if err != nil {
			return nil, err
		}
		for key := range patch.Cells {
			if anywhere || key.Granularity == calendar.Hour && hours.Has(key.Start) {
				return nil, errNeedBodies
			}
		}
		return l, nil
	}
	var writer codec.BlockWriter
	writer.Reset(v.row.Tally.Postings)
	for _, body := range v.bodies {
		if _, err := writer.AddBody(body); err != nil {
			return nil, err
		}
	}
	l.Unsaved = writer.Blocks()
	return l, nil
}
