package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/pipeline/watch"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/scripts"
	"github.com/rollupd/rollupd/sdk/wire"
)

const (
	maxHot = 10
	// So many series, or events in the journal, are always looked at anew.
	few = 1000
	// lookAtOnce bounds the series' states in memory.
	lookAtOnce = 4096
	// barrierWait bounds the wait for a sweep of all streams.
	barrierWait = 10 * time.Second
)

// While this node's own backlog shows that there is work, the streams are looked at
// only after a rest.
var lookRest = pace.Rule{Times: 50, Most: 10 * time.Second}

// survey is the last look at the streams. The next one takes only the series that
// were not drained then, and those that have changed since.
type survey struct {
	changed watch.Set

	looking  sync.Mutex
	nextLook time.Time
	open     map[string]progress

	hearsay
}

type progress struct {
	waiting, unsaved int64
	unsavedFor       time.Duration
	halted           string
	unknown          bool
	// stillSince is the first look that found entries waiting after receipt seq.
	seq        int64
	stillSince time.Time
	stillFor   time.Duration
}

func progressOf(peek scripts.Peek, before progress, now time.Time) progress {
	if peek.Err != nil {
		before.unknown = true
		return before
	}
	p := progress{waiting: peek.Waiting, unsaved: peek.Unsaved, unsavedFor: peek.UnsavedFor, halted: peek.Halted}
	if p.waiting == 0 {
		return p
	}
	if peek.State != nil {
		p.seq = peek.State.Seq
	}
	p.stillSince = before.stillSince
	if before.waiting == 0 || before.seq != p.seq {
		p.stillSince = now
	}
	p.stillFor = now.Sub(p.stillSince)
	return p
}

// Report is the status, with what only the metrics show.
type Report struct {
	wire.Status
	CheckpointAge time.Duration
	Halted        int
	// Stuck counts the troubles of each kind of work.
	Stuck map[string]int
}

// look brings open up to date. Looking costs time for each series, so while a
// recent look will do, it looks at none or, for an exact backlog, leaves out those
// that only wait for a checkpoint.
func (c *Cluster) look(ctx context.Context, exact bool) map[string]progress {
	c.looking.Lock()
	defer c.looking.Unlock()
	started := time.Now()
	recent := started.Before(c.nextLook)
	if recent && (!exact || c.stillWaiting(ctx)) {
		return c.open
	}
	open := map[string]progress{}
	for signCode, p := range c.open {
		if recent && len(c.open) > few && p.waiting == 0 && !p.unknown {
			open[signCode] = p
		} else {
			c.changed.Add(signCode)
		}
	}
	whole := len(open) == 0
	for signCodes := range slices.Chunk(c.changed.Take(), lookAtOnce) {
		for i, peek := range c.Scripts.PeekAll(ctx, signCodes) {
			p := progressOf(peek, c.open[signCodes[i]], started)
			open[signCodes[i]] = p
			if p == (progress{}) {
				delete(open, signCodes[i])
			}
		}
	}
	c.open = open
	if whole {
		c.nextLook = time.Now().Add(lookRest.After(time.Since(started)))
	}
	return open
}

// stillWaiting says whether some of many series that had a backlog at the last look
// have one now. That look's figures then do.
func (c *Cluster) stillWaiting(ctx context.Context) bool {
	const sample = 16
	var some []string
	for signCode, p := range c.open {
		if p.waiting > 0 && len(some) < sample {
			some = append(some, signCode)
		}
	}
	return len(c.open) > sample && slices.ContainsFunc(c.Scripts.PeekAll(ctx, some), func(peek scripts.Peek) bool { return peek.Waiting > 0 })
}

