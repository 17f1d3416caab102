package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/sdk/wire"
)

const (
	// A node is cut off once Redis has been down this long for it.
	cutOffAfter = 1500 * time.Millisecond
	// A node stands in once it has been the one to for this long. By then those that
	// still reach Redis have read its row, and it has read their answer.
	standInAfter = 1200 * time.Millisecond
)

// detour is how events are counted while some node has lost Redis. Such a node sends
// them through SQL. If a worker and a reconciler still reach Redis, one node relays
// them there. If not, all nodes send through SQL, and one stands in for Redis.
type detour struct {
	cutOff, anyCutOff, relays atomic.Bool
	// chosen means that this node should stand in, and standsIn that it does.
	chosen, standsIn atomic.Bool
	choose           pace.Signal
	// These belong to keepRow.
	downSince, favouredSince, splitSince time.Time
}

// holdsFor keeps since at the time from which a condition has held, and says whether
// that is so long.
func holdsFor(holds bool, since *time.Time, long time.Duration) bool {
	if !holds {
		*since = time.Time{}
	} else if since.IsZero() {
		*since = time.Now()
	}
	return holds && time.Since(*since) >= long
}

// checkLink says whether this node is cut off.
func (c *Cluster) checkLink() bool {
	cutOff := holdsFor(c.Scripts.Breaker.Err() != nil, &c.downSince, cutOffAfter)
	c.cutOff.Store(cutOff)
	return cutOff
}

// plan is what follows from the live nodes.
type plan struct {
	cutOff []wire.Node
	// One of these is set if any node is cut off.
	relay, standIn string
}

func planFor(nodes []wire.Node) (p plan) {
	slices.SortFunc(nodes, func(a, b wire.Node) int { return cmp.Compare(a.ID, b.ID) })
	var counts, saves bool
	for _, node := range nodes {
		if node.CutOff {
			p.cutOff = append(p.cutOff, node)
			continue
		}
		p.relay = cmp.Or(p.relay, node.ID)
		counts, saves = counts || node.Working, saves || slices.Contains(node.Roles, Reconciler)
	}
	if len(p.cutOff) == 0 {
		return plan{}
	}
	if counts && saves {
		return p
	}
	// One that stands in goes on, since another would have to load every series.
	best := p.cutOff[0]
	if i := slices.IndexFunc(p.cutOff, func(node wire.Node) bool { return node.StandIn }); i >= 0 {
		best = p.cutOff[i]
	} else if i := slices.IndexFunc(p.cutOff, func(node wire.Node) bool { return slices.Contains(node.Roles, Worker) }); i >= 0 {
		best = p.cutOff[i]
	}
	return plan{cutOff: p.cutOff, standIn: best.ID}
}

// route decides this node's part. Without the rows, a stand-in goes on and none begins.
func (c *Cluster) route(ctx context.Context, rows map[string]beat, known bool) {
	self := c.describe("")
	nodes := []wire.Node{self}
	for id, row := range rows {
		if id != self.ID && row.live() {
			nodes = append(nodes, row.Node)
		}
	}
	p := planFor(nodes)
	favoured := p.standIn == self.ID && (known || c.chosen.Load())
	c.chosen.Store(holdsFor(favoured, &c.favouredSince, standInAfter))
	if c.chosen.Load() {
		c.choose.Send()
	}
	c.relays.Store(p.relay == self.ID)
	c.Forwarder.Detour(self.CutOff || p.standIn != "")
	if was := c.anyCutOff.Swap(len(p.cutOff) > 0); was && len(p.cutOff) == 0 {
		c.Watcher.SweepNow() // SQL may have moved on without Redis
	}
	// If all are cut off, Redis is down. They do not all notice that at once.
	var trouble error
	if holdsFor(len(p.cutOff) > 0 && len(p.cutOff) < len(nodes), &c.splitSince, cutOffAfter) {
		trouble = p.trouble()
	}
	c.Troubles.Note(ctx, "reach Redis from every node", "", trouble)
}

// trouble names the nodes that are cut off.
func (p plan) trouble() error {
	names := make([]string, len(p.cutOff))
	for i, node := range p.cutOff {
		names[i] = node.ID + " on " + node.Host
	}
	return fmt.Errorf("events are counted by way of SQL for %s; check the network from there to Redis, and --redis", strings.Join(names, ", "))
}

// Relays says whether this node is the one to move parcels from SQL to Redis, and
// whether more keep coming. Some may be left from an outage that is over.
func (c *Cluster) Relays() (relays, busy bool) {
	if c.anyCutOff.Load() {
		return c.relays.Load(), true
	}
	return c.first.Load(), false
}

// StandIn calls run whenever this node should stand in for Redis, with a context that
// ends when it should not. It returns when ctx ends.
func (c *Cluster) StandIn(ctx context.Context, run func(needed context.Context)) {
	for c.choose.Wait(ctx, time.Hour) {
		if !c.chosen.Load() {
			continue
		}
		needed, dismiss := context.WithCancel(ctx)
		go func() {
			_ = pace.Until(needed, func() (bool, error) { return !c.chosen.Load(), nil })
			dismiss()
		}()
		c.standsIn.Store(true)
		run(needed)
		c.standsIn.Store(false)
		dismiss()
	}
}
