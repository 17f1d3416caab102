package query

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/totals"
)

// source gives a series' buckets.
type source interface {
	// each visits the buckets of one granularity that start in span, in order of
	// key: those of the filter's groups if grouped, and otherwise the series' own.
	each(ctx context.Context, g calendar.Granularity, span calendar.Span, grouped bool, visit func(totals.Part) error) error
	// Complete loads what a cell lacks to be merged with another.
	Complete(ctx context.Context, key stats.Key, cell *stats.Cell) error
}

// cached is one granularity of a series, read from Redis.
type cached []totals.Part

func (c cached) each(_ context.Context, _ calendar.Granularity, span calendar.Span, _ bool, visit func(totals.Part) error) error {
	for _, p := range c {
		if span.Start <= p.Start && p.Start < span.End {
			if err := visit(p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (cached) Complete(context.Context, stats.Key, *stats.Cell) error { return nil }

// maxLabels is the most buckets asked for by name. A wider range reads the hash.
const maxLabels = 10_000

// fromRedis reads a plan's buckets, or returns false if Redis may lack some.
func (s *Service) fromRedis(ctx context.Context, signCode string, p *plan, before *series.State) (cached, bool) {
	if p.needsGroups() || p.unstored != "" || !p.onHours || p.logic.Kind == stats.Unique || p.span.Start <= before.Floor[p.stored] || !s.current(ctx, signCode, before) {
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
		parts[i] = totals.Part{Key: stats.Key{Granularity: p.stored, Start: bucket.Start}, Cell: bucket.Cell}
	}
	slices.SortFunc(parts, func(a, b totals.Part) int { return cmp.Compare(a.Start, b.Start) })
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
	*totals.View
	own, groups *totals.Share
	read        int
}

// maxNamed is the most groups that are worth looking up one by one.
const maxNamed = 500

var errTooManyToName = errors.New("too many groups to name")

func newStored(ctx context.Context, v *snapshot, p *plan) (*stored, error) {
	s := &stored{View: v.totals, own: v.totals.Of(nil), groups: v.totals.Of(p.filter)}
	if !p.filter.Scattered() || p.stored == calendar.Month || p.unstored != "" {
		return s, nil
	}
	// The months say which groups match, so that the days and hours need no search.
	months := p.span
	if months.Start > calendar.Always.Start {
		months.Start = p.logic.Zone.Bucket(calendar.Month, months.Start).Start
	}
	names := map[string]bool{}
	err := s.groups.Each(ctx, calendar.Month, months, func(part totals.Part) error {
		names[part.Group] = true
		if len(names) > maxNamed {
			return errTooManyToName
		}
		return nil
	})
	if errors.Is(err, errTooManyToName) {
		return s, nil
	}
	s.groups = v.totals.Named(slices.Collect(maps.Keys(names)))
	return s, err
}

func tooMuchWork() error {
	return fault.New(fault.Invalid, "this query needs more than %d buckets; narrow from and to, use a coarser granularity, or add a filter", MaxCells)
}

func (s *stored) each(ctx context.Context, g calendar.Granularity, span calendar.Span, grouped bool, visit func(totals.Part) error) error {
	share := s.own
	if grouped {
		share = s.groups
	}
	return share.Each(ctx, g, span, func(p totals.Part) error {
		s.read++
		if s.read > MaxCells {
			return tooMuchWork()
		}
		return visit(p)
	})
}
