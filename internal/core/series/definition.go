// Package series describes a series: how it is defined, and how far its
// counting has got.
package series

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/sdk/wire"
)

// Limits on a definition.
const (
	MaxGroupFields = 8
	MaxNameBytes   = 200
	MaxTitleBytes  = 500
	MaxSlice       = time.Minute
	MaxTimeShift   = 366 * 24 * time.Hour
	MinDedupWindow = time.Second
	MaxDedupWindow = 10 * 366 * 24 * time.Hour
)

// PluginPrefix starts the logicType of a series that a plug-in aggregates.
const PluginPrefix = "plugin:"

// Shape is the part of a definition that decides the totals. Changing it on a
// series with events takes a rebuild.
type Shape struct {
	Timezone         string        `json:"timezone"`
	LogicType        string        `json:"logicType"`
	TransferFunction string        `json:"transferFunction,omitempty"`
	GroupBy          []string      `json:"groupBy,omitempty"`
	UniqueField      string        `json:"uniqueField,omitempty"`
	TimeShift        time.Duration `json:"timeShift,omitempty"`
	// Anchor is where its days and months start, as the user wrote it.
	Anchor string `json:"anchor,omitempty"`
	// Module is the SHA-256 of the plug-in, so that a later upload under the
	// same name cannot change totals unasked.
	Module string `json:"module,omitempty"`
	// Rules is the version of the zone rules that cut the buckets, so that every
	// node cuts them alike. UTC needs none.
	Rules string `json:"rules,omitempty"`
}

// Under returns the shape with other zone rules.
func (s Shape) Under(rules *calendar.Rules) Shape {
	s.Rules = rules.Version
	if s.Timezone == "UTC" {
		s.Rules = ""
	}
	return s
}

// ShapeKey is a shape in canonical text: equal shapes have equal keys.
type ShapeKey string

// Key returns the shape's canonical text.
func (s Shape) Key() ShapeKey { return ShapeKey(mustJSON(s)) }

// Shape parses the key.
func (k ShapeKey) Shape() (Shape, error) {
	d, err := DecodeDefinition([]byte(k))
	return d.Shape, err
}

// Definition is everything that a user can set on a series.
type Definition struct {
	Shape
	Title string        `json:"title,omitempty"`
	Unit  string        `json:"unit,omitempty"`
	Slice time.Duration `json:"slice,omitempty"`
	// DedupWindow is zero for the server's default.
	DedupWindow time.Duration `json:"dedupWindow,omitempty"`
	RateLimit   float64       `json:"rateLimit,omitempty"`
	// Chosen means that the logicType is settled. Until then, the first event
	// may set it.
	Chosen bool `json:"chosen,omitempty"`
	// Next takes this definition's place, whole, if the rebuild that waits succeeds.
	Next *Definition `json:"next,omitempty"`
}

// Default is the definition of a series that nobody has defined.
func Default(timezone string, rules *calendar.Rules) Definition {
	return Definition{Shape: Shape{Timezone: timezone, LogicType: "sum"}.Under(rules)}
}

// Equal says whether two definitions are the same in every field.
func (d Definition) Equal(other Definition) bool { return reflect.DeepEqual(d, other) }

// Encode returns the definition as SQL stores it.
func (d Definition) Encode() string { return mustJSON(d) }

// DecodeDefinition is the inverse of Encode.
func DecodeDefinition(text []byte) (Definition, error) {
	var d Definition
	if err := json.Unmarshal(text, &d); err != nil {
		return Definition{}, fmt.Errorf("read the series' definition: %w", err)
	}
	d.Timezone = PlainZone(d.Timezone)
	return d, nil
}

// PlainZone returns the IANA name of a stored zone, which may be that of one of a
// host's second copies.
func PlainZone(stored string) string {
	return strings.TrimPrefix(strings.TrimPrefix(stored, "posix/"), "right/")
}

func mustJSON(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err) // strings, integers and a finite float always marshal
	}
	return string(text)
}

