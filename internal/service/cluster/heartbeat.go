package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/sdk/wire"
)

const (
	beatEvery = 200 * time.Millisecond
	// A node that hears no other beats only so that a newcomer finds it.
	beatAlone = time.Second
	// A node is dead after this much silence, and its series move to the others.
	deadAfter = 4 * time.Second
)

// beat is what a node says in Redis, and in its row in SQL.
type beat struct {
	wire.Node
	MinWorkers int   `json:"minWorkers,omitempty"`
	Number     int64 `json:"number"`
	// StateFormat is the format in which its worker counts.
	StateFormat int `json:"stateFormat"`
	// Asks has the series that the node wants to hear of, by a random id, and
	// Answers what it holds for those of the others.
	Asks    map[string]string        `json:"asks,omitempty"`
	Answers map[string][]series.Mark `json:"answers,omitempty"`
	// Troubles is the work that stands still on the node.
	Troubles []outage.Trouble `json:"troubles,omitempty"`
	age      time.Duration
	// inSQL means that it is a row, and rows have numbers of their own.
	inSQL bool
}

func (b beat) live() bool { return b.age < deadAfter && b.State != Stopped }

// peers is what heartbeats have told this node.
type peers struct {
	// workers has a seed for each working node, this one's first if it works.
	workers atomic.Pointer[[]uint64]
	working atomic.Bool
	// first means that no live node in Redis has a lower id.
	first atomic.Bool

	// beating keeps heartbeats in the order that they were taken.
	beating sync.Mutex
	number  int64
	// asks are this node's own, and asked those in the others' last heartbeats.
	asks, asked map[string]string
}

// Working says whether this node should run a worker now.
func (c *Cluster) Working() bool { return c.working.Load() }

// Owns says whether this node's worker is the one to count a series. It is
// rendezvous hashing, so a worker that comes or goes moves only its own share.
func (c *Cluster) Owns(signCode string) bool {
	workers := *c.workers.Load()
	if len(workers) == 1 {
		return true
	}
	own := xxh3.HashStringSeed(signCode, workers[0])
	return !slices.ContainsFunc(workers[1:], func(seed uint64) bool { return xxh3.HashStringSeed(signCode, seed) > own })
}

// Run keeps this node registered until ctx ends.
func (c *Cluster) Run(ctx context.Context) {
	var rows sync.WaitGroup
	defer rows.Wait()
	rows.Go(func() { c.keepRow(ctx) })
	for rest := time.Duration(0); pace.Sleep(ctx, rest); {
		beats, err := c.beat(ctx, "")
		c.Troubles.Note(ctx, "send a heartbeat", "", err)
		rest = beatEvery
		if err == nil && c.alone(beats) {
			rest = beatAlone
		}
	}
}

func (c *Cluster) alone(beats map[string]beat) bool {
	for id, b := range beats {
		if id != c.Self.ID && b.live() {
			return false
		}
	}
	return true
}

// Join makes this node known before it takes its first event. Run makes up for
// a store that is down.
func (c *Cluster) Join(ctx context.Context) {
	_ = c.saveRow(ctx, "")
	_, _ = c.beat(ctx, "")
}

func (c *Cluster) describe(state string) wire.Node {
	node := c.Self
	node.State, node.Working, node.SeenAt = cmp.Or(state, Alive), c.Working(), time.Now().UTC().Truncate(time.Millisecond)
	if state == "" && c.Ingest.Draining() {
		node.State = Draining
	}
	node.CutOff, node.StandIn = c.cutOff.Load(), c.standsIn.Load()
	load := c.Forwarder.Load()
	node.Backlog, node.JournalEvents, node.JournalBytes = load.Backlog, load.Events, load.Bytes
	return node
}

// say encodes a beat that answers what was asked. The caller holds c.beating.
func (c *Cluster) say(state string, number int64, asked map[string]string) ([]byte, error) {
	own := beat{Node: c.describe(state), MinWorkers: c.MinWorkers, Number: number, StateFormat: series.StateFormat, Asks: c.asks, Answers: map[string][]series.Mark{}}
	for id, signCode := range asked {
		own.Answers[id] = c.Forwarder.Held(signCode)
	}
	own.Troubles = c.troublesToShare()
	return json.Marshal(own)
}

// asksOf gathers what the other live nodes want to hear of.
func (c *Cluster) asksOf(beats map[string]beat) map[string]string {
	asked := map[string]string{}
	for id, b := range beats {
		if id != c.Self.ID && b.live() {
			maps.Copy(asked, b.Asks)
		}
	}
	return asked
}

// beat sends a heartbeat, and takes in the others'.
func (c *Cluster) beat(ctx context.Context, state string) (map[string]beat, error) {
	c.beating.Lock()
	defer c.beating.Unlock()
	c.number++
	said, err := c.say(state, c.number, c.asked)
	if err != nil {
		return nil, err
	}
	heard, err := c.Scripts.Beat(ctx, c.Self.ID, string(said))
	if err != nil {
		return nil, err
	}
	beats := make(map[string]beat, len(heard))
	for id, heartbeat := range heard {
		if b := (beat{age: heartbeat.Age}); json.Unmarshal([]byte(heartbeat.Said), &b) == nil {
			beats[id] = b
		}
	}
	c.asked = c.asksOf(beats)
	c.assign(beats)
	c.hear(c.withRows(beats))
	return beats, nil
}

// assign decides whether a standby works, and notes who else does. Standbys step
// in by order of id, so that they need not talk to each other.
func (c *Cluster) assign(beats map[string]beat) {
	workers, ahead, first := []uint64{xxh3.HashString(c.Self.ID)}, 0, true
	for id, b := range beats {
		// A worker of an older format cannot count what this one has counted.
		if id == c.Self.ID || !b.live() || b.StateFormat < series.StateFormat {
			continue
		}
		first = first && id > c.Self.ID
		if b.Working {
			workers = append(workers, xxh3.HashString(id))
		}
		if slices.Contains(b.Roles, Worker) || b.Working && id < c.Self.ID {
			ahead++
		}
	}
	c.working.Store(slices.Contains(c.Self.Roles, Worker) || ahead < c.MinWorkers)
	c.first.Store(first)
	slices.Sort(workers[1:])
	if !slices.Equal(*c.workers.Swap(&workers), workers) {
		c.Watcher.SweepNow()
	}
}

// Leave says goodbye, after Run has returned. A node whose journal still holds
// events stays on the list.
func (c *Cluster) Leave(ctx context.Context) {
	// Whatever fails here, the others take the node for vanished, which is safe.
	_, _ = c.beat(ctx, Stopped)
	if c.Forwarder.Load().Events > 0 || c.remove(ctx, c.Self.ID) != nil {
		_ = c.saveRow(ctx, Stopped)
	}
}

// remove deletes the row last. While Redis is down, it is what says that the heartbeat
// there is of a node that left in good order.
func (c *Cluster) remove(ctx context.Context, id string) error {
	if err := c.Scripts.Client.HDel(ctx, c.Scripts.Shared(redis.Heartbeats), id).Err(); err != nil {
		return err
	}
	return sqlstore.DeleteNode(ctx, c.DB, id)
}
