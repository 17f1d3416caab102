package query

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/core/transform"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/sdk/wire"
)

const (
	defaultEventPage = 100
	previewEvents    = 10
	// maxPageBytes ends a page of very wide events early.
	maxPageBytes = 32 << 20
)

// EventRequest is a query for events, as its parameters were written.
type EventRequest struct {
	SignCode                       string
	MessageIDs, Filter             []string
	From, To, Order, Limit, Cursor string
}

// selection picks events by the time of their bucket, and by their fields.
type selection struct {
	logic    *stats.Logic
	from, to event.Time
	passes   func(*event.Event) bool
}

func newSelection(r EventRequest, logic *stats.Logic) (s *selection, err error) {
	s = &selection{logic: logic}
	if s.from, s.to, err = ParseRange(r.From, r.To, logic.Zone); err != nil {
		return nil, err
	}
	filter, err := parseFilter(r.Filter)
	s.passes = filter.on(logic)
	return s, err
}

func (s *selection) live(ctx context.Context, v *snapshot) (*ledger.Live, error) {
	return ledger.In(v.tx, v.signCode).Live(ctx, s.logic.Stamped(calendar.Span{Start: s.from.Sec, End: s.to.Sec + 1}))
}

func (s *selection) has(e *event.Event) bool {
	at := s.logic.Shifted(e.Time)
	return at.Compare(s.from) >= 0 && at.Compare(s.to) < 0 && s.passes(e)
}

// eachCopy visits the copies of each id, newest first.
func eachCopy(ctx context.Context, v *snapshot, messageIDs []string, visit func(ledger.Copy) error) error {
	sought := make([][]byte, len(messageIDs))
	for i, id := range messageIDs {
		sought[i] = []byte(id)
	}
	histories, err := ledger.In(v.tx, v.signCode).Find(ctx, &v.row.Tally, sought, nil)
	if err != nil {
		return err
	}
	for _, id := range messageIDs {
		history := histories[id]
		delete(histories, id)
		if history == nil {
			continue
		}
		if history.Damage != nil {
			return history.Damage
		}
		for _, c := range slices.Backward(history.Copies) {
			if err := visit(c); err != nil {
				return err
			}
		}
	}
	return nil
}

// Copies returns every copy of some ids that the ledger has, newest first.
func (s *Service) Copies(ctx context.Context, signCode string, messageIDs []string) (events []wire.Event, stale bool, err error) {
	events = []wire.Event{}
	err = s.inSnapshot(ctx, s.small, signCode, allSaved, func(v *snapshot) error {
		sampler := v.logic.NewSampler()
		stale = v.stale
		return eachCopy(ctx, v, messageIDs, func(c ledger.Copy) error {
			events = append(events, v.describe(sampler, c))
			return nil
		})
	})
	return events, stale, err
}

// Events returns the copies of some ids, or a page of counted events by time.
func (s *Service) Events(ctx context.Context, r EventRequest) (list wire.EventList, err error) {
	if len(r.MessageIDs) > 0 {
		list.Events, list.Stale, err = s.Copies(ctx, r.SignCode, r.MessageIDs)
		return list, err
	}
	list.Events = []wire.Event{}
	err = s.inSnapshot(ctx, s.large, r.SignCode, allSaved, func(v *snapshot) error {
		events, more, err := page(ctx, v, r)
		sampler := v.logic.NewSampler()
		for _, e := range events {
			list.Events = append(list.Events, v.describe(sampler, ledger.Copy{Event: e}))
		}
		list.Stale = v.stale
		if more {
			last := events[len(events)-1]
			list.Next = cursor{time: last.Time, key: string(last.ID)}.String()
		}
		return err
	})
	return list, err
}

