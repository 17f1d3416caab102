package sqlstore

import (
	"context"
	"database/sql"
	"slices"

	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

// Halts returns why each of those series waits for an operator that does.
func Halts(ctx context.Context, q sqldb.Querier, signCodes []string) (map[string]string, error) {
	reasons := map[string]string{}
	for some := range slices.Chunk(signCodes, maxIn) {
		err := q.Query(ctx, "SELECT sign_code, reason FROM halts WHERE sign_code IN ("+sqldb.Placeholders(len(some))+")", anys(some), func(rows *sql.Rows) error {
			var signCode, reason string
			err := rows.Scan(&signCode, &reason)
			reasons[signCode] = reason
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return reasons, nil
}

// SaveHalt records a halt, unless the series has one.
func SaveHalt(ctx context.Context, tx *sqldb.Tx, signCode, reason string) error {
	return tx.Insert(ctx, sqldb.Insert{Table: "halts", Columns: []string{"sign_code", "reason"}, Key: []string{"sign_code"}}, [][]any{{signCode, []byte(reason)}})
}

// DeleteHalt ends a halt.
func DeleteHalt(ctx context.Context, q sqldb.Querier, signCode string) error {
	_, err := q.Exec(ctx, "DELETE FROM halts WHERE sign_code = ?", signCode)
	return err
}
