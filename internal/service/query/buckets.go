package query

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/scratch"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/internal/store/sums"
	"github.com/rollupd/rollupd/internal/store/totals"
	"github.com/rollupd/rollupd/sdk/wire"
)

// emitter takes a bucket of the reply, and the key that orders it among those
// with the same start.
type emitter func(bucket wire.Bucket, key string) error

// assembly turns stored buckets into the buckets of one reply.
type assembly struct {
	*plan
	from       source
	scratch    scratch.Dir
	emit       emitter
	projection *stats.Projection
	// shown has the groups of the reply in order, where the whole range decides them.
	shown []string

	// bucket is the one in hand, and unfilled the shown groups that it has not had yet.
	bucket     calendar.Span
	start, end time.Time
	unfilled   []string
	// next is where the next bucket starts, for fill.
	next int64
}

func (p *plan) answer(ctx context.Context, signCode string, from source, dir scratch.Dir, emit emitter) (wire.Rollups, error) {
	reply := wire.Rollups{SignCode: signCode, Granularity: p.granularity.String(), Timezone: p.zone.Name(), LogicType: p.logic.LogicType}
	a := &assembly{plan: p, from: from, scratch: dir, emit: emit, projection: p.logic.Project(p.groupBy)}
	if err := a.checkEnds(); err != nil {
		return reply, err
	}
	total, err := a.survey(ctx)
	if err != nil {
		return reply, err
	}
	reply.Total = p.logic.Report(total)
	if err := a.buckets(ctx); err != nil && !errors.Is(err, errPageFull) {
		return reply, err
	}
	return reply, nil
}

// checkEnds refuses a zone that does not fit the stored hours at the ends of the
// range, or now for an open one, whether or not there are events.
func (a *assembly) checkEnds() error {
	probes := slices.DeleteFunc([]int64{a.span.Start, a.span.End}, func(sec int64) bool { return sec == sqlstore.Always.Start || sec == sqlstore.Always.End })
	if len(probes) == 0 {
		probes = []int64{time.Now().Unix()}
	}
	for _, sec := range probes {
		if err := a.checkFit(a.zone.Bucket(a.granularity, sec).Start); err != nil {
			return err
		}
	}
	return nil
}

func (a *assembly) checkFit(edge int64) error {
	if a.zone == a.logic.Zone || a.logic.Zone.Bucket(calendar.Hour, edge).Start == edge {
		return nil
	}
	return fault.Field("timezone", "a bucket of %s starts at %s, inside an hour of the series' zone, %s, and hours cannot be split; rebuild the series in that zone",
		a.zone.Name(), a.zone.Time(edge, 0).Format(time.RFC3339), a.logic.Timezone)
}

// piece is the stored buckets of one granularity in a span.
type piece struct {
	granularity calendar.Granularity
	span        calendar.Span
}

// cover returns a span as the fewest stored buckets: whole months, and the days and
// hours at its edges.
func (a *assembly) cover(g calendar.Granularity, span calendar.Span) []piece {
	if span.Start >= span.End {
		return nil
	}
	if _, oneHash := a.from.(cached); oneHash || g == a.stored {
		return []piece{{a.stored, span}}
	}
	inner := span
	if span.Start > sqlstore.Always.Start {
		inner.Start = a.logic.Zone.Bucket(g, span.Start-1).End
	}
	if span.End < sqlstore.Always.End {
		inner.End = a.logic.Zone.Bucket(g, span.End).Start
	}
	if inner.Start >= inner.End {
		return a.cover(g-1, span)
	}
	return slices.Concat(a.cover(g-1, calendar.Span{Start: span.Start, End: inner.Start}), []piece{{g, inner}}, a.cover(g-1, calendar.Span{Start: inner.End, End: span.End}))
}

func (a *assembly) eachIn(ctx context.Context, pieces []piece, grouped bool, visit func(totals.Part) error) error {
	for _, p := range pieces {
		if err := a.from.each(ctx, p.granularity, p.span, grouped, visit); err != nil {
			return err
		}
	}
	return nil
}

// newGrouping returns a grouping, for parts of one stored bucket or of several.
func (a *assembly) newGrouping(oneBucket bool, pass func(string, *stats.Cell) error) *grouping {
	g := &grouping{from: a.from, pass: pass}
	if len(a.groupBy) > 0 && (!oneBucket || !a.projection.KeepsOrder()) {
		g.unordered = sums.New(a.logic, stats.Grain{}, a.scratch)
	} else {
		g.alone = oneBucket && (!a.needsGroups() || len(a.groupBy) == len(a.logic.GroupBy))
	}
	return g
}

