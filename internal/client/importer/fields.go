package importer

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/unicode/norm"

	"github.com/rollupd/rollupd/internal/client/spelling"
	"github.com/rollupd/rollupd/internal/client/tabular"
	"github.com/rollupd/rollupd/internal/core/event"
)

// field is a column that stays with the event.
type field struct {
	column int
	name   string
	// prefix is its name as JSON, with the colon.
	prefix []byte
	// resembles is the reserved member that it is named like, in another letter case.
	resembles string
	// declared means that a series uses it.
	declared bool
	// key is its name in a row's content, which no renaming changes.
	key string
	// mark is 0 unless it is a column of numbers.
	mark spelling.Mark
	// dated means that it is a column of times.
	dated bool
}

// fieldPlan says what becomes of the columns that have no role.
type fieldPlan struct {
	kept []field
	// content is in the order of the keys, so that the order of columns does not matter.
	content []field
	typed   bool
	times   spelling.TimeFormat
	// stored tells a workbook's numbers from its text.
	stored func(cell string) bool
}

var identifier = regexp.MustCompile(`[\pL_][\pL\pN_]*`)

// declaredFields maps the simplified names of the fields that the series use
// to their own spelling.
func (f *file) declaredFields() map[string]string {
	declared := map[string]string{}
	for _, t := range f.targets {
		s := &t.series
		for _, name := range slices.Concat(identifier.FindAllString(s.TransferFunction, -1), s.GroupBy, []string{s.UniqueField}) {
			if name != "" && !slices.Contains(roles, name) && !strings.Contains(name, ".") {
				declared[simplify(name)] = name
			}
		}
	}
	return declared
}

func (f *file) planFields() fieldPlan {
	plan := fieldPlan{typed: f.table.Typed, times: f.timeFormat.OrderOnly(), stored: f.isStoredNumber}
	declared := f.declaredFields()
	taken := map[string]bool{}
	for _, name := range slices.Concat(roles, slices.Collect(maps.Values(f.renamed))) {
		taken[name] = true
	}
	for column, c := range f.table.Columns {
		item := field{column: column, key: cmp.Or(simplify(c.Name), c.Name), mark: f.marks[column], dated: slices.Contains(f.otherTimes, column)}
		// An unnamed first column holds row numbers, which change with each export.
		ordinary := !f.hasRole(column) && !c.Nested && (column > 0 || !c.Unnamed)
		if ordinary {
			plan.content = append(plan.content, item)
		}
		name, renamed := f.renamed[column]
		if !renamed {
			wanted, used := declared[item.key]
			if !ordinary && (!used || c.Nested) && (len(f.id) < 2 || !slices.Contains(f.id, column)) {
				continue
			}
			name = c.Name
			if used && !f.eventForm && f.exact(wanted) == none {
				name = wanted
			}
			for taken[name] {
				name = "_" + name
			}
			taken[name] = true
		}
		item.name, item.prefix = name, append(appendString(nil, name), ':')
		if role := event.ReservedLike(name); role != "" {
			item.resembles, item.declared = role, declared[item.key] == name
		}
		plan.kept = append(plan.kept, item)
	}
	slices.SortStableFunc(plan.content, func(a, b field) int { return strings.Compare(a.key, b.key) })
	return plan
}

func (p *fieldPlan) names() (names []string) {
	for _, f := range p.kept {
		names = append(names, f.name)
	}
	return names
}

// lacks reports whether an event goes without a reserved member. The server
// then takes a field of a like name for a misspelling of it.
func lacks(e *event.Event, member string) bool {
	return member == roleValue && e.ValueKind == event.NoValue || member == roleRevision && e.Revision == 0 ||
		member == roleLogic && len(e.Logic) == 0 || member == roleTransfer && len(e.Transfer) == 0
}

func appendString(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // Rows are checked to be UTF-8 as they are read.
	return dst
}

// appendObject appends e's fields as a JSON object. An empty cell is left out.
func (p *fieldPlan) appendObject(dst []byte, row *tabular.Row, e *event.Event) ([]byte, error) {
	separator := byte('{')
	for i := range p.kept {
		f := &p.kept[i]
		cell, kind := row.Cell(f.column), row.Kind(f.column)
		if cell == "" && kind == tabular.Absent {
			continue
		}
		dst, separator = append(dst, separator), ','
		switch {
		case f.resembles == "" || !lacks(e, f.resembles):
			dst = append(dst, f.prefix...)
		case f.declared:
			return dst, fmt.Errorf("the series' field %q would be taken for a misspelt %s; give it another name in the series and with --map", f.name, f.resembles)
		default:
			dst = append(append(dst, `"_`...), f.prefix[1:]...)
		}
		if !p.typed {
			cell, kind = p.interpret(f, cell)
		}
		switch kind {
		case tabular.Null:
			dst = append(dst, "null"...)
		case tabular.String:
			dst = appendString(dst, cell)
		default:
			dst = append(dst, cell...)
		}
	}
	if separator == '{' {
		return dst, nil
	}
	return append(dst, '}'), nil
}

// interpret gives a type to a cell that has none. 007 and 1.10 stay text, so
// that as groups they differ from 7 and 1.1; a transform still reads them as numbers.
func (p *fieldPlan) interpret(f *field, cell string) (string, tabular.Kind) {
	if f.mark == spelling.Point && !isPlain(cell) && strings.ContainsAny(cell, ",' \u00a0\u202f\u2212") || f.mark == spelling.Comma && !p.stored(cell) {
		if n, ok := spelling.SplitNumber(cell); ok && n.Unit == "" && n.Fits(f.mark) {
			cell = string(n.Append(nil, f.mark))
		}
	}
	if decimals, ok := spelling.Plain(cell); ok && len(cell) <= 20 && cell != "-0" && (decimals == 0 || cell[len(cell)-1] != '0') {
		return cell, tabular.Number
	}
	if !spelling.IsASCII(cell) {
		cell = norm.NFC.String(cell)
	}
	return cell, tabular.String
}

func isPlain(cell string) bool {
	_, plain := spelling.Plain(cell)
	return plain
}

// appendContent appends the fields in a form that saving the file again in
// another way does not change.
func (p *fieldPlan) appendContent(dst []byte, row *tabular.Row) []byte {
	for i := range p.content {
		f := &p.content[i]
		cell := row.Cell(f.column)
		if cell == "" {
			continue
		}
		dst = append(append(dst, f.key...), 0)
		if f.dated && !spelling.LooksLikeNumber(cell) {
			if stamp, err := p.times.Parse(cell); err == nil {
				dst = binary.AppendVarint(binary.AppendVarint(append(dst, 0), stamp.Time.Sec), int64(stamp.Time.Nanos))
				continue
			}
		}
		cell, _ = p.interpret(f, cell)
		if decimals, ok := spelling.Plain(cell); ok && decimals > 0 {
			cell = strings.TrimSuffix(strings.TrimRight(cell, "0"), ".")
		} else if cell == "TRUE" || cell == "FALSE" || cell == "True" || cell == "False" {
			cell = strings.ToLower(cell)
		}
		dst = append(binary.AppendUvarint(dst, uint64(len(cell))), cell...)
	}
	return dst
}
