package spelling

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"

	"github.com/rollupd/rollupd/internal/core/event"
)

// pattern is a strftime pattern of the user's.
type pattern struct {
	// layout is text as time.Parse takes it.
	text, layout string
	// start is the part of text before an interval's end, or empty.
	start string
	// startHasZone means that start has an offset or abbreviation of its own.
	startHasZone bool
}

var directive = regexp.MustCompile(`%[-:EO]?.`)

// fieldsSet has a letter for each field that a directive sets.
var fieldsSet = map[byte]string{
	'Y': "y", 'y': "y", 'm': "m", 'b': "m", 'B': "m", 'h': "m", 'd': "d", 'e': "d", 'j': "md", 'F': "ymd", 'D': "ymd", 'x': "ymd", 'v': "ymd",
	'H': "H", 'I': "H", 'M': "M", 'S': "S", 'p': "p", 'P': "p", 'R': "HM", 'T': "HMS", 'X': "HMS", 'r': "HMSp", 'c': "ymdHMS", '+': "ymdHMS",
}

// newPattern takes a field that comes a second time for the end of an interval.
func newPattern(text string) (p pattern, err error) {
	p.text = text
	if p.layout, err = strftime.Layout(text); err != nil {
		return p, err
	}
	seen, seenUpTo := "", 0
	for _, at := range directive.FindAllStringIndex(text, -1) {
		verb := text[at[1]-1]
		fields := fieldsSet[verb]
		if p.start == "" && strings.ContainsAny(seen, fields) {
			p.start = text[:seenUpTo]
		}
		switch {
		case p.start != "" && strings.Trim(fields, seen) != "":
			return p, fmt.Errorf("the pattern names a start and an end, and the start %s lacks what %s gives", p.start, text[at[0]:at[1]])
		case p.start == "":
			seen, seenUpTo = seen+fields, at[1]
			p.startHasZone = p.startHasZone || verb == 'z' || verb == 'Z'
		}
	}
	if !strings.Contains(seen, "y") {
		return p, errors.New("the pattern has no year")
	}
	return p, nil
}

func (p pattern) parse(cell string) (Stamp, error) {
	t, err := strftime.Parse(p.text, cell)
	if err == nil && p.start != "" {
		t, err = p.parseStart(cell, t)
	}
	if err != nil {
		return Stamp{}, fmt.Errorf("does not match --time-format %s", p.text)
	}
	s := Stamp{Time: event.TimeOf(t), Local: !strings.Contains(p.layout, "07"), DateOnly: !strings.ContainsAny(p.layout, "35")}
	if name, offset := t.Zone(); s.Local && strings.Contains(p.layout, "MST") {
		// time.Parse looks an abbreviation up in the host's zone, which must not matter.
		s.Local = name != "UTC" && !strings.HasPrefix(name, "GMT")
		if s.Local {
			s.Abbreviation, s.Time.Sec = name, s.Time.Sec+int64(offset)
		}
	}
	return s, nil
}

// parseStart reads a cell only as far as its start goes, since
// time.Parse lets the fields of the end overwrite it.
func (p pattern) parseStart(cell string, end time.Time) (t time.Time, err error) {
	t, err = strftime.Parse(p.start, cell)
	if extra, ok := errors.AsType[*time.ParseError](err); ok && extra.LayoutElem == "" {
		t, err = strftime.Parse(p.start, strings.TrimSuffix(cell, extra.ValueElem))
	}
	if !p.startHasZone {
		t = time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), time.FixedZone(end.Zone()))
	}
	return t, err
}
