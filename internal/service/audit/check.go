package audit

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/scripts"
	"github.com/rollupd/rollupd/sdk/wire"
)

// The stores that a difference can be in.
const (
	inSQL    = "sql"
	inRedis  = "redis"
	inLedger = "ledger"
)

// check is the audit of one series.
type check struct {
	*Auditor
	signCode          string
	months            scope
	repair, scheduled bool
	small             bool

	// row and logic are those of the snapshot that the ledger was folded in.
	row   *sqlstore.Series
	logic *stats.Logic
	span  calendar.Span

	events, buckets int64
	listed          []wire.Difference
	// found counts the differences in each store, and repaired names the stores put right.
	found    map[string]int
	repaired map[string]bool
	// wrong spans the months with wrong rows, and truth has the ledger's cells for
	// the series' own buckets among them.
	wrong calendar.Span
	truth stats.Cells
}

func (c *check) run(ctx context.Context) error {
	c.found, c.repaired, c.truth = map[string]int{}, map[string]bool{}, stats.Cells{}
	defer func() { c.truth = nil }() // c is kept until its page of series is done
	// A series that cannot be saved, perhaps for a damaged row, is audited all the same.
	if err := c.Save(ctx, c.signCode); c.stops(ctx, err) {
		return err
	}
	err := c.DB.Read(ctx, func(tx *sqldb.Tx) error { return c.compareSQL(ctx, tx) })
	if err == nil && c.logic != nil {
		err = c.compareAndRepair(ctx)
	}
	switch {
	case err == nil || c.stops(ctx, err):
		return err
	case errors.Is(err, ledger.ErrDamaged):
		// What was found against a ledger that is not whole proves nothing.
		c.listed, c.found = nil, map[string]int{}
		c.note(wire.Difference{Store: inLedger, Kind: "damaged", Detail: err.Error() + "; nothing is repaired from it, so bring the ledger back from a backup"})
	default:
		c.note(wire.Difference{Store: inLedger, Kind: "unchecked", Detail: err.Error()})
	}
	return nil
}

func (c *check) compareAndRepair(ctx context.Context) error {
	if err := c.compareRedis(ctx); c.stops(ctx, err) {
		return err
	} else if err != nil {
		c.note(wire.Difference{Store: inRedis, Kind: "unchecked", Detail: err.Error()})
	}
	switch {
	case !c.repair:
		return nil
	case c.found[inSQL] > 0:
		if err := c.DB.Write(ctx, func(tx *sqldb.Tx) error { return c.repairSQL(ctx, tx) }); err != nil {
			return err
		}
		c.repaired[inSQL] = true
		fallthrough
	case c.found[inRedis] > 0:
		err := c.Restore(context.WithoutCancel(ctx), c.signCode, scripts.Always)
		c.repaired[inRedis] = err == nil || errors.Is(err, scripts.ErrBusy)
	}
	if !c.scheduled || !c.row.ChangedFrom.Valid {
		return nil
	}
	return c.DB.Write(ctx, func(tx *sqldb.Tx) error { return c.markAudited(ctx, tx) })
}

func (c *check) note(d wire.Difference) {
	c.found[d.Store]++
	if len(c.listed) < maxListed {
		d.SignCode = c.signCode
		c.listed = append(c.listed, d)
	}
}

func (c *check) noteBucket(store, kind string, key stats.Key, label, detail string) {
	group, _ := stats.ParseGroup(key.Group) // a group that was written over is left unnamed
	c.note(wire.Difference{Store: store, Kind: kind, Granularity: key.Granularity.String(), Bucket: label, Group: group, Detail: detail})
}

func (c *check) addTo(report *wire.Reconciliation) {
	report.Series++
	report.Events += c.events
	report.Buckets += c.buckets
	for store, n := range c.found {
		report.Found += n
		if c.repaired[store] {
			report.Repaired += n
		}
	}
	for _, d := range c.listed[:min(len(c.listed), maxListed-len(report.Differences))] {
		d.Repaired = c.repaired[d.Store]
		report.Differences = append(report.Differences, d)
	}
}

