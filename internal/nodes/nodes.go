// Package nodes tells which rollupd processes there are, and shares the series
// among the live workers.
//
// Heartbeats go to Redis, so that counting can be handed over while SQL is down.
// Each node also leaves a row in SQL, so that one that vanished with events in
// its journal is still listed after a wipe.
package nodes

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/rollupd/rollupd/internal/pace"
	"github.com/rollupd/rollupd/internal/series"
	"github.com/rollupd/rollupd/internal/sqldb"
	"github.com/rollupd/rollupd/internal/sqlstore"
	"github.com/rollupd/rollupd/scripts"
	"github.com/rollupd/rollupd/sdk/wire"
)

// The roles.
const (
	API        = "api"
	Worker     = "worker"
	Reconciler = "reconciler"
)

// The states of a node.
const (
	Alive    = "alive"
	Draining = "draining"
	Stopped  = "stopped"
	Vanished = "vanished"
)

const (
	beatEvery = 200 * time.Millisecond
	// A node that hears no other beats only so that a newcomer finds it.
	beatAlone = time.Second
	// A node is dead after this much silence, and its series move to the others.
	deadAfter = 4 * time.Second
	rowEvery  = 5 * time.Second
)

// Config describes this node.
type Config struct {
	DB       *sqldb.DB
	Scripts  *scripts.Scripts
	Troubles *pace.Troubles
	// Self has the fields that never change, and Describe fills in the others.
	Self     wire.Node
	Describe func(*wire.Node)
	// Holds returns the last chunk that each of this node's journals has for a series.
	Holds func(signCode string) []series.Mark
	// MinWorkers makes the node a standby.
	MinWorkers int
	// Reassigned is called when the set of workers has changed.
	Reassigned func()
}

// beat is what a node says in Redis.
type beat struct {
	wire.Node
	MinWorkers int   `json:"minWorkers,omitempty"`
	Number     int64 `json:"number"`
	// Asks has the series that the node wants to hear of, by a random id, and
	// Answers what it holds for those of the others.
	Asks    map[string]string        `json:"asks,omitempty"`
	Answers map[string][]series.Mark `json:"answers,omitempty"`
	age     time.Duration
}

func (b beat) live() bool { return b.age < deadAfter && b.State != Stopped }

// Registry is this node's view of all nodes.
type Registry struct {
	Config
	// workers has a seed for each working node, this one's first if it works.
	workers atomic.Pointer[[]uint64]
	working atomic.Bool

	// beating keeps heartbeats in the order that they were taken.
	beating sync.Mutex
	number  int64
	// asks are this node's own, and asked those in the others' last heartbeats.
	asks, asked map[string]string
}

// New returns a registry that knows only this node.
func New(config Config) *Registry {
	r := &Registry{Config: config, asks: map[string]string{}, asked: map[string]string{}}
	r.working.Store(slices.Contains(config.Self.Roles, Worker))
	r.workers.Store(&[]uint64{xxh3.HashString(config.Self.ID)})
	return r
}

// Working says whether this node should run a worker now.
func (r *Registry) Working() bool { return r.working.Load() }

// Owns says whether this node's worker is the one to count a series. It is
// rendezvous hashing, so a worker that comes or goes moves only its own share.
func (r *Registry) Owns(signCode string) bool {
	workers := *r.workers.Load()
	if len(workers) == 1 {
		return true
	}
	own := xxh3.HashStringSeed(signCode, workers[0])
	return !slices.ContainsFunc(workers[1:], func(seed uint64) bool { return xxh3.HashStringSeed(signCode, seed) > own })
}

