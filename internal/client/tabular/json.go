package tabular

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollupd/rollupd/internal/core/event"
)

// startOfJSON allows for comments and a code fence above the first object.
var startOfJSON = regexp.MustCompile("^(?:\\s*(?://|#|```).*\n)*\\s*(?:\\[\\s*(?:\\{|\\]\\s*$)|\\{\\s*[\"}])")

func (t *Table) openJSON(head []byte) error {
	t.Format, t.Typed = JSON, true
	members := newMemberReader(t)
	text := bytes.TrimSpace(head)
	firstLine, _, _ := bytes.Cut(text, []byte("\n"))
	list := wrappedList(text)
	// One object to a line is read by lines, so that a bad one costs only itself.
	byLines := text[0] != '[' && list == "" && len(bytes.TrimSpace(firstLine)) > 1
	t.read = func(yield func(*Row) error) error {
		text, err := t.input.text(t.options.Encoding)
		if err != nil {
			return err
		}
		each := func(line int, object []byte) error {
			if !utf8.Valid(object) {
				return notUTF8(line)
			}
			row := members.start(line)
			if bytes.Contains(object, []byte(`"specversion"`)) {
				object, row.Problem = flattenCloudEvent(object)
				if row.Problem != nil {
					return yield(row)
				}
			}
			members.add(object)
			return yield(row)
		}
		if byLines {
			return readLines(text, each)
		}
		return readValues(text, list, each)
	}
	return t.sampleTyped()
}

func (t *Table) sampleTyped() (err error) {
	switch t.Sample, err = firstRows(t.read); {
	case err != nil || len(t.Columns) > 0:
		return err
	case len(t.Sample) > 0 && t.Sample[0].Problem != nil:
		return fmt.Errorf("line %d: %w", t.Sample[0].Line, t.Sample[0].Problem)
	}
	return errors.New("has no rows")
}

// flattenCloudEvent rewrites a CloudEvent as the API would read it, so that a
// log of them has the ids of those that were sent. Any other object stays.
func flattenCloudEvent(object []byte) (flat []byte, problem error) {
	var envelope struct {
		SpecVersion jsontext.Value `json:"specversion"`
		MessageID   jsontext.Value `json:"messageId"`
		Time        jsontext.Value `json:"time"`
	}
	if json.Unmarshal(object, &envelope) != nil || envelope.SpecVersion == nil || envelope.MessageID != nil {
		return object, nil
	}
	if envelope.Time == nil || envelope.Time.Kind() == 'n' {
		return nil, errors.New("time: is missing, and a row of a file has no time of arrival")
	}
	err := event.ParseBody(object, nil, time.Now().UnixMilli(), func(_ int, signCode []byte, e *event.Event, bad error) {
		flat, problem = e.AppendJSON(nil, string(signCode)), bad
	})
	return flat, cmp.Or(err, problem)
}

// wrappedList returns the member that holds the rows of a file such as
// {"data": [{…}, {…}]}, or "".
func wrappedList(head []byte) (list string) {
	decoder := jsontext.NewDecoder(bytes.NewReader(head))
	if first, err := decoder.ReadToken(); err != nil || first.Kind() != '{' {
		return ""
	}
	for decoder.PeekKind() == '"' {
		token, err := decoder.ReadToken()
		if err != nil {
			break
		}
		name := token.String()
		if name == "messageId" || name == "value" || name == "specversion" {
			return "" // one event that holds a list
		}
		rest := bytes.TrimLeft(head[decoder.InputOffset():], ": \t\r\n")
		if list == "" && bytes.HasPrefix(rest, []byte("[")) && startOfJSON.Match(rest) {
			list = name
		}
		if decoder.SkipValue() != nil {
			return list // The head ends inside the only object.
		}
	}
	if _, err := decoder.ReadToken(); err == nil && len(bytes.TrimSpace(head[decoder.InputOffset():])) > 0 {
		return ""
	}
	return list
}

func readLines(text io.Reader, each func(line int, object []byte) error) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, 64<<10), maxRowBytes)
	line := 1
	for ; lines.Scan(); line++ {
		object := bytes.TrimSuffix(bytes.TrimFunc(lines.Bytes(), isPadding), []byte(","))
		if len(object) == 0 || object[0] == '#' || bytes.HasPrefix(object, []byte("//")) || bytes.HasPrefix(object, []byte("```")) {
			continue
		}
		if err := each(line, object); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than 1 MiB; put each object on a line of its own", line)
	}
	return explainRead(lines.Err())
}

