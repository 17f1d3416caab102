package export

import (
	"bufio"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollupd/rollupd/sdk/wire"
)

// Page writes the JSON of wire.Rollups as its buckets come. Gathering them
// for encoding/json takes a third of a read's time.
type Page struct {
	out *bufio.Writer
	// fields are those of a group, in order.
	fields []string
	begun  bool
}

// NewPage starts a page of buckets that are grouped by fields.
func NewPage(w io.Writer, fields []string) *Page {
	p := &Page{out: bufio.NewWriterSize(w, 16<<10), fields: slices.Sorted(slices.Values(fields))}
	_, _ = p.out.WriteString(`{"buckets":[`) // the buffer keeps any error for the next call
	return p
}

// Add appends a bucket.
func (p *Page) Add(b wire.Bucket) error {
	buf := p.out.AvailableBuffer()
	if p.begun {
		buf = append(buf, ',')
	}
	p.begun = true
	_, err := p.out.Write(appendBucket(buf, &b, p.fields))
	return err
}

func appendBucket(buf []byte, b *wire.Bucket, fields []string) []byte {
	buf = b.Start.AppendFormat(append(buf, `{"start":"`...), time.RFC3339Nano)
	buf = b.End.AppendFormat(append(buf, `","end":"`...), time.RFC3339Nano)
	buf = append(buf, '"')
	if b.Partial {
		buf = append(buf, `,"partial":true`...)
	}
	if len(b.Group) > 0 {
		buf = appendGroup(append(buf, `,"group":{`...), b.Group, fields)
	}
	if b.Other {
		buf = append(buf, `,"other":true`...)
	}
	buf = appendNumber(buf, `,"value":`, b.Value)
	buf = strconv.AppendInt(append(buf, `,"count":`...), b.Count, 10)
	buf = appendNumber(buf, `,"sum":`, &b.Sum)
	buf = appendNumber(buf, `,"min":`, b.Min)
	buf = appendNumber(buf, `,"max":`, b.Max)
	buf = appendNumber(buf, `,"avg":`, b.Avg)
	buf = appendNumber(buf, `,"first":`, b.First)
	return append(appendNumber(buf, `,"last":`, b.Last), '}')
}

func appendGroup(buf []byte, group wire.Group, fields []string) []byte {
	for _, field := range fields {
		// Groups come from JSON, so they are valid UTF-8.
		buf, _ = jsontext.AppendQuote(buf, field)
		buf = append(buf, ':')
		if group[field] == nil {
			buf = append(buf, "null"...)
		} else {
			buf, _ = jsontext.AppendQuote(buf, *group[field])
		}
		buf = append(buf, ',')
	}
	return append(buf[:len(buf)-1], '}')
}

// appendNumber needs no escapes: a decimal is digits, a sign and a point.
func appendNumber(buf []byte, name string, number *string) []byte {
	buf = append(buf, name...)
	if number == nil {
		return append(buf, "null"...)
	}
	return append(append(append(buf, '"'), *number...), '"')
}

// Finish ends the page, given all of the reply but the buckets.
func (p *Page) Finish(reply wire.Rollups) error {
	rest, err := json.Marshal(struct {
		wire.Rollups
		Buckets []wire.Bucket `json:"buckets,omitempty"`
	}{Rollups: reply})
	if err != nil {
		return err
	}
	_, _ = p.out.Write(append([]byte("],"), rest[1:]...))
	return p.out.Flush()
}
