package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/sdk/wire"
)

// A vanished node that cannot hold events is dropped from the list after this.
const forgetAfter = time.Hour

// MayHoldEvents says whether a node's journal may have events that SQL lacks,
// beyond those that it last reported.
func MayHoldEvents(node wire.Node) bool {
	return node.JournalEvents > 0 || node.State == Vanished && slices.Contains(node.Roles, API)
}

// List returns all nodes by id. With fresh, it waits for each live node with a
// journal to report anew, and says whether all did.
func (c *Cluster) List(ctx context.Context, fresh bool) (list []wire.Node, reported bool) {
	beats, err := c.listen(ctx)
	if fresh && err == nil {
		beats, reported = c.awaitBeats(ctx, beats)
	}
	list, sqlErr := c.list(ctx, beats)
	// Until a stand-in has handed back, Redis may lack what it has counted.
	unsure := func(node wire.Node) bool { return !beats[node.ID].heard() && !Gone(node) || node.StandIn }
	return list, reported && sqlErr == nil && !slices.ContainsFunc(list, unsure)
}

// Gone says whether a node has stopped or vanished.
func Gone(node wire.Node) bool { return node.State == Stopped || node.State == Vanished }

// list joins heartbeats with the rows in SQL. With an error, it has only the former.
func (c *Cluster) list(ctx context.Context, beats map[string]beat) ([]wire.Node, error) {
	found := map[string]wire.Node{}
	for id, b := range beats {
		if !b.live() && b.State != Stopped {
			b.State = Vanished
		}
		found[id] = b.Node
	}
	rows, err := c.readRows(ctx)
	for id, row := range rows {
		// A heartbeat that has ended gives way to a row that says what came after.
		if b, beats := beats[id]; beats && (b.live() || !row.SeenAt.After(b.SeenAt) || !row.CutOff && row.State != Stopped) {
			continue
		}
		if row.State != Stopped && !row.live() && time.Since(row.SeenAt) > row.silence() {
			row.State = Vanished
		}
		found[id] = row.Node
	}
	found[c.Self.ID] = c.describe("")
	for id, node := range found {
		if !Gone(node) {
			continue
		}
		node.Working, node.CutOff, node.StandIn = false, false, false
		found[id] = node
		if !MayHoldEvents(node) && (node.State == Stopped || time.Since(node.SeenAt) > forgetAfter) {
			delete(found, id)
			_ = c.remove(ctx, id) // the next call tries again
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b wire.Node) int { return cmp.Compare(a.ID, b.ID) }), err
}

// follows says whether b was taken after an earlier heartbeat was read. The very
// next one may have been taken before that.
func (b beat) follows(earlier beat) bool {
	return !b.StartedAt.Equal(earlier.StartedAt) || b.inSQL == earlier.inSQL && b.Number >= earlier.Number+2
}

// heard says whether there is such a beat, and it is recent.
func (b beat) heard() bool { return b.ID != "" && b.live() }

func (c *Cluster) awaitBeats(ctx context.Context, first map[string]beat) (latest map[string]beat, reported bool) {
	ctx, cancel := context.WithTimeout(ctx, beatAlone+8*beatEvery)
	defer cancel()
	latest = first
	waiting := func(b beat) bool {
		return b.ID != c.Self.ID && b.live() && slices.Contains(b.Roles, API) && !b.follows(first[b.ID])
	}
	for slices.ContainsFunc(slices.Collect(maps.Values(latest)), waiting) {
		if !pace.Sleep(ctx, beatEvery/8) {
			return latest, false
		}
		beats, err := c.listen(ctx)
		if err != nil {
			return latest, false
		}
		latest = beats
	}
	return latest, true
}

// Forget removes a node that will not come back from the list.
func (c *Cluster) Forget(ctx context.Context, id string) error {
	list, _ := c.List(ctx, false)
	switch at := slices.IndexFunc(list, func(node wire.Node) bool { return node.ID == id }); {
	case at < 0:
		return fault.New(fault.NotFound, "there is no node %.80q; GET /v1/status lists them", id)
	case !Gone(list[at]):
		return fault.New(fault.Conflict, "node %s is %s; drain and stop it, and it leaves by itself", id, list[at].State)
	}
	return c.remove(ctx, id)
}
