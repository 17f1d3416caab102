package importer

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/sdk/client"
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
	// File and Line are the row's, if the files have it.
	File   string `json:"file,omitempty"`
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
	known, err := lookUp(ctx, server, s.signCodes())
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(s.bind(known), s.assumeUTC()); err != nil {
		return nil, err
	}
	c := &Comparison{Readings: s.readings()}
	expected := s.Rows()
	windows := make([]window, len(s.scopes))
	for i, sc := range s.scopes {
		if windows[i], err = newWindow(sc, from, to); err != nil {
			return nil, err
		}
		expected += sc.series.Counted
	}

	all := s.newCopies(expected)
	defer all.discard()
	for _, sc := range s.scopes {
		if _, exists := known[sc.signCode]; exists {
			if err := all.download(ctx, server, sc, client.EventQuery{From: from, To: to}); err != nil {
				return nil, err
			}
		}
	}
	if err := eachRecord(ctx, s.files, &c.Tally, all.addRow); err != nil {
		return nil, err
	}
	c.sort()
	return c, gather(ctx, all, func(p *pairing, one *copyOf) error {
		p.add(one, &windows[one.scope.index])
		return nil
	}, func(p *pairing) error { return c.count(p, report) })
}

// window is the time that is compared of one series.
type window struct {
	// from and to are nil where it is open.
	from, to *event.Time
	shift    time.Duration
}

func newWindow(sc *scope, from, to string) (w window, err error) {
	zone, err := calendar.Load(cmp.Or(sc.series.Timezone, "UTC"))
	if err != nil {
		return w, err
	}
	if w.shift, err = sc.shift(); err != nil {
		return w, err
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
	w.from, w.to = bound("from", from), bound("to", to)
	return w, err
}

func (w *window) covers(t event.Time) bool {
	t = event.TimeOf(t.UTC().Add(w.shift))
	return (w.from == nil || t.Compare(*w.from) >= 0) && (w.to == nil || t.Compare(*w.to) < 0)
}

// pairing holds all rows of an id's highest revision against the server's copies.
type pairing struct {
	held     []*copyOf
	revision uint64
	// row is the first that differs, or else the first to be compared.
	row *copyOf
	// differing counts the rows that differ, and detail says how row does.
	differing int
	detail    string
}

func (p *pairing) add(one *copyOf, w *window) {
	if one.file == nil {
		p.held = append(p.held, one)
		return
	}
	if one.Revision > p.revision {
		*p = pairing{held: p.held, revision: one.Revision}
	}
	if one.Revision < p.revision || p.held == nil && !w.covers(one.Time) {
		return
	}
	p.row = cmp.Or(p.row, one)
	for _, held := range p.held {
		if detail := one.differences(held, "in the file"); detail != "" {
			if p.differing == 0 {
				p.row, p.detail = one, detail
			}
			p.differing++
			return
		}
	}
}

func (c *Comparison) count(p *pairing, report func(Mismatch) error) error {
	e, m := p.row, Mismatch{Detail: p.detail}
	switch {
	case p.held == nil && p.row == nil:
		return nil
	case p.held == nil:
		c.MissingFromServer++
		m.Kind = MissingFromServer
	case p.row == nil:
		c.MissingFromFile++
		e, m.Kind = p.held[0], MissingFromFile
	case p.differing == 0:
		c.Same++
		return nil
	default:
		c.Different++
		m.Kind = Different
	}
	m.SignCode, m.MessageID = e.scope.signCode, string(e.ID)
	if e.file != nil {
		m.File, m.Line = e.file.name, e.line
	}
	value, _ := e.Field(roleValue)
	m.Detail = cmp.Or(m.Detail, fmt.Sprintf("value %s at %s", e.scope.key(roleValue, value), timeText(&e.Event)))
	if p.differing > 1 {
		m.Detail += fmt.Sprintf("; %d rows with this id differ", p.differing)
	}
	return report(m)
}
