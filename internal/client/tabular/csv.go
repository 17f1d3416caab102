package tabular

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/rollupd/rollupd/internal/client/spelling"
	"github.com/rollupd/rollupd/internal/core/export"
)

// excelHint is a first line by which a file tells Excel its delimiter.
var excelHint = regexp.MustCompile(`(?i)^"?sep=([^\r\n"])"?\r?\n`)

func (t *Table) openCSV(head []byte) (err error) {
	t.Format, t.Delimiter = CSV, t.options.Delimiter
	if hint := excelHint.FindSubmatch(head); hint != nil && t.Delimiter == 0 {
		t.Delimiter, _ = utf8.DecodeRune(hint[1])
	}
	if t.Delimiter == 0 {
		if t.Delimiter, err = findDelimiter(head); err != nil {
			return err
		}
	}
	if header, err := newCSVReader(bytes.NewReader(head), t.Delimiter).Read(); err == nil && slices.Equal(header, export.EventColumns) {
		return t.openExport()
	}
	t.read = func(yield func(*Row) error) error {
		return t.readCSV(func(row *Row) error {
			if !tidy(row.Cells) && row.Problem == nil {
				return nil
			}
			return yield(row)
		})
	}
	rows, err := firstRows(t.read)
	if err != nil {
		return err
	}
	return t.findHeader(rows)
}

func newCSVReader(r io.Reader, delimiter rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = delimiter, -1, true
	reader.TrimLeadingSpace = !unicode.IsSpace(delimiter) // Otherwise it would drop empty cells.
	return reader
}

// findDelimiter takes the one that brings out the most dates, and then the one
// that gives the most rows the same width. Counting characters would take the
// decimal commas of a file with semicolons.
func findDelimiter(head []byte) (rune, error) {
	var best, rival rune
	var bestScore []int
	for _, delimiter := range ",;\t|" {
		reader := newCSVReader(bytes.NewReader(head), delimiter)
		reader.LazyQuotes = true
		dated, rowsOfWidth, usual := 0, map[int]int{}, 0
		for range 200 {
			cells, err := reader.Read()
			if err != nil {
				break
			}
			if width := len(cells); width > 1 && tidy(cells) {
				rowsOfWidth[width]++
				if rowsOfWidth[width] > rowsOfWidth[usual] {
					usual = width
				}
				if slices.ContainsFunc(cells, spelling.LooksLikeTime) {
					dated++
				}
			}
		}
		switch score := []int{dated, rowsOfWidth[usual]}; slices.Compare(score, bestScore) {
		case 1:
			best, rival, bestScore = delimiter, 0, score
		case 0:
			rival = delimiter
		}
	}
	if rival != 0 && bestScore[1] > 0 {
		return 0, fmt.Errorf("both %q and %q divide its rows evenly; choose with --delimiter", best, rival)
	}
	return best, nil
}

// openExport reads rollupd's own events CSV as the JSON that it stands for.
func (t *Table) openExport() error {
	fields := len(export.EventColumns) - 1
	members := newMemberReader(t)
	t.Typed = true
	t.read = func(yield func(*Row) error) error {
		return t.readCSV(func(record *Row) error {
			if record.Filled() == 0 || slices.Equal(record.Cells, export.EventColumns) {
				return nil
			}
			row := members.start(record.Line)
			row.Problem = record.Problem
			if len(record.Cells) != len(export.EventColumns) {
				row.Problem = fmt.Errorf("has %d cells where the header has %d", len(record.Cells), len(export.EventColumns))
				return yield(row)
			}
			for i, cell := range record.Cells[:fields] {
				if cell != "" {
					members.set(export.EventColumns[i], String, export.ReadCell(cell))
				}
			}
			if object := record.Cells[fields]; object != "" {
				members.add([]byte(object))
			}
			return yield(row)
		})
	}
	return t.sampleTyped()
}
