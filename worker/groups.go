package worker

import (
	"context"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/redis"
)

// readGroups returns what Redis holds for each group that the plan touches: the
// empty text for a new one. An increase series with no groups has the group "".
func (t *turn) readGroups(ctx context.Context, p *plan, removed []*stats.Sample) (map[string]string, error) {
	if !t.logic.Grouped() && t.logic.Kind != stats.Increase {
		return nil, nil
	}
	groups := make(map[string]string, len(p.change.Add))
	var fields redis.Fields
	ask := func(group string) {
		if _, asked := groups[group]; !asked {
			groups[group], fields[redis.Groups] = "", append(fields[redis.Groups], group)
		}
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
			switch {
			case groups[s.Group] != "" || admitted[s.Group]:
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
