package query

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/sdk/wire"
)

// emitter takes a bucket of the reply, and the key that orders it among those
// with the same start.
type emitter func(bucket wire.Bucket, key string) error

// otherKey stands for the groups outside the top ones, and sorts after all.
const otherKey = "~"

// assembly turns stored buckets into the buckets of one reply.
type assembly struct {
	*plan
	from source
	emit emitter
	// targets maps a stored group to its group in the reply; nil if filtered out.
	targets map[string]*target
	// shown has the groups of the reply, where the whole range decides them.
	shown map[string]*target

	bucket calendar.Span
	// filled has the groups with events in the bucket.
	filled []*target
	// next is where the next bucket starts, for fill.
	next  int64
	byKey map[string]*target
}

// target is a group of the reply.
type target struct {
	key   string
	group wire.Group
	// sum is the group's share of the bucket in hand.
	sum sum
}

func (p *plan) answer(ctx context.Context, signCode string, from source, emit emitter) (wire.Rollups, error) {
	reply := wire.Rollups{SignCode: signCode, Granularity: p.granularity.String(), Timezone: p.zone.Name(), LogicType: p.logic.LogicType}
	a := &assembly{plan: p, from: from, emit: emit, targets: map[string]*target{}, byKey: map[string]*target{}}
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

func (a *assembly) targetOf(storedGroup string) (*target, error) {
	if t, known := a.targets[storedGroup]; known {
		return t, nil
	}
	group, err := stats.ParseGroup(storedGroup)
	if err != nil {
		return nil, err
	}
	var t *target
	if storedGroup == "" || a.filter.matches(group) {
		key := stats.GroupKey(a.groupBy, group)
		t = a.byKey[key]
		if t == nil {
			maps.DeleteFunc(group, func(field string, _ *string) bool { return !slices.Contains(a.groupBy, field) })
			t = (&target{key: key})
			if len(group) > 0 {
				t.group = group
			}
			a.byKey[key] = t
		}
	}
	a.targets[storedGroup] = t
	return t, nil
}

// cover visits the range in the fewest stored buckets: whole months, and the days
// and hours at its edges.
func (a *assembly) cover(ctx context.Context, g calendar.Granularity, span calendar.Span, grouped bool, visit func(part) error) error {
	if _, oneHash := a.from.(cached); oneHash || g == a.stored {
		return a.from.each(ctx, a.stored, span, grouped, visit)
	}
	inner := span
	if span.Start > sqlstore.Always.Start {
		inner.Start = a.logic.Zone.Bucket(g, span.Start-1).End
	}
	if span.End < sqlstore.Always.End {
		inner.End = a.logic.Zone.Bucket(g, span.End).Start
	}
	if inner.Start >= inner.End {
		return a.cover(ctx, g-1, span, grouped, visit)
	}
	for _, edge := range []calendar.Span{{Start: span.Start, End: inner.Start}, {Start: inner.End, End: span.End}} {
		if edge.Start < edge.End {
			if err := a.cover(ctx, g-1, edge, grouped, visit); err != nil {
				return err
			}
		}
	}
	return a.from.each(ctx, g, inner, grouped, visit)
}

// survey returns the total of the whole range, and picks the groups to show
// where that depends on the whole range.
func (a *assembly) survey(ctx context.Context) (*stats.Cell, error) {
	var total sum
	picks := len(a.groupBy) > 0 && (a.top > 0 || a.fill)
	if len(a.filter) == 0 {
		err := a.cover(ctx, calendar.Month, a.span, false, func(p part) error { return total.add(ctx, a.from, p) })
		if err != nil || !picks {
			return total.cell(), err
		}
	}
	sizes := map[*target]*sum{}
	err := a.cover(ctx, calendar.Month, a.span, true, func(p part) error {
		t, err := a.targetOf(p.key.Group)
		if t == nil {
			return err
		}
		if len(a.filter) > 0 {
			err = total.add(ctx, a.from, p)
		}
		if picks && err == nil {
			if sizes[t] == nil {
				sizes[t] = new(sum)
			}
			err = sizes[t].add(ctx, a.from, p)
		}
		return err
	})
	if picks {
		a.pick(sizes)
	}
	return total.cell(), err
}

func (a *assembly) pick(sizes map[*target]*sum) {
	ranked := slices.Collect(maps.Keys(sizes))
	a.shown = map[string]*target{}
	if a.top > 0 && len(ranked) > a.top {
		values := make(map[*target]decimal.Decimal, len(sizes))
		for t, s := range sizes {
			value, _ := a.logic.Value(s.cell())
			values[t] = value.Abs()
		}
		slices.SortFunc(ranked, func(x, y *target) int { return cmp.Or(values[y].Cmp(values[x]), cmp.Compare(x.key, y.key)) })
		ranked = append(ranked[:a.top], &target{key: otherKey})
	}
	for _, t := range ranked {
		a.shown[t.key] = t
	}
}

func (a *assembly) buckets(ctx context.Context) error {
	span := a.span
	span.Start = max(span.Start, a.after.time.Sec)
	a.next = span.Start
	if a.fill && len(a.groupBy) == 0 {
		t, _ := a.targetOf("") // the empty group always parses
		a.shown = map[string]*target{"": t}
	}
	err := a.from.each(ctx, a.stored, span, a.needsGroups(), func(p part) error {
		t, err := a.targetOf(p.key.Group)
		if t == nil {
			return err
		}
		if other := a.shown[otherKey]; other != nil && a.shown[t.key] == nil {
			t = other
		}
		if len(a.filled) == 0 || p.key.Start >= a.bucket.End {
			if err := a.open(p.key.Start); err != nil {
				return err
			}
		}
		if t.sum.empty() {
			a.filled = append(a.filled, t)
		}
		return t.sum.add(ctx, a.from, p)
	})
	if err == nil {
		err = a.flush()
	}
	if err != nil || span.End == sqlstore.Always.End {
		return err
	}
	return a.fillTo(span.End)
}

// open ends the bucket in hand and starts the one that holds sec.
func (a *assembly) open(sec int64) error {
	if err := a.flush(); err != nil {
		return err
	}
	bucket := a.zone.Bucket(a.granularity, sec)
	err := errors.Join(a.checkFit(bucket.Start), a.fillTo(bucket.Start))
	a.bucket = bucket
	if err == nil {
		err = a.checkFit(bucket.End)
	}
	return err
}

// fillTo emits the empty buckets before end. A range with no start is filled from
// its first event.
func (a *assembly) fillTo(end int64) error {
	for a.fill && len(a.shown) > 0 && a.next > sqlstore.Always.Start && a.next < end {
		a.bucket = a.zone.Bucket(a.granularity, a.next)
		if err := a.write(); err != nil {
			return err
		}
	}
	return nil
}

func (a *assembly) flush() error {
	if len(a.filled) == 0 {
		return nil
	}
	err := a.write()
	for _, t := range a.filled {
		t.sum = sum{}
	}
	a.filled = a.filled[:0]
	return err
}

func (a *assembly) write() error {
	a.next = a.bucket.End
	targets := a.filled
	if a.fill {
		targets = slices.Collect(maps.Values(a.shown))
	}
	slices.SortFunc(targets, func(x, y *target) int { return cmp.Compare(x.key, y.key) })
	start, end := a.zone.Time(a.bucket.Start, 0), a.zone.Time(a.bucket.End, 0)
	for _, t := range targets {
		if a.after.set && a.bucket.Start == a.after.time.Sec && t.key <= a.after.key {
			continue
		}
		bucket := wire.Bucket{Start: start, End: end, Group: t.group, Other: t.key == otherKey, Stats: a.logic.Report(t.sum.cell())}
		if err := a.emit(bucket, t.key); err != nil {
			return err
		}
	}
	return nil
}
