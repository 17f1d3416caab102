package stats

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/sdk/wire"
)

// MaxGroupBytes bounds a group's JSON, which is part of a key in SQL.
const MaxGroupBytes = 2048

// Samples' groups are cut from texts of this size, which saves an allocation for each.
const groupArena = 16 << 10

func groupPrefixes(fields []string) [][]byte {
	prefixes := make([][]byte, len(fields))
	for i, field := range fields {
		opening := byte(',')
		if i == 0 {
			opening = '{'
		}
		prefixes[i] = append(appendQuoted([]byte{opening}, []byte(field)), ':')
	}
	return prefixes
}

func appendQuoted(dst, text []byte) []byte {
	// Events are valid UTF-8, and anything else matches none of them.
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}

// AppendGroup appends the key of an event's group, in a logic that has groups.
func (p *Sampler) AppendGroup(key []byte, e *event.Event) []byte {
	for i, field := range p.logic.GroupBy {
		key = append(key, p.logic.groupPrefixes[i]...)
		if value, found := e.Field(field); found && value.Kind != event.NullField {
			p.text = value.AppendKey(p.text[:0])
			key = appendQuoted(key, p.text)
		} else {
			key = append(key, "null"...)
		}
	}
	return append(key, '}')
}

// Group returns that key.
func (p *Sampler) Group(e *event.Event) (string, error) {
	key := p.AppendGroup(p.scratch[:0], e)
	p.scratch = key
	if len(key) > MaxGroupBytes {
		return "", fault.Field("groupBy", "the grouped fields take %d bytes, and the limit is %d", len(key), MaxGroupBytes)
	}
	if p.groups.Cap()-p.groups.Len() < len(key) {
		room := min(max(2*p.groups.Cap(), len(key)), groupArena)
		p.groups.Reset()
		p.groups.Grow(room)
	}
	p.groups.Write(key)
	return p.groups.String()[p.groups.Len()-len(key):], nil
}

// GroupKey returns the Key.Group of some fields and their values.
func GroupKey(fields []string, values wire.Group) string {
	if len(fields) == 0 {
		return ""
	}
	var key []byte
	for i, prefix := range groupPrefixes(fields) {
		key = appendLiteral(append(key, prefix...), values[fields[i]])
	}
	return string(append(key, '}'))
}

func appendLiteral(dst []byte, value *string) []byte {
	if value == nil {
		return append(dst, "null"...)
	}
	return appendQuoted(dst, []byte(*value))
}

// literalAt returns the string or null that starts at a place in a group's key. No
// literal is the start of another, so keys are in the order of their literals.
func literalAt[T string | []byte](key T, at int) T {
	if at >= len(key) || key[at] != '"' {
		return key[min(at, len(key)):min(at+len("null"), len(key))]
	}
	end := at + 1
	for end < len(key) && key[end] != '"' {
		if key[end] == '\\' {
			end++
		}
		end++
	}
	return key[at:min(end+1, len(key))]
}

// Projection turns a series' groups into groups of some of its fields. It is for one goroutine.
type Projection struct {
	from, to [][]byte
	// fields has the place among the series' fields of each that is kept.
	fields   []int
	literals []string
	key      []byte
}

// Project returns the projection onto some declared fields.
func (l *Logic) Project(fields []string) *Projection {
	p := &Projection{from: l.groupPrefixes, to: groupPrefixes(fields)}
	for _, field := range fields {
		p.fields = append(p.fields, slices.Index(l.GroupBy, field))
	}
	return p
}

// KeepsOrder says whether groups that are in order have their projections in order.
func (p *Projection) KeepsOrder() bool {
	for i, field := range p.fields {
		if field != i {
			return false
		}
	}
	return true
}

// Of returns a group's projection.
func (p *Projection) Of(group string) string {
	switch {
	case len(p.to) == 0:
		return ""
	case len(p.to) == len(p.from) && p.KeepsOrder():
		return group
	}
	p.literals, p.key = p.literals[:0], p.key[:0]
	at := 0
	for _, prefix := range p.from {
		literal := literalAt(group, at+len(prefix))
		p.literals, at = append(p.literals, literal), at+len(prefix)+len(literal)
	}
	for i, prefix := range p.to {
		p.key = append(append(p.key, prefix...), p.literals[p.fields[i]]...)
	}
	p.key = append(p.key, '}')
	return string(p.key)
}

// ParseGroup is the inverse of GroupKey.
func ParseGroup(key string) (wire.Group, error) {
	var group wire.Group
	if key == "" {
		return group, nil
	}
	if err := json.Unmarshal([]byte(key), &group); err != nil {
		return nil, fmt.Errorf("read group %.80q: %w", key, err)
	}
	return group, nil
}
