package tabular

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/rollupd/rollupd/internal/client/spelling"
)

// sheet reads the values that a worksheet stores, not those that it shows,
// which are rounded and depend on the reader's country.
type sheet struct {
	book      *excelize.File
	name      string
	since1904 bool
	// dated has the columns whose numbers are shown as dates or times, and
	// logical those whose 0 and 1 are shown as FALSE and TRUE.
	dated, logical map[int]bool
	lost           []lostCell
}

func (t *Table) openWorkbook() error {
	lost, err := checkWorkbook(t.input)
	if err != nil {
		return err
	}
	book, err := excelize.OpenFile(t.input.file.Name())
	if err != nil {
		return fmt.Errorf("is not a readable xlsx file: %w", err)
	}
	t.Format, t.release = XLSX, book.Close
	if t.Sheet, err = chooseSheet(book, t.options.Sheet, lost); err != nil {
		return err
	}
	s, err := openSheet(book, t.Sheet)
	if err != nil {
		return err
	}
	s.lost, t.read = lost[t.Sheet], s.values
	rows, err := firstRows(t.read)
	if err != nil {
		return err
	}
	return t.findHeader(rows)
}

// chooseSheet takes the only visible sheet that has a table, preferring
// tables with dates. Among several it does not choose: totals would be short.
func chooseSheet(book *excelize.File, wanted string, lost map[string][]lostCell) (string, error) {
	names := book.GetSheetList()
	if wanted != "" {
		if at := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, wanted) }); at >= 0 {
			return names[at], nil
		}
		return "", fmt.Errorf("has no sheet %q; give --sheet one of %q", wanted, names)
	}
	var best []string
	bestRank := -1
	for _, name := range names {
		if visible, _ := book.GetSheetVisible(name); !visible {
			continue
		}
		s, err := openSheet(book, name)
		if err != nil {
			continue // a sheet that holds only a chart
		}
		s.lost = lost[name]
		rows, err := firstRows(s.values)
		if err != nil {
			return "", err
		}
		switch rank := tableRank(rows); {
		case rank > bestRank:
			best, bestRank = []string{name}, rank
		case rank == bestRank:
			best = append(best, name)
		}
	}
	switch {
	case len(best) == 0:
		return "", errors.New("has no sheet that can be read")
	case len(best) > 1 && bestRank > 0:
		return "", fmt.Errorf("has tables on the sheets %q; import each with --sheet", best)
	}
	return best[0], nil
}

// tableRank is 3 for rows with a date and a number, 2 for dates, 1 for any
// other content and 0 for none.
func tableRank(rows []Row) (rank int) {
	for _, row := range rows {
		at := slices.IndexFunc(row.Cells, spelling.LooksLikeTime)
		switch {
		case row.Problem != nil && (at >= 0 || row.Filled() == 0): // What has no result may be either.
			return 3
		case at < 0:
			rank = max(rank, 1)
		case slices.ContainsFunc(row.Cells[:at], spelling.LooksLikeNumber) || slices.ContainsFunc(row.Cells[at+1:], spelling.LooksLikeNumber):
			return 3
		default:
			rank = 2
		}
	}
	return rank
}

// openSheet finds the date columns. The streaming reader gives no styles, so
// it compares the first rows as stored and as shown.
func openSheet(book *excelize.File, name string) (*sheet, error) {
	props, err := book.GetWorkbookProps()
	if err != nil {
		return nil, err
	}
	s := &sheet{book: book, name: name, since1904: props.Date1904 != nil && *props.Date1904, dated: map[int]bool{}, logical: map[int]bool{}}
	stored, err := firstRows(func(yield func(*Row) error) error { return s.read(true, yield) })
	if err != nil {
		return nil, err
	}
	shown, err := firstRows(func(yield func(*Row) error) error { return s.read(false, yield) })
	if err != nil {
		return nil, err
	}
	votes := map[int]int{}
	for _, row := range stored {
		at, found := slices.BinarySearchFunc(shown, row.Line, func(r Row, line int) int { return r.Line - line })
		for column, cell := range row.Cells {
			if _, isNumber := spelling.Serial(cell, false); isNumber && found {
				s.logical[column] = s.logical[column] || shown[at].Cell(column) == "TRUE" || shown[at].Cell(column) == "FALSE"
				votes[column]--
				if showsAsDate(cell, shown[at].Cell(column)) {
					votes[column] += 2
				}
			}
		}
	}
	for column, lead := range votes {
		s.dated[column] = lead > 0
	}
	return s, nil
}

func showsAsDate(stored, shown string) bool {
	if strings.Contains(shown, ":") || shown != stored && spelling.LooksLikeTime(shown) {
		return true
	}
	// A short form such as 14-Mar no longer has the number's own digits.
	whole, _, _ := strings.Cut(stored, ".")
	digits := strings.Join(strings.FieldsFunc(shown, func(r rune) bool { return r < '0' || r > '9' }), "")
	return len(whole) == 5 && !spelling.LooksLikeNumber(shown) && !strings.Contains(digits, whole)
}

func (s *sheet) read(stored bool, yield func(*Row) error) error {
	rows, err := s.book.Rows(s.name)
	if err != nil {
		return err
	}
	defer rows.Close()
	var row Row
	lost := s.lost
	for row.Line = 1; rows.Next(); row.Line++ {
		if row.Cells, err = rows.Columns(excelize.Options{RawCellValue: stored}); err != nil {
			return fmt.Errorf("row %d: %w", row.Line, err)
		}
		row.Problem = nil
		if len(lost) > 0 && int(lost[0].row) == row.Line {
			row.Problem, lost = lost[0].problem(&row), lost[1:]
		}
		if tidy(row.Cells) || row.Problem != nil {
			if err := yield(&row); err != nil {
				return err
			}
		}
	}
	return rows.Error()
}

func (s *sheet) values(yield func(*Row) error) error {
	return s.read(true, func(row *Row) error {
		for column, cell := range row.Cells {
			switch {
			case s.dated[column]:
				row.Cells[column] = s.dateText(cell)
			case s.logical[column] && (cell == "0" || cell == "1"):
				row.Cells[column] = strconv.FormatBool(cell == "1")
			default:
				row.Cells[column] = withoutBinaryNoise(cell)
			}
		}
		return yield(row)
	})
}

func (s *sheet) dateText(cell string) string {
	stamp, ok := spelling.Serial(cell, s.since1904)
	if !ok {
		return cell
	}
	switch days, _ := strconv.ParseFloat(cell, 64); {
	case days == 1:
		return "24:00"
	case days < 1:
		return stamp.Time.UTC().Format("15:04:05.999")
	case stamp.DateOnly:
		return stamp.Time.UTC().Format(time.DateOnly)
	}
	return stamp.Time.UTC().Format("2006-01-02T15:04:05.999")
}

// withoutBinaryNoise gives 0.3 for the stored 0.30000000000000004. A
// spreadsheet keeps 15 digits, and stores up to 17.
func withoutBinaryNoise(cell string) string {
	mantissa, _, _ := strings.Cut(strings.ToUpper(cell), "E")
	digits := len(strings.TrimLeft(strings.Replace(mantissa, ".", "", 1), "-0"))
	if decimals, plain := spelling.Plain(mantissa); !plain || decimals == 0 || digits <= 15 || digits > 17 {
		return cell
	}
	number, err := strconv.ParseFloat(cell, 64)
	if err != nil {
		return cell
	}
	number, _ = strconv.ParseFloat(strconv.FormatFloat(number, 'e', 14, 64), 64)
	return strconv.FormatFloat(number, 'f', -1, 64)
}
