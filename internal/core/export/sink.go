package export

import (
	"bufio"
	"encoding/csv"
	"io"
)

// ContentType returns the media type of "csv" or "ndjson".
func ContentType(format string) string {
	if format == "csv" {
		return "text/csv; charset=utf-8"
	}
	return "application/x-ndjson"
}

// sink buffers the output, so that nothing reaches w before the first 64 KiB
// or Flush: until then, a handler can still answer with an error.
type sink struct {
	out *bufio.Writer
	// csv is nil for NDJSON.
	csv *csv.Writer
}

func newSink(w io.Writer, format string, header []string) sink {
	s := sink{out: bufio.NewWriterSize(w, 64<<10)}
	if format == "csv" {
		s.csv = csv.NewWriter(s.out) // It adopts a bufio.Writer as its own buffer.
		_ = s.csv.Write(header)      // The buffer keeps any error for the next call.
	}
	return s
}

// Flush writes what is buffered. Call it at the end.
func (s sink) Flush() error { return s.out.Flush() }
