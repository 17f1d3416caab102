package query

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/rollupd/rollupd/internal/base/pull"
	"github.com/rollupd/rollupd/internal/base/scratch"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sums"
	"github.com/rollupd/rollupd/internal/store/totals"
)

// emitter takes one group's cell in a bucket of the reply, which the range may cut. They
// come in order, and a cell is valid only during the call. It may return errPageFull.
type emitter func(bucket calendar.Span, group string, cell *stats.Cell) error

var errPageFull = errors.New("the page is full")

// assembly is the one reader. It makes a reply's buckets of stored ones and of the ledger's fold.
type assembly struct {
	*plan
	covering
	source source
	// folded is nil where the stored buckets are enough.
	folded  *sums.Sums
	scratch scratch.Dir
	emit    emitter

	projection *stats.Projection
	total      sum
	// shown has the groups of the reply in order, where the whole range decides them.
	shown []string
	// bucket is the one in hand, and unfilled the shown groups that it has not had yet.
	bucket   calendar.Span
	unfilled []string
	// next is where the next bucket starts, for fill.
	next int64
}

// answer runs a plan on a snapshot. It returns the total, and the events that a foreign logic left out.
func (p *plan) answer(ctx context.Context, v *snapshot, mostFolded int, emit emitter) (total *stats.Cell, leftOut int64, err error) {
	a := &assembly{plan: p, scratch: v.tx.Scratch(), emit: emit}
	if a.source, err = newStored(ctx, v, p); err != nil {
		return nil, 0, err
	}
	if a.covering, err = p.cover(ctx, a.source); err != nil {
		return nil, 0, err
	}
	if len(a.toFold) > 0 {
		f := p.newFolding(v, a.toFold)
		defer f.close()
		if err := f.run(ctx, v, mostFolded); err != nil {
			return nil, 0, err
		}
		a.folded, leftOut = f.out, f.leftOut
	}
	return &a.total.cell, leftOut, a.run(ctx)
}

func (a *assembly) run(ctx context.Context) error {
	if a.unstored == "" {
		a.projection = a.logic.Project(a.groupBy)
	}
	picks := len(a.groupBy) > 0 && (a.top > 0 || a.fill)
	if len(a.groupBy) == 0 {
		a.shown = []string{""}
	}
	// The total needs a pass of its own only where that is a much shorter one.
	_, oneHash := a.source.(cached)
	if !picks && (oneHash || a.folded != nil || len(a.groupBy) == 0 && a.logic.Kind != stats.Unique) {
		return a.buckets(ctx, true)
	}
	// The top groups of a reply with one bucket are that reply. Sets would have to be loaded.
	only := a.zone.Bucket(a.granularity, a.from.Sec)
	ranks := ranking{places: a.top, keepsCells: a.top > 0 && a.span.End <= only.End && !a.after.set && a.logic.Kind != stats.Unique}
	if err := a.survey(ctx, picks, &ranks); err != nil {
		return err
	}
	for _, r := range ranks.result() {
		if !ranks.keepsCells {
			a.shown = append(a.shown, r.group)
		} else if err := a.emit(only, r.group, r.cell); err != nil {
			return err
		}
	}
	if ranks.keepsCells {
		return nil
	}
	return a.buckets(ctx, false)
}

// each visits the parts of some pieces and of the fold, in order of the reply's buckets,
// each with its group in the reply.
func (a *assembly) each(ctx context.Context, pieces []piece, grouped bool, visit func(group string, p totals.Part) error) error {
	var folded pull.Cursor[totals.Part]
	defer folded.Stop()
	if a.folded != nil {
		folded.Start(func(visit func(totals.Part) error) error {
			return a.folded.Each(func(key stats.Key, cell *stats.Cell) error { return visit(totals.Part{Key: key, Cell: cell}) })
		})
	}
	catchUp := func(upto int64) error {
		for ; folded.More && folded.Item.Start <= upto; folded.Advance() {
			if err := visit(folded.Item.Group, folded.Item); err != nil {
				return err
			}
		}
		return folded.Err
	}
	for _, piece := range pieces {
		err := a.source.each(ctx, piece.granularity, piece.span, grouped, func(p totals.Part) error {
			if a.folded != nil && piece.granularity == calendar.Hour && a.toFold.Has(p.Start) {
				return nil
			}
			if err := catchUp(p.Start); err != nil {
				return err
			}
			if !grouped {
				return visit("", p)
			}
			return visit(a.projection.Of(p.Group), p)
		})
		if err != nil {
			return err
		}
	}
	return catchUp(math.MaxInt64)
}

// isOneBucket says whether some pieces and the fold are one stored bucket.
func (a *assembly) isOneBucket(pieces []piece) bool {
	return a.folded == nil && len(pieces) == 1 && a.logic.Zone.Bucket(pieces[0].granularity, pieces[0].span.Start) == pieces[0].span
}

