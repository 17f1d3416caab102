package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
)

type statementsCmd struct {
	Issue statementsIssueCmd `cmd:"" help:"Save the totals of a month, or of any period, for good."`
	List  statementsListCmd  `cmd:"" help:"List a series' statements."`
	Show  statementsShowCmd  `cmd:"" help:"Show a statement, with the adjustments since."`
}

func (*statementsCmd) Help() string {
	return examples("rollupd statements issue orders 2024-10", "rollupd statements show orders 2024-10 --format csv")
}

type statementsIssueCmd struct {
	SignCode string `arg:"" help:"The series."`
	Period   string `arg:"" optional:"" help:"The month, such as 2024-10. Without it, give --from and --to."`
	timeRange
	Filter  []string `sep:"none" placeholder:"FIELD:VALUE" help:"Count only events with this value. Repeatable."`
	GroupBy []string `placeholder:"FIELD" help:"The fields of its lines, if not the series' own."`
	output
}

func (*statementsIssueCmd) Help() string {
	return examples("rollupd statements issue orders 2024-10",
		"rollupd statements issue orders --from 2024-10-17T13:42 --to 2024-11-17T13:42 --filter customer:c1 --group-by plan")
}

func (c *statementsIssueCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	s, err := server.IssueStatementFor(ctx, c.SignCode, wire.StatementRequest{Period: c.Period, From: c.From, To: c.To, Filter: c.Filter, GroupBy: c.GroupBy})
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
	t := con.table("ID", "PERIOD", "VALUE", "COUNT", "ISSUED")
	for _, s := range all {
		t.row(s.ID, periodText(s), s.Total.Value, s.Total.Count, s.IssuedAt)
	}
	return t.Flush()
}

type statementsShowCmd struct {
	SignCode string `arg:"" help:"The series."`
	ID       string `arg:"" help:"The month, such as 2024-10, or the id of a statement."`
	Format   string `enum:"table,csv,json" default:"table" help:"Output: ${enum}."`
}

func (*statementsShowCmd) Help() string {
	return examples("rollupd statements show orders 2024-10 --format csv")
}

func (c *statementsShowCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	if c.Format == "csv" {
		return con.stream(server.ExportStatement(ctx, c.SignCode, c.ID))
	}
	s, err := server.Statement(ctx, c.SignCode, c.ID)
	if err != nil {
		return err
	}
	return printStatement(con, output{c.Format}, s)
}

func periodText(s wire.Statement) string {
	return strings.Join(append([]string{cmp.Or(s.Period, cellText(s.From)+" to "+cellText(s.To))}, s.Filter...), " ")
}

func printStatement(con *console, format output, s wire.Statement) error {
	if format.wantsJSON() {
		return con.json(s)
	}
	con.printf("%s, %s in %s, issued %s", s.SignCode, periodText(s), s.Timezone, cellText(s.IssuedAt))
	if s.ID != s.Period {
		con.printf("Its id is %s", s.ID)
	}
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
