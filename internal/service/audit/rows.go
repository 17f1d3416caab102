package audit

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/rollupd/rollupd/internal/base/pull"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/internal/store/totals"
)

// difference is a bucket that is not what the ledger gives. Its cell is valid only during a call.
type difference struct {
	key          stats.Key
	expected     *stats.Cell
	kind, detail string
}

// comparison holds the stored cells and the public rows of one granularity, the
// series' own or its groups', against a fold. All three come in order of key.
type comparison struct {
	totals  *totals.View
	logic   *stats.Logic
	stored  pull.Cursor[totals.Part]
	public  pull.Cursor[*sqlstore.Row]
	differs func(difference) error
}

func newComparison(ctx context.Context, tx *sqldb.Tx, view *totals.View, share *totals.Share, logic *stats.Logic, rows sqlstore.Range, differs func(difference) error) *comparison {
	c := &comparison{totals: view, logic: logic, differs: differs}
	c.stored.Start(func(visit func(totals.Part) error) error {
		return share.Inspect(ctx, rows.Granularity, rows.Span, visit)
	})
	c.public.Start(func(visit func(*sqlstore.Row) error) error { return rows.Each(ctx, tx, visit) })
	return c
}

func (c *comparison) close() {
	c.stored.Stop()
	c.public.Stop()
}

// expect takes the fold's next cell. An empty one with a key past all others ends the comparison.
func (c *comparison) expect(ctx context.Context, key stats.Key, expected *stats.Cell) error {
	for {
		least := key
		if c.stored.More && c.stored.Item.Compare(least) < 0 {
			least = c.stored.Item.Key
		}
		if c.public.More && c.public.Item.Compare(least) < 0 {
			least = c.public.Item.Key
		}
		if least == key {
			return c.compare(ctx, key, expected)
		}
		if err := c.compare(ctx, least, new(stats.Cell)); err != nil {
			return err
		}
	}
}

func (c *comparison) compare(ctx context.Context, key stats.Key, expected *stats.Cell) (err error) {
	if err := cmp.Or(c.stored.Err, c.public.Err); err != nil {
		return err
	}
	var stored totals.Part
	var public *sqlstore.Row
	if c.stored.More && c.stored.Item.Key == key {
		stored = c.stored.Item
		defer c.stored.Advance()
	}
	if c.public.More && c.public.Item.Key == key {
		public = c.public.Item
		defer c.public.Advance()
	}
	d := difference{key: key, expected: expected, kind: "changed"}
	held := stored.Cell != nil && stored.Cell.Count > 0
	switch settled := !stored.Unpublished; {
	case stored.Damage != nil:
		d.detail = "state cannot be read: " + stored.Damage.Error()
	case expected.Count == 0 && held:
		d.kind, d.detail = "extra", extra(stored.Cell.Count)
	case expected.Count == 0 && settled && public != nil:
		d.kind, d.detail = "extra", extra(public.Public.Count)
	case expected.Count == 0:
	case !held || settled && public == nil:
		d.kind, d.detail = "missing", missing(expected)
	default:
		if settled {
			d.detail = rowDifferences(c.logic, public, expected)
		}
		if d.detail == "" {
			d.detail, err = c.cellDifferences(ctx, stored, expected)
		}
	}
	if d.detail == "" {
		return err
	}
	return c.differs(d)
}

func extra(events int64) string {
	return fmt.Sprintf("the row has %d events, and the ledger has none", events)
}

func missing(expected *stats.Cell) string {
	return fmt.Sprintf("the bucket is not there, and should have %d events with the sum %s", expected.Count, expected.Sum)
}

func rowDifferences(logic *stats.Logic, row *sqlstore.Row, expected *stats.Cell) string {
	want, got := sqlstore.PublicOf(logic, row.Key, expected), row.Public
	var differences []string
	for _, column := range [...][3]string{
		{"bucket_label", got.Label, want.Label},
		{"dimensions", row.Dimensions, row.Group},
		{"value", number(got.Value), number(want.Value)},
		{"count", strconv.FormatInt(got.Count, 10), strconv.FormatInt(want.Count, 10)},
		{"sum", number(&got.Sum), want.Sum},
		{"min", number(got.Min), number(want.Min)},
		{"max", number(got.Max), number(want.Max)},
	} {
		if column[1] != column[2] {
			differences = append(differences, fmt.Sprintf("%s is %.100s, not %.100s", column[0], column[1], column[2]))
		}
	}
	return strings.Join(differences, "; ")
}

func (c *comparison) cellDifferences(ctx context.Context, stored totals.Part, expected *stats.Cell) (string, error) {
	recorded := stored.Cell.Members.Len()
	if err := c.totals.Complete(ctx, stored.Key, stored.Cell); err != nil {
		return "", err
	}
	if found := stored.Cell.Members.Len(); found != recorded {
		return fmt.Sprintf("members has %d distinct values, not %d", found, recorded), nil
	}
	return c.logic.Differences(expected, stored.Cell), nil
}

// number returns a column's digits without the zeros that DECIMAL pads them with.
func number(column *string) string {
	switch {
	case column == nil:
		return "NULL"
	case strings.Contains(*column, "."):
		return strings.TrimSuffix(strings.TrimRight(*column, "0"), ".")
	}
	return *column
}