// newGrouping returns a grouping, for parts of one stored bucket or of several.
func (a *assembly) newGrouping(oneBucket bool, pass func(string, *stats.Cell) error) *grouping {
	g := &grouping{from: a.source, pass: pass}
	switch {
	case oneBucket && a.projection == nil:
		g.alone = true // they are the fold's
	case len(a.groupBy) > 0 && (!oneBucket || !a.projection.KeepsOrder()):
		g.unordered = sums.New(a.replies, stats.Grain{}, a.scratch)
	default:
		g.alone = oneBucket && (!a.needsGroups() || len(a.groupBy) == len(a.logic.GroupBy))
	}
	return g
}

// survey adds up the whole range, and picks the groups to show if that depends on it.
func (a *assembly) survey(ctx context.Context, picks bool, ranks *ranking) error {
	pieces := a.pieces
	if a.folded == nil && len(pieces) > 0 {
		// Any hour that an end cuts has no events, or it would have been folded.
		pieces = a.coarsest(calendar.Month, a.span)
	}
	addUp := func(_ string, p totals.Part) error { return a.total.add(ctx, a.source, p) }
	if len(a.condition) == 0 {
		if err := a.each(ctx, pieces, false, addUp); err != nil || !picks {
			return err
		}
	}
	sizes := a.newGrouping(a.isOneBucket(pieces) || a.projection == nil && a.granularity == calendar.All, func(group string, cell *stats.Cell) error {
		return ranks.add(a.logic, group, cell)
	})
	defer sizes.close()
	err := a.each(ctx, pieces, true, func(group string, p totals.Part) (err error) {
		if len(a.condition) > 0 {
			err = addUp(group, p)
		}
		if picks && err == nil {
			err = sizes.add(ctx, group, p)
		}
		return err
	})
	if err != nil {
		return err
	}
	return sizes.drain()
}

// buckets emits a page. With addUp it goes over the whole range, for the total.
func (a *assembly) buckets(ctx context.Context, addUp bool) error {
	pieces := slices.Clone(a.pieces)
	for i := 0; i < len(pieces) && !addUp; i++ {
		pieces[i].span.Start = max(pieces[i].span.Start, a.after.time.Sec)
	}
	a.next, a.bucket = max(a.from.Sec, a.after.time.Sec), calendar.Span{End: math.MinInt64}
	hasOther := slices.Contains(a.shown, otherKey)
	oneEach := a.native && a.granularity == a.stored || a.isOneBucket(a.pieces) || a.projection == nil
	groups := a.newGrouping(oneEach && !hasOther, a.write)
	defer groups.close()
	place := func(group string, p totals.Part) error {
		if p.Start >= a.bucket.End {
			if err := a.open(groups, a.zone.Bucket(a.granularity, p.Start)); err != nil {
				return err
			}
		}
		if hasOther {
			if _, shown := slices.BinarySearch(a.shown, group); !shown {
				group = otherKey
			}
		}
		if a.sent(group) {
			return nil
		}
		return groups.add(ctx, group, p)
	}
	var full error
	err := a.each(ctx, pieces, a.needsGroups(), func(group string, p totals.Part) (err error) {
		if full == nil {
			err = place(group, p)
		}
		if addUp && errors.Is(err, errPageFull) {
			full, err = err, nil
		}
		if addUp && err == nil {
			err = a.total.add(ctx, a.source, p)
		}
		return err
	})
	if err == nil && full == nil {
		err = a.finish(groups)
	}
	if errors.Is(err, errPageFull) {
		return nil
	}
	return err
}

// sent says whether an earlier page had a group of the bucket in hand.
func (a *assembly) sent(group string) bool {
	return a.after.set && (a.bucket.Start < a.after.time.Sec || a.bucket.Start == a.after.time.Sec && group <= a.after.key)
}

func (a *assembly) close(groups *grouping) error {
	if err := groups.drain(); err != nil {
		return err
	}
	return a.fillGroups(len(a.unfilled))
}

// open ends the bucket in hand, and starts a later one.
func (a *assembly) open(groups *grouping, bucket calendar.Span) error {
	if err := a.close(groups); err != nil {
		return err
	}
	err := a.fillTo(bucket.Start)
	a.take(bucket)
	return err
}

func (a *assembly) finish(groups *grouping) error {
	if err := a.close(groups); err != nil || a.to == latest || a.from == a.to {
		return err
	}
	return a.fillTo(a.to.Sec + int64(min(a.to.Nanos, 1)))
}

func (a *assembly) take(bucket calendar.Span) {
	a.bucket, a.next = bucket, max(bucket.End, a.next)
	if a.fill {
		a.unfilled = a.shown
	}
}

// fillTo emits the empty buckets before end. A range with no start is filled from
// its first event.
func (a *assembly) fillTo(end int64) error {
	for a.fill && len(a.shown) > 0 && a.next > calendar.Always.Start && a.next < end {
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
		if err := a.emit(a.bucket, group, new(stats.Cell)); err != nil {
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
	return a.emit(a.bucket, group, cell)
}
