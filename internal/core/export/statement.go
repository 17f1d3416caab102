package export

import (
	"cmp"
	"io"
	"iter"
	"strconv"
	"time"

	"github.com/rollupd/rollupd/sdk/wire"
)

// Statement writes a statement as CSV. The first column says what a row is:
// "line", "total", "adjustment" or "total adjustment". Each grouped field has a
// column, in which an empty cell on a line or an adjustment is the null group.
func Statement(w io.Writer, s wire.Statement, fields []string, lines iter.Seq2[wire.StatementLine, error], adjustments iter.Seq2[wire.Adjustment, error]) error {
	header := []string{"row", "signCode", "period", "unit"}
	for _, name := range fields {
		header = append(header, Text(name))
	}
	out := newSink(w, "csv", append(header, "value", "count", "sum", "min", "max", "avg", "first", "last"))
	period := cmp.Or(s.Period, s.From.Format(time.RFC3339Nano)+"/"+s.To.Format(time.RFC3339Nano))
	write := func(row string, group wire.Group, stats wire.Stats) {
		record := []string{row, Text(s.SignCode), period, Text(s.Unit)}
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
	for line, err := range lines {
		if err != nil {
			return err
		}
		write("line", line.Group, line.Stats)
	}
	write("total", nil, s.Total)
	for a, err := range adjustments {
		if err != nil {
			return err
		}
		row := "adjustment"
		if len(a.Group) == 0 {
			row = "total adjustment"
		}
		write(row, a.Group, wire.Stats{Value: &a.Value, Count: a.Count, Sum: a.Sum})
	}
	return out.Flush()
}
