package stats

import (
	"encoding/json"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/sdk/wire"
)

// MaxGroupBytes bounds a group's JSON, which is part of a key in SQL.
const MaxGroupBytes = 2048

// maxInterned bounds the groups that a sampler keeps to save allocations.
const maxInterned = 1 << 17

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

func (p *Sampler) group(e *event.Event) (string, error) {
	key := p.scratch[:0]
	for i, field := range p.logic.GroupBy {
		key = append(key, p.logic.groupPrefixes[i]...)
		if value, found := e.Field(field); found && value.Kind != event.NullField {
			p.text = value.AppendKey(p.text[:0])
			key = appendQuoted(key, p.text)
		} else {
			key = append(key, "null"...)
		}
	}
	key = append(key, '}')
	p.scratch = key
	if group, seen := p.groups[string(key)]; seen {
		return group, nil
	}
	if len(key) > MaxGroupBytes {
		return "", fault.Field("groupBy", "the grouped fields take %d bytes, and the limit is %d", len(key), MaxGroupBytes)
	}
	if p.groups == nil || len(p.groups) >= maxInterned {
		p.groups = map[string]string{}
	}
	group := string(key)
	p.groups[group] = group
	return group, nil
}

// GroupKey returns the Key.Group of some fields and their values.
func GroupKey(fields []string, values wire.Group) string {
	if len(fields) == 0 {
		return ""
	}
	var key []byte
	for i, prefix := range groupPrefixes(fields) {
		key = append(key, prefix...)
		if value := values[fields[i]]; value != nil {
			key = appendQuoted(key, []byte(*value))
		} else {
			key = append(key, "null"...)
		}
	}
	return string(append(key, '}'))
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
