// Package demo fills a server with made-up series and keeps them moving.
//
// Every event is a function of its series and its time, ids included. So a
// restart can send an event again without counting it twice, and fills the
// time that it was away.
package demo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/rollupd/rollupd/sdk/client"
)

const (
	history = 120 * 24 * time.Hour
	// pulse is how often new events are sent, and how often sensors report.
	pulse = 3 * time.Second
	// patience outlasts a restart of a store, or a rate limit set on the page.
	patience = time.Hour
)

// Run defines the demo's series, loads their history, and sends new events
// until ctx ends, when it returns nil. A series that exists keeps its
// definition, so changes made on the page survive a restart.
func Run(ctx context.Context, c *client.Client) error {
	ticker := time.NewTicker(pulse)
	defer ticker.Stop()
	sent := time.Now()
	err := load(ctx, c, sent)
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case now := <-ticker.C:
			err = send(ctx, c, liveEvents(sent, now))
			sent = now
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("demo: %w", err)
}

// load brings every series up to now, from its last event or from the start.
func load(ctx context.Context, c *client.Client, now time.Time) error {
	for _, f := range feeds {
		series, err := c.Series(ctx, f.signCode)
		if client.StatusOf(err) == http.StatusNotFound {
			series, err = c.PutSeries(ctx, f.signCode, f.definition)
		}
		if err != nil {
			return fmt.Errorf("define %s: %w", f.signCode, err)
		}
		from := now.Add(-history)
		if last := series.LastEventAt; last != nil && last.After(from) {
			from = *last
		}
		if err := send(ctx, c, f.between(from, now)); err != nil {
			return fmt.Errorf("load %s: %w", f.signCode, err)
		}
	}
	return nil
}

// liveEvents returns what happens in [from, to) while the demo runs. Sensors
// then report at each pulse, which changes no total but lets the page move.
func liveEvents(from, to time.Time) []client.Event {
	var events []client.Event
	for _, f := range feeds {
		events = append(events, f.between(from, to)...)
		if f.sensor {
			events = append(events, f.eventAt(to.Truncate(time.Second)))
		}
	}
	return events
}

func send(ctx context.Context, c *client.Client, events []client.Event) error {
	if len(events) == 0 {
		return nil
	}
	_, err := c.Ingest(ctx, events, client.IngestOptions{RetryFor: patience})
	// A user who tries out a definition may make the demo's events unfit.
	if _, rejected := errors.AsType[*client.RejectedError](err); rejected {
		return nil
	}
	return err
}