// survey returns the total of the whole range, and picks the groups to show
// where that depends on the whole range.
func (a *assembly) survey(ctx context.Context) (*stats.Cell, error) {
	var total sum
	pieces, picks := a.cover(calendar.Month, a.span), len(a.groupBy) > 0 && (a.top > 0 || a.fill)
	if a.filter.Free() {
		err := a.eachIn(ctx, pieces, false, func(p totals.Part) error { return total.add(ctx, a.from, p) })
		if err != nil || !picks {
			return &total.cell, err
		}
	}
	ranks := ranking{places: a.top}
	oneBucket := len(pieces) == 1 && a.logic.Zone.Bucket(pieces[0].granularity, a.span.Start) == a.span
	sizes := a.newGrouping(oneBucket, func(group string, cell *stats.Cell) error {
		ranks.add(a.logic, group, cell)
		return nil
	})
	defer sizes.close()
	err := a.eachIn(ctx, pieces, true, func(p totals.Part) (err error) {
		if !a.filter.Free() {
			err = total.add(ctx, a.from, p)
		}
		if picks && err == nil {
			err = sizes.add(ctx, a.projection.Of(p.Group), p)
		}
		return err
	})
	if err == nil {
		err = sizes.drain()
	}
	a.shown = ranks.shown()
	return &total.cell, err
}

func (a *assembly) buckets(ctx context.Context) error {
	span := a.span
	span.Start = max(span.Start, a.after.time.Sec)
	a.next, a.bucket = span.Start, calendar.Span{End: sqlstore.Always.Start}
	if len(a.groupBy) == 0 {
		a.shown = []string{""}
	}
	hasOther := slices.Contains(a.shown, otherKey)
	groups := a.newGrouping(a.granularity == a.stored && a.zone == a.logic.Zone && !hasOther, a.write)
	defer groups.close()
	endBucket := func() error {
		if err := groups.drain(); err != nil {
			return err
		}
		return a.fillGroups(len(a.unfilled))
	}
	err := a.from.each(ctx, a.stored, span, a.needsGroups(), func(p totals.Part) error {
		if p.Start >= a.bucket.End {
			if err := endBucket(); err != nil {
				return err
			}
			if err := a.open(p.Start); err != nil {
				return err
			}
		}
		group := a.projection.Of(p.Group)
		if hasOther {
			if _, shown := slices.BinarySearch(a.shown, group); !shown {
				group = otherKey
			}
		}
		if a.sent(group) {
			return nil
		}
		return groups.add(ctx, group, p)
	})
	if err == nil {
		err = endBucket()
	}
	if err != nil || span.End == sqlstore.Always.End {
		return err
	}
	return a.fillTo(span.End)
}

// sent says whether an earlier page had a group of the bucket in hand.
func (a *assembly) sent(group string) bool {
	return a.after.set && a.bucket.Start == a.after.time.Sec && group <= a.after.key
}

// open starts the bucket that holds sec.
func (a *assembly) open(sec int64) error {
	bucket := a.zone.Bucket(a.granularity, sec)
	if err := cmp.Or(a.checkFit(bucket.Start), a.checkFit(bucket.End)); err != nil {
		return err
	}
	err := a.fillTo(bucket.Start)
	a.take(bucket)
	return err
}

func (a *assembly) take(bucket calendar.Span) {
	a.bucket, a.next, a.start, a.end = bucket, bucket.End, a.zone.Time(bucket.Start, 0), a.zone.Time(bucket.End, 0)
	if a.fill {
		a.unfilled = a.shown
	}
}

// fillTo emits the empty buckets before end. A range with no start is filled from
// its first event.
func (a *assembly) fillTo(end int64) error {
	for a.fill && len(a.shown) > 0 && a.next > sqlstore.Always.Start && a.next < end {
		a.take(a.zone.Bucket(a.granularity, a.next))
		if err := a.fillGroups(len(a.unfilled)); err != nil {
			return err
		}
	}
	return nil
}

// fillGroups emits the next n of the unfilled groups, with no events.
func (a *assembly) fillGroups(n int) error {
	empty := a.unfilled[:n]
	a.unfilled = a.unfilled[n:]
	for _, group := range empty {
		if a.sent(group) {
			continue
		}
		if err := a.send(group, new(stats.Cell)); err != nil {
			return err
		}
	}
	return nil
}

func (a *assembly) write(group string, cell *stats.Cell) error {
	if at, found := slices.BinarySearch(a.unfilled, group); found {
		if err := a.fillGroups(at); err != nil {
			return err
		}
		a.unfilled = a.unfilled[1:]
	}
	return a.send(group, cell)
}

func (a *assembly) send(group string, cell *stats.Cell) (err error) {
	bucket := wire.Bucket{Start: a.start, End: a.end, Other: group == otherKey, Stats: a.logic.Report(cell)}
	if !bucket.Other {
		if bucket.Group, err = stats.ParseGroup(group); err != nil {
			return err
		}
	}
	return a.emit(bucket, group)
}
