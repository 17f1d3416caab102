package event

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollupd/rollupd/internal/base/fault"
)

// MaxBad is the most bad events that one body may hold. Past it the body is
// refused whole, since naming each would cost far more than reading good ones.
const MaxBad = 100_000

const whitespace = " \t\r\n"

// lenient leaves repeated names and bad UTF-8 to each event's own checks, so
// that they spoil one event and not the body.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

var byteOrderMark = []byte("\ufeff")

var errNotAnObject = fault.Field("event", "is not a JSON object")

// ParseBody reads the events of a request: a JSON object, an array, objects one
// after another as in NDJSON, or CloudEvents in any of their three modes. The
// shape is told from the body, so any Content-Type will do.
//
// each is called for every event in order, with bad set if the event breaks a
// rule; e.ID and signCode are then set if they are known. Both are valid only
// during the call. An error means that the body as a whole cannot be read, and
// that the events seen so far must not be kept.
func ParseBody(body []byte, header map[string][]string, nowMs int64, each func(index int, signCode []byte, e *Event, bad error)) error {
	p := parsers.Get().(*parser)
	defer p.release()
	p.each, p.nowMs, p.index, p.bad = each, nowMs, 0, 0

	body = bytes.TrimPrefix(body, byteOrderMark)
	if bytes.IndexByte(body[:min(len(body), 4)], 0) >= 0 {
		return fault.New(fault.Invalid, "the body is UTF-16 or binary; send JSON as UTF-8")
	}
	p.cloud = strings.HasPrefix(strings.ToLower(first(header["Content-Type"])), "application/cloudevents")
	if !p.cloud && first(header["Ce-Specversion"]) != "" {
		return p.readBinaryCloudEvent(header, body)
	}

	p.escapes = hasEscapes(body)
	var err error
	switch content := bytes.TrimLeft(body, whitespace); {
	case len(content) == 0:
		return fault.New(fault.Invalid, "the body is empty; send an event as a JSON object, or several as an array or NDJSON")
	case content[0] == '[':
		err = p.readArrays(body)
	default:
		err = p.readSequence(body)
	}
	if p.bad > MaxBad {
		return fault.New(fault.Invalid, "more than %d events are bad, so none was kept; the first: %w", MaxBad, p.firstBad)
	}
	if err != nil {
		return unreadable(body, err)
	}
	return nil
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}