// Patched returns d with the patch applied. It checks the form of each field;
// whether the shape compiles is the caller's question.
func (d Definition) Patched(patch wire.SeriesPatch, defaults Definition) (Definition, error) {
	texts := []struct {
		name     string
		from, to *string
		fallback string
		limit    int
	}{
		{"title", patch.Title, &d.Title, "", MaxTitleBytes},
		{"unit", patch.Unit, &d.Unit, "", MaxNameBytes},
		{"timezone", patch.Timezone, &d.Timezone, defaults.Timezone, MaxNameBytes},
		{"logicType", patch.LogicType, &d.LogicType, defaults.LogicType, MaxNameBytes},
		{"transferFunction", patch.TransferFunction, &d.TransferFunction, "", 0},
		{"uniqueField", patch.UniqueField, &d.UniqueField, "", MaxNameBytes},
		{"anchor", patch.Anchor, &d.Anchor, "", MaxNameBytes},
	}
	for _, text := range texts {
		switch {
		case text.from == nil:
		case *text.from == "":
			*text.to = text.fallback
		case text.limit > 0 && len(*text.from) > text.limit:
			return d, fault.Field(text.name, "%d bytes is more than the limit of %d", len(*text.from), text.limit)
		default:
			*text.to = *text.from
		}
	}
	durations := []struct {
		name        string
		from        *string
		to          *time.Duration
		least, most time.Duration
	}{
		{"timeShift", patch.TimeShift, &d.TimeShift, -MaxTimeShift, MaxTimeShift},
		{"slice", patch.Slice, &d.Slice, 0, MaxSlice},
		{"dedupWindow", patch.DedupWindow, &d.DedupWindow, MinDedupWindow, MaxDedupWindow},
	}
	for _, duration := range durations {
		if duration.from == nil {
			continue
		}
		var err error
		if *duration.to, err = parseDuration(duration.name, *duration.from, duration.least, duration.most); err != nil {
			return d, err
		}
	}
	if patch.GroupBy != nil {
		if err := CheckFields("groupBy", *patch.GroupBy); err != nil {
			return d, err
		}
		// Sorted, so that naming the same fields in another order is no change.
		d.GroupBy = slices.Sorted(slices.Values(*patch.GroupBy))
	}
	if patch.RateLimit != nil {
		if *patch.RateLimit < 0 {
			return d, fault.Field("rateLimit", "%v is negative; give events a second, or 0 for no limit", *patch.RateLimit)
		}
		d.RateLimit = *patch.RateLimit
	}
	if d.UniqueField == "value" {
		d.UniqueField = ""
	}
	d.Chosen = d.Chosen || patch.LogicType != nil
	return d, nil
}

func parseDuration(field, text string, least, most time.Duration) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	duration, err := time.ParseDuration(text)
	if err != nil {
		return 0, fault.Field(field, "%.40q is not a duration; write it like 500ms, 10m or 48h", text)
	}
	if duration < least || duration > most {
		return 0, fault.Field(field, "%s is outside %s to %s", text, FormatDuration(least), FormatDuration(most))
	}
	return duration, nil
}

// FormatDuration writes d as a user would: "24h", not "24h0m0s".
func FormatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// CheckFields checks a list of fields to group by, and blames a parameter.
func CheckFields(parameter string, fields []string) error {
	if len(fields) > MaxGroupFields {
		return fault.Field(parameter, "%d fields is more than the limit of %d", len(fields), MaxGroupFields)
	}
	for i, field := range fields {
		switch {
		case field == "" || len(field) > MaxNameBytes:
			return fault.Field(parameter, "a field name has 1 to %d bytes, and %.40q has %d", MaxNameBytes, field, len(field))
		case strings.ContainsAny(field, ":,"):
			return fault.Field(parameter, "%q has a colon or a comma, which queries use as separators; list each field on its own", field)
		case slices.Contains(fields[:i], field):
			return fault.Field(parameter, "%q is named twice", field)
		}
	}
	return nil
}

// Logged says whether a checkpoint may leave the series' changes in a log, because
// merging them into its groups or sets can cost far more than their events do.
func (s Shape) Logged() bool { return len(s.GroupBy) > 0 || s.LogicType == "unique" }
