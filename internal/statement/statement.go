// Package statement saves a month's totals for good, once an audit has checked
// them. What changes afterwards is worked out on reading, as adjustments.
//
// A statement holds its own copy of every figure, so it outlives the deletion
// or the rebuild of its series.
package statement

import (
	"context"
	"time"

	"github.com/rollupd/rollupd/internal/calendar"
	"github.com/rollupd/rollupd/internal/fault"
	"github.com/rollupd/rollupd/internal/notify"
	"github.com/rollupd/rollupd/internal/sqldb"
	"github.com/rollupd/rollupd/sdk/wire"
)

// Source gives a series' live figures. A series that does not exist is a
// fault.NotFound, and a period is a month such as "2024-10".
type Source interface {
	Series(ctx context.Context, signCode string) (wire.Series, error)
	// Month returns the month's total and one line per group, as of one moment.
	Month(ctx context.Context, signCode, period string) (total wire.Stats, lines []wire.StatementLine, err error)
	// Audit saves what is counted, audits the month and repairs it.
	Audit(ctx context.Context, signCode, period string) (wire.Reconciliation, error)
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
	// Now defaults to time.Now.
	Now func() time.Time
}

// Service issues and reads statements. It is safe for concurrent use.
type Service struct{ cfg Config }

// New returns a Service.
func New(cfg Config) *Service {
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	return &Service{cfg}
}

// Issue audits a month and saves its statement. If the month has one already,
// Issue returns that, with created false.
func (s *Service) Issue(ctx context.Context, signCode, period string) (_ wire.Statement, created bool, _ error) {
	if existing, err := s.Get(ctx, signCode, period); fault.KindOf(err) != fault.NotFound {
		return existing, false, err
	}
	issued, err := s.draw(ctx, signCode, period)
	if err != nil {
		return wire.Statement{}, false, err
	}
	parts, err := pack(issued.Lines)
	if err != nil {
		return wire.Statement{}, false, err
	}
	head := issued
	head.Lines, head.Adjustments = nil, nil
	err = s.cfg.DB.Write(ctx, func(tx *sqldb.Tx) error {
		if err := insert(ctx, tx, head, parts); err != nil {
			return err
		}
		return s.cfg.Outbox.Enqueue(ctx, tx, notify.StatementIssued, head)
	})
	if sqldb.IsDuplicate(err) {
		winner, err := s.Get(ctx, signCode, period)
		return winner, false, err
	}
	if err != nil {
		return wire.Statement{}, false, err
	}
	return issued, true, nil
}

// draw makes a statement from the audited figures, without saving it.
func (s *Service) draw(ctx context.Context, signCode, period string) (wire.Statement, error) {
	series, err := s.cfg.Source.Series(ctx, signCode)
	if err != nil {
		return wire.Statement{}, err
	}
	if err := s.checkBegun(period, series.Timezone); err != nil {
		return wire.Statement{}, err
	}
	if series.Rebuild != nil && series.Rebuild.State == "running" {
		return wire.Statement{}, fault.New(fault.Conflict, "series %q is being rebuilt; issue the statement once that is done", signCode)
	}
	report, err := s.cfg.Source.Audit(ctx, signCode, period)
	if err != nil {
		return wire.Statement{}, err
	}
	if left := report.Found - report.Repaired; left > 0 {
		return wire.Statement{}, fault.New(fault.Conflict,
			"the audit of %s left %d of its differences unrepaired, so no statement was issued; see GET /v1/reconciliations/%d", period, left, report.ID)
	}
	total, lines, err := s.cfg.Source.Month(ctx, signCode, period)
	if err != nil {
		return wire.Statement{}, err
	}
	if lines == nil {
		lines = []wire.StatementLine{}
	}
	return wire.Statement{
		SignCode: signCode, Period: period, Timezone: series.Timezone, LogicType: series.LogicType, Unit: series.Unit,
		IssuedAt: s.cfg.Now().UTC().Truncate(time.Millisecond),
		Total:    total, Lines: lines, Adjustments: []wire.Adjustment{},
	}, nil
}

// Get returns a statement, with the adjustments that lead to today's figures.
func (s *Service) Get(ctx context.Context, signCode, period string) (wire.Statement, error) {
	if _, err := parsePeriod(period); err != nil {
		return wire.Statement{}, err
	}
	issued, err := read(ctx, s.cfg.DB, signCode, period)
	if err != nil {
		return wire.Statement{}, err
	}
	total, lines, err := s.cfg.Source.Month(ctx, signCode, period)
	if fault.KindOf(err) == fault.NotFound {
		total, lines = nothing, nil // the series was deleted
	} else if err != nil {
		return wire.Statement{}, err
	}
	issued.Adjustments, err = adjustments(issued, total, lines)
	return issued, err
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
