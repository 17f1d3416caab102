package main

import (
	"context"
	"fmt"
	"reflect"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
)

type reconcileCmd struct {
	SignCode string `placeholder:"NAME" help:"Check only this series."`
	timeRange
	DryRun  bool      `help:"Report differences, but repair nothing."`
	Against []string  `sep:"none" placeholder:"FILE" help:"Compare the counted events with a producer's own export, and change nothing. Repeatable."`
	Reading fileFlags `embed:"" group:"Reading the files of --against:"`
	output
}

func (*reconcileCmd) Help() string {
	return "Compares Redis and SQL with the ledger of events, and repairs them from it. " +
		"Exits with 1 if it found differences, even if all were repaired.\n\n" + examples(
		"rollupd reconcile",
		"rollupd reconcile --sign-code orders --from 2024-10 --to 2024-11 --dry-run",
		"rollupd reconcile --sign-code orders --against orders.csv")
}

func (c *reconcileCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	if len(c.Against) > 0 {
		return c.compare(ctx, server, con)
	}
	if !reflect.ValueOf(c.Reading).IsZero() {
		return usagef("--map, --timezone and the other flags for reading files need --against FILE")
	}
	report, err := server.Reconcile(ctx, wire.ReconcileRequest{SignCode: c.SignCode, From: c.From, To: c.To, DryRun: c.DryRun})
	if err != nil {
		return err
	}
	if c.wantsJSON() {
		err = con.json(report)
	} else {
		err = printAudit(con, report)
	}
	if err == nil && report.Found > 0 {
		err = fmt.Errorf("differences found: %d, repaired: %d", report.Found, report.Repaired)
	}
	return err
}

func printAudit(con *console, report wire.Reconciliation) error {
	if len(report.Differences) > 0 {
		t := con.table("SERIES", "STORE", "KIND", "BUCKET", "GROUP", "REPAIRED", "DETAIL")
		for _, d := range report.Differences {
			t.row(d.SignCode, d.Store, d.Kind, d.Bucket, groupText(d.Group), d.Repaired, d.Detail)
		}
		if err := t.Flush(); err != nil {
			return err
		}
	}
	if more := report.Found - len(report.Differences); more > 0 {
		con.printf("and %d more", more)
	}
	con.printf("Checked %d series, %d events and %d buckets: %d differences, %d repaired.",
		report.Series, report.Events, report.Buckets, report.Found, report.Repaired)
	return nil
}