// readValues reads objects that follow each other, or stand in arrays, or in
// the array that is the member list of one object.
func readValues(text io.Reader, list string, each func(line int, object []byte) error) error {
	recent := &window{r: text}
	decoder := jsontext.NewDecoder(recent, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	line, rowDepth := 1, 1
	if list != "" {
		rowDepth = 2
	}
	for {
		var object []byte
		var err error
		switch kind, depth := decoder.PeekKind(), decoder.StackDepth(); {
		case kind == ']' || kind == '}' || depth == 0 && (kind == '[' || list != ""):
			_, err = decoder.ReadToken()
		case depth == 0 || depth == rowDepth:
			object, err = decoder.ReadValue()
		default:
			err = enterIfNamed(decoder, list)
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, errRowTooLong):
			return fmt.Errorf("the value after line %d is longer than 1 MiB", line)
		case err != nil:
			return fmt.Errorf("is not valid JSON after line %d: %w", line, err)
		}
		line += bytes.Count(recent.take(decoder.InputOffset()), []byte("\n"))
		if object != nil {
			if err := each(line-bytes.Count(object, []byte("\n")), object); err != nil {
				return err
			}
		}
	}
}

// enterIfNamed steps into the next member if it is the list, and over it if not.
func enterIfNamed(decoder *jsontext.Decoder, list string) error {
	name, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	if name.String() != list {
		return decoder.SkipValue()
	}
	_, err = decoder.ReadToken()
	return err
}

// memberReader turns objects into rows, with a column for each name it meets.
type memberReader struct {
	table   *Table
	columns map[string]int
	row     Row
	decoder jsontext.Decoder
	source  bytes.Buffer
}

func newMemberReader(t *Table) *memberReader {
	return &memberReader{table: t, columns: map[string]int{}}
}

func (m *memberReader) start(line int) *Row {
	clear(m.row.Cells)
	clear(m.row.Kinds)
	m.row.Line, m.row.Problem = line, nil
	return &m.row
}

func (m *memberReader) set(name string, kind Kind, text string) {
	at, known := m.columns[name]
	if !known {
		at = len(m.columns)
		if at == maxColumns {
			m.row.Problem = fmt.Errorf("brings the file to more than %d different member names", maxColumns)
			return
		}
		name = strings.Clone(name)
		m.columns[name] = at
		m.table.Columns = append(m.table.Columns, Column{Name: name})
		m.row.Cells, m.row.Kinds = append(m.row.Cells, ""), append(m.row.Kinds, Absent)
	}
	if m.row.Kinds[at] != Absent {
		m.row.Problem = fmt.Errorf("has the member %q twice", name)
	}
	m.row.Cells[at], m.row.Kinds[at] = text, kind
}

// add puts an object's members in the row.
func (m *memberReader) add(object []byte) {
	if err := m.readMembers(object); err != nil {
		m.row.Problem = fmt.Errorf("is not one JSON object: %w", err)
		return
	}
	for _, path := range m.table.options.Paths {
		if at, known := m.columns[path]; known && !m.table.Columns[at].Nested {
			continue
		}
		compact := jsontext.Value(slices.Clone(object))
		_ = compact.Compact() // It has just been read without a fault.
		if value, ok := (&event.Event{Fields: compact}).Field(path); ok && value.Kind != event.NullField && m.row.Kind(m.column(path)) == Absent {
			kind := map[event.FieldKind]Kind{event.NumberField: Number, event.StringField: String}[value.Kind]
			m.set(path, cmp.Or(kind, Literal), string(value.Text))
			if at := m.column(path); at >= 0 {
				m.table.Columns[at].Nested = true
			}
		}
	}
}

func (m *memberReader) column(name string) int {
	if at, known := m.columns[name]; known {
		return at
	}
	return -1
}

func (m *memberReader) readMembers(object []byte) error {
	m.source.Reset()
	m.source.Write(object)
	m.decoder.Reset(&m.source, jsontext.AllowDuplicateNames(true)) // set finds them for less.
	if first, err := m.decoder.ReadToken(); err != nil || first.Kind() != '{' {
		return errors.New("it does not start with {")
	}
	whole := string(object) // one allocation for all cells
	next := func() (Kind, string, error) {
		value, err := m.decoder.ReadValue()
		if err != nil {
			return Absent, "", err
		}
		end := int(m.decoder.InputOffset())
		literal := whole[end-len(value) : end]
		switch value.Kind() {
		case '"':
			if !strings.Contains(literal, `\`) {
				return String, literal[1 : len(literal)-1], nil
			}
			text, err := jsontext.AppendUnquote(nil, value)
			return String, string(text), err
		case 'n':
			return Null, "", nil
		case '0':
			return Number, literal, nil
		}
		compact, err := jsontext.AppendFormat(nil, value)
		return Literal, string(compact), err
	}
	for m.decoder.PeekKind() != '}' {
		_, name, err := next()
		if err != nil {
			return err
		}
		kind, text, err := next()
		if err != nil {
			return err
		}
		m.set(name, kind, text)
	}
	if _, err := m.decoder.ReadToken(); err != nil {
		return err
	}
	if int(m.decoder.InputOffset()) < len(object) {
		return errors.New("more follows it on the line")
	}
	return nil
}
