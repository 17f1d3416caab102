package client

import (
	"context"
	"io"
	"net/http"
	"strconv"

	"github.com/rollupd/rollupd/sdk/wire"
)

// Reconcile runs an audit to its end, and returns its report.
func (c *Client) Reconcile(ctx context.Context, r wire.ReconcileRequest) (wire.Reconciliation, error) {
	return send[wire.Reconciliation](ctx, c, http.MethodPost, v1("reconciliations"), r)
}

// Reconciliations lists the audits' reports, newest first.
func (c *Client) Reconciliations(ctx context.Context) ([]wire.Reconciliation, error) {
	list, err := get[wire.ReconciliationList](ctx, c, v1("reconciliations"), nil)
	return list.Reconciliations, err
}

// Reconciliation returns one audit's report.
func (c *Client) Reconciliation(ctx context.Context, id int64) (wire.Reconciliation, error) {
	return get[wire.Reconciliation](ctx, c, v1("reconciliations", strconv.FormatInt(id, 10)), nil)
}

// IssueStatement saves the totals of a month such as "2024-10" for good. If
// that month has a statement, it returns that one.
func (c *Client) IssueStatement(ctx context.Context, signCode, period string) (wire.Statement, error) {
	return c.IssueStatementFor(ctx, signCode, wire.StatementRequest{Period: period})
}

// IssueStatementFor is IssueStatement for any period, filter and groups.
func (c *Client) IssueStatementFor(ctx context.Context, signCode string, r wire.StatementRequest) (wire.Statement, error) {
	return send[wire.Statement](ctx, c, http.MethodPost, v1("series", signCode, "statements"), r)
}

// Statements lists a series' statements, newest first.
func (c *Client) Statements(ctx context.Context, signCode string) ([]wire.Statement, error) {
	list, err := get[wire.StatementList](ctx, c, v1("series", signCode, "statements"), nil)
	return list.Statements, err
}

// Statement returns the statement with an id or of a month, with the adjustments since.
func (c *Client) Statement(ctx context.Context, signCode, id string) (wire.Statement, error) {
	return get[wire.Statement](ctx, c, v1("series", signCode, "statements", id), nil)
}

// ExportStatement streams a statement as CSV. The caller closes it.
func (c *Client) ExportStatement(ctx context.Context, signCode, id string) (io.ReadCloser, error) {
	return c.download(ctx, v1("series", signCode, "statements", id), params("format", "csv"))
}
