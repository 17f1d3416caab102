package importer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rollupd/rollupd/internal/client/spelling"
	"github.com/rollupd/rollupd/internal/client/tabular"
)

// none stands for a column that the file does not have.
const none = -1

// layout says which columns hold what.
type layout struct {
	// id may join several columns. So may date, as year, month and day, and
	// clock, as hour and minute.
	id, date, clock                            []int
	signCode, value, revision, logic, transfer int
	// zone holds the zone of each row's local time.
	zone int
	// renamed has the field names that --map gave to other columns.
	renamed map[int]string
	// eventForm means that the rows are events as the API takes them.
	eventForm bool
	// compactClock means that the clock column writes 01:30 as 130.
	compactClock bool
	// noValue says why no value column was found. Not every series needs one.
	noValue error
}

func (f *file) findLayout() error {
	f.renamed, f.zone = map[int]string{}, none
	mapped := map[string][]int{}
	for _, field := range slices.Sorted(maps.Keys(f.settings.mapping)) {
		columns, err := f.mappedColumns(field)
		if err != nil {
			return err
		}
		mapped[field] = columns
		if columns != nil && !slices.Contains(roles, field) {
			f.renamed[columns[0]] = field
		}
	}
	f.eventForm = f.table.Typed && f.exact(roleID) != none && f.exact(roleSignCode) != none

	// The named columns come first, so that no guess takes one of them.
	free := func(column int) bool {
		for field, columns := range mapped {
			// An id joined from meter and time leaves both to their own roles.
			if slices.Contains(columns, column) && (field != roleID || len(columns) == 1) {
				return false
			}
		}
		return true
	}
	for _, role := range roles {
		if _, given := mapped[role]; !given {
			if column := f.namedAs(role); column != none && free(column) {
				mapped[role] = []int{column}
			}
		}
	}
	if _, found := mapped[roleID]; !found {
		mapped[roleID] = f.guessID(free)
	}
	if mapped[roleTime] == nil {
		mapped[roleTime] = f.guessYearMonthDay()
	}
	if mapped[roleTime] == nil {
		// A time may also serve as the id.
		column, err := f.guessTime(func(column int) bool { return free(column) || slices.Contains(mapped[roleID], column) })
		if err != nil {
			return err
		}
		mapped[roleTime] = []int{column}
	}
	if _, given := f.settings.mapping[roleTime]; !given && !f.eventForm {
		mapped[roleTime] = append(mapped[roleTime], f.guessClock(mapped[roleTime][0], free)...)
	}
	f.splitTime(mapped[roleTime])
	if err := f.findZone(mapped[zoneField]); err != nil {
		return err
	}
	mapped[zoneField] = []int{f.zone}
	if _, found := mapped[roleValue]; !found && !f.eventForm {
		mapped[roleValue], f.noValue = f.guessValue(free)
	}

	one := func(role string) int { return append(mapped[role], none)[0] }
	f.id, f.signCode, f.value = mapped[roleID], one(roleSignCode), one(roleValue)
	f.revision, f.logic, f.transfer = one(roleRevision), one(roleLogic), one(roleTransfer)
	if f.revision != none && f.id == nil {
		return errors.New("has revisions but no id by which to find what they replace; add --map messageId=COLUMN, or --map revision= to keep them as a field")
	}
	return f.checkAboveHeader()
}

// adoptLateMembers takes up the members that first appear after the sample,
// such as the revision of the one event in an export that has any.
func (f *file) adoptLateMembers() {
	for role, column := range map[string]*int{roleRevision: &f.revision, roleLogic: &f.logic, roleTransfer: &f.transfer, roleValue: &f.value} {
		if _, given := f.settings.mapping[role]; !given && *column == none && (f.eventForm || f.table.Typed && f.id != nil && role != roleValue) {
			*column = f.exact(role)
		}
	}
}

func (f *file) exact(name string) int {
	return slices.IndexFunc(f.table.Columns, func(c tabular.Column) bool { return c.Name == name })
}

func (f *file) columnsWhere(test func(column int, name string) bool) (found []int) {
	for column, c := range f.table.Columns {
		if test(column, c.Name) {
			found = append(found, column)
		}
	}
	return found
}

