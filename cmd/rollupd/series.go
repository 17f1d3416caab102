package main

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
)

type seriesCmd struct {
	List   seriesListCmd   `cmd:"" default:"withargs" help:"List series with their counters."`
	Show   seriesShowCmd   `cmd:"" help:"Show a series' definition and counters."`
	Set    seriesSetCmd    `cmd:"" help:"Define a series, or change its definition."`
	Delete seriesDeleteCmd `cmd:"" help:"Remove a series with its events and totals."`
	Resume seriesResumeCmd `cmd:"" help:"Let series that halted on a rolled-back database go on."`
}

func (*seriesCmd) Help() string {
	return examples("rollupd series list", "rollupd series set orders --timezone Europe/Berlin --group-by region")
}

type seriesListCmd struct {
	Search string `placeholder:"TEXT" help:"Only series with this text in their signCode or title."`
	output
}

func (*seriesListCmd) Help() string {
	return examples("rollupd series list", "rollupd series list --search meter --format json")
}

func (c *seriesListCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	all, err := allSeries(ctx, server, c.Search)
	if err != nil {
		return err
	}
	if c.wantsJSON() {
		return con.json(wire.SeriesList{Series: all, Total: len(all)})
	}
	t := con.table("SERIES", "LOGIC", "TIMEZONE", "COUNTED", "DUPLICATES", "REJECTED", "VOIDED", "TITLE")
	for _, s := range all {
		t.row(s.SignCode, s.LogicType, s.Timezone, s.Counted, s.Duplicates, s.Rejected, s.Voided, s.Title)
	}
	return t.Flush()
}

func allSeries(ctx context.Context, server *client.Client, search string) ([]wire.Series, error) {
	all := []wire.Series{}
	for q := (client.SeriesQuery{Search: search}); ; {
		page, err := server.ListSeries(ctx, q)
		all = append(all, page.Series...)
		q.Cursor = page.Next
		if err != nil || q.Cursor == "" {
			return all, err
		}
	}
}

type seriesShowCmd struct {
	SignCode string `arg:"" help:"The series."`
	output
}

func (*seriesShowCmd) Help() string { return examples("rollupd series show orders") }

func (c *seriesShowCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	s, err := server.Series(ctx, c.SignCode)
	if err != nil {
		return err
	}
	return printSeries(con, c.output, s)
}

func printSeries(con *console, format output, s wire.Series) error {
	if format.wantsJSON() {
		return con.json(s)
	}
	t := con.table()
	optional := func(name string, value any) {
		if !reflect.ValueOf(value).IsZero() {
			t.row(name, value)
		}
	}
	t.row("signCode", s.SignCode)
	optional("title", s.Title)
	optional("unit", s.Unit)
	t.row("timezone", s.Timezone)
	t.row("logicType", s.LogicType)
	optional("transferFunction", s.TransferFunction)
	optional("groupBy", s.GroupBy)
	optional("uniqueField", s.UniqueField)
	optional("timeShift", s.TimeShift)
	optional("anchor", s.Anchor)
	optional("slice", s.Slice)
	optional("dedupWindow", s.DedupWindow)
	optional("rateLimit", s.RateLimit)
	t.row("counted", s.Counted)
	t.row("duplicates", s.Duplicates)
	t.row("rejected", s.Rejected)
	t.row("voided", s.Voided)
	t.row("revised", s.Revised)
	optional("firstEventAt", s.FirstEventAt)
	optional("lastEventAt", s.LastEventAt)
	optional("lastArrivalAt", s.LastArrivalAt)
	if r := s.Rebuild; r != nil {
		t.row("rebuild", fmt.Sprintf("%s at %d of %d %s", r.State, r.Done, r.Total, r.Error))
	}
	optional("halted", s.Halted)
	optional("stale", s.Stale)
	return t.Flush()
}

type seriesSetCmd struct {
	SignCode         string   `arg:"" help:"The series."`
	Title            *string  `placeholder:"TEXT" help:"Name to show."`
	Unit             *string  `placeholder:"TEXT" help:"Unit to show."`
	Timezone         *string  `placeholder:"ZONE" help:"Zone whose calendar the buckets follow."`
	LogicType        *string  `placeholder:"TYPE" help:"sum, count, min, max, avg, first, last, product, increase, unique, p50, p90, p95, p99 or plugin:NAME."`
	TransferFunction *string  `placeholder:"EXPRESSION" help:"Expression that gives the value to count."`
	GroupBy          []string `placeholder:"FIELD" help:"Fields that queries may group and filter by."`
	UniqueField      *string  `placeholder:"FIELD" help:"Field whose distinct values a unique series counts."`
	TimeShift        *string  `placeholder:"DURATION" help:"Added to each timestamp, such as -10m."`
	Anchor           *string  `placeholder:"TIME" help:"Where its days and months start, on a whole hour, such as 2025-01-01T06:00."`
	Slice            *string  `placeholder:"DURATION" help:"How long to gather events before counting."`
	DedupWindow      *string  `placeholder:"DURATION" help:"How long a messageId is a repeat whatever its timestamp. Without it, for good."`
	RateLimit        *float64 `placeholder:"N" help:"Most events a second on each node; 0 for no limit."`
	Rebuild          bool     `help:"Recompute existing totals under the new definition, and wait for that."`
	output
}

