// Package sqlstore reads and writes the tables that hold series, ledgers and
// rollups. Callers choose the transaction.
package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

// maxIn keeps a list below the 1,000 values at which MariaDB plans a subquery.
const maxIn = 500

// Series is a row of the series table.
type Series struct {
	SignCode   string
	Definition series.Definition
	// Version orders changes of definitions, over all series.
	Version int64
	// Deleted rows stay, for their marks and their time of deletion.
	Deleted bool
	// RebuildError is why the last rebuild failed.
	RebuildError string

	series.Checkpoint
	Tally series.Tally
	// ChangedFrom is the earliest bucket changed since the last audit.
	ChangedFrom sql.NullInt64
	// LooseBlocks counts the small ledger blocks written since the last merge.
	LooseBlocks int64
	// Logged is the bytes of the series' log of changes.
	Logged int64
	// Err says why the row cannot be read.
	Err error
}

// NoteChange marks the buckets from a Unix second on for the next audit.
func (s *Series) NoteChange(from int64) {
	if !s.ChangedFrom.Valid || from < s.ChangedFrom.Int64 {
		s.ChangedFrom = sql.NullInt64{Int64: from, Valid: true}
	}
}

const seriesColumns = "sign_code, definition, version, deleted, rebuild, rebuild_error, seq, token, tally, changed_from, loose_blocks"

func selectSeries(ctx context.Context, q sqldb.Querier, where string, args ...any) ([]*Series, error) {
	var found []*Series
	// Most series share one definition, so each text is parsed once.
	definitions := map[string]series.Definition{}
	err := q.Query(ctx, "SELECT "+seriesColumns+" FROM series "+where, args, func(rows *sql.Rows) error {
		s := new(Series)
		var definition, rebuild, rebuildError, tally sql.RawBytes
		if err := rows.Scan(&s.SignCode, &definition, &s.Version, &s.Deleted, &rebuild, &rebuildError,
			&s.Seq, &s.Token, &tally, &s.ChangedFrom, &s.LooseBlocks); err != nil {
			return err
		}
		s.RebuildError = string(rebuildError)
		var known bool
		s.Definition, known = definitions[string(definition)]
		if !known {
			s.Definition, s.Err = series.DecodeDefinition(definition)
			if s.Err == nil {
				definitions[string(definition)] = s.Definition
			}
		}
		// Schema 4 keeps the shape of a rebuild that waits in a column of its own.
		if len(rebuild) > 0 && s.Err == nil {
			next := s.Definition
			next.Shape, s.Err = series.ShapeKey(rebuild).Shape()
			s.Definition.Next = &next
		}
		if r := packed.NewReader(tally); r.More() {
			if tally[0] == sqldb.LoggedTally {
				r.Byte()
				s.Logged = r.Int()
			}
			s.Tally.Unpack(r)
			if r.Err() != nil {
				s.Err = fmt.Errorf("read the series' counters in SQL: %w", r.Err())
			}
		}
		found = append(found, s)
		return nil
	})
	return found, err
}

func anys[T any](values []T) []any {
	args := make([]any, len(values))
	for i, value := range values {
		args[i] = value
	}
	return args
}

func seriesByName(ctx context.Context, q sqldb.Querier, signCodes []string, suffix string) (map[string]*Series, error) {
	found := make(map[string]*Series, len(signCodes))
	for some := range slices.Chunk(slices.Sorted(slices.Values(signCodes)), maxIn) {
		rows, err := selectSeries(ctx, q, "WHERE sign_code IN ("+sqldb.Placeholders(len(some))+")"+suffix, anys(some)...)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			found[row.SignCode] = row
		}
	}
	return found, nil
}

// ReadSeries returns the rows that exist among signCodes.
func ReadSeries(ctx context.Context, q sqldb.Querier, signCodes []string) (map[string]*Series, error) {
	return seriesByName(ctx, q, signCodes, "")
}

// LockFreeSeries locks and returns the rows that no other transaction holds.
func LockFreeSeries(ctx context.Context, tx *sqldb.Tx, signCodes []string) (map[string]*Series, error) {
	if !tx.MySQL() {
		return ReadSeries(ctx, tx, signCodes)
	}
	return seriesByName(ctx, tx, signCodes, tx.ForUpdate()+" SKIP LOCKED")
}

func oneSeries(ctx context.Context, q sqldb.Querier, signCode, suffix string) (*Series, error) {
	rows, err := selectSeries(ctx, q, "WHERE sign_code = ?"+suffix, signCode)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return rows[0], rows[0].Err
}

// GetSeries returns a series' row, or nil.
func GetSeries(ctx context.Context, q sqldb.Querier, signCode string) (*Series, error) {
	return oneSeries(ctx, q, signCode, "")
}

