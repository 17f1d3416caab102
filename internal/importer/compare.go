package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollupd/rollupd/internal/calendar"
	"github.com/rollupd/rollupd/internal/event"
	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
)

// The kinds of mismatch.
const (
	MissingFromServer = "missing from server"
	MissingFromFile   = "missing from file"
	Different         = "different"
)

// Mismatch is an id on which the files and the server disagree.
type Mismatch struct {
	SignCode  string `json:"signCode"`
	MessageID string `json:"messageId"`
	Kind      string `json:"kind"`
	// Line is the row's, or 0 if the files do not have it.
	Line   int    `json:"line,omitempty"`
	Detail string `json:"detail"`
}

// Comparison counts the ids in range.
type Comparison struct {
	Readings []Reading `json:"files"`
	Tally
	Same              int64 `json:"same"`
	MissingFromServer int64 `json:"missingFromServer"`
	MissingFromFile   int64 `json:"missingFromFile"`
	Different         int64 `json:"different"`
}

// Found returns the number of mismatches.
func (c *Comparison) Found() int64 { return c.MissingFromServer + c.MissingFromFile + c.Different }

// Compare holds the files against the events that the server counts in
// [from, to), and reports each mismatch. It changes nothing.
func (s *Source) Compare(ctx context.Context, server *client.Client, from, to string, report func(Mismatch) error) (*Comparison, error) {
	if err := cmp.Or(s.requireSeries(), s.applySignCode(true)); err != nil {
		return nil, err
	}
	signCodes := s.signCodes()
	known, err := lookUp(ctx, server, signCodes)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(s.bind(known), s.assumeUTC()); err != nil {
		return nil, err
	}
	c := &comparer{Comparison: &Comparison{Readings: s.readings()}, report: report}
	size := s.Rows()
	for _, signCode := range signCodes {
		scope, err := newScope(signCode, known[signCode], from, to)
		if err != nil {
			return nil, err
		}
		c.scopes, size = append(c.scopes, scope), size+known[signCode].Counted
	}

	piles, err := newPiles(size)
	if err != nil {
		return nil, err
	}
	defer piles.discard()
	err = s.each(ctx, &c.Tally, func(r *record) error {
		series, _ := slices.BinarySearch(signCodes, r.target.signCode)
		return piles.add(series, r.line, &r.Event)
	})
	for series, signCode := range signCodes {
		if _, exists := known[signCode]; exists && err == nil {
			err = download(ctx, server, signCode, client.EventQuery{From: from, To: to}, func(e *event.Event) error { return piles.add(series, 0, e) })
		}
	}
	if err != nil {
		return nil, err
	}
	c.sort()
	return c.Comparison, piles.each(ctx, c.compare)
}

// download reads a series' export.
func download(ctx context.Context, server *client.Client, signCode string, q client.EventQuery, yield func(*event.Event) error) error {
	body, err := server.ExportEvents(ctx, signCode, q, "ndjson")
	if err != nil {
		return err
	}
	defer body.Close()
	// What the server has counted is not held to this machine's clock.
	farAhead := time.Now().AddDate(100, 0, 0).UnixMilli()
	lines := bufio.NewReaderSize(body, 1<<20)
	for {
		buffered, readErr := lines.Peek(lines.Size())
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return fmt.Errorf("the export of %s broke off: %w", signCode, readErr)
		}
		if len(buffered) == 0 {
			return nil
		}
		whole := buffered[:bytes.LastIndexByte(buffered, '\n')+1]
		parseErr := event.ParseBody(whole, nil, farAhead, func(_ int, _ []byte, e *event.Event, bad error) {
			if err = cmp.Or(err, bad); err == nil {
				err = yield(e)
			}
		})
		if len(whole) == 0 {
			parseErr = io.ErrUnexpectedEOF
		}
		if err = cmp.Or(err, parseErr); err != nil {
			return fmt.Errorf("read the export of %s: %w", signCode, err)
		}
		_, _ = lines.Discard(len(whole)) // They are in the buffer.
	}
}

// scope is what is compared of one series.
type scope struct {
	signCode string
	// from and to are nil where the range is open.
	from, to *event.Time
	shift    time.Duration
	// fields are those that the totals depend on, and verbatim those among them
	// whose text matters.
	fields, verbatim []string
}

