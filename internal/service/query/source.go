package query

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// part is a stored bucket on its way into a reply.
type part struct {
	key  stats.Key
	cell *stats.Cell
}

// source gives a series' buckets.
type source interface {
	// each visits the buckets of one granularity that start in span, in order of
	// time: the groups' if grouped, and otherwise the series' own.
	each(ctx context.Context, g calendar.Granularity, span calendar.Span, grouped bool, visit func(part) error) error
	// complete loads what a part lacks to be merged with another.
	complete(ctx context.Context, p part) error
}

// cached is one granularity of a series, read from Redis.
type cached []part

func (c cached) each(_ context.Context, _ calendar.Granularity, span calendar.Span, _ bool, visit func(part) error) error {
	for _, p := range c {
		if span.Start <= p.key.Start && p.key.Start < span.End {
			if err := visit(p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (cached) complete(context.Context, part) error { return nil }

// maxLabels is the most buckets asked for by name. A wider range reads the hash.
const maxLabels = 10_000

// fromRedis reads a plan's buckets, or returns false if Redis may lack some.
func (s *Service) fromRedis(ctx context.Context, signCode string, p *plan, before *series.State) (cached, bool) {
	if p.needsGroups() || p.logic.Kind == stats.Unique || p.span.Start <= before.Floor[p.stored] || !s.current(ctx, signCode, before) {
		return nil, false
	}
	buckets, err := s.readBuckets(ctx, signCode, p, before)
	if err != nil {
		return nil, false
	}
	// One command is atomic. It is enough that no restore or eviction came around it.
	after := s.Scripts.Peek(ctx, signCode).State
	if after == nil || after.Outdated || after.Log.Epoch != before.Log.Epoch || after.Floor != before.Floor || after.Seq < before.Seq {
		return nil, false
	}
	parts := make(cached, len(buckets))
	for i, raw := range buckets {
		bucket, err := p.logic.ParseCached(raw.Sum, raw.Rest)
		if err != nil {
			return nil, false
		}
		parts[i] = part{key: stats.Key{Granularity: p.stored, Start: bucket.Start}, cell: bucket.Cell}
	}
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.key.Start, b.key.Start) })
	return parts, true
}

// readBuckets asks only for the part of the range that has had events.
func (s *Service) readBuckets(ctx context.Context, signCode string, p *plan, state *series.State) ([]redis.RawBucket, error) {
	start, end := max(p.span.Start, p.logic.Shifted(state.First).Sec), min(p.span.End, p.logic.Shifted(state.Last).Sec+1)
	hoursIn := [...]int64{calendar.Hour: 1, calendar.Day: 24, calendar.Month: 720}
	if (end-start)/3600 > maxLabels*hoursIn[p.stored] {
		_, buckets, err := s.Scripts.View(ctx, signCode, p.stored)
		return slices.Collect(maps.Values(buckets)), err
	}
	var labels []string
	for sec := start; sec < end; {
		bucket := p.logic.Zone.Bucket(p.stored, sec)
		labels, sec = append(labels, p.logic.Zone.Label(p.stored, bucket.Start)), bucket.End
	}
	buckets, err := s.Scripts.ReadBuckets(ctx, signCode, p.stored, labels)
	return slices.DeleteFunc(buckets, func(raw redis.RawBucket) bool { return raw == redis.RawBucket{} }), err
}

// stored gives a snapshot's buckets.
type stored struct {
	*snapshot
	// groups, unless nil, are the only ones that can pass the filter.
	groups []string
	read   int
}

func newStored(ctx context.Context, v *snapshot, f filter) (*stored, error) {
	s := &stored{snapshot: v}
	for field, values := range f {
		groups, err := sqlstore.GroupsWith(ctx, v.tx, v.signCode, v.logic, field, values)
		if err != nil {
			return nil, err
		}
		if groups != nil && (s.groups == nil || len(groups) < len(s.groups)) {
			s.groups = groups
		}
	}
	return s, nil
}

func tooMuchWork() error {
	return fault.New(fault.Invalid, "this query needs more than %d buckets; narrow from and to, use a coarser granularity, or add a filter", MaxCells)
}

func (s *stored) each(ctx context.Context, g calendar.Granularity, span calendar.Span, grouped bool, visit func(part) error) error {
	var patched []stats.Key
	for key := range s.patch.Cells {
		if key.Granularity == g && span.Start <= key.Start && key.Start < span.End && (key.Group != "") == grouped {
			patched = append(patched, key)
		}
	}
	slices.SortFunc(patched, stats.Key.Compare)
	emit := func(key stats.Key, cell *stats.Cell) (err error) {
		if cell != nil && s.patch.Cells[key] != nil {
			err = s.complete(ctx, part{key: key, cell: cell})
		}
		if err == nil {
			cell, err = s.patch.Apply(key, cell)
		}
		if err != nil || cell.Count == 0 {
			return err
		}
		return visit(part{key: key, cell: cell})
	}
	// catchUp emits the buckets that only Redis has, up to a key.
	catchUp := func(upto stats.Key) error {
		for ; len(patched) > 0 && patched[0].Compare(upto) <= 0; patched = patched[1:] {
			if patched[0] == upto {
				continue
			}
			if err := emit(patched[0], nil); err != nil {
				return err
			}
		}
		return nil
	}
	rows := sqlstore.Range{SignCode: s.signCode, Granularity: g, Span: span, Grouped: grouped}
	if grouped {
		rows.Groups = s.groups
	}
	err := rows.Each(ctx, s.tx, func(row *sqlstore.Row) error {
		s.read++
		if s.read > MaxCells {
			return tooMuchWork()
		}
		cell, err := sqlstore.DecodeState(s.logic, row.Key, row.State)
		if err == nil {
			err = catchUp(row.Key)
		}
		if err != nil {
			return err
		}
		return emit(row.Key, cell)
	})
	if err != nil {
		return err
	}
	return catchUp(stats.Key{Granularity: g, Start: span.End})
}

func (s *stored) complete(ctx context.Context, p part) error {
	return sqlstore.LoadMembers(ctx, s.tx, s.signCode, p.key, p.cell.Members)
}

// sum merges parts. While it has only one it leaves that as it is, which spares
// loading a large set of distinct values only to count it.
type sum struct {
	only  part
	owned *stats.Cell
}

func (s *sum) empty() bool { return s.only.cell == nil }

func (s *sum) add(ctx context.Context, from source, p part) error {
	if s.empty() {
		s.only = p
		return nil
	}
	if s.owned == nil {
		s.owned = new(stats.Cell)
		if err := s.merge(ctx, from, s.only); err != nil {
			return err
		}
	}
	return s.merge(ctx, from, p)
}

func (s *sum) merge(ctx context.Context, from source, p part) error {
	if err := from.complete(ctx, p); err != nil {
		return err
	}
	return s.owned.Merge(p.cell)
}

func (s *sum) cell() *stats.Cell {
	switch {
	case s.empty():
		return new(stats.Cell)
	case s.owned != nil:
		return s.owned
	}
	return s.only.cell
}
