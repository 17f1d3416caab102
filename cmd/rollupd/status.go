package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
)

type statusCmd struct {
	Wait       time.Duration `placeholder:"DURATION" help:"First wait up to this long for every event to be counted and saved."`
	ForgetNode string        `placeholder:"ID" help:"First take a vanished node off the list, giving up what its journal held."`
	output
}

func (*statusCmd) Help() string {
	return "Exits with 1 if a store is down or a problem is listed.\n\n" +
		examples("rollupd status", "rollupd status --wait 1m", "rollupd status --forget-node NODE_ID")
}

func (c *statusCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	if c.ForgetNode != "" {
		if err := server.ForgetNode(ctx, c.ForgetNode); err != nil {
			return err
		}
	}
	var status wire.Status
	deadline := time.Now().Add(c.Wait)
	err := poll(ctx, func() (done bool, err error) {
		status, err = server.Status(ctx)
		return status.Drained || !time.Now().Before(deadline), err
	})
	if err != nil {
		return err
	}
	if c.wantsJSON() {
		err = con.json(status)
	} else {
		err = printStatus(con, status)
	}
	switch {
	case err != nil:
		return err
	case !status.Stores.Redis.Up || !status.Stores.SQL.Up:
		return errors.New("a store is down")
	case len(status.Problems) > 0:
		return errors.New("the server reports problems")
	case c.Wait > 0 && !status.Drained:
		return fmt.Errorf("not drained after %s", c.Wait)
	}
	return nil
}

func printStatus(con *console, status wire.Status) error {
	t := con.table()
	t.row("zone rules", status.ZoneRules)
	t.row("version", status.Version)
	t.row("series", status.Series)
	t.row("backlog", status.Backlog)
	t.row("unsaved", status.Unsaved)
	t.row("unpublished", status.Unpublished)
	t.row("drained", status.Drained)
	t.row("redis", storeText(status.Stores.Redis))
	t.row("sql", storeText(status.Stores.SQL))
	for _, hot := range status.Hot {
		t.row("waiting", fmt.Sprintf("%d in %s", hot.Backlog, hot.SignCode))
	}
	for _, series := range status.Indexing {
		t.row("indexing", fmt.Sprintf("%d of %d ids in %s", series.Done, series.Total, series.SignCode))
	}
	for _, problem := range status.Problems {
		t.row("problem", problem)
	}
	t.row()
	t.row("NODE", "HOST", "ROLES", "STATE", "WORKING", "JOURNAL", "SEEN")
	for _, n := range status.Nodes {
		journal := fmt.Sprintf("%d events, %s", n.JournalEvents, humanize.IBytes(uint64(max(n.JournalBytes, 0))))
		t.row(n.ID, n.Host, n.Roles, n.State, n.Working, journal, n.SeenAt.Truncate(time.Second))
	}
	return t.Flush()
}

func storeText(store wire.Store) string {
	if store.Up {
		return store.Kind + ", up"
	}
	return store.Kind + ", down: " + store.Error
}