// Run keeps this node registered until ctx ends.
func (r *Registry) Run(ctx context.Context) {
	var rows sync.WaitGroup
	defer rows.Wait()
	rows.Go(func() {
		for rest := time.Second; pace.Sleep(ctx, rest); {
			err := r.register(ctx)
			if rest = rowEvery; err != nil {
				rest = time.Second
			}
			r.Troubles.Note(ctx, "register this node in SQL", "", err)
		}
	})
	for rest := time.Duration(0); pace.Sleep(ctx, rest); {
		beats, err := r.beat(ctx, "")
		r.Troubles.Note(ctx, "send a heartbeat", "", err)
		if rest = beatEvery; err == nil && r.alone(beats) {
			rest = beatAlone
		}
	}
}

func (r *Registry) alone(beats map[string]beat) bool {
	for id, b := range beats {
		if id != r.Self.ID && b.live() {
			return false
		}
	}
	return true
}

// Join makes this node known before it takes its first event. Run makes up for
// a store that is down.
func (r *Registry) Join(ctx context.Context) {
	_ = r.register(ctx)
	_, _ = r.beat(ctx, "")
}

func (r *Registry) register(ctx context.Context) error {
	return sqlstore.SaveNode(ctx, r.DB, r.describe(""))
}

func (r *Registry) describe(state string) wire.Node {
	node := r.Self
	node.State, node.Working, node.SeenAt = Alive, r.Working(), time.Now().UTC().Truncate(time.Millisecond)
	if r.Describe(&node); state != "" {
		node.State = state
	}
	return node
}

// beat sends a heartbeat, and takes in the others'.
func (r *Registry) beat(ctx context.Context, state string) (map[string]beat, error) {
	r.beating.Lock()
	defer r.beating.Unlock()
	r.number++
	own := beat{Node: r.describe(state), MinWorkers: r.MinWorkers, Number: r.number, Asks: r.asks, Answers: map[string][]series.Mark{}}
	for id, signCode := range r.asked {
		own.Answers[id] = r.Holds(signCode)
	}
	said, err := json.Marshal(own)
	if err != nil {
		return nil, err
	}
	heard, err := r.Scripts.Beat(ctx, r.Self.ID, string(said))
	if err != nil {
		return nil, err
	}
	beats := make(map[string]beat, len(heard))
	for id, heartbeat := range heard {
		if b := (beat{age: heartbeat.Age}); json.Unmarshal([]byte(heartbeat.Said), &b) == nil {
			beats[id] = b
		}
	}
	clear(r.asked)
	for id, b := range beats {
		if id != r.Self.ID && b.live() {
			maps.Copy(r.asked, b.Asks)
		}
	}
	r.assign(beats)
	return beats, nil
}

// assign decides whether a standby works, and notes who else does. Standbys step
// in by order of id, so that they need not talk to each other.
func (r *Registry) assign(beats map[string]beat) {
	workers, ahead := []uint64{xxh3.HashString(r.Self.ID)}, 0
	for id, b := range beats {
		if id == r.Self.ID || !b.live() {
			continue
		}
		if b.Working {
			workers = append(workers, xxh3.HashString(id))
		}
		if slices.Contains(b.Roles, Worker) || b.Working && id < r.Self.ID {
			ahead++
		}
	}
	r.working.Store(slices.Contains(r.Self.Roles, Worker) || ahead < r.MinWorkers)
	if slices.Sort(workers[1:]); !slices.Equal(*r.workers.Swap(&workers), workers) {
		r.Reassigned()
	}
}

// Leave says goodbye, after Run has returned. A node whose journal still holds
// events stays on the list.
func (r *Registry) Leave(ctx context.Context) {
	// Whatever fails here, the others take the node for vanished, which is safe.
	_, _ = r.beat(ctx, Stopped)
	if node := r.describe(Stopped); node.JournalEvents > 0 {
		_ = sqlstore.SaveNode(ctx, r.DB, node)
	} else {
		_ = r.remove(ctx, node.ID)
	}
}

func (r *Registry) remove(ctx context.Context, id string) error {
	if err := sqlstore.DeleteNode(ctx, r.DB, id); err != nil {
		return err
	}
	return r.Scripts.ForgetNode(ctx, id)
}
