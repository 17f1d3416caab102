package worker

import (
	"context"
	"slices"

	"github.com/rollupd/rollupd/internal/calendar"
	"github.com/rollupd/rollupd/internal/redisstore"
	"github.com/rollupd/rollupd/internal/sqldb"
	"github.com/rollupd/rollupd/internal/sqlstore"
	"github.com/rollupd/rollupd/internal/stats"
)

// meter is one group of an increase series, and what the slice does to it.
type meter struct {
	added, removed []stats.Reading
	tip            *stats.Reading
	// before has its readings from the hours that change, and the ends of the
	// hours between and around them.
	before []stats.Reading
	// continues means that it has readings after those hours.
	continues bool
}

// addGrowth adds to the plan's leaves the change in each hour's growth. Readings
// that come in order need only the meter's latest, which Redis holds.
func (t *turn) addGrowth(ctx context.Context, p *plan, removed []*stats.Sample, groups map[string]string) (err error) {
	meters := make(map[string]*meter, len(groups))
	for group, value := range groups {
		meters[group] = new(meter)
		if meters[group].tip, err = redisstore.ParseTip(value); err != nil {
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
		case len(m.removed) > 0 || m.tip != nil && m.added[0].Compare(m.tip) < 0:
			disordered[group] = m
		case m.tip != nil:
			m.before = []stats.Reading{*m.tip}
		}
	}
	if len(disordered) > 0 {
		if err := t.inSavedSQL(ctx, func(tx *sqldb.Tx) error { return t.readMeters(ctx, tx, disordered) }); err != nil {
			return err
		}
	}
	for group, m := range meters {
		stats.SortReadings(m.before)
		stats.SortReadings(m.removed)
		after := slices.DeleteFunc(slices.Clone(m.before), func(r stats.Reading) bool {
			_, gone := slices.BinarySearchFunc(m.removed, r, func(a, b stats.Reading) int { return a.Compare(&b) })
			return gone
		})
		after = append(after, m.added...)
		stats.SortReadings(after)
		t.logic.AddGrowth(p.change.Add, group, m.before, true)
		t.logic.AddGrowth(p.change.Add, group, after, false)
		switch {
		case m.continues:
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

// readMeters fills in each meter's readings before the slice. An hour that does
// not change stands in with its first and last: what lies between is the same
// before and after, and cancels out.
func (t *turn) readMeters(ctx context.Context, tx *sqldb.Tx, meters map[string]*meter) error {
	changed := map[stats.Key]bool{}
	var replayed []stats.Key
	for group, m := range meters {
		span := calendar.Span{Start: sqlstore.Always.End, End: sqlstore.Always.Start}
		for _, r := range slices.Concat(m.added, m.removed) {
			hour := t.logic.Zone.Bucket(calendar.Hour, r.Time.Sec)
			changed[stats.Key{Start: hour.Start, Group: group}] = true
			span = calendar.Span{Start: min(span.Start, hour.Start), End: max(span.End, hour.End)}
		}
		rows, err := sqlstore.Neighbours(ctx, tx, t.signCode, group, span)
		if err != nil {
			return err
		}
		within := sqlstore.Range{SignCode: t.signCode, Granularity: calendar.Hour, Span: span}.Of(group)
		if err := within.Each(ctx, tx, func(row *sqlstore.Row) error { rows = append(rows, *row); return nil }); err != nil {
			return err
		}
		for _, row := range rows {
			m.continues = m.continues || row.Start >= span.End
			if changed[row.Key] {
				replayed = append(replayed, row.Key)
				continue
			}
			cell, err := sqlstore.DecodeState(t.logic, row.Key, row.State)
			if err != nil {
				return err
			}
			m.before = append(m.before, cell.First, cell.Last)
		}
	}
	folder := t.logic.NewFolder()
	return t.replay(ctx, tx, replayed, nil, func(samples []*stats.Sample) error {
		for _, s := range samples {
			if changed[folder.Leaf(s)] {
				meters[s.Group].before = append(meters[s.Group].before, s.Kept())
			}
		}
		return nil
	})
}
