package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
)

type eventsCmd struct {
	List    eventsListCmd    `cmd:"" help:"List the counted events of a range."`
	Show    eventsShowCmd    `cmd:"" help:"Show every copy of the events with these ids."`
	Export  eventsExportCmd  `cmd:"" help:"Write the counted events in a form that import reads."`
	Void    eventsVoidCmd    `cmd:"" help:"Take events out of every total."`
	Rejects eventsRejectsCmd `cmd:"" help:"List the events that could not be counted."`
	Retry   eventsRetryCmd   `cmd:"" help:"Try rejected events again."`
}

func (*eventsCmd) Help() string {
	return examples("rollupd events list orders --from 2024-10-11 --to 2024-10-12", "rollupd events show orders o-1001")
}

// eventSelection is what list and export share.
type eventSelection struct {
	SignCode string `arg:"" help:"The series."`
	timeRange
	Filter []string `sep:"none" placeholder:"FIELD:VALUE" help:"Only events with this value. Repeatable."`
}

func (s eventSelection) query() client.EventQuery {
	return client.EventQuery{From: s.From, To: s.To, Filters: s.Filter}
}

// page is the flags of a listing that may go on.
type page struct {
	Limit  int    `default:"100" help:"Most rows to show, up to 10000."`
	Cursor string `help:"Go on from where an earlier listing ended."`
}

func notePage(con *console, next string) {
	if next != "" {
		con.notef("There are more: add --cursor %s", next)
	}
}

type eventsListCmd struct {
	eventSelection
	Order string `enum:"asc,desc" default:"asc" help:"Order by event time: asc or desc."`
	page
	output
}

func (*eventsListCmd) Help() string {
	return examples("rollupd events list orders --from 2024-10-11 --to 2024-10-12", "rollupd events list orders --order desc --limit 10")
}

func (c *eventsListCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	q := c.query()
	q.Order, q.Limit, q.Cursor = c.Order, c.Limit, c.Cursor
	list, err := server.Events(ctx, c.SignCode, q)
	if err != nil {
		return err
	}
	return printEvents(con, c.output, list)
}

func printEvents(con *console, format output, list wire.EventList) error {
	if list.Stale {
		con.notef(staleNote)
	}
	if format.wantsJSON() {
		return con.json(list)
	}
	t := con.table("ID", "TIMESTAMP", "VALUE", "COUNTED", "REVISION", "STATE", "FIELDS")
	for _, e := range list.Events {
		state := e.State
		if e.VoidReason != "" {
			state += ": " + e.VoidReason
		}
		t.row(e.MessageID, e.Timestamp, e.Value, e.Counted, e.Revision, state, string(e.Fields))
	}
	defer notePage(con, list.Next)
	return t.Flush()
}

type eventsShowCmd struct {
	SignCode   string   `arg:"" help:"The series."`
	MessageIDs []string `arg:"" name:"message-id" sep:"none" help:"The events."`
	output
}

func (*eventsShowCmd) Help() string { return examples("rollupd events show orders o-1001 o-1002") }

func (c *eventsShowCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	list, err := server.Events(ctx, c.SignCode, client.EventQuery{MessageIDs: c.MessageIDs, Limit: 10000})
	if err != nil {
		return err
	}
	if err := printEvents(con, c.output, list); err != nil {
		return err
	}
	found := map[string]bool{}
	for _, e := range list.Events {
		found[e.MessageID] = true
	}
	return notFound(c.SignCode, slices.DeleteFunc(c.MessageIDs, func(id string) bool { return found[id] }))
}

func notFound(signCode string, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	return fmt.Errorf("%s has no event with the messageId %q", signCode, ids)
}

type eventsExportCmd struct {
	eventSelection
	Format string `enum:"ndjson,csv" default:"ndjson" help:"Output: ndjson or csv."`
}

func (*eventsExportCmd) Help() string {
	return examples("rollupd events export orders > orders.ndjson", "rollupd events export orders --from 2024-10 --to 2024-11 --format csv")
}

func (c *eventsExportCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	return con.stream(server.ExportEvents(ctx, c.SignCode, c.query(), c.Format))
}

type eventsVoidCmd struct {
	SignCode   string   `arg:"" help:"The series."`
	MessageIDs []string `arg:"" name:"message-id" sep:"none" help:"The events."`
	Reason     string   `required:"" placeholder:"TEXT" help:"Why, for the ledger."`
}

func (*eventsVoidCmd) Help() string {
	return "A voided id stays taken: sending the event again does not count it.\n\n" +
		examples(`rollupd events void orders o-1001 --reason "test order"`)
}

func (c *eventsVoidCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	result, err := server.Void(ctx, c.SignCode, c.Reason, c.MessageIDs...)
	if err != nil {
		return err
	}
	con.printf("Voided %d; %d were void already.", result.Voided, result.AlreadyVoided)
	if !result.Visible {
		con.notef("The voids are kept, but the totals do not show them yet.")
	}
	return notFound(c.SignCode, result.NotFound)
}

type eventsRejectsCmd struct {
	SignCode string `arg:"" help:"The series."`
	page
	output
}

func (*eventsRejectsCmd) Help() string { return examples("rollupd events rejects orders") }

func (c *eventsRejectsCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	list, err := server.Rejects(ctx, c.SignCode, c.Limit, c.Cursor)
	if err != nil {
		return err
	}
	if c.wantsJSON() {
		return con.json(list)
	}
	t := con.table("REJECT", "ID", "ARRIVED", "ERROR")
	for _, r := range list.Rejects {
		t.row(r.ID, r.MessageID, r.ArrivedAt, r.Error)
	}
	defer notePage(con, list.Next)
	return t.Flush()
}

type eventsRetryCmd struct {
	SignCode string  `arg:"" help:"The series."`
	Rejects  []int64 `arg:"" optional:"" name:"reject" help:"Numbers from the list of rejects. None means all."`
}

func (*eventsRetryCmd) Help() string {
	return examples("rollupd events retry orders", "rollupd events retry orders 17 18")
}

func (c *eventsRetryCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	reply, err := server.RetryRejects(ctx, c.SignCode, c.Rejects...)
	if err != nil {
		return err
	}
	con.printf("Retried %d.", reply.Retried)
	if reply.Rejected > 0 {
		return fmt.Errorf("%d were rejected again; rollupd events rejects says why", reply.Rejected)
	}
	return nil
}
