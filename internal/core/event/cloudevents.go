package event

import (
	"bytes"
	"encoding/base64"
	"net/textproto"
	"net/url"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollupd/rollupd/internal/base/fault"
)

// The attributes of a CloudEvent that rollupd reads. revision is an extension.
const (
	attrVersion = iota
	attrID
	attrSource
	attrType
	attrTime
	attrSubject
	attrRevision
	attrData
	attrDataBase64
)

var attributeNames = [...]string{"specversion", "id", "source", "type", "time", "subject", "revision", "data", "data_base64"}

func hasSpecVersion(members []member) bool {
	return slices.ContainsFunc(members, func(m member) bool { return string(m.name) == `"specversion"` })
}

// cloudState holds the buffers for reading one CloudEvent after another.
type cloudState struct {
	source  bytes.Buffer
	decoder jsontext.Decoder
	data    []member
	id      []byte
}

// fill maps a CloudEvent's attributes to an event.
func (c *cloudState) fill(d *draft, members []member) {
	var given [len(attributeNames)]member
	var values [attrData]Value
	for _, m := range members {
		i := slices.Index(attributeNames[:], string(unquote(m.name)))
		switch {
		case i < 0 || m.literal[0] == 'n':
		case given[i].literal != nil:
			d.note(givenTwice(attributeNames[i]))
		default:
			given[i] = m
			if i < attrData {
				values[i] = valueOf(m.literal)
			}
		}
	}
	if version := values[attrVersion].Text; len(version) > 0 && string(version) != "1.0" {
		d.note(fault.Field("specversion", "%q is not supported; send CloudEvents 1.0", excerpt(version)))
	}
	for i := range attrType + 1 {
		if len(values[i].Text) == 0 {
			d.note(fault.Field(attributeNames[i], "is missing; a CloudEvent needs specversion, id, source and type"))
		} else if i != attrVersion && !values[i].isName() {
			d.note(notAName(attributeNames[i], values[i]))
		}
	}
	if source, id := values[attrSource].Text, values[attrID].Text; len(source) > 0 && len(id) > 0 {
		c.id = appendCloudID(c.id[:0], source, id)
		d.set(slotID, Value{StringField, c.id})
	}
	d.set(slotSignCode, values[attrType])
	d.set(slotTime, values[attrTime])
	d.set(slotRevision, values[attrRevision])
	if given[attrSubject].literal != nil {
		d.others = append(d.others, given[attrSubject])
	}

	data := given[attrData].literal
	if encoded := given[attrDataBase64].literal; encoded != nil {
		decoded, err := base64.StdEncoding.AppendDecode(nil, valueOf(encoded).Text)
		if err != nil || data != nil || !jsontext.Value(decoded).IsValid(lenient...) {
			d.note(fault.Field("data_base64", "must be JSON in base64, and cannot stand beside data"))
			return
		}
		data = bytes.Trim(decoded, whitespace)
	}
	if data != nil {
		c.fillData(d, data, given[attrSubject].literal != nil)
	}
}

// appendCloudID joins source and id with a space. A source is a URI, which has
// no spaces or backslashes; any that it has anyway are escaped, so that two
// different pairs never give one messageId.
func appendCloudID(dst, source, id []byte) []byte {
	for _, c := range source {
		if c == ' ' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(append(dst, ' '), id...)
}

// fillData takes the value and the fields from data, which is valid JSON.
func (c *cloudState) fillData(d *draft, data []byte, hasSubject bool) {
	switch data[0] {
	case '{':
	case '[':
		d.note(fault.Field("data", `is an array; send an object such as {"value": 12.5}`))
		return
	default:
		d.set(slotValue, valueOf(data))
		return
	}
	open(&c.decoder, &c.source, data)
	var err error
	if c.data, _, err = readMembers(&c.decoder, c.data[:0]); err != nil {
		d.note(fault.Field("data", "%w", syntaxCause(err)))
	}
	if len(c.data) > MaxFields {
		d.note(tooManyFields())
	}
	for _, m := range c.data {
		name := unquote(m.name)
		switch s := slotOf(name); {
		case s == slotValue:
			d.set(s, valueOf(m.literal))
		case s != slotNone || hasSubject && string(name) == "subject":
			// The envelope owns this name, so the member is kept as data.NAME.
			d.others = append(d.others, member{append([]byte(`"data.`), m.name[1:]...), m.literal})
		default:
			d.others = append(d.others, m)
		}
	}
}

// HTTP's quoted string, and an escape inside one.
var (
	quotedString = regexp.MustCompile(`^"(?:[^"\\]|\\.)*"$`)
	quotedPair   = regexp.MustCompile(`\\(.)`)
)

// decodeHeader follows section 3.1.3.2 of the HTTP binding: it unquotes, and then
// percent-decodes once. Some senders encode nothing, so a stray " or % stays.
func decodeHeader(text string) string {
	if quotedString.MatchString(text) {
		text = quotedPair.ReplaceAllString(text[1:len(text)-1], "$1")
	}
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

// readBinaryCloudEvent reads the mode with attributes in headers and data in the body.
func (p *parser) readBinaryCloudEvent(headers textproto.MIMEHeader, body []byte) error {
	d := &p.draft
	d.reset()
	p.members = p.members[:0]
	size := len(body)
	for _, name := range attributeNames[:attrData] {
		for _, text := range headers.Values("ce-" + name) {
			literal, err := jsontext.AppendQuote(nil, decodeHeader(text))
			if err != nil {
				d.note(notUnicode(name))
			}
			size += len(literal)
			p.members = append(p.members, member{[]byte(`"` + name + `"`), literal})
		}
	}
	d.checkSize(size)
	if data := bytes.Trim(body, whitespace); len(data) > 0 && size <= MaxBytes {
		if !jsontext.Value(data).IsValid(lenient...) {
			return fault.New(fault.Invalid, `the body of a binary CloudEvent must be JSON, such as {"value": 12.5}`)
		}
		p.members = append(p.members, member{[]byte(`"data"`), data})
	}
	p.cloudState.fill(d, p.members)
	p.emitDraft()
	return nil
}
