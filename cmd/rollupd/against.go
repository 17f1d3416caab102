package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rollupd/rollupd/internal/client/importer"
	"github.com/rollupd/rollupd/sdk/client"
)

// listedMismatches bounds what JSON output holds in memory. The table streams them all.
const listedMismatches = 100_000

// compare is reconcile --against.
func (c *reconcileCmd) compare(ctx context.Context, server *client.Client, con *console) error {
	source, err := c.Reading.open(ctx, con, c.SignCode, c.Against)
	if err != nil {
		return err
	}
	defer source.Close()

	mismatches, rows := []importer.Mismatch{}, 0
	t := con.table()
	result, err := source.Compare(ctx, server, c.From, c.To, func(m importer.Mismatch) error {
		rows++
		if c.wantsJSON() {
			if rows <= listedMismatches {
				mismatches = append(mismatches, m)
			}
			return nil
		}
		if rows == 1 {
			t.row("SERIES", "ID", "LINE", "KIND", "DETAIL")
		}
		line := "-"
		if m.Line > 0 {
			line = fmt.Sprint(m.Line)
		}
		if m.Line > 0 && len(c.Against) > 1 {
			line = m.File + ":" + line
		}
		t.row(m.SignCode, m.MessageID, line, m.Kind, m.Detail)
		if rows%1000 == 0 {
			return t.Flush()
		}
		return nil
	})
	if err = cmp.Or(err, t.Flush()); err != nil {
		return asUsage(err)
	}

	if c.wantsJSON() {
		err = con.json(struct {
			*importer.Comparison
			Mismatches []importer.Mismatch `json:"mismatches"`
		}{result, mismatches})
	} else {
		c.printReadings(con, result.Readings)
		printProblems(con, &result.Tally)
		con.printf("%d the same, %d missing from the server, %d missing from the file, %d different.",
			result.Same, result.MissingFromServer, result.MissingFromFile, result.Different)
	}
	if err == nil && result.Found() > 0 {
		err = fmt.Errorf("differences found: %d", result.Found())
	}
	return cmp.Or(err, rejectedRows(&result.Tally))
}