// Report gathers the status. It follows an event's way, journals first, so that
// none slips from a place not yet seen to one already passed. With exact, and no
// backlog on this node, it waits to be sure of every other place.
func (c *Cluster) Report(ctx context.Context, exact bool, allows func(signCode string) bool) Report {
	load := c.Forwarder.Load()
	exact = exact && load.Backlog == 0
	if exact && load.Events <= few {
		_ = c.Forwarder.Release(ctx) // what it cannot release shows as unsaved
	}
	r := Report{Status: wire.Status{Version: c.Self.Version, Hot: []wire.HotSeries{}, Problems: []string{}}}
	var sure bool
	r.Nodes, sure = c.List(ctx, exact)
	if sure {
		waiting, cancel := context.WithTimeout(ctx, barrierWait)
		sure = c.Watcher.Barrier(waiting) == nil
		cancel()
	}
	inStreams := map[string]int64{}
	open := c.look(ctx, exact)
	for signCode, p := range open {
		if p.waiting > 0 {
			inStreams[signCode] = p.waiting
		}
		r.Unsaved += p.unsaved
		r.CheckpointAge, sure = max(r.CheckpointAge, p.unsavedFor), sure && !p.unknown
		if p.halted != "" && allows(signCode) {
			r.Halted++
			r.Problems = append(r.Problems, fmt.Sprintf("series %q is halted: %s", signCode, p.halted))
		}
	}
	// An entry of a producer is one event. This node's own count by its journal.
	c.Forwarder.EachBacklog(func(signCode string, events, entries int64) {
		if waiting, found := inStreams[signCode]; found {
			events += max(waiting-entries, 0)
			delete(inStreams, signCode)
		}
		r.addBacklog(signCode, events, allows)
	})
	for signCode, waiting := range inStreams {
		r.addBacklog(signCode, waiting, allows)
	}
	if !exact {
		r.Backlog = max(r.Backlog, load.Backlog) // the look was too light to stand for a zero
	}
	sure = c.addNodes(&r) && sure
	c.addStores(ctx, &r, allows)
	var err error
	r.Unpublished, err = sqlstore.Unpublished(ctx, c.DB)
	c.addTroubles(&r, open, allows)
	r.Drained = sure && err == nil && r.Backlog == 0 && r.Unsaved == 0 && r.Unpublished == 0 && r.Halted == 0 && r.Stores.Redis.Up && r.Stores.SQL.Up
	return r
}

// addBacklog adds a series' backlog, and keeps the largest in Hot.
func (r *Report) addBacklog(signCode string, events int64, allows func(string) bool) {
	r.Backlog += events
	if len(r.Hot) == maxHot && events <= r.Hot[maxHot-1].Backlog || !allows(signCode) {
		return
	}
	if at := slices.IndexFunc(r.Hot, func(hot wire.HotSeries) bool { return hot.SignCode == signCode }); at >= 0 {
		r.Hot[at].Backlog += events
	} else {
		r.Hot = append(r.Hot, wire.HotSeries{SignCode: signCode, Backlog: events})
	}
	slices.SortStableFunc(r.Hot, func(a, b wire.HotSeries) int { return cmp.Compare(b.Backlog, a.Backlog) })
	r.Hot = r.Hot[:min(len(r.Hot), maxHot)]
}

// addNodes adds the other nodes' journals, and says whether all are accounted for.
func (c *Cluster) addNodes(r *Report) (accounted bool) {
	accounted = true
	var backlog, held int64
	for _, node := range r.Nodes {
		backlog, held = backlog+node.Backlog, held+node.JournalEvents-node.Backlog
		if Gone(node) && MayHoldEvents(node) {
			accounted = false
			r.Problems = append(r.Problems, fmt.Sprintf("node %s on %s has %s, and its journal may hold events (%d when last seen); start it again with the same --data",
				node.ID, node.Host, node.State, node.JournalEvents))
		}
	}
	// The streams and the journals hold some of the same events.
	r.Backlog, r.Unsaved = max(r.Backlog, backlog), max(r.Unsaved, held)
	return accounted
}

func (c *Cluster) addStores(ctx context.Context, r *Report, allows func(string) bool) {
	health := func(kind string, err error) wire.Store {
		if err != nil {
			return wire.Store{Kind: kind, Error: err.Error()}
		}
		return wire.Store{Kind: kind, Up: true}
	}
	r.Stores = wire.Stores{SQL: health(c.DB.Kind(), cmp.Or(c.Catalog.Refresh(ctx), c.DB.Health())), Redis: health(c.Scripts.Kind, c.Scripts.Breaker.Err())}
	r.Series, r.ZoneRules = c.Catalog.Count(allows), c.Catalog.Rules().Version
	for signCode, p := range c.Scripts.Progress(ctx, redis.Indexing) {
		if allows(signCode) {
			r.Indexing = append(r.Indexing, wire.Indexing{SignCode: signCode, Done: p.Done, Total: p.Total})
		}
	}
	slices.SortFunc(r.Indexing, func(a, b wire.Indexing) int { return cmp.Compare(a.SignCode, b.SignCode) })
}