func newScope(signCode string, series wire.Series, from, to string) (scope, error) {
	sc := scope{signCode: signCode, verbatim: slices.Clone(series.GroupBy)}
	if series.LogicType == "unique" {
		sc.verbatim = append(sc.verbatim, cmp.Or(series.UniqueField, roleValue))
	}
	sc.fields = slices.Concat([]string{roleValue}, sc.verbatim, identifier.FindAllString(series.TransferFunction, -1))
	slices.Sort(sc.fields)
	sc.fields = slices.DeleteFunc(slices.Compact(sc.fields), func(name string) bool { return name == roleTime })
	zone, err := calendar.Load(cmp.Or(series.Timezone, "UTC"))
	if err != nil {
		return sc, err
	}
	if sc.shift, err = time.ParseDuration(cmp.Or(series.TimeShift, "0")); err != nil {
		return sc, err
	}
	bound := func(flag, text string) *event.Time {
		if text == "" {
			return nil
		}
		t, bad := event.ParseBound(text, zone)
		if bad != nil {
			err = fmt.Errorf("--%s: %w", flag, bad)
		}
		return &t
	}
	sc.from, sc.to = bound("from", from), bound("to", to)
	return sc, err
}

func (sc *scope) covers(t event.Time) bool {
	t = event.TimeOf(t.UTC().Add(sc.shift))
	return (sc.from == nil || t.Compare(*sc.from) >= 0) && (sc.to == nil || t.Compare(*sc.to) < 0)
}

func (sc *scope) differences(inFile, onServer *event.Event) (found []string) {
	note := func(name string, a, b any) {
		found = append(found, fmt.Sprintf("%s is %v in the file, %v on the server", name, a, b))
	}
	if inFile.Time != onServer.Time {
		note(roleTime, timeText(inFile), timeText(onServer))
	}
	for _, name := range sc.fields {
		if a, b := sc.key(inFile, name), sc.key(onServer, name); a != b {
			// A file without a column does not say that the field is empty.
			if _, has := inFile.Field(name); has || name == roleValue {
				note(name, a, b)
			}
		}
	}
	if len(inFile.Logic) > 0 && !bytes.Equal(inFile.Logic, onServer.Logic) {
		note(roleLogic, quote(string(inFile.Logic)), quote(string(onServer.Logic)))
	}
	if inFile.Revision > 0 && inFile.Revision != onServer.Revision {
		note(roleRevision, inFile.Revision, onServer.Revision)
	}
	return found
}

func timeText(e *event.Event) string { return e.Time.UTC().Format(time.RFC3339Nano) }

// key returns a field as the series tells it from others: 1.50 is 1.5, unless
// it is what a unique series counts.
func (sc *scope) key(e *event.Event, name string) string {
	value, _ := e.Field(name)
	if value.Kind == event.NullField {
		return "none"
	}
	if number, err := value.Number(); err == nil && !slices.Contains(sc.verbatim, name) {
		return strconv.Quote(number.String())
	}
	return strconv.Quote(string(value.AppendKey(nil)))
}

type comparer struct {
	*Comparison
	scopes []scope
	report func(Mismatch) error
}

// compare takes all copies of one id: the files' in order, then the server's.
func (c *comparer) compare(copies []copyOf) error {
	var inFile, onServer *copyOf
	for i := range copies {
		if one := &copies[i]; one.line == 0 {
			onServer = one
		} else if inFile == nil || one.Revision > inFile.Revision {
			inFile = one
		}
	}
	sc, e := &c.scopes[copies[0].series], cmp.Or(inFile, onServer)
	m := Mismatch{Line: e.line}
	switch {
	case onServer == nil && !sc.covers(e.Time):
		return nil
	case onServer == nil:
		c.MissingFromServer++
		m.Kind = MissingFromServer
	case inFile == nil:
		c.MissingFromFile++
		m.Kind = MissingFromFile
	default:
		if m.Detail = strings.Join(sc.differences(&inFile.Event, &onServer.Event), "; "); m.Detail == "" {
			c.Same++
			return nil
		}
		c.Different++
		m.Kind = Different
	}
	m.SignCode, m.MessageID = sc.signCode, string(e.ID)
	m.Detail = cmp.Or(m.Detail, fmt.Sprintf("value %s at %s", sc.key(&e.Event, roleValue), timeText(&e.Event)))
	return c.report(m)
}