// page keeps the first events in order of time and id. It reads the blocks in the
// order that they can begin, and skips those that begin after the page is full.
func page(ctx context.Context, v *snapshot, r EventRequest) (events []*event.Event, more bool, err error) {
	picked, err := newSelection(r, v.logic)
	if err != nil {
		return nil, false, err
	}
	limit, err := ParseLimit("limit", r.Limit, defaultEventPage, MaxPage)
	if err != nil {
		return nil, false, err
	}
	after, err := parseCursor(r.Cursor)
	if err != nil {
		return nil, false, err
	}
	direction, known := map[string]int{"": 1, "asc": 1, "desc": -1}[r.Order]
	if !known {
		return nil, false, fault.Field("order", "%.40q is not asc or desc", r.Order)
	}
	live, err := picked.live(ctx, v)
	if err != nil {
		return nil, false, err
	}
	order := func(a, b *event.Event) int {
		return direction * cmp.Or(a.Time.Compare(b.Time), bytes.Compare(a.ID, b.ID))
	}
	// ends returns a block's first and last second, negated when reading backward.
	ends := func(x codec.Extent) (int64, int64) {
		a, b := int64(direction)*x.MinTime, int64(direction)*x.MaxTime
		return min(a, b), max(a, b)
	}
	blocks := live.Extents
	slices.SortFunc(blocks, func(a, b codec.Extent) int { x, _ := ends(a); y, _ := ends(b); return cmp.Compare(x, y) })
	start := &event.Event{Time: after.time, ID: []byte(after.key)}
	for i, x := range blocks {
		first, last := ends(x)
		if more && first > int64(direction)*events[len(events)-1].Time.Sec {
			break
		}
		if after.set && last < int64(direction)*after.time.Sec {
			continue
		}
		live.Extents = blocks[i : i+1]
		err := live.Each(ctx, nil, func(postings []event.Event) error {
			kept := len(events)
			for i := range postings {
				if e := &postings[i]; (!after.set || order(e, start) > 0) && (!more || order(e, events[kept-1]) < 0) && picked.has(e) {
					events = append(events, ledger.Keep(e))
				}
			}
			slices.SortFunc(events, order)
			if fit := fitting(events, limit); fit < len(events) {
				events, more = events[:fit], true
			}
			return nil
		})
		if err != nil {
			return nil, false, err
		}
	}
	return events, more, nil
}

func fitting(events []*event.Event, limit int) int {
	size := 0
	for i, e := range events {
		size += len(e.Fields)
		if i == limit || size > maxPageBytes {
			return i
		}
	}
	return len(events)
}

func (v *snapshot) describe(sampler *stats.Sampler, c ledger.Copy) wire.Event {
	zone, arrival := v.logic.Zone, event.TimeOfMillis(c.Arrival)
	described := wire.Event{
		MessageID: string(c.ID), SignCode: v.signCode, Revision: c.Revision, Fields: c.Fields, State: "counted",
		Timestamp: zone.Time(c.Time.Sec, c.Time.Nanos), ArrivedAt: zone.Time(arrival.Sec, arrival.Nanos),
	}
	switch c.ValueKind {
	case event.Number:
		described.Value = new(c.Value.String())
	case event.Text:
		described.Value = new(string(c.Text))
	case event.NoValue:
	}
	var sample stats.Sample
	switch {
	case c.Withdrawal == nil:
		if sampler.Sample(c.Event, &sample) == nil && sample.HasValue {
			described.Counted = new(sample.Value.String())
		}
	case c.Withdrawal.Kind == event.Voided:
		described.State, described.VoidReason = "voided", string(c.Withdrawal.Text)
	default:
		described.State = "revised"
	}
	return described
}

// Preview shows what a transform makes of a series' newest events.
func (s *Service) Preview(ctx context.Context, signCode, expression string) (wire.Preview, error) {
	preview := wire.Preview{Events: []wire.PreviewRow{}}
	program, err := transform.Compile(cmp.Or(expression, "value"))
	if err != nil {
		return preview, fault.AsField("transferFunction", err)
	}
	err = s.inSnapshot(ctx, s.small, signCode, allSaved, func(v *snapshot) error {
		events, _, err := page(ctx, v, EventRequest{Order: "desc", Limit: strconv.Itoa(previewEvents)})
		sampler := v.logic.NewSampler()
		for _, e := range events {
			row := wire.PreviewRow{Event: v.describe(sampler, ledger.Copy{Event: e})}
			if result, err := program.Eval(e); err != nil {
				row.Error = err.Error()
			} else {
				row.Result = result.String()
			}
			preview.Events = append(preview.Events, row)
		}
		return err
	})
	return preview, err
}
