package cluster

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

const (
	rowEvery = 5 * time.Second
	// The rows are read this often, to notice a node that has lost Redis. While there is
	// one, they are written and read twice as often.
	readEvery = 500 * time.Millisecond
	// rowWait keeps a frozen database from holding up the return to Redis.
	rowWait = 3 * time.Second
)

// roll is what the rows in SQL have told this node.
type roll struct {
	// rowNumber and askedInSQL belong to whoever holds beating.
	rowNumber  int64
	askedInSQL map[string]string

	reading sync.Mutex
	// seen is nil before the first read.
	seen map[string]sighting
}

// sighting is when a row was first read as it is now. Nodes need not agree on the time.
type sighting struct {
	row beat
	at  time.Time
}

// silence is how long a row stays as it is at most, while its node runs.
func (b beat) silence() time.Duration {
	if b.CutOff {
		return rowEvery
	}
	return 3 * rowEvery
}

func (c *Cluster) saveRow(ctx context.Context, state string) (err error) {
	var said []byte
	c.whileNotBeating(func() {
		c.rowNumber++
		said, err = c.say(state, c.rowNumber, c.askedInSQL)
	})
	if err != nil {
		return err
	}
	return sqlstore.SaveNode(ctx, c.DB, c.Self.ID, said)
}

// readRows returns the rows by node. One counts as live once it is seen to change.
func (c *Cluster) readRows(ctx context.Context) (map[string]beat, error) {
	found, err := sqlstore.Nodes(ctx, c.DB, func(b *beat) any { return &b.ID })
	if err != nil {
		return nil, err
	}
	c.reading.Lock()
	defer c.reading.Unlock()
	rows, seen := map[string]beat{}, map[string]sighting{}
	for _, row := range found {
		row.inSQL = true
		last, known := c.seen[row.ID]
		switch {
		case c.seen == nil:
			last = sighting{row, time.Now().Add(-deadAfter)}
		case !known || !row.StartedAt.Equal(last.row.StartedAt) || row.Number > last.row.Number:
			last = sighting{row, time.Now()}
		}
		row.age = time.Since(last.at)
		rows[row.ID], seen[row.ID] = row, last
	}
	c.seen = seen
	return rows, nil
}

// keepRow keeps this node's row up to date, and acts on the others'.
func (c *Cluster) keepRow(ctx context.Context) {
	savedAt, rest := time.Now().Add(time.Second-rowEvery), readEvery
	// urgent lasts a round longer than the outage, so that the row says it is over.
	for urgent := false; pace.Sleep(ctx, rest); {
		round, cancel := context.WithTimeout(ctx, rowWait)
		cutOff := c.checkLink()
		var err error
		if urgent || cutOff || time.Since(savedAt) >= rowEvery {
			err = c.saveRow(round, "")
			c.Troubles.Note(round, "register this node in SQL", "", err)
			if err == nil {
				savedAt = time.Now()
			}
		}
		// No other node can share an embedded Redis, and it cannot be lost.
		if c.Scripts.Kind != redis.KindEmbedded {
			var rows map[string]beat
			if err == nil {
				rows, err = c.readRows(round)
			}
			c.whileNotBeating(func() { c.askedInSQL = c.asksOf(rows) })
			c.route(ctx, rows, err == nil)
			if cutOff && err == nil {
				c.hear(c.withRows(rows))
			}
		}
		cancel()
		urgent, rest = c.anyCutOff.Load() || urgent && err != nil, readEvery
		if urgent || c.Scripts.Breaker.Err() != nil {
			rest = readEvery / 2
		}
	}
}

// withRows adds the nodes that are cut off, as they were last read, to a copy of beats.
// A stand-in does the work of every role.
func (c *Cluster) withRows(beats map[string]beat) map[string]beat {
	c.reading.Lock()
	defer c.reading.Unlock()
	all := maps.Clone(beats)
	for id, last := range c.seen {
		row := last.row
		row.age = time.Since(last.at)
		if row.StandIn {
			row.Working, row.Roles = true, []string{API, Worker, Reconciler}
		}
		if row.CutOff && row.live() {
			all[id] = row
		}
	}
	return all
}

// listen sends a heartbeat, and returns the latest beat of each node: its row, if it has
// lost Redis.
func (c *Cluster) listen(ctx context.Context) (map[string]beat, error) {
	beats, err := c.beat(ctx, "")
	if err != nil || !c.anyCutOff.Load() {
		return beats, err
	}
	rows, _ := c.readRows(ctx) // the caller reads them again, and meets the error
	for id, row := range rows {
		if row.CutOff && row.live() && id != c.Self.ID {
			beats[id] = row
		}
	}
	return beats, nil
}
