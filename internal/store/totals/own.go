package totals

import (
	"context"
	"slices"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

func (v *View) inspectOwn(ctx context.Context, g calendar.Granularity, span calendar.Span, visit func(Part) error) error {
	patch, err := v.OwnPatch(ctx)
	if err != nil {
		return err
	}
	patched := slices.DeleteFunc(patch.Cells.Keys(), func(key stats.Key) bool {
		return key.Granularity != g || key.Start < span.Start || key.Start >= span.End
	})
	// catchUp visits the buckets that have no row yet, up to a start.
	catchUp := func(upto int64) error {
		for ; len(patched) > 0 && patched[0].Start <= upto; patched = patched[1:] {
			if patched[0].Start == upto {
				continue
			}
			if err := v.visitOwn(ctx, &sqlstore.Row{Key: patched[0]}, false, visit); err != nil {
				return err
			}
		}
		return nil
	}
	err = sqlstore.Range{SignCode: v.row.SignCode, Granularity: g, Span: span}.Each(ctx, v.tx, func(row *sqlstore.Row) error {
		if err := catchUp(row.Start); err != nil {
			return err
		}
		return v.visitOwn(ctx, row, true, visit)
	})
	if err != nil {
		return err
	}
	return catchUp(span.End)
}

func (v *View) lookUpOwn(ctx context.Context, keys []stats.Key, visit func(Part) error) error {
	if len(keys) == 0 {
		return nil
	}
	if _, err := v.OwnPatch(ctx); err != nil {
		return err
	}
	wanted := make([]sqlstore.Address, len(keys))
	for i, key := range keys {
		wanted[i] = sqlstore.Address{SignCode: v.row.SignCode, Key: key}
	}
	states, err := sqlstore.States(ctx, v.tx, wanted)
	for i := 0; i < len(wanted) && err == nil; i++ {
		state, stored := states[wanted[i]]
		err = v.visitOwn(ctx, &sqlstore.Row{Key: keys[i], State: state}, stored, visit)
	}
	return err
}

func (v *View) visitOwn(ctx context.Context, row *sqlstore.Row, stored bool, visit func(Part) error) error {
	change := v.own.Cells[row.Key]
	p := Part{Key: row.Key, ChangedAt: row.ChangedAt, Unpublished: change != nil}
	if stored && !v.own.Replaces[row.Key] {
		p.Cell, p.Damage = v.logic.DecodeCell(row.State)
	} else {
		p.Cell = new(stats.Cell)
	}
	if change != nil && p.Damage == nil {
		if err := v.lay(ctx, row.Key, p.Cell, change); err != nil {
			return err
		}
	}
	return visit(p)
}

// lay adds a change to a stored cell, in memory.
func (v *View) lay(ctx context.Context, key stats.Key, stored, change *stats.Cell) error {
	if err := v.Complete(ctx, key, stored); err != nil {
		return err
	}
	return stored.Merge(change)
}
