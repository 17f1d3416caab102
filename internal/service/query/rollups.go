package query

import (
	"context"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/sdk/wire"
)

// Page calls visit with one page of buckets, and returns the reply without them.
func (s *Service) Page(ctx context.Context, r Request, visit func(wire.Bucket) error) (wire.Rollups, error) {
	sent, last := 0, cursor{}
	var next string
	reply, err := s.rollups(ctx, r, func(bucket wire.Bucket, place cursor) error {
		if sent == PageBuckets {
			next = last.String()
			return errPageFull
		}
		sent, last = sent+1, place
		return visit(bucket)
	})
	reply.Next = next
	return reply, err
}

// EachBucket calls visit with the buckets of every page, as of one moment, and
// returns the reply without them.
func (s *Service) EachBucket(ctx context.Context, r Request, visit func(wire.Bucket) error) (wire.Rollups, error) {
	sent := 0
	return s.rollups(ctx, r, func(bucket wire.Bucket, _ cursor) error {
		sent++
		if sent > MaxCells {
			return tooMuchWork()
		}
		return visit(bucket)
	})
}

// rollups reads from Redis where that has all the buckets, and otherwise from SQL
// with Redis's unsaved changes on top.
func (s *Service) rollups(ctx context.Context, r Request, visit func(wire.Bucket, cursor) error) (reply wire.Rollups, err error) {
	if state := s.Scripts.Peek(ctx, r.SignCode).State; state != nil && !state.Deleted {
		logic, err := s.Catalog.Logic(ctx, state.Shape)
		if err != nil {
			return reply, err
		}
		p, err := parseRequest(r, logic, s.Catalog.Rules())
		if err != nil {
			return reply, err
		}
		if parts, ok := s.fromRedis(ctx, r.SignCode, p, state); ok {
			a := &assembly{plan: p, source: parts, emit: p.describe(&state.Tally, visit)}
			if a.covering, err = p.cover(ctx, parts); err == nil && len(a.toFold) == 0 {
				err = a.run(ctx)
				return p.reply(r.SignCode, &a.total.cell), err
			}
		}
	}
	queue := s.small
	if len(r.Fields()) > 0 {
		queue = s.large
	}
	err = s.inSnapshot(ctx, queue, r.SignCode, withHeads, func(v *snapshot) error {
		p, err := parseRequest(r, v.logic, s.Catalog.Rules())
		if err != nil {
			return err
		}
		most := MaxFolded
		if p.exact {
			most = MaxExact
		}
		total, _, err := p.answer(ctx, v, most, p.describe(v.tally(), visit))
		if err == nil {
			reply = p.reply(r.SignCode, total)
			reply.Stale = v.stale
		}
		return err
	})
	return reply, err
}

func (p *plan) reply(signCode string, total *stats.Cell) wire.Rollups {
	return wire.Rollups{
		SignCode: signCode, Granularity: p.granularity.String(), Timezone: p.zone.Name(), LogicType: p.logic.LogicType,
		Total: p.logic.Report(total), Estimated: p.replies.Estimates() && total.Valued > 0,
	}
}

// describe returns the emitter that gives visit the buckets as the API shows them.
func (p *plan) describe(tally *series.Tally, visit func(wire.Bucket, cursor) error) emitter {
	var last calendar.Span
	var b wire.Bucket
	return func(bucket calendar.Span, group string, cell *stats.Cell) (err error) {
		if bucket != last {
			start, end := p.cut(bucket, tally)
			last, b.Start, b.End = bucket, p.zone.Time(start.Sec, start.Nanos), p.zone.Time(end.Sec, end.Nanos)
			b.Partial = p.granularity != calendar.All && (start != event.Time{Sec: bucket.Start} || end != event.Time{Sec: bucket.End})
		}
		b.Group, b.Other, b.Stats = nil, group == otherKey, p.logic.Report(cell)
		if !b.Other {
			if b.Group, err = stats.ParseGroup(group); err != nil {
				return err
			}
		}
		return visit(b, cursor{time: event.Time{Sec: bucket.Start}, key: group})
	}
}

// cut returns the part of a bucket that is in the range. Where both are open, it
// ends with the hour of the series' first or last event.
func (p *plan) cut(bucket calendar.Span, tally *series.Tally) (start, end event.Time) {
	start, end = event.Time{Sec: bucket.Start}, event.Time{Sec: bucket.End}
	if start.Compare(p.from) < 0 {
		start = p.from
	}
	if end.Compare(p.to) > 0 {
		end = p.to
	}
	if start == earliest {
		start.Sec = p.zone.Bucket(calendar.Hour, p.logic.Shifted(tally.First).Sec).Start
	}
	if end == latest {
		end.Sec = p.zone.Bucket(calendar.Hour, p.logic.Shifted(tally.Last).Sec).End
	}
	return start, end
}
