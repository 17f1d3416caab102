package sqlstore

import (
	"context"

	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

// Unpublished counts the changed rows that the public tables do not have yet. An edit
// that is not yet merged counts as one.
func Unpublished(ctx context.Context, q sqldb.Querier) (rows int64, err error) {
	// One statement sees one moment, so no row slips from the first table to the second.
	_, err = sqldb.Row(ctx, q, "SELECT (SELECT COALESCE(SUM(edits), 0) FROM changes) + "+
		"(SELECT COALESCE(SUM(unpublished), 0) FROM group_buckets WHERE unpublished > 0)", nil, &rows)
	return rows, err
}
