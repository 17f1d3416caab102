package query

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/pipeline/catalog"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/scripts"
	"github.com/rollupd/rollupd/sdk/wire"
)

// Limits on a list.
const (
	defaultSeriesPage = 1000
	MaxPage           = 10_000
)

// ListRequest picks a page of series.
type ListRequest struct {
	Search, Limit, Cursor string
	Allows                func(signCode string) bool
}

// List returns a page of series.
func (s *Service) List(ctx context.Context, r ListRequest) (wire.SeriesList, error) {
	list := wire.SeriesList{Series: []wire.Series{}}
	limit, err := ParseLimit("limit", r.Limit, defaultSeriesPage, MaxPage)
	if err != nil {
		return list, err
	}
	after, err := parseCursor(r.Cursor)
	if err != nil {
		return list, err
	}
	if err := s.Catalog.Refresh(ctx); err != nil && !s.Catalog.Loaded() {
		return list, err
	}
	var page []string
	search := strings.ToLower(r.Search)
	for _, signCode := range s.Catalog.SignCodes() {
		if !r.Allows(signCode) || search != "" && !s.matches(signCode, search) {
			continue
		}
		list.Total++
		switch {
		case signCode <= after.key:
		case len(page) < limit:
			page = append(page, signCode)
		case list.Next == "":
			list.Next = cursor{key: page[limit-1]}.String()
		}
	}
	list.Series, err = s.describe(ctx, page)
	return list, err
}

func (s *Service) matches(signCode, search string) bool {
	defined, _ := s.Catalog.Lookup(signCode)
	return strings.Contains(strings.ToLower(signCode), search) || strings.Contains(strings.ToLower(defined.Title), search)
}

// Series returns one series.
func (s *Service) Series(ctx context.Context, signCode string) (wire.Series, error) {
	found, err := s.describe(ctx, []string{signCode})
	if err != nil {
		return wire.Series{}, err
	}
	if len(found) == 0 {
		return wire.Series{}, catalog.NotFound(signCode)
	}
	return found[0], nil
}

// describe returns those of the series that exist. Either store will do.
func (s *Service) describe(ctx context.Context, signCodes []string) ([]wire.Series, error) {
	peeks := s.Scripts.PeekAll(ctx, signCodes)
	rows, sqlErr := sqlstore.ReadSeries(ctx, s.DB, signCodes)
	found := make([]wire.Series, 0, len(signCodes))
	for i, signCode := range signCodes {
		row, peek := rows[signCode], peeks[i]
		if sqlErr != nil || row == nil && peek.Halted != "" {
			row = s.rowFromMemory(signCode, peek)
			if row == nil {
				return nil, sqlErr
			}
		}
		if row == nil || row.Deleted {
			continue
		}
		if state := peek.State; state != nil && state.Seq >= row.Seq && state.DeletedAt == row.Tally.DeletedAt {
			row.Tally = state.Tally
		}
		described := s.describeRow(ctx, row)
		described.Halted, described.Stale = peek.Halted, fault.KindOf(peek.Err) == fault.Unavailable
		found = append(found, described)
	}
	return found, nil
}

// rowFromMemory stands in for SQL's row, or returns nil if nothing can.
func (s *Service) rowFromMemory(signCode string, peek scripts.Peek) *sqlstore.Series {
	defined, known := s.Catalog.Lookup(signCode)
	row := &sqlstore.Series{SignCode: signCode, Definition: defined.Definition, RebuildError: defined.RebuildError}
	switch {
	case peek.State != nil:
		row.Tally, row.Deleted = peek.State.Tally, peek.State.Deleted
		if shape, err := peek.State.Shape.Shape(); err == nil {
			row.Definition.Shape = shape
		}
	case peek.Halted != "":
	case known || !s.Catalog.Loaded():
		return nil
	default:
		row.Deleted = true
	}
	return row
}

func (s *Service) describeRow(ctx context.Context, row *sqlstore.Series) wire.Series {
	d, tally := row.Definition, &row.Tally
	optional := func(duration time.Duration) string {
		if duration == 0 {
			return ""
		}
		return series.FormatDuration(duration)
	}
	described := wire.Series{
		SignCode: row.SignCode, Title: d.Title, Unit: d.Unit, Timezone: d.Timezone, LogicType: d.LogicType,
		TransferFunction: d.TransferFunction, GroupBy: slices.Clone(d.GroupBy), UniqueField: d.UniqueField,
		TimeShift: optional(d.TimeShift), Anchor: d.Anchor, Slice: optional(d.Slice), RateLimit: d.RateLimit,
		DedupWindow: optional(cmp.Or(d.DedupWindow, s.Catalog.DedupWindow)),
		Counted:     tally.Counted, Duplicates: tally.Duplicates, Rejected: tally.Rejected, Voided: tally.Voided, Revised: tally.Revised,
	}
	if zone, err := s.Catalog.Rules().Load(d.Timezone); err == nil && tally.Postings > 0 {
		at := func(t event.Time) *time.Time { return new(zone.Time(t.Sec, t.Nanos)) }
		described.FirstEventAt, described.LastEventAt = at(tally.First), at(tally.Last)
		described.LastArrivalAt = at(event.TimeOfMillis(tally.LastArrival))
	}
	if d.Next != nil {
		done := s.Scripts.Progress(ctx, redis.Rebuilding)[row.SignCode].Done
		described.Rebuild = &wire.Rebuild{State: "running", Done: min(done, tally.Counted), Total: tally.Counted}
	} else if row.RebuildError != "" {
		described.Rebuild = &wire.Rebuild{State: "failed", Total: tally.Counted, Error: row.RebuildError}
	}
	return described
}
