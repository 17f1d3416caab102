package worker

import (
	"context"
	"maps"
	"slices"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/totals"
)

// meter is one group of an increase series, and what the batch does to it.
type meter struct {
	added, removed []stats.Reading
	latest         *stats.Reading
	// before has its earlier readings, as far as they bear on the change.
	before []stats.Reading
	// first and last bound the readings that change. previous and next are the
	// nearest ones outside, and have no ID where there is none.
	first, last, previous, next stats.Reading
}

// note takes an earlier reading. Growth lies between neighbours, so past the
// nearest on each side nothing changes.
func (m *meter) note(r *stats.Reading) {
	replace := func(nearest *stats.Reading, side int) {
		if nearest.ID == nil || side*r.Compare(nearest) < 0 {
			*nearest = stats.Reading{Time: r.Time, ID: append(nearest.ID[:0], r.ID...), Value: r.Value}
		}
	}
	switch {
	case r.Compare(&m.first) < 0:
		replace(&m.previous, -1)
	case r.Compare(&m.last) > 0:
		replace(&m.next, 1)
	default:
		m.before = append(m.before, r.Kept())
	}
}

// addGrowth adds to the plan's leaves the change in each hour's growth. Readings
// that come in order need only the meter's latest, which Redis holds.
func (t *turn) addGrowth(ctx context.Context, p *plan, removed []*stats.Sample, groups map[string]string) (err error) {
	meters := make(map[string]*meter, len(groups))
	for group, value := range groups {
		meters[group] = new(meter)
		if meters[group].latest, err = redis.ParseLatest(value); err != nil {
			return err
		}
	}
	for _, s := range p.added {
		meters[s.Group].added = append(meters[s.Group].added, s.Reading)
	}
	for _, s := range removed {
		meters[s.Group].removed = append(meters[s.Group].removed, s.Reading)
	}
	disordered := map[string]*meter{}
	for group, m := range meters {
		stats.SortReadings(m.added)
		switch {
		case len(m.removed) > 0 || m.latest != nil && m.added[0].Compare(m.latest) < 0:
			disordered[group] = m
		case m.latest != nil:
			m.before = []stats.Reading{*m.latest}
		}
	}
	if len(disordered) > 0 {
		if err := t.inSavedTotals(ctx, func(tx *sqldb.Tx, saved *totals.View) error { return t.readMeters(ctx, tx, saved, disordered) }); err != nil {
			return err
		}
	}
	for group, m := range meters {
		for _, nearest := range []stats.Reading{m.previous, m.next} {
			if nearest.ID != nil {
				m.before = append(m.before, nearest)
			}
		}
		stats.SortReadings(m.before)
		stats.SortReadings(m.removed)
		after := slices.DeleteFunc(slices.Clone(m.before), func(r stats.Reading) bool {
			_, gone := slices.BinarySearchFunc(m.removed, r, stats.CompareReadings)
			return gone
		})
		after = append(after, m.added...)
		stats.SortReadings(after)
		t.logic.AddGrowth(p.change.Add, group, m.before, true)
		t.logic.AddGrowth(p.change.Add, group, after, false)
		switch {
		case m.next.ID != nil:
		case len(after) == 0:
			p.edits.PutGroup(group, nil)
		default:
			p.edits.PutGroup(group, &after[len(after)-1])
		}
	}
	// The hours that only lent their ends have not changed.
	for key, leaf := range p.change.Add {
		if leaf.Count == 0 && leaf.Growth.IsZero() {
			delete(p.change.Add, key)
		}
	}
	return nil
}

// readMeters fills in each meter's readings before the batch. A bucket that does
// not change stands in with its first and last: what lies between is the same
// before and after, and cancels out.
func (t *turn) readMeters(ctx context.Context, tx *sqldb.Tx, saved *totals.View, meters map[string]*meter) error {
	changed := map[stats.Key]bool{}
	for group, m := range meters {
		changes := slices.Concat(m.added, m.removed)
		m.first, m.last = slices.MinFunc(changes, stats.CompareReadings), slices.MaxFunc(changes, stats.CompareReadings)
		for _, r := range changes {
			if hour := (stats.Key{Start: t.logic.Zone.Bucket(calendar.Hour, r.Time.Sec).Start, Group: group}); !changed[hour] {
				for _, key := range t.logic.Parents(hour) {
					changed[key] = true
				}
			}
		}
	}
	// A month or a day that changes for any meter is read as its days or hours, for all.
	var replayed []stats.Key
	share, spans := saved.Named(slices.Collect(maps.Keys(meters))), []calendar.Span{calendar.Always}
	for _, g := range slices.Backward(stats.Stored[:]) {
		var finer []calendar.Span
		for _, span := range spans {
			err := share.Each(ctx, g, span, func(p totals.Part) error {
				switch {
				case g == calendar.Hour && changed[p.Key]:
					replayed = append(replayed, p.Key)
				case g == calendar.Hour || !changed[stats.Key{Granularity: g, Start: p.Start}]:
					meters[p.Group].note(&p.Cell.First)
					meters[p.Group].note(&p.Cell.Last)
				case len(finer) == 0 || finer[len(finer)-1].End < p.Start:
					finer = append(finer, t.logic.Span(p.Key))
				case finer[len(finer)-1].End == p.Start:
					finer[len(finer)-1].End = t.logic.Span(p.Key).End
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		spans = finer
	}
	folder := t.logic.NewFolder()
	return t.replay(ctx, tx, replayed, nil, func(samples []*stats.Sample) error {
		for _, s := range samples {
			if changed[folder.Leaf(s)] {
				meters[s.Group].note(&s.Reading)
			}
		}
		return nil
	})
}
