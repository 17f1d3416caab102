// Package system_test checks rollupd as users see it. Most tests run twice:
// on the embedded stores, and on real Redis and MariaDB.
package system_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
	"github.com/rollupd/rollupd/test/testenv"
)

// plainSum is the definition of a series that nobody has defined.
var plainSum = reference.Definition{}

// onReal is the set-up of a parallel test that needs real servers.
func onReal(t *testing.T, redisSettings ...string) *harness.Stores {
	t.Helper()
	t.Parallel()
	return harness.Real(t, redisSettings...)
}

// onBreakable is onReal for a test that breaks the database.
func onBreakable(t *testing.T) *harness.Stores {
	t.Helper()
	t.Parallel()
	return harness.Breakable(t)
}

// instant reads RFC 3339 text, or a date, which stands for its noon in UTC.
func instant(text string) time.Time {
	if len(text) == len(time.DateOnly) {
		text += "T12:00:00Z"
	}
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		panic(err)
	}
	return t
}

// ev makes an event; fields are pairs of name and value.
func ev(signCode, id, value, timestamp string, fields ...any) client.Event {
	e := client.Event{SignCode: signCode, MessageID: id, Value: value, Timestamp: instant(timestamp), Fields: map[string]any{}}
	for i := 0; i < len(fields); i += 2 {
		e.Fields[fields[i].(string)] = fields[i+1]
	}
	return e
}

func revised(e client.Event, revision uint64) client.Event {
	e.Revision = revision
	return e
}

// ones makes events of value 1 with the ids prefix0, prefix1, …, a step apart.
func ones(signCode, prefix string, count int, from string, step time.Duration) []client.Event {
	events := make([]client.Event, count)
	for i := range events {
		events[i] = ev(signCode, prefix+strconv.Itoa(i), "1", from)
		events[i].Timestamp = events[i].Timestamp.Add(time.Duration(i) * step)
	}
	return events
}

// bucketValues lists each bucket as "start value", or "start group value".
func bucketValues(r wire.Rollups) []string {
	lines := []string{}
	for _, b := range r.Buckets {
		line := b.Start.Format(time.RFC3339)
		if b.Other {
			line += " other"
		} else if b.Group != nil {
			line += " " + reference.GroupKey(b.Group)
		}
		lines = append(lines, line+" "+harness.Text(b.Value))
	}
	return lines
}

// counters writes a series' counters on one line.
func counters(s wire.Series) string {
	return fmt.Sprintf("counted=%d duplicates=%d rejected=%d voided=%d", s.Counted, s.Duplicates, s.Rejected, s.Voided)
}

// awaitSum waits until a series' total is sum, for events that no status can
// know of yet.
func awaitSum(t *testing.T, n *harness.Node, signCode, sum string) {
	t.Helper()
	testenv.Eventually(t, "the sum "+sum, func() error {
		r, err := n.Client.Rollups(t.Context(), signCode, client.RollupQuery{Granularity: "month"})
		if err == nil && r.Total.Sum != sum {
			err = fmt.Errorf("the sum is %s", r.Total.Sum)
		}
		return err
	})
}

// loseRedis restarts a node on an empty Redis.
func loseRedis(n *harness.Node) {
	n.Kill()
	if !n.IsEmbedded() {
		n.RedisServer.Wipe()
	}
	n.Start()
}
