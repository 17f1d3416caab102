package tabular

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// records reads a CSV file. Lines without a quote only need splitting, which
// takes a quarter of encoding/csv's time; it reads all others, from the same buffer.
type records struct {
	recent    *window
	buffer    *bufio.Reader
	parser    *csv.Reader
	delimiter rune
	// splitLines and splitBytes count what parser has not seen.
	splitLines int
	splitBytes int64
	// lines counts all lines so far.
	lines int
	row   Row
}

func (t *Table) readCSV(yield func(*Row) error) error {
	text, err := t.input.text(t.options.Encoding)
	if err != nil {
		return err
	}
	r := &records{recent: &window{r: text}, delimiter: t.Delimiter}
	r.buffer = bufio.NewReaderSize(r.recent, 64<<10)
	r.parser = newCSVReader(r.buffer, t.Delimiter) // It adopts the buffer, and takes a line at a time.
	for {
		if err := r.splitPlainLines(yield); err != nil {
			return err
		}
		if err := r.parse(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := yield(&r.row); err != nil {
			return err
		}
	}
}

// splitPlainLines yields the buffered lines up to the first with a quote.
func (r *records) splitPlainLines(yield func(*Row) error) error {
	plain, _ := r.buffer.Peek(r.buffer.Buffered())
	plain, _, _ = bytes.Cut(plain, []byte{'"'})
	plain = plain[:bytes.LastIndexByte(plain, '\n')+1]
	if r.delimiter >= utf8.RuneSelf || !utf8.Valid(plain) {
		return nil
	}
	for line := range strings.Lines(string(plain)) {
		r.lines++
		r.splitLines++
		line = strings.TrimSuffix(line[:len(line)-1], "\r")
		cells := r.row.Cells[:0]
		for {
			at := strings.IndexByte(line, byte(r.delimiter))
			if at < 0 {
				break
			}
			cells, line = append(cells, line[:at]), line[at+1:]
		}
		cells = append(cells, line)
		r.row = Row{Line: r.lines, Cells: cells}
		if err := yield(&r.row); err != nil {
			return err
		}
	}
	r.splitBytes += int64(len(plain))
	r.take()
	_, err := r.buffer.Discard(len(plain))
	return err
}

func (r *records) take() []byte { return r.recent.take(r.parser.InputOffset() + r.splitBytes) }

// parse reads one row. It is strict about quotes, since a lenient reader takes
// all the rows after a stray quote for one cell.
func (r *records) parse() error {
	cells, err := r.parser.Read()
	raw := r.take()
	r.row.Cells, r.row.Problem = cells, nil
	if err == nil {
		line, _ := r.parser.FieldPos(0)
		r.row.Line = r.splitLines + line
	} else if err := r.recover(raw, err); err != nil {
		return err
	}
	if !utf8.Valid(raw) {
		return notUTF8(r.row.Line)
	}
	r.lines += bytes.Count(raw, []byte{'\n'})
	return nil
}

// recover reads a row with a bad quote, if the harm is confined to its line.
func (r *records) recover(raw []byte, err error) error {
	bad, ok := errors.AsType[*csv.ParseError](err)
	switch {
	case errors.Is(err, errRowTooLong):
		return fmt.Errorf("the row at line %d is longer than 1 MiB; look for a quote that is never closed", r.lines+1)
	case !ok:
		return explainRead(err)
	case bad.StartLine != bad.Line:
		return fmt.Errorf("line %d opens a quote that is not closed properly; mend that line", r.splitLines+bad.StartLine)
	}
	r.row.Line = r.splitLines + bad.StartLine
	if r.delimiter == '\t' { // Many writers of TSV give quotes no meaning.
		r.row.Cells = strings.Split(strings.Trim(string(raw), "\r\n"), "\t")
		return nil
	}
	lenient := newCSVReader(bytes.NewReader(raw), r.delimiter)
	lenient.LazyQuotes = true
	// A quote in the middle of a cell, as in 5" pipe, is only text.
	if r.row.Cells, err = lenient.Read(); err != nil || !errors.Is(bad, csv.ErrBareQuote) {
		r.row.Problem = errors.New(`has a quote in the wrong place; inside quotes, write it as ""`)
	}
	return nil
}
