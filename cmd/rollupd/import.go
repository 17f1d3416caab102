package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/rollupd/rollupd/internal/client/importer"
	"github.com/rollupd/rollupd/sdk/client"
)

// fileFlags say how files are read, for import and reconcile --against.
type fileFlags struct {
	Map        []string `sep:"none" placeholder:"FIELD=COLUMN" help:"The column that holds value, timestamp, messageId, signCode, revision or any other field. Repeatable."`
	Timezone   string   `placeholder:"ZONE" help:"Zone of times that have no offset. The default is the series' own."`
	TimeFormat string   `placeholder:"FORMAT" help:"dmy, mdy, ymd, epoch, compact, excel, or a pattern such as %d/%m/%Y."`
	Decimal    string   `placeholder:"MARK" help:"The mark before decimals: point or comma."`
	Delimiter  string   `placeholder:"CHAR" help:"The character between cells, or tab."`
	Encoding   string   `placeholder:"NAME" help:"Encoding of text that is not UTF-8, such as windows-1252."`
	Sheet      string   `placeholder:"NAME" help:"Sheet of a workbook that has several tables."`
}

func (f fileFlags) open(ctx context.Context, con *console, signCode string, paths []string) (*importer.Source, error) {
	settings, err := importer.Flags{
		SignCode: signCode, Map: f.Map, Timezone: f.Timezone, TimeFormat: f.TimeFormat,
		Decimal: f.Decimal, Delimiter: f.Delimiter, Encoding: f.Encoding, SheetName: f.Sheet,
	}.Check()
	if err != nil {
		return nil, usageError{err}
	}
	// The heap is a few large buffers without pointers, so collecting early
	// costs little, and keeps the peak well below twice the table of rows seen.
	debug.SetGCPercent(50)
	bar := con.progress("checking", -1)
	_ = bar.RenderBlank()
	defer bar.Finish() //nolint:errcheck // A bar that cannot be drawn does not matter.
	return importer.Open(ctx, paths, con.in, settings)
}

func asUsage(err error) error {
	if errors.Is(err, importer.ErrNoSeries) {
		return usageError{err}
	}
	return err
}

type importCmd struct {
	Files    []string  `arg:"" name:"file" sep:"none" help:"CSV, TSV, xlsx, JSON or NDJSON, gzipped or not; - for standard input."`
	SignCode string    `placeholder:"NAME" help:"The series, unless a signCode column names it."`
	DryRun   bool      `help:"Show how the rows are read and their totals, and send nothing."`
	Wait     string    `default:"counted" enum:"counted,saved" placeholder:"UNTIL" help:"counted, or saved to go on only once SQL holds each batch (${default})."`
	Reading  fileFlags `embed:"" group:"Reading files:"`
	output
}

func (*importCmd) Help() string {
	return "Importing a file again counts nothing twice, so after an interruption just run it again. " +
		"Exits with 1 if any row was rejected, as is one whose id is counted with other content.\n\n" + examples(
		"rollupd import orders.csv --sign-code orders --dry-run",
		"rollupd import rides.csv --sign-code rides --map value=cnt --map timestamp=day+hr",
		"rollupd import load.xlsx --sign-code load --timezone Europe/Berlin",
		"zcat events.ndjson.gz | rollupd import -")
}

func (c *importCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	source, err := c.Reading.open(ctx, con, c.SignCode, c.Files)
	if err != nil {
		return err
	}
	defer source.Close()
	if c.DryRun {
		return c.preview(ctx, source, server, con)
	}

	bar := con.progress("importing", max(source.Rows(), 1))
	var outage sync.Once
	result, err := source.Send(ctx, server, c.Wait == "saved", importer.Observer{
		Start:    func(readings []importer.Reading) { c.printReadings(con, readings) },
		Progress: func(rows int) { _ = bar.Add(rows) },
		Retry: func(err error, _ time.Duration) {
			outage.Do(func() { con.notef("Waiting for the server: %v", err) })
		},
	})
	if result == nil {
		return asUsage(err)
	}
	_ = bar.Finish()
	if err != nil {
		printProblems(con, &result.Tally)
		con.notef("Stopped after %d of %d rows. Run the same command again: no row counts twice.", result.Accepted, source.Rows())
		return err
	}
	if c.wantsJSON() {
		return cmp.Or(con.json(result), rejectedRows(&result.Tally))
	}
	printProblems(con, &result.Tally)
	for _, note := range result.Notes {
		con.printf("%s", note)
	}
	rare := ""
	if result.Revised > 0 {
		rare += fmt.Sprintf(", %d revised", result.Revised)
	}
	if result.Pending > 0 {
		rare += fmt.Sprintf(", %d pending", result.Pending)
	}
	con.printf("%d rows read: %d counted, %d repeated, %d skipped, %d rejected%s.",
		result.Read, result.Counted, result.Repeated, result.Skipped, result.Rejected, rare)
	return rejectedRows(&result.Tally)
}

func (c *importCmd) preview(ctx context.Context, source *importer.Source, server *client.Client, con *console) error {
	p, err := source.Preview(ctx, server)
	if err != nil {
		return err
	}
	if c.wantsJSON() {
		return cmp.Or(con.json(p), rejectedRows(&p.Tally))
	}
	c.printReadings(con, p.Readings)
	t := con.table()
	t.row()
	t.row("LINE", "TIMESTAMP", "VALUE", "ID", "FIELDS")
	for _, row := range p.First {
		t.row(row.Line, row.Timestamp, row.Value, row.MessageID, string(row.Fields))
	}
	t.row()
	t.row("SERIES", "EVENTS", "SUM", "FROM", "TO")
	for _, total := range p.Totals {
		t.row(cmp.Or(total.SignCode, "-"), total.Events, total.Sum, total.From, total.To)
	}
	t.row()
	if err := t.Flush(); err != nil {
		return err
	}
	printProblems(con, &p.Tally)
	con.printf("%d rows read: %d to send, %d skipped, %d rejected. Nothing was sent.", p.Read, p.Read-p.Skipped-p.Rejected, p.Skipped, p.Rejected)
	return rejectedRows(&p.Tally)
}

func (o output) printReadings(con *console, readings []importer.Reading) {
	if o.wantsJSON() {
		return
	}
	for _, reading := range readings {
		con.printf("%s", reading.File)
		for _, note := range reading.Notes {
			con.printf("  %s", note)
		}
	}
}

func printProblems(con *console, tally *importer.Tally) {
	for _, p := range tally.Problems {
		verdict := "rejected"
		if p.Skipped {
			verdict = "skipped"
		}
		con.notef("%s, line %d: %s: %s", p.File, p.Line, verdict, p.Reason)
	}
	if more := tally.Skipped + tally.Rejected - int64(len(tally.Problems)); more > 0 {
		con.notef("and %d more", more)
	}
}

func rejectedRows(tally *importer.Tally) error {
	if tally.Rejected == 0 {
		return nil
	}
	return fmt.Errorf("rejected %d of %d rows; mend them and run the command again", tally.Rejected, tally.Read)
}
