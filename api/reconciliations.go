package api

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/service/audit"
	"github.com/rollupd/rollupd/internal/service/auth"
	"github.com/rollupd/rollupd/sdk/wire"
)

// AuditRoutes run audits and show their reports. A key that is limited to
// prefixes audits one of its series at a time, and sees only such reports.
func AuditRoutes(auditor *audit.Auditor) []Route {
	return []Route{
		{Method: http.MethodPost, Path: "/v1/reconciliations", Scope: auth.Admin, Handle: func(c *gin.Context) error {
			var request wire.ReconcileRequest
			err := readJSON(c, &request)
			if err == nil && request.SignCode != "" {
				err = reach(principal(c), request.SignCode)
			} else if err == nil && principal(c).Limited() {
				err = fault.New(fault.Forbidden, "this key is limited to some series, so name one of them in signCode")
			}
			if err != nil {
				return err
			}
			report, err := auditor.Run(c.Request.Context(), request)
			return reply(c, http.StatusOK, report, err)
		}},
		{Method: http.MethodGet, Path: "/v1/reconciliations", Scope: auth.Read, Handle: func(c *gin.Context) error {
			reports, err := auditor.Reports(c.Request.Context())
			reports = slices.DeleteFunc(reports, func(r wire.Reconciliation) bool { return !seesReport(c, r) })
			return reply(c, http.StatusOK, wire.ReconciliationList{Reconciliations: reports}, err)
		}},
		{Method: http.MethodGet, Path: "/v1/reconciliations/:id", Scope: auth.Read, Handle: func(c *gin.Context) error {
			id, _ := strconv.ParseInt(c.Param("id"), 10, 64) // no report has the id 0
			report, err := auditor.UpTo(c.Request.Context(), id)
			if err == nil && (report.ID == 0 || report.ID != id || !seesReport(c, report)) {
				err = fault.New(fault.NotFound, "there is no report %.40q", c.Param("id"))
			}
			return reply(c, http.StatusOK, report, err)
		}},
	}
}

func seesReport(c *gin.Context, report wire.Reconciliation) bool {
	return !principal(c).Limited() || report.SignCode != "" && principal(c).Allows(report.SignCode)
}
