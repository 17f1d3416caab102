package audit

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/internal/store/totals"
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
	// groupMonths leaves out the hours and days of groups.
	groupMonths bool

	// row and logic are those of the snapshot that the ledger was folded in.
	row   *sqlstore.Series
	logic *stats.Logic
	span  calendar.Span

	events, buckets int64
	listed          []wire.Difference
	// found counts the differences in each store, and repaired names the stores put right.
	found    map[string]int
	repaired map[string]bool
	// wrong has the buckets that are wrong in SQL, for the series or any group, and
	// truth the ledger's cells for the series' own among them.
	wrong map[stats.Key]bool
	truth stats.Cells
}

func (c *check) run(ctx context.Context) error {
	c.found, c.repaired, c.truth = map[string]int{}, map[string]bool{}, stats.Cells{}
	c.wrong = map[stats.Key]bool{}
	defer func() { c.truth, c.wrong = nil, nil }() // c is kept until its page of series is done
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

// fold runs a fold of the ledger, once that is known to be whole.
func fold(ctx context.Context, tx *sqldb.Tx, row *sqlstore.Series, f ledger.Fold) (int64, error) {
	l := ledger.In(tx, row.SignCode)
	if err := l.Check(ctx, row.Tally.Postings); err != nil {
		return 0, err
	}
	events, err := l.Fold(ctx, f)
	if err == nil && f.Span == calendar.Always && events != row.Tally.Counted {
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
	c.logic = logic
	view := totals.In(tx, c.row, logic, nil)
	if _, err := view.LoggedBuckets(ctx); errors.Is(err, sqlstore.ErrLogDamaged) {
		c.note(wire.Difference{Store: inSQL, Kind: "damaged", Detail: "the table changes is damaged, so no total of the series can be trusted"})
		return nil
	}
	type rows struct {
		granularity calendar.Granularity
		grouped     bool
	}
	comparisons := map[rows]*comparison{}
	for grouped, share := range map[bool]*totals.Share{false: view.Of(nil), true: view.Of(stats.Filter{})} {
		for _, g := range stats.Stored {
			if !grouped || !c.groupMonths || g == calendar.Month {
				public := sqlstore.Range{SignCode: c.signCode, Granularity: g, Span: c.span, Grouped: grouped, Public: true}
				comparisons[rows{g, grouped}] = newComparison(ctx, tx, view, share, logic, public, c.noteWrong)
				defer comparisons[rows{g, grouped}].close()
			}
		}
	}
	c.events, err = fold(ctx, tx, c.row, ledger.Fold{Logic: logic, Span: c.span, GroupMonths: c.groupMonths, Emit: func(key stats.Key, cell *stats.Cell) error {
		c.buckets++
		return comparisons[rows{key.Granularity, key.Group != ""}].expect(ctx, key, cell)
	}})
	for _, rest := range comparisons {
		if err == nil {
			err = rest.expect(ctx, stats.Key{Granularity: calendar.Month + 1}, new(stats.Cell))
		}
	}
	return err
}

func (c *check) noteWrong(d difference) error {
	c.noteBucket(inSQL, d.kind, d.key, c.logic.Label(d.key), d.detail)
	c.wrong[stats.Key{Granularity: d.key.Granularity, Start: d.key.Start}] = true
	if d.key.Group != "" {
		return nil
	}
	return c.truth.At(d.key).Merge(d.expected.WithoutMembers())
}

// repairSQL writes the wrong buckets again from the ledger, under the series' lock.
// Receipts in Redis may have been computed from them, so the series starts a new chain.
func (c *check) repairSQL(ctx context.Context, tx *sqldb.Tx) error {
	row, err := sqlstore.LockSeries(ctx, tx, c.signCode)
	if err != nil || row == nil || row.Deleted || row.Definition.Key() != c.logic.ShapeKey {
		return err
	}
	// The ledger has the log's events, and a damaged page would not take them.
	view := totals.In(tx, row, c.logic, nil)
	buckets, err := view.LoggedBuckets(ctx)
	if errors.Is(err, sqlstore.ErrLogDamaged) {
		if err := refold(ctx, tx, row, c.logic, nil); err != nil {
			return err
		}
		return c.Rechain(ctx, tx, row)
	} else if err != nil {
		return err
	}
	maps.Copy(buckets, c.wrong)
	span := calendar.Span{Start: calendar.Always.End, End: calendar.Always.Start}
	for key := range buckets {
		month := c.logic.Zone.Bucket(calendar.Month, key.Start)
		span = calendar.Span{Start: min(span.Start, month.Start), End: max(span.End, month.End)}
		if err := sqlstore.DeleteBucket(ctx, tx, c.signCode, key); err != nil {
			return err
		}
	}
	writer := view.NewWriter()
	_, err = fold(ctx, tx, row, ledger.Fold{Logic: c.logic, Span: span, Emit: func(key stats.Key, cell *stats.Cell) error {
		if !buckets[stats.Key{Granularity: key.Granularity, Start: key.Start}] {
			return nil
		}
		return writer.Add(ctx, key, cell)
	}})
	if err != nil {
		return err
	}
	if err := cmp.Or(writer.Finish(ctx), sqlstore.DeleteChanges(ctx, tx, row)); err != nil {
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
