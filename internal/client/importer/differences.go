package importer

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollupd/rollupd/internal/client/spelling"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/sdk/wire"
)

// scope is one series, with what tells its events apart.
type scope struct {
	signCode string
	// index is its place in Source.scopes.
	index int
	// series is zero where its definition is not known.
	series wire.Series
	// decisive are the fields that the totals depend on, and verbatim those
	// among them whose text matters.
	decisive, verbatim []string
	// span covers the times of its rows so far.
	span
}

func newScope(signCode string, index int, series wire.Series) *scope {
	sc := &scope{signCode: signCode, index: index, series: series, verbatim: slices.Clone(series.GroupBy)}
	if series.LogicType == "unique" {
		sc.verbatim = append(sc.verbatim, cmp.Or(series.UniqueField, roleValue))
	}
	sc.decisive = slices.Concat([]string{roleValue}, sc.verbatim, identifier.FindAllString(series.TransferFunction, -1))
	slices.Sort(sc.decisive)
	sc.decisive = slices.DeleteFunc(slices.Compact(sc.decisive), func(name string) bool { return name == roleTime })
	return sc
}

// shift is what the series adds to a time to find its bucket.
func (sc *scope) shift() (time.Duration, error) {
	return time.ParseDuration(cmp.Or(sc.series.TimeShift, "0"))
}

// span is the first and last of some times.
type span struct {
	events      int64
	first, last event.Time
}

func (s *span) extend(t event.Time) {
	if s.events == 0 || t.Compare(s.first) < 0 {
		s.first = t
	}
	if s.events == 0 || t.Compare(s.last) > 0 {
		s.last = t
	}
	s.events++
}

// differences says how a row differs from another copy of its id, or is empty.
// here says where the row is.
//
// A file without a column does not say that the field is empty. Nor does an
// event on the server that lacks a field, unless the totals depend on it.
func (row *copyOf) differences(other *copyOf, here string) string {
	var found []string
	note := func(name string, a, b any) {
		found = append(found, fmt.Sprintf("%s is %v %s, %v %s", name, a, here, b, row.whereIs(other)))
	}
	if row.Time != other.Time {
		note(roleTime, timeText(&row.Event), timeText(&other.Event))
	}
	sc, names := row.scope, []string{roleValue}
	if !bytes.Equal(row.Fields, other.Fields) {
		names = slices.Concat(sc.decisive, row.file.fieldNames)
		slices.Sort(names)
	}
	for _, name := range slices.Compact(names) {
		decisive := slices.Contains(sc.decisive, name)
		a, inRow := row.Field(name)
		b, inOther := other.Field(name)
		switch {
		case a.Kind == b.Kind && bytes.Equal(a.Text, b.Text):
		case !inRow && name != roleValue && !slices.Contains(row.file.fieldNames, name):
		case !inOther && !decisive && (other.file == nil || !slices.Contains(other.file.fieldNames, name)):
		case sc.key(name, a) != sc.key(name, b) && (decisive || !spelledApart(string(a.Text), string(b.Text))):
			note(name, sc.key(name, a), sc.key(name, b))
		}
	}
	if row.file.logic != none && !bytes.Equal(row.Logic, other.Logic) {
		note(roleLogic, quote(string(row.Logic)), quote(string(other.Logic)))
	}
	if row.file.transfer != none && !bytes.Equal(row.Transfer, other.Transfer) {
		note(roleTransfer, quote(string(row.Transfer)), quote(string(other.Transfer)))
	}
	if row.Revision > 0 && row.Revision != other.Revision {
		note(roleRevision, row.Revision, other.Revision)
	}
	return strings.Join(found, "; ")
}

func (row *copyOf) whereIs(other *copyOf) string {
	switch {
	case other.Kind == event.Voided:
		return "in the copy that was voided"
	case other.file == nil:
		return "on the server"
	case other.file == row.file:
		return fmt.Sprintf("on line %d", other.line)
	}
	return fmt.Sprintf("on line %d of %s", other.line, other.file.name)
}

func timeText(e *event.Event) string { return e.Time.UTC().Format(time.RFC3339Nano) }

// key returns a field as the series tells it from others: 1.50 is 1.5, unless
// it is a group or what a unique series counts.
func (sc *scope) key(name string, value event.Value) string {
	if value.Kind == event.NullField {
		return "none"
	}
	if number, err := value.Number(); err == nil && !slices.Contains(sc.verbatim, name) {
		return strconv.Quote(number.String())
	}
	return strconv.Quote(string(value.AppendKey(nil)))
}

// spelledApart reports whether two texts differ only as saving a file in
// another format makes them: in the spelling of a time, or of true or false.
func spelledApart(a, b string) bool {
	if _, err := strconv.ParseBool(a); err == nil || a == "" {
		return strings.EqualFold(a, b)
	}
	return slices.ContainsFunc(spelling.TimeFormat{}.InEachOrder(), func(format spelling.TimeFormat) bool {
		x, errA := format.Parse(a)
		y, errB := format.Parse(b)
		return errA == nil && errB == nil && x.Time == y.Time && x.Abbreviation == y.Abbreviation &&
			spelling.LooksLikeTime(a) && spelling.LooksLikeTime(b)
	})
}
