package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollupd/rollupd/internal/client/spelling"
	"github.com/rollupd/rollupd/internal/client/tabular"
)

// mostly reports whether half or more of a column's first cells pass a test,
// leaving out the blank ones.
func (f *file) mostly(column int, test func(cell string) bool) bool {
	filled, passed := 0, 0
	for i := range f.table.Sample {
		row := &f.table.Sample[i]
		if cell := row.Cell(column); !spelling.IsBlank(cell) && row.Problem == nil && (row.Filled() > 1 || len(f.table.Columns) == 1) {
			filled++
			if test(cell) {
				passed++
			}
		}
	}
	return passed > 0 && passed*2 >= filled
}

func (f *file) guessID(free func(int) bool) []int {
	for _, name := range idNames {
		if found := f.columnsWhere(func(column int, has string) bool { return free(column) && simplify(has) == name }); len(found) == 1 {
			return found
		}
	}
	return nil
}

// guessYearMonthDay finds a date in three columns, unless one column has it whole.
func (f *file) guessYearMonthDay() (columns []int) {
	for _, name := range []string{"year", "month", "day"} {
		columns = append(columns, f.columnsWhere(func(column int, has string) bool { return simplify(has) == name && f.mostly(column, spelling.IsDigits) })...)
	}
	if len(columns) != 3 || f.columnsWhere(func(column int, _ string) bool { return f.mostly(column, spelling.LooksLikeTime) }) != nil {
		return nil
	}
	return columns
}

// guessTime takes the only column of times or, among several, the only one
// with a usual name, or the start of a start and an end.
func (f *file) guessTime(free func(int) bool) (int, error) {
	named := func(name string) bool { return slices.Contains(timeNames, bare(name)) }
	candidates := f.columnsWhere(func(column int, name string) bool {
		// Any long number could pass for a time, so it needs a name that says so.
		hinted := named(name) || hasWord(name, "time", "date", "timestamp", "at", "when", "epoch", "ts", "created", "month", "datum") || f.table.Columns[column].Unnamed
		return free(column) && f.mostly(column, func(cell string) bool {
			if _, isNumber := spelling.Plain(strings.Replace(cell, ",", ".", 1)); isNumber {
				_, err := f.settings.timeFormat.Parse(cell)
				return spelling.LooksLikeTime(cell) && (hinted || len(cell) == len("20240131235000")) ||
					err == nil && len(cell) > 4 && (named(name) || hasWord(name, "date", "datum"))
			}
			_, err := f.settings.timeFormat.Parse(cell)
			return err == nil || spelling.LooksLikeTime(cell)
		})
	})
	among := func(test func(name string) bool) []int {
		return f.columnsWhere(func(column int, name string) bool { return slices.Contains(candidates, column) && test(name) })
	}
	starts := among(func(name string) bool { return hasWord(name, startWords...) })
	ends := among(func(name string) bool { return hasWord(name, endWords...) })
	switch usual := among(named); {
	case len(candidates) == 1:
		return candidates[0], nil
	case len(usual) == 1:
		return usual[0], nil
	case len(candidates) == 2 && len(starts) == 1 && len(ends) == 1:
		return starts[0], nil
	case len(candidates) > 1:
		return none, fmt.Errorf("has several columns of times; choose one with --map timestamp=COLUMN, by name or number%s", f.listColumns())
	}
	// With no usable cell to go by, a usual name still leads to each row's own error.
	if usual := f.columnsWhere(func(column int, name string) bool { return free(column) && named(name) }); len(usual) == 1 && len(f.table.Sample) == 0 {
		return usual[0], nil
	}
	return none, fmt.Errorf("has no column of dates or times; add --map timestamp=COLUMN, and --time-format if they are unusual%s", f.listColumns())
}

// guessClock finds the time of day that goes with a column of dates. Without
// it, a day's rows would all fall in its first hour.
func (f *file) guessClock(date int, free func(int) bool) []int {
	found := f.columnsWhere(func(column int, name string) bool {
		if !free(column) || !slices.Contains(clockNames, bare(name)) && !hasWord(name, startWords...) {
			return false
		}
		padded := slices.ContainsFunc(f.table.Sample, func(row tabular.Row) bool { return strings.HasPrefix(row.Cell(column), "0") })
		return f.mostly(column, func(cell string) bool {
			_, err := spelling.Stamp{Local: true}.AddClock(cell)
			// A "time" of 12 is as likely a duration as an hour.
			return err == nil && (strings.Contains(cell, ":") || len(cell) == 4 && padded || slices.Contains([]string{"hour", "hr", "stunde"}, bare(name)))
		})
	})
	hasClock := f.mostly(date, func(cell string) bool {
		s, err := f.settings.timeFormat.Parse(cell)
		return err == nil && (!s.Local || s.Time.Sec%secondsPerDay != 0)
	})
	if len(found) != 1 || hasClock {
		return nil
	}
	if minute := f.columnsWhere(func(column int, name string) bool { return free(column) && simplify(name) == "minute" }); len(minute) == 1 && f.mostly(found[0], spelling.IsDigits) {
		return append(found, minute[0])
	}
	return found
}

// guessValue takes the only column of numbers that is not an id.
func (f *file) guessValue(free func(int) bool) ([]int, error) {
	candidates := f.columnsWhere(func(column int, name string) bool {
		rowNumber := column == 0 && f.table.Columns[0].Unnamed
		return free(column) && !rowNumber && !hasWord(name, "id") && f.mostly(column, spelling.LooksLikeNumber)
	})
	switch {
	case len(candidates) == 1 || len(f.table.Sample) == 0:
		return candidates, nil
	case len(candidates) == 0:
		return nil, fmt.Errorf("has no column of numbers; add --map value=COLUMN, or define a series that counts rows with rollupd series set NAME --logic-type count%s", f.listColumns())
	}
	return nil, fmt.Errorf("has several columns of numbers; choose one with --map value=COLUMN, by name or number%s", f.listColumns())
}
