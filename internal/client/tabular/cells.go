package tabular

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// ErrNoResult is the Problem of a workbook's row with an error cell, or with a
// formula that was never calculated. Its other cells are in their places.
var ErrNoResult = errors.New("has no result")

// lostCell is the first cell of a row that has no result.
type lostCell struct {
	row, column int32
	// isError tells an error such as #REF! from a formula with no stored result.
	isError bool
}

func (c lostCell) problem(row *Row) error {
	name, _ := excelize.CoordinatesToCellName(int(c.column), int(c.row)) // checkSheet has seen it in range.
	if c.isError {
		return fmt.Errorf("cell %s %w, but the error %s", name, ErrNoResult, row.Cell(int(c.column)-1))
	}
	return fmt.Errorf("cell %s %w stored for its formula; open the file in a spreadsheet, calculate it and save it", name, ErrNoResult)
}

// storedRow is a row as a sheet's XML has it. A row or cell with no position follows the one before.
type storedRow struct {
	Number int          `xml:"r,attr"`
	Cells  []storedCell `xml:"c"`
}

type storedCell struct {
	Name string `xml:"r,attr"`
	Type string `xml:"t,attr"`
	// Style is read because excelize takes a cell with a bad one for empty.
	Style   int       `xml:"s,attr"`
	Formula *struct{} `xml:"f"`
	Value   *string   `xml:"v"`
	Inline  *struct{} `xml:"is"`
}

// checkSheet fails on whatever would make excelize lose cells, and returns
// those without a result in the order of their rows.
func (a *archive) checkSheet(decoder *xml.Decoder) (lost []lostCell, err error) {
	for last, opened := 0, false; ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && opened {
			return lost, nil
		} else if err != nil {
			return nil, err
		}
		start, isStart := token.(xml.StartElement)
		opened = opened || isStart
		// The anchor of a drawing also has an element named row.
		if start.Name.Local != "row" || strings.Contains(start.Name.Space, "drawingml") {
			continue
		}
		row := storedRow{Number: last + 1}
		if err := decoder.DecodeElement(&row, &start); err != nil {
			return nil, fmt.Errorf("row %d: %w", row.Number, err)
		}
		if row.Number <= last || row.Number > excelize.TotalRows {
			return nil, fmt.Errorf("row %d follows row %d", row.Number, last)
		}
		last = row.Number
		first, err := a.checkRow(row)
		if err != nil {
			return nil, fmt.Errorf("row %d: %w", row.Number, err)
		}
		if first.row > 0 {
			lost = append(lost, first)
		}
	}
}

func (a *archive) checkRow(row storedRow) (first lostCell, err error) {
	last := 0
	for _, cell := range row.Cells {
		column := last + 1
		if cell.Name != "" {
			column, _, err = excelize.CellNameToCoordinates(cell.Name)
		}
		if err != nil || column <= last || column > excelize.MaxColumns {
			return first, fmt.Errorf("cell %q is out of place", cell.Name)
		}
		last = column
		if cell.Type == "s" && cell.Value != nil && *cell.Value != "" {
			if index, err := strconv.Atoi(strings.TrimSpace(*cell.Value)); err != nil || index < 0 || index >= a.strings {
				return first, fmt.Errorf("the text of cell %q is missing", cell.Name)
			}
		}
		if first.row == 0 && (cell.Type == "e" || a.lacksResult(cell)) {
			first = lostCell{int32(row.Number), int32(column), cell.Type == "e"}
		}
	}
	return first, nil
}

func (a *archive) lacksResult(cell storedCell) bool {
	switch {
	case cell.Formula == nil || cell.Inline != nil:
		return false
	case cell.Value == nil:
		return true
	case *cell.Value == "":
		return cell.Type != "str" // Empty text is a result.
	}
	return *cell.Value == "0" && a.uncalculated // Such writers store 0 in the place of a result.
}
