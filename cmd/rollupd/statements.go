package main

import (
	"context"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
)

type statementsCmd struct {
	Issue statementsIssueCmd `cmd:"" help:"Audit a month and save its totals for good."`
	List  statementsListCmd  `cmd:"" help:"List a series' statements."`
	Show  statementsShowCmd  `cmd:"" help:"Show a statement, with the adjustments since."`
}

func (*statementsCmd) Help() string {
	return examples("rollupd statements issue orders 2024-10", "rollupd statements show orders 2024-10 --format csv")
}

type statementMonth struct {
	SignCode string `arg:"" help:"The series."`
	Period   string `arg:"" help:"The month, such as 2024-10."`
}

type statementsIssueCmd struct {
	statementMonth
	output
}

func (*statementsIssueCmd) Help() string { return examples("rollupd statements issue orders 2024-10") }

func (c *statementsIssueCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	s, err := server.IssueStatement(ctx, c.SignCode, c.Period)
	if err != nil {
		return err
	}
	return printStatement(con, c.output, s)
}

type statementsListCmd struct {
	SignCode string `arg:"" help:"The series."`
	output
}

func (*statementsListCmd) Help() string { return examples("rollupd statements list orders") }

func (c *statementsListCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	all, err := server.Statements(ctx, c.SignCode)
	if err != nil {
		return err
	}
	if c.wantsJSON() {
		return con.json(wire.StatementList{Statements: all})
	}
	t := con.table("PERIOD", "VALUE", "COUNT", "ISSUED")
	for _, s := range all {
		t.row(s.Period, s.Total.Value, s.Total.Count, s.IssuedAt)
	}
	return t.Flush()
}

type statementsShowCmd struct {
	statementMonth
	Format string `enum:"table,csv,json" default:"table" help:"Output: ${enum}."`
}

func (*statementsShowCmd) Help() string {
	return examples("rollupd statements show orders 2024-10 --format csv")
}

func (c *statementsShowCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	if c.Format == "csv" {
		return con.stream(server.ExportStatement(ctx, c.SignCode, c.Period))
	}
	s, err := server.Statement(ctx, c.SignCode, c.Period)
	if err != nil {
		return err
	}
	return printStatement(con, output{c.Format}, s)
}

func printStatement(con *console, format output, s wire.Statement) error {
	if format.wantsJSON() {
		return con.json(s)
	}
	con.printf("%s, %s in %s, issued %s", s.SignCode, s.Period, s.Timezone, cellText(s.IssuedAt))
	if s.Rejects != nil && *s.Rejects > 0 {
		con.printf("%d rejects waited then, and are not in it; see rollupd events rejects", *s.Rejects)
	}
	if s.Uncountable > 0 {
		con.printf("%d later events are in no adjustment, because its definition cannot count them", s.Uncountable)
	}
	t := con.table("LINE", "GROUP", "VALUE", "COUNT", "SUM")
	for _, line := range s.Lines {
		t.row("group", groupText(line.Group), line.Value, line.Count, line.Sum)
	}
	t.row("total", "", s.Total.Value, s.Total.Count, s.Total.Sum)
	for _, a := range s.Adjustments {
		t.row("adjustment", groupText(a.Group), a.Value, a.Count, a.Sum)
	}
	return t.Flush()
}