// namedAs finds the one column that has a role's own name. In an event, a
// member such as "Revision" is only a field.
func (f *file) namedAs(role string) int {
	if f.eventForm {
		return f.exact(role)
	}
	found := f.columnsWhere(func(_ int, name string) bool { return bare(name) == simplify(role) })
	if len(found) == 1 {
		return found[0]
	}
	if f.table.Typed {
		return f.exact(role)
	}
	return none
}

// find looks a column up by its name, then by a like name, then by its number.
func (f *file) find(name string) int {
	if column := f.exact(name); column != none {
		return column
	}
	for _, reduce := range []func(string) string{simplify, bare} {
		if found := f.columnsWhere(func(_ int, has string) bool { return reduce(has) == simplify(name) }); len(found) == 1 {
			return found[0]
		}
	}
	if n, err := strconv.Atoi(name); err == nil && n >= 1 && n <= len(f.table.Columns) {
		return n - 1
	}
	return none
}

func (f *file) mappedColumns(field string) ([]int, error) {
	text := f.settings.mapping[field]
	if text == "" {
		return nil, nil
	}
	names := []string{text}
	if (field == roleTime || field == roleID) && f.exact(text) == none {
		names = strings.Split(text, "+")
	}
	var columns []int
	for _, name := range names {
		column := f.find(name)
		if column == none {
			return nil, fmt.Errorf("has no column %q, which --map %s names%s", name, field, f.listColumns())
		}
		columns = append(columns, column)
	}
	return columns, nil
}

func (f *file) splitTime(columns []int) {
	size := 1
	if len(columns) >= 3 && f.mostly(columns[0], func(cell string) bool { return len(cell) == 4 && spelling.IsDigits(cell) }) {
		size = 3
	}
	f.date, f.clock = columns[:size], columns[size:]
	f.compactClock = len(f.clock) == 1 && slices.ContainsFunc(f.table.Sample, func(row tabular.Row) bool {
		return len(row.Cell(f.clock[0])) > 2 && spelling.IsDigits(row.Cell(f.clock[0]))
	})
}

// checkAboveHeader keeps a wrong choice of header from dropping rows unseen.
func (f *file) checkAboveHeader() error {
	for _, row := range f.table.Above {
		if spelling.LooksLikeTime(row.Cell(f.date[0])) && spelling.LooksLikeNumber(row.Cell(f.value)) {
			return fmt.Errorf("line %d looks like data, but is above the header; move or remove it", row.Line)
		}
	}
	return nil
}

// listColumns ends a message with each column and an example of its cells.
func (f *file) listColumns() string {
	const most = 60
	var list strings.Builder
	// Bad rows give no clue to the columns, and so may be why none was found.
	if at := slices.IndexFunc(f.table.Sample, func(row tabular.Row) bool { return row.Problem != nil }); at >= 0 {
		fmt.Fprintf(&list, ". Line %d: %v", f.table.Sample[at].Line, f.table.Sample[at].Problem)
	}
	list.WriteString(". Its columns are:")
	for column, c := range f.table.Columns[:min(most, len(f.table.Columns))] {
		example := ""
		if at := slices.IndexFunc(f.table.Sample, func(row tabular.Row) bool { return row.Cell(column) != "" }); at >= 0 {
			example = f.table.Sample[at].Cell(column)
		}
		fmt.Fprintf(&list, "\n%4d  %-24q %s", column+1, c.Name, quote(example))
	}
	if more := len(f.table.Columns) - most; more > 0 {
		fmt.Fprintf(&list, "\n      and %d more", more)
	}
	return list.String()
}

// quote shows a cell in a message.
func quote(cell string) string {
	if runes := []rune(cell); len(runes) > 60 {
		cell = string(runes[:60]) + "…"
	}
	return strconv.Quote(cell)
}

func (f *file) namesOf(columns ...int) string {
	var names []string
	for _, column := range columns {
		names = append(names, strconv.Quote(f.table.Columns[column].Name))
	}
	return strings.Join(names, " + ")
}
