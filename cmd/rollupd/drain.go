package main

import (
	"context"
	"fmt"
	"time"

	"github.com/rollupd/rollupd/sdk/client"
)

type drainCmd struct {
	Timeout time.Duration `default:"10m" help:"How long to wait for the journal to empty."`
	Cancel  bool          `help:"Let the node take events again."`
}

func (*drainCmd) Help() string {
	return "Once it exits with 0, SQL holds all that the node accepted, and its disk can go. " +
		"Point --url at the node itself, not at a load balancer.\n\n" +
		examples("rollupd drain --url http://node-2:8080", "rollupd drain --cancel")
}

func (c *drainCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	if c.Cancel {
		if err := server.CancelDrain(ctx); err != nil {
			return err
		}
		con.printf("The node takes events again.")
		return nil
	}
	start := time.Now()
	var noted time.Time
	err := poll(ctx, func() (bool, error) {
		left, err := server.Drain(ctx)
		if err != nil || left.JournalEvents == 0 {
			return true, err
		}
		if time.Since(start) >= c.Timeout {
			return true, fmt.Errorf("the journal still holds %d events after %s: keep the node, and see rollupd status", left.JournalEvents, c.Timeout)
		}
		if time.Since(noted) >= 5*time.Second {
			con.notef("Waiting for %d events to reach SQL.", left.JournalEvents)
			noted = time.Now()
		}
		return false, nil
	})
	if err == nil {
		con.printf("Drained: the journal is empty, and the node refuses events until rollupd drain --cancel.")
	}
	return err
}
