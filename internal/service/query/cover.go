package query

import (
	"context"
	"math"
	"slices"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/totals"
)

// piece is the stored buckets of one granularity in a span.
type piece struct {
	granularity calendar.Granularity
	span        calendar.Span
}

// covering is a range as the largest stored buckets that fit the reply, in order of time,
// and the hours that none can answer for. A piece may span some of those.
type covering struct {
	pieces []piece
	toFold ledger.Spans
}

func (p *plan) cover(ctx context.Context, from source) (c covering, err error) {
	longest, _ := p.granularity.Within()
	_, oneHash := from.(cached)
	if oneHash {
		longest = p.stored
	}
	switch {
	case p.span.Start >= p.span.End:
	case p.unstored != "":
		c.toFold.Add(p.span)
	case p.native:
		c.pieces = []piece{{p.stored, p.span}}
	case p.nested && !oneHash:
		c = p.trim(longest)
	default:
		err = p.refine(ctx, from, &c, longest, p.span)
	}
	return c, err
}

// trim covers a range in which only the ends can cut a stored bucket.
func (p *plan) trim(longest calendar.Granularity) (c covering) {
	whole := p.span
	if p.from != (event.Time{Sec: whole.Start}) {
		first := p.logic.Zone.Bucket(calendar.Hour, whole.Start)
		c.toFold.Add(first)
		whole.Start = first.End
	}
	if p.to != (event.Time{Sec: whole.End}) {
		last := p.logic.Zone.Bucket(calendar.Hour, whole.End-1)
		c.toFold.Add(last)
		whole.End = last.Start
	}
	c.pieces = p.coarsest(longest, whole)
	return c
}

// refine covers a span. It goes by the series' own buckets, so that time with no events costs nothing.
func (p *plan) refine(ctx context.Context, from source, c *covering, g calendar.Granularity, span calendar.Span) error {
	// A run is buckets in a row that all fit, or of which none does. One fits if it lies
	// within the range, and within one bucket of the reply.
	type run struct {
		calendar.Span
		fits bool
	}
	var runs []run
	reply := calendar.Span{End: math.MinInt64}
	asked := span
	if asked.Start > calendar.Always.Start {
		asked.Start = p.logic.Zone.Bucket(g, span.Start).Start
	}
	err := from.each(ctx, g, asked, false, func(own totals.Part) error {
		bucket := p.logic.Span(own.Key)
		if bucket.Start >= reply.End {
			reply = p.zone.Bucket(p.granularity, bucket.Start)
		}
		fits := p.from.Compare(event.Time{Sec: bucket.Start}) <= 0 && bucket.End <= min(p.to.Sec, reply.End)
		if g == calendar.Hour && !fits {
			c.toFold.Add(bucket)
		} else if last := len(runs) - 1; last >= 0 && runs[last].fits == fits {
			runs[last].End = bucket.End
		} else {
			runs = append(runs, run{bucket, fits})
		}
		return nil
	})
	for i := 0; i < len(runs) && err == nil; i++ {
		if runs[i].fits {
			c.pieces = append(c.pieces, piece{g, runs[i].Span})
		} else {
			err = p.refine(ctx, from, c, g-1, calendar.Span{Start: max(runs[i].Start, span.Start), End: min(runs[i].End, span.End)})
		}
	}
	return err
}

// coarsest returns a span of whole hours as the fewest stored buckets: whole months,
// and the days and hours at its edges.
func (p *plan) coarsest(g calendar.Granularity, span calendar.Span) []piece {
	if span.Start >= span.End {
		return nil
	}
	if g == calendar.Hour {
		return []piece{{g, span}}
	}
	inner := span
	if span.Start > calendar.Always.Start {
		inner.Start = p.logic.Zone.Bucket(g, span.Start-1).End
	}
	if span.End < calendar.Always.End {
		inner.End = p.logic.Zone.Bucket(g, span.End).Start
	}
	if inner.Start >= inner.End {
		return p.coarsest(g-1, span)
	}
	return slices.Concat(p.coarsest(g-1, calendar.Span{Start: span.Start, End: inner.Start}), []piece{{g, inner}}, p.coarsest(g-1, calendar.Span{Start: inner.End, End: span.End}))
}
