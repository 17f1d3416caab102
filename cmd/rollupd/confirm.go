package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
)

// irreversible is a command that can do what no other command undoes.
type irreversible interface {
	// question says what would be lost. It is empty if this call loses nothing.
	question() string
}

func (c *seriesDeleteCmd) question() string {
	return fmt.Sprintf("Delete the series %q with all its events and totals?", c.SignCode)
}

func (c *seriesResumeCmd) question() string {
	if c.All {
		return "Resume every halted series, giving up what the database has lost?"
	}
	if c.SignCode == "" {
		return "" // Run reports the wrong usage.
	}
	return fmt.Sprintf("Resume %q, giving up what the database has lost?", c.SignCode)
}

func (c *eventsVoidCmd) question() string {
	return fmt.Sprintf("Void %d of the events of %q? Their ids stay taken.", len(c.MessageIDs), c.SignCode)
}

func (c *statementsIssueCmd) question() string {
	return fmt.Sprintf("Issue the statement of %q for %s, which can never be changed?", c.SignCode, cmp.Or(c.Period, c.From+" to "+c.To))
}

func (c *pluginsDeleteCmd) question() string { return fmt.Sprintf("Delete the plug-in %q?", c.Name) }

func (c *keysRevokeCmd) question() string { return fmt.Sprintf("Revoke the key %q?", c.ID) }

func (c *statusCmd) question() string {
	if c.ForgetNode == "" {
		return ""
	}
	return fmt.Sprintf("Forget the node %q, giving up what its journal held?", c.ForgetNode)
}

// confirm asks before an irreversible command, if somebody is there to answer.
func (c *console) confirm(ctx context.Context, command any) error {
	risky, ok := command.(irreversible)
	if !ok || !c.attended || risky.question() == "" {
		return nil
	}
	fmt.Fprintf(c.err, "%s This cannot be undone. [y/N] ", printable(risky.question()))
	// A read cannot be interrupted, and Ctrl-C must still end the command.
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(c.in).ReadString('\n') // no answer is no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was done; answer y, or give --yes")
		}
		return nil
	}
}
