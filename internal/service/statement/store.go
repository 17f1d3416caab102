package statement

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/sdk/wire"
)

const (
	// The head is a wire.Statement as JSON. The lines are a List,
	// in order of their groups' keys, cut into parts.
	// Format 1 has only plain months, with no id or range, and with estimated percentiles.
	format = 2
	// partBytes keeps each row far below MySQL's max_allowed_packet.
	partBytes = 256 << 10
)

// insert fails as a duplicate if the id has a statement.
func insert(ctx context.Context, tx *sqldb.Tx, head wire.Statement, definition series.Definition, lines *List[wire.StatementLine]) error {
	text, err := json.Marshal(head)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, "INSERT INTO statements (sign_code, period, format, head) VALUES (?, ?, ?, ?)",
		head.SignCode, head.ID, format, text); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, "INSERT INTO statement_definitions (sign_code, period, definition) VALUES (?, ?, ?)",
		head.SignCode, head.ID, []byte(definition.Encode())); err != nil {
		return err
	}
	var rows [][]any
	for part := range slices.Chunk(lines.packed.Bytes(), partBytes) {
		rows = append(rows, []any{head.SignCode, head.ID, len(rows), part})
	}
	return tx.Insert(ctx, sqldb.Insert{Table: "statement_parts", Columns: []string{"sign_code", "period", "part", "data"}}, rows)
}

// read needs no snapshot: a statement's rows appear together and never change.
func read(ctx context.Context, q sqldb.Querier, signCode, id string) (*Statement, error) {
	heads, err := readHeads(ctx, q, "sign_code = ? AND period = ?", signCode, id)
	if err != nil {
		return nil, err
	}
	if len(heads) == 0 {
		return nil, fault.New(fault.NotFound, "series %q has no statement for %s; POST its statements to issue one", signCode, id)
	}
	s := &Statement{Head: heads[0]}
	return s, q.Query(ctx, "SELECT data FROM statement_parts WHERE sign_code = ? AND period = ? ORDER BY part", []any{signCode, id},
		func(rows *sql.Rows) error {
			var part sql.RawBytes
			err := rows.Scan(&part)
			s.Lines.packed.Write(part)
			return err
		})
}

// readDefinition returns nil for a statement that has none.
func readDefinition(ctx context.Context, q sqldb.Querier, signCode, id string) (*series.Definition, error) {
	var text []byte
	found, err := sqldb.Row(ctx, q, "SELECT definition FROM statement_definitions WHERE sign_code = ? AND period = ?", []any{signCode, id}, &text)
	if !found || err != nil {
		return nil, err
	}
	definition, err := series.DecodeDefinition(text)
	return &definition, err
}

func readHeads(ctx context.Context, q sqldb.Querier, where string, args ...any) ([]wire.Statement, error) {
	heads := []wire.Statement{}
	err := q.Query(ctx, "SELECT format, head FROM statements WHERE "+where, args, func(rows *sql.Rows) error {
		var found int
		var text []byte
		if err := rows.Scan(&found, &text); err != nil {
			return err
		}
		if found > format {
			return fault.New(fault.Conflict, "%w: a statement has format %d and this node knows up to %d; upgrade it", sqldb.ErrNewerFormat, found, format)
		}
		var head wire.Statement
		if err := json.Unmarshal(text, &head); err != nil {
			return fmt.Errorf("a row of the statements table is damaged; restore it from a backup: %w", err)
		}
		if found == 1 {
			kind, _ := stats.KindOf(head.LogicType)
			head.ID, head.Estimated = head.Period, kind == stats.Percentile
		}
		heads = append(heads, head)
		return nil
	})
	return heads, err
}
