package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
)

const (
	// Both databases are quickest with a short statement that is compiled once and
	// run many times. MySQL pays a round trip for each run.
	mysqlPlaceholders  = 3000
	sqlitePlaceholders = 500
	// Past this size, a statement that runs only once is still worth preparing:
	// MySQL is slow to read values out of a statement's text.
	preparedBytes = 32 << 10
	// valueOverhead covers a number or a time as text, quotes and a comma.
	valueOverhead = 32
)

// Insert describes an insert of many rows.
type Insert struct {
	Table   string
	Columns []string
	// Key is the table's unique key. With none, a conflict is an error.
	Key []string
	// Update lists the columns to overwrite on a conflict. With none, the row
	// that is there stays as it is.
	Update []string
}

// Insert writes rows, many to a statement.
func (tx *Tx) Insert(ctx context.Context, spec Insert, rows [][]any) error {
	maxRows := sqlitePlaceholders / len(spec.Columns)
	if tx.MySQL() {
		maxRows = mysqlPlaceholders / len(spec.Columns)
	}
	maxBytes := int(tx.db.statementBytes.Load())
	var args []any
	for len(rows) > 0 {
		n, size := fittingRows(rows, maxRows, maxBytes)
		args = args[:0]
		for _, row := range rows[:n] {
			if len(row) != len(spec.Columns) {
				return fmt.Errorf("insert into %s: a row has %d values for %d columns", spec.Table, len(row), len(spec.Columns))
			}
			args = append(args, row...)
		}
		rows = rows[n:]
		err := tx.call(ctx, func() error {
			return tx.run(ctx, spec.statement(n, tx.MySQL()), args, n == maxRows || size > preparedBytes)
		})
		if err != nil {
			return fmt.Errorf("insert into %s: %w", spec.Table, err)
		}
	}
	return nil
}

func (tx *Tx) run(ctx context.Context, text string, args []any, prepare bool) (err error) {
	if !prepare || tx.unprepared {
		_, err = tx.tx.ExecContext(ctx, text, args...)
		return err
	}
	statement := tx.prepared[text]
	if statement == nil {
		// The end of the transaction closes it.
		statement, err = tx.tx.PrepareContext(ctx, text)
		if serverSaid(err, tooManyPrepared) {
			tx.unprepared = true
			return tx.run(ctx, text, args, false)
		} else if err != nil {
			return err
		}
		tx.prepared[text] = statement
	}
	_, err = statement.ExecContext(ctx, args...)
	return err
}

// fittingRows counts the leading rows that fit one statement, at least 1, and
// gives about their size.
func fittingRows(rows [][]any, maxRows, maxBytes int) (n, size int) {
	rows = rows[:min(len(rows), maxRows)]
	for i, row := range rows {
		for _, value := range row {
			size += valueOverhead
			// Escaping can double every byte.
			switch v := value.(type) {
			case string:
				size += 2 * len(v)
			case []byte:
				size += 2 * len(v)
			case *string:
				if v != nil {
					size += 2 * len(*v)
				}
			case sql.NullString:
				size += 2 * len(v.String)
			}
		}
		if size > maxBytes {
			return max(i, 1), size
		}
	}
	return len(rows), size
}

// statement never uses INSERT IGNORE, which would also clamp numbers and cut keys.
func (spec Insert) statement(rows int, mysql bool) string {
	tuple := "(" + Placeholders(len(spec.Columns)) + ")"
	text := "INSERT INTO " + quote(spec.Table) + " (" + quoteAll(spec.Columns) + ") VALUES " +
		strings.Repeat(tuple+",", rows-1) + tuple
	if len(spec.Key) == 0 {
		return text
	}
	assignment := "%[1]s = excluded.%[1]s"
	if mysql {
		assignment = "%[1]s = VALUES(%[1]s)"
	}
	sets := make([]string, len(spec.Update))
	for i, column := range spec.Update {
		sets[i] = fmt.Sprintf(assignment, quote(column))
	}
	switch {
	case mysql && len(sets) == 0:
		return text + fmt.Sprintf(" ON DUPLICATE KEY UPDATE %[1]s = %[1]s", quote(spec.Key[0]))
	case mysql:
		return text + " ON DUPLICATE KEY UPDATE " + strings.Join(sets, ", ")
	case len(sets) == 0:
		return text + " ON CONFLICT (" + quoteAll(spec.Key) + ") DO NOTHING"
	}
	return text + " ON CONFLICT (" + quoteAll(spec.Key) + ") DO UPDATE SET " + strings.Join(sets, ", ")
}

// Placeholders returns n question marks with commas between them.
func Placeholders(n int) string {
	return strings.TrimSuffix(strings.Repeat("?,", n), ",")
}

// quote makes an identifier that both dialects read.
func quote(name string) string {
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}