func (*seriesSetCmd) Help() string {
	return "What is left out keeps its value, and an empty value returns to the default.\n\n" + examples(
		"rollupd series set orders --timezone Europe/Berlin --group-by region,plan",
		"rollupd series set traffic --transfer-function 'value * 1000' --rebuild")
}

func (c *seriesSetCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	patch := wire.SeriesPatch{
		Title: c.Title, Unit: c.Unit, Timezone: c.Timezone, LogicType: c.LogicType, TransferFunction: c.TransferFunction,
		UniqueField: c.UniqueField, TimeShift: c.TimeShift, Anchor: c.Anchor, Slice: c.Slice, DedupWindow: c.DedupWindow, RateLimit: c.RateLimit,
	}
	if c.GroupBy != nil {
		fields := strings.FieldsFunc(strings.Join(c.GroupBy, ","), func(r rune) bool { return r == ',' })
		patch.GroupBy = &fields
	}
	var s wire.Series
	var err error
	if c.Rebuild {
		s, err = c.rebuild(ctx, server, con, patch)
	} else if s, err = server.PutSeries(ctx, c.SignCode, patch); client.StatusOf(err) == http.StatusConflict {
		err = fmt.Errorf("%w; on the command line, that is --rebuild", err)
	}
	if err != nil {
		return err
	}
	return printSeries(con, c.output, s)
}

func (c *seriesSetCmd) rebuild(ctx context.Context, server *client.Client, con *console, patch wire.SeriesPatch) (wire.Series, error) {
	s, err := server.RebuildSeries(ctx, c.SignCode, patch)
	if err != nil || s.Rebuild == nil {
		return s, err
	}
	con.notef("Rebuilding %s. It goes on even if this command is interrupted.", c.SignCode)
	bar := con.progress("rebuilding", 1000)
	defer bar.Finish() //nolint:errcheck // A bar that cannot be drawn does not matter.
	err = poll(ctx, func() (bool, error) {
		if s, err = server.Series(ctx, c.SignCode); err != nil || s.Rebuild == nil {
			return true, err
		}
		if s.Rebuild.State == "failed" {
			return true, fmt.Errorf("the rebuild failed, and the old totals stand: %s", s.Rebuild.Error)
		}
		_ = bar.Set64(min(999, 1000*s.Rebuild.Done/max(s.Rebuild.Total, 1)))
		return false, nil
	})
	return s, err
}

type seriesDeleteCmd struct {
	SignCode string `arg:"" help:"The series."`
}

func (*seriesDeleteCmd) Help() string {
	return "This cannot be undone, so on a terminal it asks first.\n\n" + examples("rollupd events export orders > orders.ndjson && rollupd series delete orders")
}

func (c *seriesDeleteCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	if err := server.DeleteSeries(ctx, c.SignCode); err != nil {
		return err
	}
	con.printf("Deleted %s.", c.SignCode)
	return nil
}

type seriesResumeCmd struct {
	SignCode string `arg:"" optional:"" help:"The series."`
	All      bool   `help:"Resume every halted series."`
}

func (*seriesResumeCmd) Help() string {
	return "A series halts when SQL lacks a checkpoint that Redis saw saved. Resuming accepts SQL as it now is.\n\n" +
		examples("rollupd series resume orders", "rollupd series resume --all")
}

func (c *seriesResumeCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	if c.All == (c.SignCode != "") {
		return usagef("name one series, or give --all")
	}
	names := []string{c.SignCode}
	if c.All {
		all, err := allSeries(ctx, server, "")
		if err != nil {
			return err
		}
		names = nil
		for _, s := range all {
			if s.Halted != "" {
				names = append(names, s.SignCode)
			}
		}
		if len(names) == 0 {
			con.printf("No series is halted.")
		}
	}
	for _, name := range names {
		if err := server.ResumeSeries(ctx, name); err != nil {
			return fmt.Errorf("resume %s: %w", name, err)
		}
		con.printf("Resumed %s.", name)
	}
	return nil
}
