package event_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
)

func TestField(t *testing.T) {
	e := event.Event{
		ID: []byte("m"), Time: event.TimeOfMillis(now), Revision: 3, ValueKind: event.Number, Value: decimal.MustParse("1.5"),
		Fields: []byte(`{"s":"}\",\\","a":{"b":1,"c":{"d":42.0},"e":[{"f":1}]},"a.b":"literal","n":null,"t":true,"text":"42.0","q\"":""}`),
	}
	for path, want := range map[string]string{
		"s": `}",\`, "a.b": "literal", "a.c.d": "42", "a.c": `{"d":42.0}`, "n": "null", "t": "true", "text": "42.0", `q"`: "",
		"value": "1.5", "messageId": "m", "revision": "3", "timestamp": "1728658311693",
	} {
		value, ok := e.Field(path)
		assert.True(t, ok, path)
		assert.Equal(t, want, string(value.AppendKey(nil)), path)
	}
	for _, path := range []string{"", "b", "a.", "a.x", "a.e.f", "s.x", "a.c.d.e"} {
		value, ok := e.Field(path)
		assert.False(t, ok, path)
		assert.Equal(t, event.NullField, value.Kind)
	}
}

func TestFromStream(t *testing.T) {
	var e event.Event
	require.NoError(t, event.FromStream([]string{"messageId", "m", "value", "5.0", "signCode", "s", "note", "a \"b\"\n"}, "s", now, &e))
	assert.JSONEq(t, `{"messageId":"m","signCode":"s","value":"5.0",`+nowText+`,"note":"a \"b\"\n"}`, string(e.AppendJSON(nil, "s")))
	assert.Equal(t, "5", e.Value.String())

	require.NoError(t, event.FromStream([]string{"messageId", "m", "value", "NaN"}, "s", now, &e))
	require.ErrorContains(t, e.ValueError(), `value: "NaN" is not a number`)

	for want, fields := range map[string][]string{
		"signCode: ":           {"signCode", "other"},
		"timestamp: ":          {"timestamp", "yesterday"},
		"a: is given twice":    {"a", "1", "a", "2"},
		"a: holds invalid":     {"a", "\xff"},
		"the limit is 65536":   {"a", strings.Repeat("x", event.MaxBytes)},
		"messageId: is given ": {"messageId", "m"},
	} {
		assert.ErrorContains(t, event.FromStream(append(fields, "messageId", "m"), "s", now, &e), want)
		assert.Equal(t, "m", string(e.ID))
	}
	assert.ErrorContains(t, event.FromStream([]string{"message_id", "m"}, "s", now, &e), `rename "message_id" to "messageId"`)
}

func TestPackedFormRoundTripsAndDetectsACut(t *testing.T) {
	optional := rapid.OneOf(rapid.Just[[]byte](nil), rapid.SliceOfN(rapid.Byte(), 1, 200))
	uuid := func(digit, dash string) *rapid.Generator[string] {
		return rapid.StringMatching(digit + "{8}(" + dash + digit + "{4}){4}" + digit + "{8}")
	}
	id := rapid.OneOf(rapid.StringN(1, 40, -1), uuid("[0-9a-f]", "-"), uuid("[0-9A-F]", "-"), uuid("[0-9a-f]", ""), uuid("[0-9A-F]", ""), uuid("[0-9aA]", "-"), uuid("[0-9a-g]", "[-_]"))
	var reader event.Reader
	rapid.Check(t, func(t *rapid.T) {
		e := event.Event{
			ID:        []byte(id.Draw(t, "id")),
			Time:      event.Time{Sec: rapid.Int64Range(-6e9, 1e11).Draw(t, "sec"), Nanos: rapid.Int32Range(0, 1e9-1).Draw(t, "nanos")},
			Local:     rapid.Bool().Draw(t, "local"),
			ValueKind: event.ValueKind(rapid.IntRange(0, 2).Draw(t, "valueKind")),
			Kind:      event.Kind(rapid.IntRange(0, 3).Draw(t, "kind")),
			Revision:  rapid.Uint64().Draw(t, "revision"),
			Text:      optional.Draw(t, "text"), Fields: optional.Draw(t, "fields"),
			Transfer: optional.Draw(t, "transfer"), Logic: optional.Draw(t, "logic"),
		}
		if e.ValueKind == event.Number {
			e.Value = decimal.FromInt(int64(rapid.Int32().Draw(t, "value")))
		}
		data := e.AppendPacked(nil)
		var back, scratch event.Event
		require.Equal(t, data, reader.Read(packed.NewReader(append(data, 0xff)), &back))
		for cut := range data {
			in := packed.NewReader(data[:cut])
			reader.Read(in, &scratch)
			require.ErrorIs(t, in.Err(), packed.ErrDamaged)
		}
		require.Equal(t, e, back, "later reads leave an event as it was")
	})
}

func usualEvent() event.Event {
	return event.Event{ID: []byte("9b2f6c1e-7a3d-4f58-9c0b-1d2e3f4a5b6c"), Time: event.TimeOfMillis(now), ValueKind: event.Number, Value: decimal.MustParse("123.45")}
}

func TestUsualEventPacksInto26Bytes(t *testing.T) {
	e := usualEvent()
	assert.Len(t, e.AppendPacked(nil), 26)
}

func FuzzRead(f *testing.F) {
	seed := usualEvent()
	seed.Fields = []byte(`{"a":{"b":"c"}}`)
	f.Add(seed.AppendPacked(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		var reader event.Reader
		var e, again event.Event
		in := packed.NewReader(data)
		reader.Read(in, &e)
		if in.Err() != nil {
			return
		}
		e.Field("a.b")
		data = e.AppendPacked(nil)
		require.Equal(t, data, reader.Read(packed.NewReader(data), &again))
		require.Equal(t, data, again.AppendPacked(nil))
	})
}

func BenchmarkRead(b *testing.B) {
	var reader event.Reader
	e := usualEvent()
	data := e.AppendPacked(nil)
	for b.Loop() {
		reader.Reset()
		reader.Read(packed.NewReader(data), &e)
	}
}
