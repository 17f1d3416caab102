package backup

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

// A batch ends at whichever bound comes first, which bounds a move's memory.
const (
	batchRows  = 2000
	batchBytes = 4 << 20
)

// Move copies every row of an SQLite database into an empty MySQL one, and
// reports each table as it is done. Both must be migrated, and nothing else may
// write to either. It is one transaction, so a failed move can be run again.
func Move(ctx context.Context, from, to *sqldb.DB, copied func(table string, rows int64)) error {
	return from.Read(ctx, func(source *sqldb.Tx) error {
		tables, err := dataTables(ctx, source)
		if err != nil {
			return err
		}
		return to.Write(ctx, func(target *sqldb.Tx) error {
			if err := checkEmpty(ctx, target, tables); err != nil {
				return err
			}
			for _, table := range tables {
				rows, err := copyTable(ctx, source, target, table)
				if err != nil {
					return fmt.Errorf("copy the table %s: %w", table, err)
				}
				copied(table, rows)
			}
			return nil
		})
	})
}

// dataTables leaves out the table of schema versions, which each side has its
// own of.
func dataTables(ctx context.Context, source *sqldb.Tx) (tables []string, err error) {
	const query = `SELECT name FROM sqlite_schema
		WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name <> 'schema_versions' ORDER BY name`
	err = source.Query(ctx, query, nil, func(rows *sql.Rows) error {
		tables = append(tables, "")
		return rows.Scan(&tables[len(tables)-1])
	})
	return tables, err
}

func checkEmpty(ctx context.Context, target *sqldb.Tx, tables []string) error {
	for _, table := range tables {
		used, err := sqldb.Row(ctx, target, "SELECT 1 FROM `"+table+"` LIMIT 1", nil, new(int))
		if err != nil {
			return err
		}
		if used {
			return fault.New(fault.Conflict, "the MySQL database is in use (its table %s has rows): name a new one", table)
		}
	}
	return nil
}

func copyTable(ctx context.Context, source, target *sqldb.Tx, table string) (count int64, err error) {
	spec := sqldb.Insert{Table: table}
	var batch [][]any
	size := 0
	err = source.Query(ctx, "SELECT * FROM `"+table+"`", nil, func(rows *sql.Rows) (err error) {
		count++
		if count == 1 {
			if spec.Columns, err = rows.Columns(); err != nil {
				return err
			}
		}
		row, rowSize, err := scanRow(rows, len(spec.Columns))
		if err != nil {
			return err
		}
		batch, size = append(batch, row), size+rowSize
		if len(batch) >= batchRows || size >= batchBytes {
			err = target.Insert(ctx, spec, batch)
			batch, size = nil, 0
		}
		return err
	})
	if err != nil || len(batch) == 0 {
		return count, err
	}
	return count, target.Insert(ctx, spec, batch)
}

// scanRow keeps each value in the type that SQLite has it in, so that a decimal
// stays text all the way.
func scanRow(rows *sql.Rows, columns int) (row []any, size int, err error) {
	row = make([]any, columns)
	pointers := make([]any, columns)
	for i := range row {
		pointers[i] = &row[i]
	}
	if err := rows.Scan(pointers...); err != nil {
		return nil, 0, err
	}
	for i, value := range row {
		switch value := value.(type) {
		case string:
			size += len(value)
		case []byte:
			size += len(value)
			if value == nil { // An empty blob, which MySQL would take for NULL.
				row[i] = []byte{}
			}
		}
	}
	return row, size, nil
}