// parser is the reusable state of one ParseBody call.
type parser struct {
	source  bytes.Buffer
	decoder jsontext.Decoder
	members []member
	draft   draft
	event   Event
	// cloud means that the Content-Type announced CloudEvents.
	cloud      bool
	cloudState cloudState
	// escapes means that the body has a backslash somewhere.
	escapes bool

	each       func(int, []byte, *Event, error)
	nowMs      int64
	index, bad int
	firstBad   error
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

func (p *parser) release() {
	p.each = nil
	// The buffers point into the body, which a large request should not pin.
	if p.decoder.InputOffset() <= MaxBytes && p.bad == 0 {
		parsers.Put(p)
	}
}

// open points a decoder at text. Through a bytes.Buffer it reads in place, so
// the values that it returns stay valid.
func open(decoder *jsontext.Decoder, source *bytes.Buffer, text []byte) {
	*source = *bytes.NewBuffer(text)
	decoder.Reset(source, lenient...)
}

// readMembers appends the members of the decoder's next object to dst, up to
// one more than MaxFields, and returns the object's size.
func readMembers(decoder *jsontext.Decoder, dst []member) (members []member, size int, err error) {
	if _, err := decoder.ReadToken(); err != nil {
		return dst, 0, err
	}
	start := decoder.InputOffset() - 1
	for decoder.PeekKind() != '}' {
		name, err := decoder.ReadValue()
		if err != nil {
			return dst, 0, err
		}
		literal, err := decoder.ReadValue()
		if err != nil {
			return dst, 0, err
		}
		if len(dst) <= MaxFields {
			// Filled in place: a literal is built aside, and copying it stalls the processor.
			dst = append(dst, member{})
			m := &dst[len(dst)-1]
			m.name, m.literal = name, literal
		}
	}
	_, err = decoder.ReadToken()
	return dst, int(decoder.InputOffset() - start), err
}

func (p *parser) readArrays(body []byte) error {
	open(&p.decoder, &p.source, body)
	for p.decoder.PeekKind() == '[' {
		if _, err := p.decoder.ReadToken(); err != nil {
			return err
		}
		for p.decoder.PeekKind() != ']' && p.bad <= MaxBad {
			if err := p.readElement(); err != nil {
				return err
			}
		}
		if _, err := p.decoder.ReadToken(); err != nil {
			return err
		}
	}
	if rest := bytes.TrimLeft(body[p.decoder.InputOffset():], whitespace); len(rest) > 0 {
		return syntaxError(len(body)-len(rest), "text follows the array")
	}
	return nil
}

func (p *parser) readElement() (err error) {
	if p.decoder.PeekKind() != '{' {
		if _, err = p.decoder.ReadValue(); err == nil {
			p.emitUnreadable(errNotAnObject)
		}
		return err
	}
	var size int
	if p.members, size, err = readMembers(&p.decoder, p.members[:0]); err == nil {
		p.emitMembers(size)
	}
	return err
}

// readSequence reads objects that follow one another. After broken JSON only
// NDJSON shows where the next event starts, so any other layout fails whole.
func (p *parser) readSequence(body []byte) error {
	done, err := p.readObjects(body)
	if err == nil {
		return nil
	}
	// The text that failed must start a line, among lines that are whole objects.
	rest := bytes.TrimLeft(body[done:], whitespace)
	start := len(body) - len(rest)
	if done > 0 && bytes.IndexByte(body[done:start], '\n') < 0 || !isNDJSON(body[:done], rest) {
		return err
	}
	number := bytes.Count(body[:start], []byte("\n"))
	for line := range bytes.Lines(rest) {
		number++
		// Files that were joined keep their marks.
		if _, err := p.readObjects(bytes.TrimPrefix(line, byteOrderMark)); err != nil {
			p.emitUnreadable(fault.Field("event", "line %d is not valid JSON: %w", number, syntaxCause(err)))
		}
		if p.bad > MaxBad {
			break
		}
	}
	return nil
}

// isNDJSON reports whether the objects already read had a line each or, if none
// was read, whether one of the next lines is an object by itself.
func isNDJSON(read, rest []byte) bool {
	for line := range bytes.Lines(read) {
		line = bytes.Trim(line, whitespace)
		if len(line) > 0 && (line[0] != '{' || line[len(line)-1] != '}') {
			return false
		}
	}
	if len(read) > 0 {
		return true
	}
	tried := 0
	for line := range bytes.Lines(rest) {
		if line[0] == '{' && jsontext.Value(line).IsValid(lenient...) {
			return true
		}
		tried++
		if tried > MaxBad {
			break
		}
	}
	return false
}

// readObjects emits the objects of text, and returns the end of the last one.
func (p *parser) readObjects(text []byte) (done int, err error) {
	open(&p.decoder, &p.source, text)
	for p.decoder.PeekKind() == '{' && p.bad <= MaxBad {
		var size int
		if p.members, size, err = readMembers(&p.decoder, p.members[:0]); err != nil {
			return done, err
		}
		end := int(p.decoder.InputOffset())
		next := end
		for next < len(text) && (text[next] == ' ' || text[next] == '\t') {
			next++
		}
		if next < len(text) && text[next] != '\n' && text[next] != '\r' && text[next] != '{' {
			return done, syntaxError(next, "text follows the object; put events in [ ] or one on each line")
		}
		p.emitMembers(size)
		done = end
	}
	if rest := bytes.TrimLeft(text[done:], whitespace); len(rest) > 0 {
		return done, syntaxError(len(text)-len(rest), "an event starts with {")
	}
	return done, nil
}

func (p *parser) emitMembers(size int) {
	d := &p.draft
	d.reset()
	d.checkSize(size)
	if len(p.members) > MaxFields {
		d.note(tooManyFields())
	}
	tooLarge := d.problem
	for i := range p.members {
		m := &p.members[i]
		if s := slotOf(unquoteIf(p.escapes, m.name)); s != slotNone {
			d.set(s, valueIf(p.escapes, m.literal))
		} else if tooLarge == nil {
			d.others = append(d.others, *m)
		}
	}
	if tooLarge == nil && (p.cloud || d.filled&(1<<slotID) == 0 && hasSpecVersion(d.others)) {
		d.reset()
		p.cloudState.fill(d, p.members)
	}
	p.emitDraft()
}

func (p *parser) emitDraft() {
	signCode, bad := p.draft.finish(p.nowMs, &p.event)
	p.emit(signCode, bad)
}

func (p *parser) emitUnreadable(bad error) {
	p.event = Event{Arrival: p.nowMs}
	p.emit(nil, bad)
}

func (p *parser) emit(signCode []byte, bad error) {
	if bad != nil {
		p.bad++
		if p.bad == 1 {
			p.firstBad = bad
		}
	}
	p.each(p.index, signCode, &p.event, bad)
	p.index++
}

func syntaxError(offset int, cause string) error {
	return &jsontext.SyntacticError{ByteOffset: int64(offset), Err: errors.New(cause)}
}

// syntaxCause drops the library's own prefix and byte offset from an error.
func syntaxCause(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it ends too soon")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return syntax.Err
	}
	return err
}

func unreadable(body []byte, err error) error {
	before := body
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		before = body[:min(int(syntax.ByteOffset), len(body))]
	}
	line, column := bytes.Count(before, []byte("\n"))+1, len(before)-bytes.LastIndexByte(before, '\n')
	return fault.New(fault.Invalid, "the body is not valid JSON at line %d, column %d: %w", line, column, syntaxCause(err))
}
