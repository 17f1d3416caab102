package importer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/rollupd/rollupd/internal/client/spelling"
	"github.com/rollupd/rollupd/internal/client/tabular"
	"github.com/rollupd/rollupd/internal/core/event"
)

// maxSeries stops a column of ids that was mapped to signCode.
const maxSeries = 1_000_000

// findings is what a pass over the whole file has settled.
type findings struct {
	rows                       int64
	timeFormat, revisionFormat spelling.TimeFormat
	// localTimes means that some of the first rows have no offset.
	localTimes bool
	// datesOnly means that most have no time of day.
	datesOnly bool
	// marks has the decimal mark of the value, and of each other column of
	// numbers whose mark is known.
	marks map[int]spelling.Mark
	// otherTimes are the columns of times that have no role.
	otherTimes []int
	// unit is what most values carry, such as € or kWh.
	unit spelling.Number
	// unclearValue says why the value's mark is not known. It does not matter
	// to a series that takes its values as text.
	unclearValue error
}

func (f *file) survey(ctx context.Context, ids *piles) error {
	var times, revisions spelling.TimeClues
	numeric := f.columnsWhere(func(column int, _ string) bool {
		return !f.eventForm && (column == f.value || !f.table.Typed && !f.hasRole(column) && f.mostly(column, spelling.LooksLikeNumber))
	})
	numbers := make([]spelling.NumberClues, len(numeric))
	anyZone := false
	f.targets = map[string]*target{}

	err := f.table.Each(ctx, func(row *tabular.Row) error {
		f.rows++
		if row.Problem != nil || !hasDigit(row.Cell(f.date[0])) {
			return nil
		}
		if len(f.date) == 1 {
			times.Add(row.Line, row.Cell(f.date[0]))
		}
		if cell := row.Cell(f.revision); cell != "" && !spelling.IsDigits(cell) {
			revisions.Add(row.Line, cell)
		}
		for i, column := range numeric {
			if row.Kind(column) != tabular.Number && !f.isStoredNumber(row.Cell(column)) {
				numbers[i].Add(row.Line, row.Cell(column))
			}
		}
		anyZone = anyZone || !spelling.IsBlank(row.Cell(f.zone))
		if f.id != nil {
			if err := f.noteID(ids, row); err != nil {
				return err
			}
		}
		return f.noteSeries(row.Cell(f.signCode))
	})
	if err != nil {
		return err
	}
	f.adoptLateMembers()
	if !anyZone {
		f.zone = none
	}
	if f.timeFormat, err = times.Format(f.settings.timeFormat); err != nil {
		return fmt.Errorf("column %s: %w", f.namesOf(f.date...), err)
	}
	if f.revisionFormat, err = revisions.Format(f.timeFormat.OrderOnly()); err != nil {
		return fmt.Errorf("column %s: %w", f.namesOf(f.revision), err)
	}
	f.decideMarks(numeric, numbers)
	f.findUnit()
	f.otherTimes = f.columnsWhere(func(column int, _ string) bool {
		return f.id == nil && !f.hasRole(column) && !slices.Contains(numeric, column) && f.mostly(column, spelling.LooksLikeTime)
	})
	f.localTimes = f.anyStamp(func(s spelling.Stamp) bool { return s.Local && s.Zone == nil }, f.timeFormat)
	f.datesOnly = len(f.clock) == 0 && f.mostly(f.date[0], func(cell string) bool {
		stamp, err := f.timeFormat.Parse(cell)
		return err == nil && stamp.DateOnly
	})
	f.table.Sample = nil
	return nil
}

func hasDigit(cell string) bool { return strings.ContainsFunc(cell, unicode.IsDigit) }

func (f *file) hasRole(column int) bool {
	return slices.Contains(slices.Concat(f.id, f.date, f.clock, []int{f.signCode, f.value, f.revision, f.logic, f.transfer}), column)
}

// isStoredNumber reports whether a workbook's cell is spelled as it stores
// numbers, which says nothing about the cells that someone typed as text.
func (f *file) isStoredNumber(cell string) bool {
	if f.table.Format != tabular.XLSX {
		return false
	}
	mantissa, _, _ := strings.Cut(strings.ToUpper(cell), "E")
	decimals, plain := spelling.Plain(mantissa)
	return plain && (decimals != 3 || !strings.HasSuffix(cell, "0") || mantissa != cell) // 3.000 would be stored as 3.
}

func (f *file) noteSeries(signCode string) error {
	if f.signCode == none {
		signCode = f.settings.signCode
	}
	if f.targets[signCode] != nil || f.signCode != none && event.CheckSignCode([]byte(signCode)) != nil {
		return nil
	}
	if len(f.targets) == maxSeries {
		return fmt.Errorf("column %s names more than %d series; check --map signCode", f.namesOf(f.signCode), maxSeries)
	}
	f.targets[strings.Clone(signCode)] = &target{}
	return nil
}

// decideMarks settles each column of numbers by its own cells where it can.
func (f *file) decideMarks(columns []int, clues []spelling.NumberClues) {
	proven := map[spelling.Mark]bool{}
	for i := range clues {
		if !clues[i].Text.Found() {
			proven[clues[i].Proven()] = true
		}
	}
	// Where decimals follow a comma, spreadsheets divide cells by semicolons.
	pointIsUsual := f.table.Typed || f.table.Delimiter == ',' && !proven[spelling.Comma]
	commaIsUsual := f.table.Delimiter == ';' && proven[spelling.Comma] && !proven[spelling.Point]

	f.marks = map[int]spelling.Mark{}
	for i, column := range columns {
		c := &clues[i]
		var unclear error
		mark := spelling.Point
		switch doubt := cmp.Or(c.DoubtfulComma, c.DoubtfulPoint); {
		case f.settings.mark != 0 && (column == f.value || c.Proven() == 0):
			mark = f.settings.mark
		case c.Proven() != 0:
			mark = c.Proven()
		case c.Point.Found():
			unclear = fmt.Errorf("%q on line %d has a decimal point, but %q on line %d a decimal comma; mend the file, or choose with --decimal point or --decimal comma",
				c.Point.Cell, c.Point.Line, c.Comma.Cell, c.Comma.Line)
		case commaIsUsual:
			mark = spelling.Comma
		case c.DoubtfulComma.Found() || c.DoubtfulPoint.Found() && (!pointIsUsual || c.SuggestsThousands() && !f.table.Typed):
			unclear = fmt.Errorf("%q on line %d may have decimals or thousands; name the mark before decimals with --decimal point or --decimal comma", doubt.Cell, doubt.Line)
		}
		if column == f.value && unclear != nil {
			f.unclearValue = fmt.Errorf("column %s: %w", f.namesOf(column), unclear)
		}
		if column == f.value || unclear == nil && !c.Text.Found() {
			f.marks[column] = mark
		}
	}
}

func (f *file) findUnit() {
	votes := map[string]int{}
	for i := range f.table.Sample {
		n, ok := spelling.SplitNumber(f.table.Sample[i].Cell(f.value))
		if ok && (n.Unit != "" || !n.IsZero()) {
			votes[n.Unit]++
			if votes[n.Unit] > votes[f.unit.Unit] {
				f.unit = n
			}
		}
	}
}
