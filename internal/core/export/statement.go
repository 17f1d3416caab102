package export

import (
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/rollupd/rollupd/sdk/wire"
)

// Statement writes a statement as CSV. The first column says what a row is:
// "line", "total", "adjustment" or "total adjustment". Each grouped field has a
// column, in which an empty cell on a line or an adjustment is the null group.
func Statement(w io.Writer, s wire.Statement) error {
	fields := groupedFields(s)
	header := []string{"row", "signCode", "period", "unit"}
	for _, name := range fields {
		header = append(header, Text(name))
	}
	out := newSink(w, "csv", append(header, "value", "count", "sum", "min", "max", "avg", "first", "last"))
	write := func(row string, group wire.Group, stats wire.Stats) {
		record := []string{row, Text(s.SignCode), s.Period, Text(s.Unit)}
		for _, name := range fields {
			cell := ""
			if value := group[name]; value != nil {
				cell = present(*value)
			}
			record = append(record, cell)
		}
		// The buffer keeps any error for Flush.
		_ = out.csv.Write(append(record, orEmpty(stats.Value), strconv.FormatInt(stats.Count, 10), stats.Sum,
			orEmpty(stats.Min), orEmpty(stats.Max), orEmpty(stats.Avg), orEmpty(stats.First), orEmpty(stats.Last)))
	}
	for _, line := range s.Lines {
		write("line", line.Group, line.Stats)
	}
	write("total", nil, s.Total)
	for _, a := range s.Adjustments {
		row := "adjustment"
		if len(a.Group) == 0 {
			row = "total adjustment"
		}
		write(row, a.Group, wire.Stats{Value: &a.Value, Count: a.Count, Sum: a.Sum})
	}
	return out.Flush()
}

// groupedFields covers the adjustments too, since a statement may have no lines.
func groupedFields(s wire.Statement) []string {
	names := wire.Group{}
	for _, line := range s.Lines {
		maps.Copy(names, line.Group)
	}
	for _, a := range s.Adjustments {
		maps.Copy(names, a.Group)
	}
	return slices.Sorted(maps.Keys(names))
}
