package cluster

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/sdk/wire"
)

const (
	maxProblems = 100
	// A heartbeat carries so many troubles, with so many characters of each cause.
	maxShared, maxCause = 20, 600
	// stillAfter is how long a series may stand still though no try has failed. It
	// allows for a node that is far behind.
	stillAfter = time.Minute
)

// The kinds of work that the status itself finds stuck.
const (
	counting = "count"
	saving   = "save"
	usingSQL = "use SQL"
)

// hearsay is what the last heartbeats told of work that stands still.
type hearsay struct {
	hearing sync.Mutex
	heardAt time.Time
	// troubles has those of the other live nodes, by node.
	troubles map[string][]outage.Trouble
	// workerAt and reconcilerAt are the last times that there may have been one.
	workerAt, reconcilerAt time.Time
}

// troublesToShare includes this node's loss of SQL, which the others may still reach.
func (c *Cluster) troublesToShare() []outage.Trouble {
	troubles := c.Troubles.Current()
	if err := c.DB.Health(); err != nil {
		troubles = slices.Insert(troubles, 0, outage.Trouble{Work: usingSQL, Cause: err.Error()})
	}
	troubles = troubles[:min(len(troubles), maxShared)]
	for i := range troubles {
		troubles[i].Cause = fmt.Sprintf("%.*s", maxCause, troubles[i].Cause)
	}
	return troubles
}

func (h *hearsay) hear(beats map[string]beat) {
	h.hearing.Lock()
	defer h.hearing.Unlock()
	now := time.Now()
	// After a start or an outage of Redis, the others need time to be heard.
	if now.Sub(h.heardAt) > deadAfter {
		h.workerAt, h.reconcilerAt = now, now
	}
	h.heardAt, h.troubles = now, map[string][]outage.Trouble{}
	for id, b := range beats {
		if !b.live() {
			continue
		}
		h.troubles[id] = b.Troubles
		if b.Working {
			h.workerAt = now
		}
		if slices.Contains(b.Roles, Reconciler) {
			h.reconcilerAt = now
		}
	}
}

func (h *hearsay) heard() (troubles map[string][]outage.Trouble, noWorker, noReconciler bool) {
	h.hearing.Lock()
	defer h.hearing.Unlock()
	if time.Since(h.heardAt) > deadAfter {
		return nil, false, false
	}
	return h.troubles, h.heardAt.Sub(h.workerAt) >= outage.Patience, h.heardAt.Sub(h.reconcilerAt) >= outage.Patience
}

// addTroubles names all that makes no progress: what fails on any node, what no
// node is there to do, and what stands still for no known reason.
func (c *Cluster) addTroubles(r *Report, open map[string]progress, allows func(string) bool) {
	r.Stuck = map[string]int{}
	r.Problems = append(r.Problems, c.Forwarder.Damage()...)
	type task struct{ work, about string }
	named, explained := map[task]bool{}, map[string]bool{}
	var ofSeries []string
	add := func(t outage.Trouble, node string) {
		key, sentence := task{t.Work, t.SignCode}, t.String()
		if t.SignCode == "" {
			key.about = t.Cause
		}
		// Indexing shows its own progress.
		indexing := slices.ContainsFunc(r.Indexing, func(i wire.Indexing) bool { return i.SignCode == t.SignCode })
		if named[key] || t.Passing && t.Work == counting && indexing || t.SignCode != "" && !allows(t.SignCode) {
			return
		}
		named[key], explained[t.SignCode] = true, true
		r.Stuck[t.Work]++
		if node != "" {
			sentence = "node " + node + " " + sentence
		}
		if t.SignCode == "" {
			r.Problems = append(r.Problems, sentence)
		} else {
			ofSeries = append(ofSeries, sentence)
		}
	}
	for _, t := range c.Troubles.Current() {
		add(t, "")
	}
	others, noWorker, noReconciler := c.heard()
	for _, node := range r.Nodes {
		for _, t := range others[node.ID] {
			if node.ID != c.Self.ID && (t.Work != usingSQL || r.Stores.SQL.Up) {
				add(t, node.ID)
			}
		}
	}
	if noWorker && r.Backlog > 0 {
		add(outage.Trouble{Work: counting, Cause: "no node runs a worker; start one with the worker role"}, "")
	}
	if noReconciler && (r.Unsaved > 0 || r.Unpublished > 0 || len(c.Catalog.Rebuilding()) > 0) {
		add(outage.Trouble{Work: saving, Cause: "no node runs a reconciler, which also publishes groups and rebuilds series; start one with that role"}, "")
	}
	for signCode, p := range open {
		if max(p.stillFor, p.unsavedFor) < stillAfter || explained[signCode] || p.halted != "" || !r.Stores.Redis.Up || !r.Stores.SQL.Up {
			continue
		}
		switch defined, _ := c.Catalog.Lookup(signCode); {
		case p.unsavedFor >= stillAfter && !noReconciler:
			add(outage.Trouble{Work: saving, SignCode: signCode, Cause: "its events have waited over a minute for a checkpoint; " +
				"check the database's load, and the log of each reconciler"}, "")
		case p.stillFor >= stillAfter+defined.Slice && !noWorker:
			add(outage.Trouble{Work: counting, SignCode: signCode, Passing: true, Cause: "none of its waiting events was counted for over a minute; " +
				"check the load and the log of each worker, and restart one that hangs"}, "")
		}
	}
	// What concerns all series comes first, so that the cut cannot hide it.
	slices.Sort(r.Problems)
	slices.Sort(ofSeries)
	r.Problems = append(r.Problems, ofSeries...)
	if more := len(r.Problems) - maxProblems; more > 0 {
		r.Problems = append(r.Problems[:maxProblems-1], fmt.Sprintf("%d more problems are not listed", more+1))
	}
}