// LockSeries returns a series' row, or nil, and holds it for the transaction.
// Every change of a series' ledger or rollups is made under this lock.
func LockSeries(ctx context.Context, tx *sqldb.Tx, signCode string) (*Series, error) {
	return oneSeries(ctx, tx, signCode, tx.ForUpdate())
}

// SeriesAfter returns the next rows in order of signCode.
func SeriesAfter(ctx context.Context, q sqldb.Querier, after string, limit int) ([]*Series, error) {
	return selectSeries(ctx, q, "WHERE sign_code > ? ORDER BY sign_code LIMIT ?", after, limit)
}

// SeriesChanged returns the rows with a version in (after, upto].
func SeriesChanged(ctx context.Context, q sqldb.Querier, after, upto int64) ([]*Series, error) {
	return selectSeries(ctx, q, "WHERE version > ? AND version <= ?", after, upto)
}

// CreateSeries adds rows for the series that have none.
func CreateSeries(ctx context.Context, tx *sqldb.Tx, signCodes []string, definition series.Definition) error {
	version, err := nextVersion(ctx, tx)
	if err != nil {
		return err
	}
	text := []byte(definition.Encode())
	rows := make([][]any, len(signCodes))
	for i, signCode := range slices.Sorted(slices.Values(signCodes)) {
		rows[i] = []any{signCode, text, version, rand.Int64()}
	}
	return tx.Insert(ctx, sqldb.Insert{Table: "series", Columns: []string{"sign_code", "definition", "version", "token"}, Key: []string{"sign_code"}}, rows)
}

// SaveDefinition writes the definition part of a locked row, for all nodes to see.
func SaveDefinition(ctx context.Context, tx *sqldb.Tx, s *Series) (err error) {
	if s.Version, err = nextVersion(ctx, tx); err != nil {
		return err
	}
	_, err = tx.Exec(ctx, "UPDATE series SET definition = ?, version = ?, deleted = ?, rebuild = NULL, rebuild_error = ? WHERE sign_code = ?",
		[]byte(s.Definition.Encode()), s.Version, s.Deleted, []byte(s.RebuildError), s.SignCode)
	return err
}

// SaveProgress writes the checkpoint part of locked rows.
func SaveProgress(ctx context.Context, tx *sqldb.Tx, all ...*Series) error {
	rows := make([][]any, len(all))
	for i, s := range all {
		var tally packed.Writer
		if s.Definition.Logged() || s.Definition.Anchor != "" {
			tally.Byte(sqldb.LoggedTally)
			tally.Int(s.Logged)
		}
		s.Tally.Pack(&tally)
		rows[i] = []any{s.SignCode, s.Seq, s.Token, tally.Buf, s.Tally.LastArrival, s.ChangedFrom.Int64, s.LooseBlocks}
		if !s.ChangedFrom.Valid {
			rows[i][5] = nil
		}
	}
	columns := []string{"sign_code", "seq", "token", "tally", "last_arrival", "changed_from", "loose_blocks"}
	return tx.Insert(ctx, sqldb.Insert{Table: "series", Columns: columns, Key: columns[:1], Update: columns[1:]}, rows)
}

// DeleteRollups removes all of a series' buckets, and the log of their changes.
func DeleteRollups(ctx context.Context, tx *sqldb.Tx, s *Series) error {
	// group_buckets is first, since its rows are the publisher's locks.
	return cmp.Or(deleteFrom(ctx, tx, s.SignCode, "group_buckets", "group_pages", "rollups", "group_rollups", "members"), DeleteChanges(ctx, tx, s))
}

// DeleteEvents removes a series' ledger, runs and rejects.
func DeleteEvents(ctx context.Context, tx *sqldb.Tx, signCode string) error {
	return cmp.Or(DeleteRuns(ctx, tx, signCode), deleteFrom(ctx, tx, signCode, "ledger", "rejects"))
}

func deleteFrom(ctx context.Context, tx *sqldb.Tx, signCode string, tables ...string) error {
	return deleteWhere(ctx, tx, "sign_code = ?", []any{signCode}, tables...)
}

func deleteWhere(ctx context.Context, tx *sqldb.Tx, where string, args []any, tables ...string) error {
	// Each statement must end within the connection's timeout.
	const perStatement = 50_000
	limit := ""
	if tx.MySQL() {
		limit = fmt.Sprint(" LIMIT ", perStatement)
	}
	for _, table := range tables {
		for deleted := int64(perStatement); deleted == perStatement; {
			var err error
			if deleted, err = sqldb.Changed(ctx, tx, "DELETE FROM "+table+" WHERE "+where+limit, args...); err != nil {
				return err
			}
		}
	}
	return nil
}
