// Package importer turns the rows of files into events. It sends them to a
// server, previews them, or compares them with what a server has counted.
//
// Every file is read to its end before its first event is made, so that
// whatever would misread a whole column stops the import with nothing sent.
package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rollupd/rollupd/internal/client/spelling"
	"github.com/rollupd/rollupd/internal/client/tabular"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/event"
)

// Flags are the user's settings, as typed. Any may be empty.
type Flags struct {
	SignCode string
	// Map has entries such as value=price and timestamp=date+hour.
	Map                            []string
	Timezone, TimeFormat           string
	Decimal                        string
	Delimiter, Encoding, SheetName string
}

// Settings are checked Flags.
type Settings struct {
	signCode   string
	mapping    map[string]string
	zone       *calendar.Zone
	timeFormat spelling.TimeFormat
	mark       spelling.Mark
	table      tabular.Options
}

// Check reads the flags, and reports all that are wrong.
func (f Flags) Check() (Settings, error) {
	s := Settings{signCode: f.SignCode, mapping: map[string]string{}, table: tabular.Options{Encoding: f.Encoding, Sheet: f.SheetName}}
	var problems []error
	note := func(flag string, err error) {
		if err != nil {
			problems = append(problems, fmt.Errorf("--%s: %w", flag, err))
		}
	}
	var err error
	if f.SignCode != "" {
		note("sign-code", event.CheckSignCode([]byte(f.SignCode)))
	}
	for _, entry := range f.Map {
		note("map", s.addMapping(entry))
	}
	if f.Timezone != "" {
		s.zone, err = calendar.Load(f.Timezone)
		note("timezone", err)
	}
	s.timeFormat, err = spelling.ParseTimeFormat(f.TimeFormat)
	note("time-format", err)
	s.mark, err = parseMark(f.Decimal)
	note("decimal", err)
	s.table.Delimiter, err = parseDelimiter(f.Delimiter)
	note("delimiter", err)
	note("encoding", tabular.CheckEncoding(f.Encoding))
	s.table.Expected = expectedNames(s.mapping)
	return s, errors.Join(problems...)
}

func (s *Settings) addMapping(entry string) error {
	field, column, ok := strings.Cut(entry, "=")
	field = strings.TrimSpace(field)
	if !ok || field == "" || !utf8.ValidString(field) {
		return fmt.Errorf("%q is not FIELD=COLUMN, as in value=price", entry)
	}
	for _, role := range roles {
		if simplify(role) == simplify(field) {
			field = role
		}
	}
	if _, twice := s.mapping[field]; twice {
		return fmt.Errorf("%s is given twice; join columns with +, as in timestamp=date+hour", field)
	}
	if column == "" && (field == roleTime || field != zoneField && !slices.Contains(roles, field)) {
		return fmt.Errorf("%q names no column", entry)
	}
	s.mapping[field] = column
	for part := range strings.SplitSeq(column, "+") {
		if strings.Contains(part, ".") {
			s.table.Paths = append(s.table.Paths, part)
		}
	}
	return nil
}

func parseMark(text string) (spelling.Mark, error) {
	switch strings.ToLower(text) {
	case "":
		return 0, nil
	case ".", "point", "dot":
		return spelling.Point, nil
	case ",", "comma":
		return spelling.Comma, nil
	}
	return 0, fmt.Errorf("%q is neither point nor comma", text)
}

func parseDelimiter(text string) (rune, error) {
	named := map[string]rune{"": 0, "tab": '\t', `\t`: '\t', "comma": ',', "semicolon": ';', "pipe": '|', "space": ' '}
	if delimiter, ok := named[strings.ToLower(text)]; ok {
		return delimiter, nil
	}
	delimiter, size := utf8.DecodeRuneInString(text)
	if size < len(text) || strings.ContainsRune("\"\r\n\ufffd", delimiter) {
		return 0, fmt.Errorf("%q is not one character such as ';', nor the word tab", text)
	}
	return delimiter, nil
}

// Source is a set of files that have been surveyed.
type Source struct {
	settings Settings
	files    []*file
	// scopes has the series in the order of their names, once they are bound.
	scopes []*scope
	// ids has a hash of each row's id.
	ids *piles
}

// file is one table with all that has been decided about it.
type file struct {
	name string
	// index is its place among the files, and rowsBefore counts the rows of those before it.
	index      int
	rowsBefore int64
	table      *tabular.Table
	settings   Settings
	layout
	findings
	// targets holds the series that the file's rows go to.
	targets map[string]*target
	// ignoreSignCode means that --sign-code overrides the file's column.
	ignoreSignCode bool
	// latest is the last second that the server would take.
	latest int64
	// zonesRead remembers the cells of the zone column.
	zonesRead map[string]spelling.Zone
	// fieldNames are those that its events may have.
	fieldNames []string
}

// Open surveys the files. The path "-" stands for stdin.
func Open(ctx context.Context, paths []string, stdin io.Reader, settings Settings) (*Source, error) {
	s := &Source{settings: settings, ids: newPiles(hashPiles)}
	for index, path := range paths {
		f := &file{name: path, index: index, rowsBefore: s.Rows(), settings: settings, latest: time.Now().Add(event.MaxAhead).Unix()}
		if path == "-" {
			f.name = "standard input"
		}
		var err error
		if f.table, err = tabular.Open(ctx, path, stdin, settings.table); err == nil {
			s.files = append(s.files, f)
			if err = f.findLayout(); err == nil {
				err = f.survey(ctx, s.ids)
			}
		}
		if err != nil {
			return nil, errors.Join(f.fault(err), s.Close())
		}
	}
	return s, nil
}

func (f *file) fault(err error) error { return fmt.Errorf("%s: %w", f.name, err) }

// Close releases the files.
func (s *Source) Close() error {
	s.ids.discard()
	var err error
	for _, f := range s.files {
		err = errors.Join(err, f.table.Close())
	}
	return err
}

// Rows returns the number of rows in all files.
func (s *Source) Rows() (n int64) {
	for _, f := range s.files {
		n += f.rows
	}
	return n
}

// signCodes lists the series that the files go to.
func (s *Source) signCodes() []string {
	all := map[string]*target{}
	for _, f := range s.files {
		maps.Copy(all, f.targets)
	}
	return slices.Sorted(maps.Keys(all))
}

// requireSeries fails where nothing says which series a file's rows go to. A
// file's name would be a poor guess: "orders (1).csv" is no new series.
func (s *Source) requireSeries() error {
	for _, f := range s.files {
		if f.signCode == none && s.settings.signCode == "" {
			return f.fault(ErrNoSeries)
		}
	}
	return nil
}

// ErrNoSeries means that neither a flag nor a column names the series.
var ErrNoSeries = errors.New("has no signCode column; name the series with --sign-code, or its column with --map signCode=COLUMN")
