package tabular

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/text/unicode/norm"

	"github.com/rollupd/rollupd/internal/client/spelling"
)

// headerWithin is how many rows of titles and notes may stand above a header.
const headerWithin = 100

// findHeader divides a file's first rows into notes, header and data.
func (t *Table) findHeader(rows []Row) error {
	if len(rows) == 0 {
		return errors.New("is empty")
	}
	var names []string
	t.Sample = rows
	if at := t.headerIndex(rows); at >= 0 {
		names, t.headerLine, t.Above, t.Sample = rows[at].Cells, rows[at].Line, rows[:at], rows[at+1:]
	}
	width := len(names)
	for i, name := range names {
		if name != "" {
			t.namedWidth = i + 1
		}
	}
	if names == nil {
		width = usualWidth(rows)
		t.namedWidth = width
	}
	full := 0
	for _, row := range t.Sample {
		if len(row.Cells) >= t.namedWidth {
			full++
		}
		if t.Format == XLSX {
			width = max(width, len(row.Cells))
		}
	}
	if width > maxColumns {
		return fmt.Errorf("has more than %d columns", maxColumns)
	}
	t.rowsAreFull = full*2 >= len(t.Sample)

	taken := map[string]bool{}
	for i := range width {
		var column Column
		if i < len(names) {
			column.Name = norm.NFC.String(names[i])
		}
		if column.Name == "" {
			column = Column{Name: "column" + strconv.Itoa(i+1), Unnamed: true}
		}
		for taken[column.Name] {
			column.Name += " (" + strconv.Itoa(i+1) + ")"
		}
		taken[column.Name] = true
		t.Columns = append(t.Columns, column)
	}
	for i := range t.Sample {
		t.checkWidth(&t.Sample[i])
	}
	return nil
}

// headerIndex returns the row that is most like a header, or -1: it has no
// dates, it has data below it, and it has the most expected names and then
// the most cells. Of equals the first wins, since a row of units comes second.
func (t *Table) headerIndex(rows []Row) int {
	rows = rows[:min(len(rows), headerWithin)]
	isData := func(row Row) bool { return slices.ContainsFunc(row.Cells, isDatum) }
	oneColumn := usualWidth(rows) == 1
	best, bestScore := -1, []int(nil)
	for i, row := range rows {
		expected, numbers := 0, 0
		for _, cell := range row.Cells {
			if spelling.LooksLikeNumber(cell) {
				numbers++
			} else if cell != "" && t.options.Expected != nil && t.options.Expected(cell) {
				expected++
			}
		}
		if slices.ContainsFunc(row.Cells, spelling.LooksLikeTime) || (numbers > 0 || errors.Is(row.Problem, ErrNoResult)) && expected == 0 || row.Filled() < 2 && !oneColumn {
			continue
		}
		// A note such as "Time,12:00" has an expected name, but is narrower than the data.
		score := []int{0, expected, row.Filled()}
		below := rows[i+1 : min(i+5, len(rows))]
		if slices.ContainsFunc(below, isData) && len(row.Cells)*2 > usualWidth(rows[i+1:]) {
			score[0] = 1
		}
		if slices.Compare(score, bestScore) > 0 && (score[0] == 1 || !slices.ContainsFunc(rows[:i], isData) || expected > 0) {
			best, bestScore = i, score
		}
	}
	return best
}

func isDatum(cell string) bool { return spelling.LooksLikeNumber(cell) || spelling.LooksLikeTime(cell) }

// usualWidth returns the most common number of cells; of equals, the largest.
func usualWidth(rows []Row) (usual int) {
	seen := map[int]int{}
	for _, row := range rows {
		width := len(row.Cells)
		seen[width]++
		if seen[width] > seen[usual] || seen[width] == seen[usual] && width > usual {
			usual = width
		}
	}
	return usual
}
