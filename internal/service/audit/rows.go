package audit

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// compareRows calls differs for each bucket of a window whose row is not what the
// ledger gives. It uses up the window's cells.
func compareRows(ctx context.Context, tx *sqldb.Tx, signCode string, logic *stats.Logic, window ledger.Window, differs func(key stats.Key, expected *stats.Cell, kind, detail string) error) error {
	compare := func(row *sqlstore.Row) error {
		expected := window.Cells[row.Key]
		if expected == nil {
			return differs(row.Key, new(stats.Cell), "extra", fmt.Sprintf("the row has %d events, and the ledger has none", row.Public.Count))
		}
		delete(window.Cells, row.Key)
		detail, err := rowDifferences(ctx, tx, logic, row, expected)
		if detail == "" {
			return err
		}
		return differs(row.Key, expected, "changed", detail)
	}
	for _, g := range stats.Stored {
		for _, grouped := range []bool{false, true} {
			rows := sqlstore.Range{SignCode: signCode, Granularity: g, Span: window.Spans[g], Grouped: grouped, Public: true}
			if err := rows.Each(ctx, tx, compare); err != nil {
				return err
			}
		}
	}
	for _, key := range window.Cells.Keys() {
		if err := differs(key, window.Cells[key], "missing", missing(window.Cells[key])); err != nil {
			return err
		}
	}
	return nil
}

func missing(expected *stats.Cell) string {
	return fmt.Sprintf("the bucket is not there, and should have %d events with the sum %s", expected.Count, expected.Sum)
}

func rowDifferences(ctx context.Context, tx *sqldb.Tx, logic *stats.Logic, row *sqlstore.Row, expected *stats.Cell) (string, error) {
	want, got := sqlstore.PublicOf(logic, row.Key, expected), row.Public
	var differences []string
	for _, column := range [][3]string{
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
	if len(differences) > 0 {
		return strings.Join(differences, "; "), nil
	}
	stored, unreadable := logic.DecodeCell(row.State)
	if unreadable != nil {
		return "state cannot be read: " + unreadable.Error(), nil //nolint:nilerr // this is the difference
	}
	recorded := stored.Members.Len()
	if err := sqlstore.LoadMembers(ctx, tx, row.SignCode, row.Key, stored.Members); err != nil {
		return "", err
	}
	if recorded != stored.Members.Len() {
		return fmt.Sprintf("members has %d distinct values, not %d", stored.Members.Len(), recorded), nil
	}
	return logic.Differences(expected, stored), nil
}

// number returns a column's digits without the zeros that DECIMAL pads them with.
func number(column *string) string {
	if column == nil {
		return "NULL"
	}
	if d, err := decimal.ParseTotal([]byte(*column)); err == nil {
		return d.String()
	}
	return *column
}
