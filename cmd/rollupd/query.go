package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
)

type queryCmd struct {
	SignCode    string `arg:"" help:"The series."`
	Granularity string `enum:"minute,5m,15m,hour,day,week,month,quarter,year,all" default:"day" help:"Size of a bucket: ${enum}."`
	timeRange
	Timezone string   `placeholder:"ZONE" help:"The zone of the buckets, if not the series' own."`
	Anchor   string   `placeholder:"TIME" help:"A local date and time at which the buckets start, such as 2025-01-31T06:00."`
	Exact    bool     `help:"Give percentiles exactly."`
	GroupBy  []string `placeholder:"FIELD" help:"Split each bucket by these fields."`
	Filter   []string `sep:"none" placeholder:"FIELD:VALUE" help:"Count only events with this value. Repeatable."`
	Top      int      `placeholder:"N" help:"With --group-by: keep the N largest groups, and join the rest."`
	Fill     bool     `help:"Also show the buckets that have no events."`
	Format   string   `enum:"table,csv,json,ndjson" default:"table" help:"Output: ${enum}."`
}

func (*queryCmd) Help() string {
	return examples(
		"rollupd query orders --from 2024-10-01 --to 2024-11-01",
		"rollupd query orders --granularity month --group-by region --format csv",
		"rollupd query orders --granularity hour --filter region:eu --fill")
}

func (c *queryCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	q := client.RollupQuery{
		Granularity: c.Granularity, From: c.From, To: c.To, Timezone: c.Timezone, Anchor: c.Anchor, Exact: c.Exact,
		GroupBy: c.GroupBy, Filters: c.Filter, Top: c.Top, Fill: c.Fill,
	}
	if c.Format == "csv" || c.Format == "ndjson" {
		return con.stream(server.ExportRollups(ctx, c.SignCode, q, c.Format))
	}
	rollups, err := server.AllRollups(ctx, c.SignCode, q)
	if err != nil {
		return err
	}
	if rollups.Stale {
		con.notef(staleNote)
	}
	if rollups.Estimated && c.Format != "json" {
		con.notef("The values are estimates to within 1%%; --exact gives them exactly.")
	}
	if c.Format == "json" {
		return con.json(rollups)
	}

	t := con.table()
	row := func(start, group any, stats ...any) {
		if len(c.GroupBy) == 0 {
			t.row(append([]any{start}, stats...)...)
		} else {
			t.row(append([]any{start, group}, stats...)...)
		}
	}
	row("START", "GROUP", statsHeader...)
	for _, b := range rollups.Buckets {
		group := groupText(b.Group)
		if b.Other {
			group = "(other)"
		}
		row(b.Start, group, statsCells(b.Stats)...)
	}
	row("total", "", statsCells(rollups.Total)...)
	return t.Flush()
}

const staleNote = "Redis is down: this comes from SQL, and may lack the newest events."

var statsHeader = []any{"VALUE", "COUNT", "SUM", "MIN", "MAX"}

func statsCells(s wire.Stats) []any { return []any{s.Value, s.Count, s.Sum, s.Min, s.Max} }

func groupText(group wire.Group) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(group)) {
		value := "(none)"
		if group[name] != nil {
			value = *group[name]
		}
		parts = append(parts, name+"="+value)
	}
	return strings.Join(parts, " ")
}
