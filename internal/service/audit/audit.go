// Package audit folds a series' ledger, and compares, repairs or rebuilds its
// rollups from the result.
package audit

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/service/notify"
	"github.com/rollupd/rollupd/internal/service/query"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/sdk/wire"
)

const (
	maxListed     = 1000
	listedReports = 100
	// A scheduled audit reads the whole of each series once in this many days.
	rotationDays = 7
	seriesPage   = 64
	// A small series takes little memory, and its audit is mostly round trips.
	smallPostings = 10_000
	smallAtOnce   = 4
	// patience outlasts the audit or rebuild of any series.
	patience = 12 * time.Hour

	forStatement = "statement"
)

// Auditor is safe for concurrent use.
type Auditor struct {
	*checkpoint.Stores
	outbox *notify.Service
	// folds and smallFolds bound the folds at once, and so their memory and connections.
	folds, smallFolds *pace.Gate
}

// New returns an auditor.
func New(stores *checkpoint.Stores, outbox *notify.Service) *Auditor {
	return &Auditor{Stores: stores, outbox: outbox, folds: pace.NewGate("audits and rebuilds", 2, patience), smallFolds: pace.NewGate("audits", smallAtOnce, patience)}
}

// scope picks the months of a series to audit, or returns an empty span.
type scope func(row *sqlstore.Series, logic *stats.Logic) (calendar.Span, error)

// Run audits what a request names.
func (a *Auditor) Run(ctx context.Context, r wire.ReconcileRequest) (wire.Reconciliation, error) {
	if _, err := query.Months(r.From, r.To, a.Catalog.Default().Checker().Zone); err != nil {
		return wire.Reconciliation{}, err
	}
	report := wire.Reconciliation{Trigger: "request", SignCode: r.SignCode, DryRun: r.DryRun}
	return a.run(ctx, report, nil, func(_ *sqlstore.Series, logic *stats.Logic) (calendar.Span, error) {
		return query.Months(r.From, r.To, logic.Zone)
	})
}

// AuditMonth audits and repairs one month of a series, for a statement. Of its
// groups it takes only their months, which are the statement's lines.
func (a *Auditor) AuditMonth(ctx context.Context, signCode, period string) (wire.Reconciliation, error) {
	return a.run(ctx, wire.Reconciliation{Trigger: forStatement, SignCode: signCode}, nil, func(_ *sqlstore.Series, logic *stats.Logic) (calendar.Span, error) {
		return query.MonthNamed(period, logic.Zone)
	})
}

// Scheduled audits the months that have changed since it last ran, and the whole
// of a rotating share of the series.
func (a *Auditor) Scheduled(ctx context.Context) (wire.Reconciliation, error) {
	today := uint64(time.Now().Unix() / (24 * 3600))
	inRotation := func(row *sqlstore.Series) bool { return (xxh3.HashString(row.SignCode)+today)%rotationDays == 0 }
	wanted := func(row *sqlstore.Series) bool { return row.ChangedFrom.Valid || inRotation(row) }
	return a.run(ctx, wire.Reconciliation{Trigger: "schedule"}, wanted, func(row *sqlstore.Series, logic *stats.Logic) (calendar.Span, error) {
		span := calendar.Always
		if row.ChangedFrom.Valid && !inRotation(row) {
			span.Start = logic.Zone.Bucket(calendar.Month, row.ChangedFrom.Int64).Start
		}
		return span, nil
	})
}

func (a *Auditor) run(ctx context.Context, report wire.Reconciliation, wanted func(*sqlstore.Series) bool, months scope) (wire.Reconciliation, error) {
	report.StartedAt, report.Differences = time.Now().UTC().Truncate(time.Millisecond), []wire.Difference{}
	scheduled := wanted != nil
	err := a.eachSome(ctx, report.SignCode, func(rows []*sqlstore.Series) error {
		var checks []*check
		for _, row := range rows {
			if !row.Deleted && (!scheduled || wanted(row)) {
				small := report.SignCode == "" && row.Tally.Postings <= smallPostings
				checks = append(checks, &check{Auditor: a, signCode: row.SignCode, months: months, repair: !report.DryRun, scheduled: scheduled, small: small, groupMonths: report.Trigger == forStatement})
			}
		}
		err := a.runChecks(ctx, checks)
		for _, c := range checks {
			c.addTo(&report)
		}
		return err
	})
	if err != nil {
		return report, err
	}
	report.FinishedAt = time.Now().UTC().Truncate(time.Millisecond)
	err = a.DB.Write(ctx, func(tx *sqldb.Tx) error {
		if err := sqlstore.SaveReconciliation(ctx, tx, &report, scheduled); err != nil || report.Found == 0 {
			return err
		}
		return a.outbox.Enqueue(ctx, tx, notify.AuditDifferences, report)
	})
	return report, err
}

// runChecks takes the small series several at once, and the others in turn.
func (a *Auditor) runChecks(ctx context.Context, checks []*check) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(smallAtOnce)
	var large sync.Mutex
	for _, c := range checks {
		group.Go(func() error {
			if c.small {
				return a.smallFolds.Do(ctx, func() error { return c.run(ctx) })
			}
			large.Lock()
			defer large.Unlock()
			return a.folds.Do(ctx, func() error { return c.run(ctx) })
		})
	}
	return group.Wait()
}

// eachSome visits all series, or only one, a page at a time.
func (a *Auditor) eachSome(ctx context.Context, only string, visit func([]*sqlstore.Series) error) error {
	if only != "" {
		if _, err := a.Catalog.Require(ctx, only); err != nil {
			return err
		}
		return visit([]*sqlstore.Series{{SignCode: only}})
	}
	for after := ""; ; {
		rows, err := sqlstore.SeriesAfter(ctx, a.DB, after, seriesPage)
		if err != nil || len(rows) == 0 {
			return err
		}
		if err := visit(rows); err != nil {
			return err
		}
		after = rows[len(rows)-1].SignCode
	}
}

// Reports returns the latest reports, newest first.
func (a *Auditor) Reports(ctx context.Context) ([]wire.Reconciliation, error) {
	return sqlstore.Reconciliations(ctx, a.DB, math.MaxInt64, listedReports)
}

// UpTo returns the latest report with at most this id, or the zero one.
func (a *Auditor) UpTo(ctx context.Context, id int64) (wire.Reconciliation, error) {
	reports, err := sqlstore.Reconciliations(ctx, a.DB, id, 1)
	if len(reports) == 0 {
		return wire.Reconciliation{}, err
	}
	return reports[0], err
}

// stops says whether err ends a whole audit, and not just one series' part in it.
func (a *Auditor) stops(ctx context.Context, err error) bool {
	return err != nil && (ctx.Err() != nil || a.DB.Breaker().Err() != nil || errors.Is(err, context.Canceled))
}
