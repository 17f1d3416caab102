package nodes

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/fault"
	"github.com/rollupd/rollupd/internal/pace"
	"github.com/rollupd/rollupd/internal/sqlstore"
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
func (r *Registry) List(ctx context.Context, fresh bool) (list []wire.Node, reported bool) {
	beats, err := r.beat(ctx, "")
	if fresh && err == nil {
		beats, reported = r.awaitBeats(ctx, beats)
	}
	found := map[string]wire.Node{}
	rows, sqlErr := sqlstore.Nodes(ctx, r.DB)
	for _, node := range rows {
		if _, beats := beats[node.ID]; beats {
			continue
		}
		if node.State != Stopped && time.Since(node.SeenAt) > 3*rowEvery {
			node.State = Vanished
		}
		found[node.ID], reported = node, reported && (node.State == Vanished || node.State == Stopped)
	}
	for id, b := range beats {
		if !b.live() && b.State != Stopped {
			b.State = Vanished
		}
		found[id] = b.Node
	}
	found[r.Self.ID] = r.describe("")
	for id, node := range found {
		if node.State != Stopped && node.State != Vanished {
			continue
		}
		node.Working = false
		if found[id] = node; !MayHoldEvents(node) && (node.State == Stopped || time.Since(node.SeenAt) > forgetAfter) {
			delete(found, id)
			_ = r.remove(ctx, id) // the next call tries again
		}
	}
	list = slices.SortedFunc(maps.Values(found), func(a, b wire.Node) int { return cmp.Compare(a.ID, b.ID) })
	return list, reported && sqlErr == nil
}

// awaitBeats waits for two more heartbeats of each, since the first may have been
// taken before the call.
func (r *Registry) awaitBeats(ctx context.Context, first map[string]beat) (latest map[string]beat, reported bool) {
	ctx, cancel := context.WithTimeout(ctx, beatAlone+8*beatEvery)
	defer cancel()
	latest = first
	waiting := func(b beat) bool {
		before := first[b.ID]
		return b.ID != r.Self.ID && b.live() && slices.Contains(b.Roles, API) && b.StartedAt.Equal(before.StartedAt) && b.Number < before.Number+2
	}
	for slices.ContainsFunc(slices.Collect(maps.Values(latest)), waiting) {
		if !pace.Sleep(ctx, beatEvery/8) {
			return latest, false
		}
		beats, err := r.beat(ctx, "")
		if err != nil {
			return latest, false
		}
		latest = beats
	}
	return latest, true
}

// Forget removes a node that will not come back from the list.
func (r *Registry) Forget(ctx context.Context, id string) error {
	list, _ := r.List(ctx, false)
	switch at := slices.IndexFunc(list, func(node wire.Node) bool { return node.ID == id }); {
	case at < 0:
		return fault.New(fault.NotFound, "there is no node %.80q; GET /v1/status lists them", id)
	case list[at].State != Stopped && list[at].State != Vanished:
		return fault.New(fault.Conflict, "node %s is %s; drain and stop it, and it leaves by itself", id, list[at].State)
	}
	return r.remove(ctx, id)
}