// fold runs the ledger's fold over a span, once the ledger is known to be whole.
func fold(ctx context.Context, tx *sqldb.Tx, row *sqlstore.Series, logic *stats.Logic, span calendar.Span, progress func(int64), emit func(ledger.Window) error) (int64, error) {
	l := ledger.In(tx, row.SignCode)
	if err := l.Check(ctx, row.Tally.Postings); err != nil {
		return 0, err
	}
	events, err := l.Fold(ctx, logic, span, progress, emit)
	if err == nil && span == sqlstore.Always && events != row.Tally.Counted {
		err = fmt.Errorf("%w: it has %d counted events, and should have %d", ledger.ErrDamaged, events, row.Tally.Counted)
	}
	return events, err
}

func (c *check) compareSQL(ctx context.Context, tx *sqldb.Tx) (err error) {
	if c.row, err = sqlstore.GetSeries(ctx, tx, c.signCode); err != nil || c.row == nil || c.row.Deleted {
		return err
	}
	logic, err := c.Catalog.Logic(ctx, c.row.Definition.Key())
	if err != nil {
		return err
	}
	if c.span, err = c.months(c.row, logic); err != nil {
		return err
	}
	c.logic, c.wrong = logic, calendar.Span{Start: sqlstore.Always.End, End: sqlstore.Always.Start}
	c.events, err = fold(ctx, tx, c.row, logic, c.span, nil, func(window ledger.Window) error {
		c.buckets += int64(len(window.Cells))
		return compareRows(ctx, tx, c.signCode, logic, window, func(key stats.Key, expected *stats.Cell, kind, detail string) error {
			c.noteBucket(inSQL, kind, key, logic.Label(key), detail)
			month := logic.Zone.Bucket(calendar.Month, key.Start)
			c.wrong = calendar.Span{Start: min(c.wrong.Start, month.Start), End: max(c.wrong.End, month.End)}
			if key.Group == "" {
				c.truth[key] = expected
			}
			return nil
		})
	})
	return err
}

// repairSQL folds the wrong months again, under the series' lock, and writes the
// rows that differ. Receipts in Redis may have been computed from the wrong rows,
// so the series starts a new chain.
func (c *check) repairSQL(ctx context.Context, tx *sqldb.Tx) error {
	row, err := sqlstore.LockSeries(ctx, tx, c.signCode)
	if err != nil || row == nil || row.Deleted || row.Definition.Key() != c.logic.ShapeKey {
		return err
	}
	writes := sqlstore.NewWrites(tx)
	_, err = fold(ctx, tx, row, c.logic, c.wrong, nil, func(window ledger.Window) error {
		return compareRows(ctx, tx, c.signCode, c.logic, window, func(key stats.Key, expected *stats.Cell, _, _ string) error {
			return writes.PutCell(ctx, c.signCode, c.logic, key, expected)
		})
	})
	if err == nil {
		err = writes.Flush(ctx)
	}
	if err != nil {
		return err
	}
	return c.Rechain(ctx, tx, row)
}

// markAudited leaves as changed only what has reached the ledger since the snapshot.
func (c *check) markAudited(ctx context.Context, tx *sqldb.Tx) error {
	rows, err := sqlstore.LockFreeSeries(ctx, tx, []string{c.signCode})
	row := rows[c.signCode]
	if err != nil || row == nil || row.Err != nil || row.Version != c.row.Version {
		return err
	}
	audited := c.row.Tally.Postings
	extents, err := sqlstore.Extents(ctx, tx, c.signCode, audited-codec.MaxBlockPostings)
	if err != nil {
		return err
	}
	row.ChangedFrom = sql.NullInt64{}
	for _, x := range extents {
		if x.Position+int64(x.Postings) > audited {
			row.NoteChange(c.logic.Shifted(event.Time{Sec: x.MinTime}).Sec)
		}
	}
	return sqlstore.SaveProgress(ctx, tx, row)
}
