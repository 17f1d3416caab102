package worker

import (
	"context"

	"github.com/zeebo/xxh3"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/redis"
)

// seenGroups spares a hot series most reads of its groups. It has the hashes of some
// that Redis holds, as of one receipt.
type seenGroups struct {
	token  int64
	hashes map[uint64]struct{}
}

// noteGroups adds the groups that a receipt has written. Should the write fail, no
// state has its token, and all are forgotten.
func (t *turn) noteGroups(groups map[string]string, token int64) {
	seen := &t.groups
	seen.token = token
	for group := range groups {
		if seen.hashes != nil {
			seen.hashes[xxh3.HashString(group)] = struct{}{}
		}
	}
}

// readGroups returns what Redis holds for each group that the plan touches: the
// empty text for a new one. It may leave out those that are known to need no write. An increase series with no groups has the group "".
func (t *turn) readGroups(ctx context.Context, p *plan, removed []*stats.Sample) (map[string]string, error) {
	if !t.logic.Grouped() && t.logic.Kind != stats.Increase {
		return nil, nil
	}
	seen := &t.groups
	if seen.token != t.state.Token {
		seen.hashes = nil
	}
	if seen.hashes == nil && t.hot && t.logic.Kind != stats.Increase {
		seen.hashes = map[uint64]struct{}{}
	}
	groups, seenAll := map[string]string{}, seen.hashes != nil && int64(len(seen.hashes)) == t.state.Groups
	var fields redis.Fields
	ask := func(group string) {
		if _, known := seen.hashes[xxh3.HashString(group)]; known {
			return
		}
		if _, asked := groups[group]; !asked && !seenAll {
			fields[redis.Groups] = append(fields[redis.Groups], group)
		}
		groups[group] = ""
	}
	for leaf := range p.change.Add {
		ask(leaf.Group)
	}
	for _, s := range removed {
		ask(s.Group)
	}
	values, err := t.readFields(ctx, &fields)
	if err != nil {
		return nil, err
	}
	for i, value := range values[redis.Groups] {
		if value != "" {
			groups[fields[redis.Groups][i]] = value
		}
	}
	return groups, nil
}

// admitGroups records the new groups, or returns the samples whose groups are
// past the cap.
func (t *turn) admitGroups(p *plan, groups map[string]string) map[*stats.Sample]error {
	for _, value := range groups {
		if value == "" {
			p.newGroups++
		}
	}
	room := t.Catalog.MaxGroups - t.state.Groups
	if p.newGroups > 0 && int64(p.newGroups) > room {
		failures, admitted := map[*stats.Sample]error{}, map[string]bool{}
		for _, s := range p.added {
			switch value, asked := groups[s.Group]; {
			case !asked || value != "" || admitted[s.Group]:
			case int64(len(admitted)) < room:
				admitted[s.Group] = true
			default:
				failures[s] = fault.Field("groupBy", "%.200s would be a new group, and the series has %d already; raise --max-groups or group by less, then retry the rejects", s.Group, t.Catalog.MaxGroups)
			}
		}
		if len(failures) > 0 {
			return failures
		}
	}
	for group, value := range groups {
		if value == "" && t.logic.Kind != stats.Increase {
			p.edits.PutGroup(group, nil)
		}
	}
	return nil
}
