package export

import (
	"io"
	"strconv"
	"time"

	"github.com/rollupd/rollupd/internal/core/event"
)

// EventColumns is the header of an events CSV, by which import knows one. A
// stream cannot know all field names before its first row, so the fields are
// one JSON object, which also keeps their types and nesting.
var EventColumns = []string{"messageId", "signCode", "timestamp", "value", "revision", "logicType", "transferFunction", "fields"}

// EventWriter writes events so that importing them gives the same totals.
type EventWriter struct {
	sink
	record []string
}

// Events returns a writer of "csv" or "ndjson".
func Events(w io.Writer, format string) *EventWriter {
	return &EventWriter{sink: newSink(w, format, EventColumns)}
}

// Write adds one counted event.
func (w *EventWriter) Write(signCode string, e *event.Event) error {
	if w.csv == nil {
		_, err := w.out.Write(append(e.AppendJSON(w.out.AvailableBuffer(), signCode), '\n'))
		return err
	}
	var value, revision string
	if v, ok := e.Field("value"); ok {
		value = exact(v.Text)
	}
	if e.Revision > 0 {
		revision = strconv.FormatUint(e.Revision, 10)
	}
	w.record = append(w.record[:0], exact(e.ID), exact([]byte(signCode)), e.Time.UTC().Format(time.RFC3339Nano),
		value, revision, optional(e.Logic), optional(e.Transfer), string(e.Fields))
	return w.csv.Write(w.record)
}

func optional(text []byte) string {
	if len(text) == 0 {
		return ""
	}
	return exact(text)
}
