package statement

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/service/query"
	"github.com/rollupd/rollupd/sdk/wire"
)

// An id is a month, or the month that a period starts in and a digest of its request.
var idForm = regexp.MustCompile(`^\d{4}-(0[1-9]|1[0-2])(-[0-9a-f]{24})?$`)

func checkID(id string) error {
	if !idForm.MatchString(id) {
		return fault.Field("id", "%.40q is neither a month such as 2024-10 nor the id of a statement", id)
	}
	return nil
}

func rangeOf(r wire.StatementRequest, s wire.Series) (from, to time.Time, _ error) {
	zone, err := calendar.Load(s.Timezone)
	if err != nil {
		return from, to, err
	}
	if r.Period != "" {
		anchor, _ := calendar.ParseAnchor(s.Anchor) // a definition is checked when it is made
		span, err := query.MonthNamed(r.Period, zone.Anchored(anchor))
		return zone.Time(span.Start, 0), zone.Time(span.End, 0), err
	}
	start, end, err := query.ParseRange(r.From, r.To, zone)
	if err == nil && start == end {
		err = fault.Field("to", "it is the same as from, so the period is empty")
	}
	return zone.Time(start.Sec, start.Nanos), zone.Time(end.Sec, end.Nanos), err
}

func checkRequest(r wire.StatementRequest) error {
	switch {
	case r.Period != "" && (r.From != "" || r.To != ""):
		return fault.Field("period", "give either a period, or from and to")
	case r.Period == "" && (r.From == "" || r.To == ""):
		return fault.Field("period", "give a month such as 2024-10, or both from and to")
	}
	var err error
	if r.Period != "" {
		_, _, err = rangeOf(r, wire.Series{Timezone: "UTC"})
	}
	return cmp.Or(err, query.CheckFilter(r.Filter), series.CheckFields("groupBy", r.GroupBy))
}

// identify returns the head of the statement that a request asks for, as far as the
// request decides it. Requests that mean the same have the same id.
func (s *Service) identify(ctx context.Context, signCode string, r wire.StatementRequest) (wire.Statement, error) {
	head := wire.Statement{ID: r.Period, SignCode: signCode, Period: r.Period, Filter: slices.Compact(slices.Sorted(slices.Values(r.Filter))), GroupBy: slices.Clone(r.GroupBy)}
	slices.Sort(head.GroupBy)
	if err := checkRequest(r); err != nil || r.Period != "" && len(r.Filter) == 0 && r.GroupBy == nil {
		return head, err
	}
	if r.Period == "" {
		found, err := s.cfg.Source.Series(ctx, signCode)
		if err != nil {
			return head, err
		}
		if head.From, head.To, err = rangeOf(r, found); err != nil {
			return head, err
		}
	}
	meaning, err := json.Marshal([]any{head.Period, head.From.UTC(), head.To.UTC(), head.Filter, head.GroupBy})
	digest := sha256.Sum256(meaning)
	head.ID = fmt.Sprintf("%s-%x", cmp.Or(r.Period, head.From.UTC().Format("2006-01")), digest[:12])
	return head, err
}
