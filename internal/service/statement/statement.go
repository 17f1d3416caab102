// Package statement saves a month's totals for good, once an audit has checked
// them. What changes afterwards is worked out on reading, as adjustments.
//
// A statement holds its own copy of every figure, so it outlives the deletion
// or the rebuild of its series.
package statement

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/service/notify"
	"github.com/rollupd/rollupd/internal/service/query"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/sdk/wire"
)

// Source gives a series' live figures. A series that does not exist is a
// fault.NotFound, and a period is a month such as "2024-10".
type Source interface {
	Series(ctx context.Context, signCode string) (wire.Series, error)
	// AwaitAccepted returns once SQL has all that any node accepted before the call.
	AwaitAccepted(ctx context.Context, signCode string) error
	Month(ctx context.Context, r query.MonthRequest) (query.Month, error)
	// AuditMonth saves what is counted, audits the month and repairs it.
	AuditMonth(ctx context.Context, signCode, period string) (wire.Reconciliation, error)
}

// Outbox takes a notification inside the transaction that causes it.
type Outbox interface {
	Enqueue(ctx context.Context, tx *sqldb.Tx, typ string, data any) error
}

// Config sets up a Service.
type Config struct {
	DB     *sqldb.DB
	Source Source
	Outbox Outbox
	pace.Clock
}

// Service issues and reads statements. It is safe for concurrent use.
type Service struct{ cfg Config }

// New returns a Service.
func New(cfg Config) *Service {
	return &Service{cfg}
}

// Statement is a wire.Statement that is small in memory, however many its groups.
type Statement struct {
	// Head has neither lines nor adjustments.
	Head        wire.Statement
	Lines       List[wire.StatementLine]
	Adjustments List[wire.Adjustment]
	// Fields are those of its groups, if it has any.
	Fields []string
}

// WriteJSON writes the wire.Statement.
func (s *Statement) WriteJSON(w io.Writer) error {
	head, err := json.Marshal(struct {
		wire.Statement
		Lines       []int `json:"lines,omitempty"`
		Adjustments []int `json:"adjustments,omitempty"`
	}{Statement: s.Head})
	parts := []io.WriterTo{
		bytes.NewReader(bytes.TrimSuffix(head, []byte("}"))), strings.NewReader(`,"lines":`), &s.Lines,
		strings.NewReader(`,"adjustments":`), &s.Adjustments, strings.NewReader("}"),
	}
	for i := 0; i < len(parts) && err == nil; i++ {
		_, err = parts[i].WriteTo(w)
	}
	return err
}

// Issue audits a month and saves its statement. If the month has one already,
// Issue returns that, with created false.
func (s *Service) Issue(ctx context.Context, signCode, period string) (_ *Statement, created bool, _ error) {
	if existing, err := s.Get(ctx, signCode, period); fault.KindOf(err) != fault.NotFound {
		return existing, false, err
	}
	issued, definition, err := s.draw(ctx, signCode, period)
	if err != nil {
		return nil, false, err
	}
	err = s.cfg.DB.Write(ctx, func(tx *sqldb.Tx) error {
		if err := insert(ctx, tx, issued.Head, definition, &issued.Lines); err != nil {
			return err
		}
		return s.cfg.Outbox.Enqueue(ctx, tx, notify.StatementIssued, issued.Head)
	})
	if sqldb.IsDuplicate(err) {
		winner, err := s.Get(ctx, signCode, period)
		return winner, false, err
	}
	return issued, err == nil, err
}

// draw makes a statement from the audited figures, without saving it.
func (s *Service) draw(ctx context.Context, signCode, period string) (*Statement, series.Definition, error) {
	if err := s.settle(ctx, signCode, period); err != nil {
		return nil, series.Definition{}, err
	}
	drawn := new(Statement)
	month, err := s.cfg.Source.Month(ctx, query.MonthRequest{
		SignCode: signCode, Period: period, Shape: func(own series.Shape) series.Shape { return own },
		Line: func(key string, figures wire.Stats) error {
			group, err := stats.ParseGroup(key)
			return cmp.Or(err, drawn.Lines.add(wire.StatementLine{Group: group, Stats: figures}))
		},
	})
	d := month.Definition
	drawn.Head = wire.Statement{
		SignCode: signCode, Period: period, Timezone: d.Timezone, LogicType: d.LogicType, Unit: d.Unit,
		IssuedAt: s.cfg.Now().UTC().Truncate(time.Millisecond), Rejects: &month.Rejects, Total: month.Total,
	}
	return drawn, d, cmp.Or(err, drawn.Lines.end(), drawn.Adjustments.end())
}

