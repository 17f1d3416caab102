package reconcile

import (
	"context"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

const (
	auditRetry = time.Minute
	// A refold for new zone rules is never given up, so one that fails waits this long.
	refoldRetry = 10 * time.Minute
)

// audit runs the scheduled audit when its time has come since the last one began.
// That also makes up for a night when no reconciler ran.
func (r *Reconciler) audit(ctx context.Context) {
	if time.Now().Before(r.nextAudit) {
		return
	}
	r.locked(ctx, "audit", func() {
		last, err := sqlstore.LastScheduledAudit(ctx, r.DB)
		r.nextAudit = r.AuditSchedule.Next(last)
		if err == nil && !time.Now().Before(r.nextAudit) {
			err = r.runAudit(ctx)
		}
		r.Troubles.Note(ctx, "run the scheduled audit", "", err)
		if err != nil {
			r.nextAudit = time.Now().Add(auditRetry)
		}
	})
}

func (r *Reconciler) runAudit(ctx context.Context) error {
	report, err := r.Auditor.Scheduled(ctx)
	if err != nil {
		return err
	}
	log := r.Log.Info
	if report.Found > 0 {
		log = r.Log.Warn
	}
	log("audit done", "report", report.ID, "series", report.Series, "events", report.Events, "differences", report.Found, "repaired", report.Repaired)
	return nil
}

// rebuild runs the rebuilds that wait, also one that a crash cut short.
func (r *Reconciler) rebuild(ctx context.Context) {
	for _, signCode := range r.Catalog.Rebuilding() {
		defined, _ := r.Catalog.Lookup(signCode)
		if defined.Next == nil && time.Since(r.refoldFailed[signCode]) < refoldRetry || !r.Troubles.Due("rebuild", signCode) {
			continue
		}
		r.locked(ctx, "rebuild:"+signCode, func() {
			err := r.Auditor.Rebuild(ctx, signCode)
			if err != nil && fault.KindOf(err) != fault.Unavailable {
				r.refoldFailed[signCode] = time.Now()
			}
			r.note(ctx, "rebuild", signCode, err)
		})
	}
}
