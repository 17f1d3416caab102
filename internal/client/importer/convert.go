package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollupd/rollupd/internal/client/spelling"
	"github.com/rollupd/rollupd/internal/client/tabular"
	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
)

// origin is where a row is.
type origin struct {
	file *file
	line int
	// row numbers the rows of all files. A line of JSON may hold many.
	row int64
}

// record is a row as an event. It is valid until the next.
type record struct {
	origin
	target *target
	event.Event
	// onSeriesClock means that its time had no offset, and was read with this one in
	// the series' zone.
	onSeriesClock bool
	offset        int64
}

// asSent returns the event to send. A time on the series' clock goes with no offset,
// so that it follows a later change of the series' zone.
func (r *record) asSent() event.Event {
	e := r.Event
	if r.onSeriesClock {
		e.Local, e.Time.Sec = true, e.Time.Sec+r.offset
	}
	return e
}

// skip is the reason why a row is no event, and no mistake either.
type skip string

func (s skip) Error() string { return string(s) }

// errElsewhere marks a row that belongs to another series or another pass.
var errElsewhere = errors.New("not wanted in this pass")

// eachRecord yields the files' events in order, and tallies the other rows. It
// leaves out those that the tally has rejected already.
func eachRecord(ctx context.Context, files []*file, tally *Tally, yield func(*record) error) error {
	for _, f := range files {
		if err := f.each(ctx, tally, yield); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) each(ctx context.Context, tally *Tally, yield func(*record) error) error {
	c := &converter{file: f, fields: f.planFields(), clocks: clocks{file: f}, valueMark: f.marks[f.value]}
	f.fieldNames = c.fields.names()
	passes := 1
	if f.id == nil {
		c.contents = newContentIDs(f.rows)
		passes = c.contents.passes
	}
	for pass := range passes {
		c.clocks.rewind()
		if c.contents != nil {
			c.contents.start(pass)
		}
		c.rowsSeen = 0
		err := f.table.Each(ctx, func(row *tabular.Row) error {
			c.rowsSeen++
			c.record.origin = origin{f, row.Line, f.rowsBefore + c.rowsSeen}
			err := c.convert(ctx, row)
			switch {
			case err == nil && tally.rejects(c.record.row):
				tally.Read++
			case err == nil:
				tally.Read++
				return yield(&c.record)
			case c.clocks.failed != nil:
				return f.fault(c.clocks.failed)
			case pass == 0 && !errors.Is(err, errElsewhere):
				tally.Read++
				tally.note(c.record.origin, err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// converter makes events of one file's rows, reusing its buffers.
type converter struct {
	*file
	record   record
	fields   fieldPlan
	clocks   clocks
	contents *contentIDs
	rowsSeen int64
	// valueMark is 0 where values are spelled as the API takes them.
	valueMark spelling.Mark

	idBuffer, number, object []byte
}

func (c *converter) convert(ctx context.Context, row *tabular.Row) (err error) {
	target, stamp, err := c.place(row)
	if err != nil {
		if reason := c.whyNotData(row); reason != "" && !errors.Is(err, errElsewhere) {
			return reason
		}
		return err
	}
	r := &c.record
	r.target, r.Event, r.onSeriesClock = target, event.Event{Time: stamp.Time}, false
	if stamp.Local {
		if r.Time.Sec, err = c.clocks.resolve(ctx, target, stamp); err != nil {
			return c.badTime(row, err)
		}
		r.onSeriesClock, r.offset = c.clocks.serverReadsAlike(target, stamp), stamp.Time.Sec-r.Time.Sec
	}
	if r.Time.Sec > c.latest {
		return c.badTime(row, fmt.Errorf("is read as %s, which is more than 24 hours ahead", r.Time.UTC().Format("2006-01-02 15:04 MST")))
	}
	if logic, transfer := row.Cell(c.logic), row.Cell(c.transfer); logic != "" || transfer != "" {
		r.Logic, r.Transfer = []byte(logic), []byte(transfer)
	}
	if err := c.readValue(row); err != nil {
		return err
	}
	if err := c.readRevision(row.Cell(c.revision)); err != nil {
		return err
	}
	if c.object, err = c.fields.appendObject(c.object[:0], row, &r.Event); err != nil {
		return err
	}
	r.Fields = c.object
	if len(r.Fields) > event.MaxBytes {
		return fmt.Errorf("has %d bytes of fields; the limit for an event is %d", len(r.Fields), event.MaxBytes)
	}
	return c.readID(row)
}

// place finds a row's series and time.
func (f *file) place(row *tabular.Row) (*target, spelling.Stamp, error) {
	if row.Problem != nil {
		return nil, spelling.Stamp{}, row.Problem
	}
	signCode := row.Cell(f.signCode)
	if f.signCode == none || f.ignoreSignCode {
		signCode = f.settings.signCode
	}
	stamp, err := f.stampOf(row, f.timeFormat)
	if err != nil {
		return nil, stamp, f.badTime(row, err)
	}
	target := f.targets[signCode]
	if target == nil {
		err = cmp.Or(event.CheckSignCode([]byte(signCode)), errElsewhere)
	}
	return target, stamp, err
}

func joined(row *tabular.Row, columns []int, separator string) string {
	text := row.Cell(columns[0])
	for _, column := range columns[1:] {
		text += separator + row.Cell(column)
	}
	return text
}

func (f *file) stampOf(row *tabular.Row, format spelling.TimeFormat) (spelling.Stamp, error) {
	date := strings.TrimSpace(joined(row, f.date, "-"))
	if date == "" {
		return spelling.Stamp{}, errors.New("is empty")
	}
	stamp, err := format.Parse(date)
	if err == nil && len(f.clock) > 0 {
		stamp, err = stamp.AddClock(f.clockOf(row))
	}
	if err == nil && stamp.Local && f.zone != none {
		return f.inZone(row, stamp)
	}
	return stamp, err
}

func (f *file) clockOf(row *tabular.Row) string {
	clock := row.Cell(f.clock[0])
	if f.compactClock && spelling.IsDigits(clock) {
		clock = padded(clock, max(4, len(clock)+len(clock)%2))
	}
	for _, column := range f.clock[1:] {
		clock += ":" + padded(row.Cell(column), 2)
	}
	return clock
}

func padded(digits string, size int) string {
	if digits == "" {
		return ""
	}
	return strings.Repeat("0", max(0, size-len(digits))) + digits
}

func (f *file) badTime(row *tabular.Row, err error) error {
	return fmt.Errorf("timestamp: %s %w", quote(joined(row, slices.Concat(f.date, f.clock), " ")), err)
}

var totalWord = regexp.MustCompile(`(?i)^(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt\w*|average|mean|合计|总计|合計|итого)($|[\s:])`)

// whyNotData tells the furniture of a table from a bad row. It is asked only
// about rows that have no usable time.
func (c *converter) whyNotData(row *tabular.Row) skip {
	if c.table.Typed || row.Filled() == 0 {
		return ""
	}
	first, date := row.Cells[slices.IndexFunc(row.Cells, func(cell string) bool { return cell != "" })], row.Cell(c.date[0])
	switch {
	case slices.ContainsFunc(row.Cells, spelling.LooksLikeTime) && hasDigit(date):
		return ""
	case errors.Is(row.Problem, tabular.ErrNoResult) && !slices.ContainsFunc(row.Cells, totalWord.MatchString):
		return ""
	case strings.HasPrefix(first, "```") || strings.HasPrefix(first, "# ") || row.Filled() == 1 && (first[0] == '#' || strings.Contains(first, " ")) && !hasDigit(first[:1]):
		return "is a note"
	case hasDigit(date):
		return ""
	case slices.ContainsFunc(row.Cells, totalWord.MatchString):
		return "is a row of totals"
	case date != "" && simplify(date) == simplify(c.table.Columns[c.date[0]].Name):
		return "repeats the header"
	case c.rowsSeen == 1 && !slices.ContainsFunc(row.Cells, spelling.LooksLikeNumber):
		return "is a row of units"
	}
	return ""
}

func (c *converter) readValue(row *tabular.Row) error {
	r := &c.record
	need, cell, kind := r.target.need, row.Cell(c.value), row.Kind(c.value)
	if len(r.Logic)+len(r.Transfer) > 0 {
		s := &r.target.series
		need = needOf(cmp.Or(string(r.Logic), s.LogicType), cmp.Or(string(r.Transfer), s.TransferFunction), s.UniqueField)
	}
	asText := func() error {
		r.ValueKind, r.Text = event.Text, []byte(cell)
		return nil
	}
	switch {
	case kind == tabular.String && c.eventForm && need.text, need.verbatim && cell != "" && kind != tabular.Number:
		return asText()
	case spelling.IsBlank(cell) && (need.optional || c.eventForm && need.text):
		return nil
	case spelling.IsBlank(cell) && c.eventForm && slices.ContainsFunc(c.fields.kept, func(f field) bool { return f.resembles == roleValue && row.Cell(f.column) != "" }):
		return errors.New("value: is given only in another letter case; name that member with --map value=NAME")
	case spelling.IsBlank(cell):
		return skip("has no value")
	}
	number, err := c.parseNumber(cell, kind)
	if err != nil && need.text {
		return asText()
	}
	if err != nil {
		return fmt.Errorf("value: %w", err)
	}
	r.ValueKind, r.Value = event.Number, number
	return nil
}

func (c *converter) parseNumber(cell string, kind tabular.Kind) (decimal.Decimal, error) {
	mark := cmp.Or(c.valueMark, c.settings.mark)
	if mark == spelling.Point && c.unit.Unit == "" && isPlain(cell) {
		mark = 0
	}
	if kind == tabular.Number || mark == 0 {
		c.number = append(c.number[:0], cell...)
		return decimal.Parse(c.number)
	}
	n, ok := spelling.SplitNumber(cell)
	if ok && c.isStoredNumber(cell) {
		if mark == spelling.Comma && n.Doubtful() != 0 {
			return decimal.Decimal{}, fmt.Errorf("%s may have decimals or thousands, in a column that mixes numbers and text; store all of it as numbers", quote(cell))
		}
		mark = spelling.Point
	}
	switch {
	case !ok || !n.Fits(mark) && !spelling.LooksLikeNumber(cell):
		return decimal.Decimal{}, fmt.Errorf("%s is not a number", quote(cell))
	case !n.Fits(mark):
		return decimal.Decimal{}, fmt.Errorf("%s is not a number with a decimal %s, as the column has", quote(cell), mark)
	case n.Unit != c.unit.Unit && (n.Unit != "" || !n.IsZero() && !c.unit.HasCurrencySign()):
		return decimal.Decimal{}, fmt.Errorf("%s has the unit %q, where the column has %q", quote(cell), n.Unit, c.unit.Unit)
	}
	c.number = n.Append(c.number[:0], mark)
	return decimal.Parse(c.number)
}

// readRevision takes a whole number, or a time as Unix milliseconds.
func (c *converter) readRevision(cell string) error {
	if spelling.IsBlank(cell) {
		return nil
	}
	revision, err := strconv.ParseUint(strings.TrimSuffix(cell, ".0"), 10, 63)
	if err == nil {
		c.record.Revision = revision
		return nil
	}
	stamp, err := c.revisionFormat.Parse(cell)
	if zone := c.record.target.zone; stamp.Local && zone != nil {
		stamp.Time.Sec = zone.Reach(stamp.Time.Sec)
	}
	if err != nil || stamp.Time.Sec < 0 {
		return fmt.Errorf("revision: %s is neither a whole number nor a time from 1970 on; if the column is no revision, add --map revision=", quote(cell))
	}
	c.record.Revision = uint64(stamp.Time.Millis())
	return nil
}

var (
	roundedID = regexp.MustCompile(`^\d[.,]\d+E\+\d+$`)
	escapeID  = strings.NewReplacer(`\`, `\\`, "|", `\|`)
)

func (c *converter) readID(row *tabular.Row) error {
	id := c.idBuffer[:0]
	if c.id == nil {
		var wanted bool
		id, wanted = c.contents.appendID(id, &c.record, c.fields.appendContent, row)
		if !wanted {
			return errElsewhere
		}
	}
	for i, column := range c.id {
		cell := row.Cell(column)
		switch {
		case row.Kind(column) == tabular.Literal:
			return fmt.Errorf("messageId: %s is not text or a whole number", quote(cell))
		case !c.table.Typed && len(cell) > 4 && (cell[1] == '.' || cell[1] == ',') && roundedID.MatchString(cell):
			return fmt.Errorf("messageId: %s was rounded by a spreadsheet; save the column as text", quote(cell))
		case len(c.id) > 1:
			cell = escapeID.Replace(cell)
		}
		if i > 0 {
			id = append(id, '|')
		}
		id = append(id, cell...)
	}
	c.idBuffer, c.record.ID = id, id
	return event.CheckID(id)
}