// settle returns once the month has all its accepted events, and has passed an audit.
func (s *Service) settle(ctx context.Context, signCode, period string) error {
	// A series that is missing may have its first events on their way.
	if err := s.checkReady(ctx, signCode, period); err != nil && fault.KindOf(err) != fault.NotFound {
		return err
	}
	if err := s.cfg.Source.AwaitAccepted(ctx, signCode); err != nil {
		return fmt.Errorf("no statement was issued: %w", err)
	}
	if err := s.checkReady(ctx, signCode, period); err != nil {
		return err
	}
	report, err := s.cfg.Source.AuditMonth(ctx, signCode, period)
	if left := report.Found - report.Repaired; err == nil && left > 0 {
		return fault.New(fault.Conflict,
			"the audit of %s left %d of its differences unrepaired, so no statement was issued; see GET /v1/reconciliations/%d", period, left, report.ID)
	}
	return err
}

func (s *Service) checkReady(ctx context.Context, signCode, period string) error {
	found, err := s.cfg.Source.Series(ctx, signCode)
	if err != nil {
		return err
	}
	if found.Rebuild != nil && found.Rebuild.State == "running" {
		return fault.New(fault.Conflict, "series %q is being rebuilt; issue the statement once that is done", signCode)
	}
	return s.checkBegun(period, found.Timezone)
}

// Get returns a statement, with the adjustments that lead to today's figures.
func (s *Service) Get(ctx context.Context, signCode, period string) (*Statement, error) {
	if _, err := parsePeriod(period); err != nil {
		return nil, err
	}
	issued, err := read(ctx, s.cfg.DB, signCode, period)
	if err != nil {
		return nil, err
	}
	definition, err := readDefinition(ctx, s.cfg.DB, signCode, period)
	if err != nil {
		return nil, err
	}
	next, stop := iter.Pull2(issued.Lines.All())
	defer stop()
	a := &adjuster{Statement: issued, next: next}
	if err := a.advance(); err != nil {
		return nil, err
	}
	today, err := s.cfg.Source.Month(ctx, query.MonthRequest{
		SignCode: signCode, Period: period, Line: a.meet,
		Shape: func(own series.Shape) series.Shape { return shapeOf(issued, definition, own) },
	})
	if fault.KindOf(err) == fault.NotFound {
		today.Total = nothing // the series was deleted
	} else if err != nil {
		return nil, err
	}
	issued.Head.Uncountable = today.Uncountable
	return issued, a.finish(today.Total)
}

// shapeOf returns the shape that a statement was issued under. One from before
// schema 5 has at best the definition that its series had at the migration, so
// what the statement itself shows comes first.
func shapeOf(issued *Statement, stored *series.Definition, own series.Shape) series.Shape {
	shape := own
	if stored != nil {
		shape = stored.Shape
	}
	shape.Timezone, shape.LogicType = series.PlainZone(issued.Head.Timezone), issued.Head.LogicType
	if !strings.HasPrefix(shape.LogicType, series.PluginPrefix) {
		shape.Module = ""
	}
	if issued.Head.Total.Count > 0 {
		shape.GroupBy = issued.Fields
	}
	return shape
}

// List returns a series' statements, latest month first, without their lines
// and adjustments.
func (s *Service) List(ctx context.Context, signCode string) ([]wire.Statement, error) {
	heads, err := readHeads(ctx, s.cfg.DB, "sign_code = ? ORDER BY period DESC", signCode)
	if err == nil && len(heads) == 0 {
		// A misspelt signCode should not look like a series with no statements.
		_, err = s.cfg.Source.Series(ctx, signCode)
	}
	return heads, err
}

func parsePeriod(period string) (time.Time, error) {
	const firstYear = 1800 // that an event can have
	month, err := time.Parse("2006-01", period)
	if err != nil || month.Year() < firstYear {
		return month, fault.Field("period", "%.40q is not a month from %d on; write it like 2024-10", period, firstYear)
	}
	return month, nil
}

func (s *Service) checkBegun(period, timezone string) error {
	month, err := parsePeriod(period)
	if err != nil {
		return err
	}
	zone, err := calendar.Load(timezone)
	if err != nil {
		return err
	}
	if s.cfg.Now().Unix() < zone.DateStart(month.Year(), month.Month(), 1) {
		return fault.Field("period", "%s has not begun in %s; a statement cannot be changed, so issue it once the month is over", period, timezone)
	}
	return nil
}
