// Package statement saves a period's totals for good, once an audit has checked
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
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/service/notify"
	"github.com/rollupd/rollupd/internal/service/query"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/sdk/wire"
)

// Source gives a series' live figures. A series that does not exist is a
// fault.NotFound.
type Source interface {
	Series(ctx context.Context, signCode string) (wire.Series, error)
	// AwaitAccepted returns once SQL has all that any node accepted before the call.
	AwaitAccepted(ctx context.Context, signCode string) error
	Period(ctx context.Context, r query.PeriodRequest) (query.Period, error)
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

// Issue saves the statement that a request asks for. If there is one already,
// Issue returns that, with created false.
func (s *Service) Issue(ctx context.Context, signCode string, r wire.StatementRequest) (_ *Statement, created bool, _ error) {
	// A series that is missing may have its first events on their way.
	if head, err := s.identify(ctx, signCode, r); err == nil {
		if existing, err := s.Get(ctx, signCode, head.ID); fault.KindOf(err) != fault.NotFound {
			return existing, false, err
		}
	} else if fault.KindOf(err) != fault.NotFound {
		return nil, false, err
	}
	head, err := s.settle(ctx, signCode, r)
	if err != nil {
		return nil, false, err
	}
	issued, definition, err := s.draw(ctx, head)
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
		winner, err := s.Get(ctx, signCode, head.ID)
		return winner, false, err
	}
	return issued, err == nil, err
}

// ask returns the request for a statement's figures. Only a plain month is audited, so any
// other statement is folded from the ledger alone.
func ask(head wire.Statement, shape func(own series.Shape) series.Shape, line func(string, wire.Stats) error) query.PeriodRequest {
	r := query.PeriodRequest{
		SignCode: head.SignCode, Month: head.Period, Filter: head.Filter, GroupBy: head.GroupBy,
		Estimated: head.Estimated, LedgerOnly: head.ID != head.Period, Shape: shape, Line: line,
	}
	if head.Period == "" {
		r.From, r.To = event.TimeOf(head.From), event.TimeOf(head.To)
	}
	return r
}

// draw gives a statement its figures, without saving it.
func (s *Service) draw(ctx context.Context, head wire.Statement) (*Statement, series.Definition, error) {
	drawn := new(Statement)
	period, err := s.cfg.Source.Period(ctx, ask(head, func(own series.Shape) series.Shape { return own }, func(key string, figures wire.Stats) error {
		group, err := stats.ParseGroup(key)
		return cmp.Or(err, drawn.Lines.add(wire.StatementLine{Group: group, Stats: figures}))
	}))
	d := period.Definition
	head.From, head.To, head.Timezone, head.LogicType, head.Unit = period.From, period.To, d.Timezone, d.LogicType, d.Unit
	head.IssuedAt, head.Rejects, head.Total = s.cfg.Now().UTC().Truncate(time.Millisecond), &period.Rejects, period.Total
	drawn.Head = head
	return drawn, d, cmp.Or(err, drawn.Lines.end(), drawn.Adjustments.end())
}

// settle returns once the series has all its accepted events, and a plain month has passed an audit.
func (s *Service) settle(ctx context.Context, signCode string, r wire.StatementRequest) (head wire.Statement, err error) {
	if err := s.checkReady(ctx, signCode, r); err != nil && fault.KindOf(err) != fault.NotFound {
		return head, err
	}
	if err := s.cfg.Source.AwaitAccepted(ctx, signCode); err != nil {
		return head, fmt.Errorf("no statement was issued: %w", err)
	}
	if err := s.checkReady(ctx, signCode, r); err != nil {
		return head, err
	}
	if head, err = s.identify(ctx, signCode, r); err != nil || head.ID != head.Period {
		return head, err
	}
	report, err := s.cfg.Source.AuditMonth(ctx, signCode, r.Period)
	if left := report.Found - report.Repaired; err == nil && left > 0 {
		return head, fault.New(fault.Conflict,
			"the audit of %s left %d of its differences unrepaired, so no statement was issued; see GET /v1/reconciliations/%d", r.Period, left, report.ID)
	}
	return head, err
}

func (s *Service) checkReady(ctx context.Context, signCode string, r wire.StatementRequest) error {
	found, err := s.cfg.Source.Series(ctx, signCode)
	if err != nil {
		return err
	}
	if found.Rebuild != nil && found.Rebuild.State == "running" {
		return fault.New(fault.Conflict, "series %q is being rebuilt; issue the statement once that is done", signCode)
	}
	from, _, err := rangeOf(r, found)
	if err == nil && s.cfg.Now().Before(from) {
		return fault.Field(map[bool]string{true: "from", false: "period"}[r.Period == ""],
			"%s has not begun in %s; a statement cannot be changed, so issue it once the period is over", cmp.Or(r.Period, r.From), found.Timezone)
	}
	return err
}

// Get returns a statement, with the adjustments that lead to today's figures.
func (s *Service) Get(ctx context.Context, signCode, id string) (*Statement, error) {
	if err := checkID(id); err != nil {
		return nil, err
	}
	issued, err := read(ctx, s.cfg.DB, signCode, id)
	if err != nil {
		return nil, err
	}
	definition, err := readDefinition(ctx, s.cfg.DB, signCode, id)
	if err != nil {
		return nil, err
	}
	next, stop := iter.Pull2(issued.Lines.All())
	defer stop()
	a := &adjuster{Statement: issued, next: next}
	if err := a.advance(); err != nil {
		return nil, err
	}
	today, err := s.cfg.Source.Period(ctx, ask(issued.Head, func(own series.Shape) series.Shape { return shapeOf(issued, definition, own) }, a.meet))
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
	// A statement of format 1 has no range, and a line for each group of its shape.
	if issued.Head.From.IsZero() {
		shape.Anchor = ""
	}
	if issued.Head.From.IsZero() && issued.Head.Total.Count > 0 {
		shape.GroupBy = issued.Fields
	}
	return shape
}

// List returns a series' statements, latest period first, without their lines
// and adjustments.
func (s *Service) List(ctx context.Context, signCode string) ([]wire.Statement, error) {
	heads, err := readHeads(ctx, s.cfg.DB, "sign_code = ? ORDER BY period DESC", signCode)
	if err == nil && len(heads) == 0 {
		// A misspelt signCode should not look like a series with no statements.
		_, err = s.cfg.Source.Series(ctx, signCode)
	}
	return heads, err
}
