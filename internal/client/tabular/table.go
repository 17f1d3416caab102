// Package tabular reads CSV, xlsx and JSON files as rows under named columns.
//
// A table can be read any number of times, each in bounded memory, so that a
// caller can study a whole file before it acts on the first row.
package tabular

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

const (
	// sampleRows and headBytes bound what is looked at to find a file's layout.
	sampleRows = 1000
	headBytes  = 256 << 10
	// maxRowBytes is far above the largest event, and stops an open quote from
	// drawing the rest of the file into memory.
	maxRowBytes = 1 << 20
	maxColumns  = 4096
)

// Format is the kind of file.
type Format string

// The formats.
const (
	CSV  Format = "CSV"
	XLSX Format = "xlsx"
	JSON Format = "JSON"
)

// Kind is the JSON type of a cell.
type Kind uint8

// The kinds of cell. Literal is true, false, an object or an array.
const (
	Absent Kind = iota
	Null
	String
	Number
	Literal
)

// Row is one row. It is valid until the next is read.
type Row struct {
	// Line is where it starts in the file, from 1.
	Line int
	// Cells has text without quotes, and in CSV and xlsx without outer spaces.
	Cells []string
	// Kinds is nil where cells have no types.
	Kinds []Kind
	// Problem says why the row cannot be trusted, or is nil.
	Problem error
}

// Cell returns a column's text, which is empty past the row's end or at -1.
func (r *Row) Cell(column int) string {
	if uint(column) < uint(len(r.Cells)) {
		return r.Cells[column]
	}
	return ""
}

// Kind returns a column's type, which is Absent where cells have none.
func (r *Row) Kind(column int) Kind {
	if uint(column) < uint(len(r.Kinds)) {
		return r.Kinds[column]
	}
	return Absent
}

// Filled counts the cells that are not empty.
func (r *Row) Filled() (n int) {
	for _, cell := range r.Cells {
		if cell != "" {
			n++
		}
	}
	return n
}

// Options settle what a file leaves open.
type Options struct {
	// Delimiter is 0 to find it.
	Delimiter rune
	// Encoding is a name such as windows-1252, for text with no byte order
	// mark. The default is UTF-8.
	Encoding string
	// Sheet is empty to take the only one with a table.
	Sheet string
	// Expected reports whether a cell is a name that the header is likely to have.
	Expected func(cell string) bool
	// Paths are dotted names of nested JSON members to offer as columns.
	Paths []string
}

// Column is one column of a table.
type Column struct {
	Name string
	// Unnamed means that the file has no name for it, so Name is made up.
	Unnamed bool
	// Nested means that it repeats a part of another column; see Options.Paths.
	Nested bool
}

// Table is an open file.
type Table struct {
	Format    Format
	Delimiter rune
	Sheet     string
	// Typed means that rows have Kinds.
	Typed bool
	// Columns grows while a typed table is read for the first time.
	Columns []Column
	// Above holds the rows above the header, and Sample the first ones below.
	Above, Sample []Row

	input   *input
	options Options
	// read passes on every row of the file that is not blank.
	read func(yield func(*Row) error) error
	// headerLine is the last line that is not data.
	headerLine int
	// rowsAreFull means that rows do not leave out empty cells at their end.
	rowsAreFull bool
	namedWidth  int
	release     func() error
}

// Open opens a file, or reads stdin if path is "-", and finds its layout.
// The format is told from the content.
func Open(ctx context.Context, path string, stdin io.Reader, options Options) (*Table, error) {
	in, err := openInput(ctx, path, stdin)
	if err != nil {
		return nil, err
	}
	t := &Table{input: in, options: options}
	if err := t.open(); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	// Where an open file can lose its name, even a killed process leaves no
	// copy behind. Elsewhere Close tries again.
	_ = in.unlink()
	return t, nil
}

func (t *Table) open() error {
	switch {
	case t.input.startsWith("PK\x03\x04"):
		return t.openWorkbook()
	case t.input.startsWith("\xd0\xcf\x11\xe0"):
		return errors.New("is an old .xls file, or has a password; save it as plain .xlsx or CSV")
	}
	head, err := t.input.head(t.options.Encoding)
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(head)) == 0 {
		return errors.New("is empty")
	}
	if startOfJSON.Match(head) {
		return t.openJSON(head)
	}
	return t.openCSV(head)
}

// Close releases the file.
func (t *Table) Close() error {
	var err error
	if t.release != nil {
		err = t.release()
	}
	return errors.Join(err, t.input.close())
}

// Each calls yield with every row below the header, and stops at its first error.
func (t *Table) Each(ctx context.Context, yield func(*Row) error) error {
	rows := 0
	return t.read(func(row *Row) error {
		rows++
		if rows%1024 == 1 && ctx.Err() != nil {
			return ctx.Err()
		}
		if row.Line <= t.headerLine {
			return nil
		}
		t.checkWidth(row)
		return yield(row)
	})
}

// checkWidth finds the CSV rows whose cells may have slipped to other columns.
func (t *Table) checkWidth(row *Row) {
	if t.Typed || t.Format != CSV || row.Problem != nil {
		return
	}
	switch cells, width := len(row.Cells), len(t.Columns); {
	case cells > width && (t.namedWidth < width || strings.Join(row.Cells[width:], "") != ""):
		row.Problem = fmt.Errorf("has %d cells where the header has %d; put quotes around a cell that holds %q", cells, width, t.Delimiter)
	case cells < t.namedWidth && t.rowsAreFull:
		row.Problem = fmt.Errorf("has only %d of the %d cells", cells, t.namedWidth)
	}
}

var errEnough = errors.New("enough rows")

// firstRows copies the first rows that read gives.
func firstRows(read func(func(*Row) error) error) ([]Row, error) {
	var rows []Row
	size := 0
	err := read(func(row *Row) error {
		rows = append(rows, Row{row.Line, slices.Clone(row.Cells), slices.Clone(row.Kinds), row.Problem})
		for _, cell := range row.Cells {
			size += len(cell) + 16
		}
		if len(rows) == sampleRows || size > 8*maxRowBytes {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return rows, err
}

// tidy trims the cells of an untyped row, and reports whether any is left.
func tidy(cells []string) (filled bool) {
	for i, cell := range cells {
		if cell == "" {
			continue
		}
		if first, last := cell[0], cell[len(cell)-1]; first <= ' ' || first > '~' || last <= ' ' || last > '~' {
			cells[i] = strings.TrimFunc(cell, isPadding)
		}
		filled = filled || cells[i] != ""
	}
	return filled
}

// isPadding also takes the byte order mark in the middle of joined files.
func isPadding(r rune) bool { return unicode.IsSpace(r) || r == 0 || r == '\ufeff' }
