package sqlstore

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/sdk/wire"
)

// SaveNode stores what a node says of itself. Unlike its heartbeat, this
// outlives a wipe of Redis.
func SaveNode(ctx context.Context, db *sqldb.DB, id string, report []byte) error {
	return db.Write(ctx, func(tx *sqldb.Tx) error {
		if !tx.MySQL() {
			// An SQLite file serves one node. Another's row came with a backup.
			if _, err := tx.Exec(ctx, "DELETE FROM nodes WHERE id <> ?", id); err != nil {
				return err
			}
		}
		return tx.Insert(ctx, sqldb.Insert{Table: "nodes", Columns: []string{"id", "report"}, Key: []string{"id"}, Update: []string{"report"}}, [][]any{{id, report}})
	})
}

// Nodes decodes the stored reports. id says where a node's id goes.
func Nodes[T any](ctx context.Context, q sqldb.Querier, id func(*T) any) ([]T, error) {
	return reports(ctx, q, "SELECT id, report FROM nodes", nil, id)
}

// DeleteNode removes a node.
func DeleteNode(ctx context.Context, q sqldb.Querier, id string) error {
	_, err := q.Exec(ctx, "DELETE FROM nodes WHERE id = ?", id)
	return err
}

// reports reads rows of an id and a JSON report.
func reports[T any](ctx context.Context, q sqldb.Querier, query string, args []any, id func(*T) any) ([]T, error) {
	found := []T{}
	err := q.Query(ctx, query, args, func(rows *sql.Rows) error {
		var value T
		var report []byte
		if err := rows.Scan(id(&value), &report); err != nil {
			return err
		}
		if err := json.Unmarshal(report, &value); err != nil {
			return err
		}
		// The report was written before its row had an id.
		err := rows.Scan(id(&value), &report)
		found = append(found, value)
		return err
	})
	return found, err
}

// SaveReconciliation stores an audit's report and sets its id.
func SaveReconciliation(ctx context.Context, tx *sqldb.Tx, r *wire.Reconciliation, scheduled bool) error {
	report, err := json.Marshal(r)
	if err != nil {
		return err
	}
	result, err := tx.Exec(ctx, "INSERT INTO reconciliations (scheduled, started_at, report) VALUES (?, ?, ?)", scheduled, r.StartedAt.UnixMilli(), report)
	if err != nil {
		return err
	}
	r.ID, err = result.LastInsertId()
	return err
}

// Reconciliations returns the reports up to an id, newest first.
func Reconciliations(ctx context.Context, q sqldb.Querier, upto int64, limit int) ([]wire.Reconciliation, error) {
	return reports(ctx, q, "SELECT id, report FROM reconciliations WHERE id <= ? ORDER BY id DESC LIMIT ?", []any{upto, limit},
		func(r *wire.Reconciliation) any { return &r.ID })
}

// LastScheduledAudit returns when the latest scheduled audit began. Before the
// first one, that is when this was first asked.
func LastScheduledAudit(ctx context.Context, db *sqldb.DB) (time.Time, error) {
	var millis int64
	found, err := sqldb.Row(ctx, db, "SELECT started_at FROM reconciliations WHERE scheduled = 1 ORDER BY id DESC LIMIT 1", nil, &millis)
	if !found && err == nil {
		millis, err = counterOr(ctx, db, "audits_since", time.Now().UnixMilli())
	}
	return time.UnixMilli(millis), err
}
