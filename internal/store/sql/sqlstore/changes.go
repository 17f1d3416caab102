package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

// A series' log is packed changes, each after its length. It is cut into rows at any
// byte, and each row has a CRC32C.
const changeRowBytes = 256 << 10

var changeInsert = sqldb.Insert{Table: "changes", Columns: []string{"sign_code", "position", "edits", "data"}}

// ErrLogDamaged means that a row of the table changes is not as it was written, or is gone.
var ErrLogDamaged = errors.New("the latest changes in SQL are damaged; run rollupd reconcile")

// AddChanges appends to the log of a locked row.
func (w *Writes) AddChanges(s *Series, changes [][]byte, edits int) {
	size := 0
	for _, change := range changes {
		size += len(change) + 8
	}
	log := packed.Writer{Buf: make([]byte, 0, size)}
	for _, change := range changes {
		log.Bytes(change)
	}
	for part := range slices.Chunk(log.Buf, changeRowBytes) {
		w.changes = append(w.changes, []any{s.SignCode, s.Logged, edits, packed.Checksummed(part)})
		s.Logged, edits = s.Logged+int64(len(part)), 0
	}
}

// Changes returns a series' log.
func Changes(ctx context.Context, tx *sqldb.Tx, s *Series) (changes [][]byte, _ error) {
	if s.Logged == 0 {
		return nil, nil
	}
	log := make([]byte, 0, s.Logged)
	err := eachBlob(ctx, tx, "SELECT position, data FROM changes WHERE sign_code = ? ORDER BY position", []any{s.SignCode}, func(_ int64, part []byte) error {
		log = append(log, packed.NewCheckedReader(part).Rest()...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	r := packed.NewReader(log)
	for r.More() {
		changes = append(changes, r.Bytes())
	}
	if int64(len(log)) != s.Logged || r.Err() != nil {
		return nil, ErrLogDamaged
	}
	return changes, nil
}

// DeleteChanges empties the log of a locked row.
func DeleteChanges(ctx context.Context, tx *sqldb.Tx, s *Series) error {
	s.Logged = 0
	return deleteFrom(ctx, tx, s.SignCode, "changes")
}

// SeriesWithChanges lists the series whose logs are not empty.
func SeriesWithChanges(ctx context.Context, q sqldb.Querier) (signCodes []string, err error) {
	err = q.Query(ctx, "SELECT sign_code FROM changes WHERE position = 0", nil, func(rows *sql.Rows) error {
		signCodes = append(signCodes, "")
		return rows.Scan(&signCodes[len(signCodes)-1])
	})
	return signCodes, err
}
