package export

import (
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/rollupd/rollupd/sdk/wire"
)

// otherGroups stands in each group column of the bucket that joins the groups
// outside the top ones.
const otherGroups = "(other)"

// RollupWriter writes buckets, one to a line.
type RollupWriter struct {
	sink
	groupBy, sorted []string
}

// Rollups returns a writer of "csv" or "ndjson". CSV has a column for each
// field of groupBy, in which an empty cell is the null group.
func Rollups(w io.Writer, format string, groupBy []string) *RollupWriter {
	header := []string{"start", "end"}
	for _, name := range groupBy {
		header = append(header, Text(name))
	}
	header = append(header, "value", "count", "sum", "min", "max", "avg", "first", "last")
	return &RollupWriter{newSink(w, format, header), groupBy, slices.Sorted(slices.Values(groupBy))}
}

// Write adds a bucket.
func (w *RollupWriter) Write(b wire.Bucket) error {
	if w.csv != nil {
		return w.csv.Write(w.record(&b))
	}
	_, err := w.out.Write(append(appendBucket(w.out.AvailableBuffer(), &b, w.sorted), '\n'))
	return err
}

func (w *RollupWriter) record(b *wire.Bucket) []string {
	record := []string{b.Start.Format(time.RFC3339Nano), b.End.Format(time.RFC3339Nano)}
	for _, name := range w.groupBy {
		switch value := b.Group[name]; {
		case b.Other:
			record = append(record, otherGroups)
		case value == nil:
			record = append(record, "")
		case *value == otherGroups:
			record = append(record, guard+otherGroups)
		default:
			record = append(record, present(*value))
		}
	}
	return append(record, orEmpty(b.Value), strconv.FormatInt(b.Count, 10), b.Sum,
		orEmpty(b.Min), orEmpty(b.Max), orEmpty(b.Avg), orEmpty(b.First), orEmpty(b.Last))
}

func orEmpty(number *string) string {
	if number == nil {
		return ""
	}
	return *number
}
