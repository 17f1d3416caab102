package event_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2"
	"github.com/cloudevents/sdk-go/v2/binding"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/event"
)

const (
	now     = 1728658311693
	nowText = `"timestamp":"2024-10-11T14:51:51.693Z"`
)

// read returns each event as JSON, or a bad one as "bad FIELD".
func read(body string, header http.Header) (events []string, err error) {
	err = event.ParseBody([]byte(body), header, now, func(index int, signCode []byte, e *event.Event, bad error) {
		text := string(e.AppendJSON(nil, string(signCode)))
		if named, ok := errors.AsType[*fault.Error](bad); ok {
			text = "bad " + named.Field
		} else if bad != nil || index != len(events) {
			text = fmt.Sprint("unexpected ", index, bad)
		}
		events = append(events, text)
	})
	return events, err
}

func sent(id string) string { return `{"messageId":"` + id + `","signCode":"s"}` }
func kept(id string) string { return `{"messageId":"` + id + `","signCode":"s",` + nowText + `}` }

func TestBodiesAsPeopleSaveThem(t *testing.T) {
	a, b := sent("a"), sent("b")
	pretty := strings.NewReplacer("{", "{\r\n\t", ",", ",\r\n\t", ":", " : ", "}", "\r\n}").Replace
	for name, body := range map[string]string{
		"array":               "[" + a + "," + b + "]",
		"array with a BOM":    "\ufeff [\n" + pretty(a) + ",\n" + pretty(b) + "\n]\n",
		"two arrays":          "[" + a + "]\n[" + b + "]",
		"no final newline":    a + "\n" + b,
		"BOM, CRLF and blank": "\ufeff\r\n" + a + " \r\n\r\n  " + b + "\r\n\r\n",
		"joined files":        "\ufeff" + a + "\n\ufeff" + b + "\n",
		"CR only":             a + "\r" + b + "\r",
		"back to back":        a + b,
		"pretty objects":      pretty(a) + "\n" + pretty(b),
	} {
		events, err := read(body, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}})
		require.NoError(t, err, name)
		assert.Equal(t, []string{kept("a"), kept("b")}, events, name)
	}
}

func TestABrokenLineIsOneBadEvent(t *testing.T) {
	for _, line := range []string{`{"messageId":`, `{"messageId":"x",`, `{"a":"b`, `{bad}`, `text`, `5`, sent("x") + ",", sent("x") + "}", `{"value":NaN}`} {
		for at := range 3 {
			lines, want := []string{sent("a"), sent("b"), sent("c")}, []string{kept("a"), kept("b"), kept("c")}
			lines[at], want[at] = line, "bad event"
			events, err := read(strings.Join(lines, "\r\n"), nil)
			require.NoError(t, err, line)
			assert.Equal(t, want, events, line)
		}
	}
}

func TestUnreadableBodies(t *testing.T) {
	for body, want := range map[string]string{
		" \n":                              "the body is empty",
		"a=1&b=2":                          "line 1, column 1: an event starts with {",
		`{"messageId":"a"`:                 "it ends too soon",
		"[" + sent("a") + ",":              "it ends too soon",
		"[" + sent("a") + ",]":             "not valid JSON",
		"[" + sent("a") + "] x":            "text follows the array",
		sent("a") + "," + sent("b"):        "put events in [ ]",
		"{\n \"a\": 1\n}\n{\n \"a\" 2\n}":  "line 5, column 6",
		"\xff\xfe{\x00}\x00":               "UTF-16",
		strings.Repeat("[", 1<<20):         "not valid JSON",
		strings.Repeat("{\"a\":\n", 1<<18): "not valid JSON",
		"[" + strings.Repeat("1,", 2*event.MaxBad) + "1]": "more than 100000 events are bad",
	} {
		_, err := read(body, nil)
		assert.ErrorContains(t, err, want, "%.40q", body)
		assert.Equal(t, fault.Invalid, fault.KindOf(err))
	}
}

func manyFields(n int) (members string) {
	for i := range n {
		members += fmt.Sprintf(`,"f%d":1`, i)
	}
	return members
}

func nested(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }

func TestABadEventNamesItsFieldAndSparesItsNeighbours(t *testing.T) {
	const good = `"messageId":"m","signCode":"s"`
	for field, cases := range map[string][]string{
		"messageId": {
			`"signCode":"s"`, `"signCode":"s","messageId":""`, `"signCode":"s","messageId":1.5`, `"signCode":"s","messageId":1e3`,
			`"signCode":"s","messageId":true`, `"signCode":"s","messageId":"\ud800"`, "\"signCode\":\"s\",\"messageId\":\"\xff\"",
			`"signCode":"s","messageId":"` + strings.Repeat("x", 256) + `"`, good + `,"message\u0049d":"n"`,
		},
		"signCode": {
			`"messageId":"m"`, `"messageId":"m","signCode":"a{b"`, `"messageId":"m","signCode":"a\n"`, `"messageId":"m","signCode":"a\u0085"`,
			`"messageId":"m","signCode":"\udc00"`, `"messageId":"m","signCode":"` + strings.Repeat("é", 101) + `"`,
		},
		"timestamp": {good + `,"timestamp":0`, good + `,"timestamp":""`, good + `,"timestamp":true`, good + `,"timestamp":1728744711694`, good + `,"timestamp":"2024-10-14T00:00"`},
		"value":     {good + `,"value":1,"value":2`, good + `,"value":"\ud800"`},
		"revision":  {good + `,"revision":-1`, good + `,"revision":1.5`, good + `,"revision":1e19`, good + `,"revision":"x"`},
		"logicType": {good + `,"logicType":5`},
		"region":    {good + `,"region":1,"region":1`, good + `,"region":1,"\u0072egion":2`, good + ",\"region\":\"\xff\"", good + `,"region":` + nested(event.MaxDepth)},
		"a.b":       {good + `,"a":{"b":1,"b":2}`, good + `,"a":{"b":"\ud800"}`},
		"f3":        {good + manyFields(100) + `,"f3":2`},
		"event":     {good + manyFields(event.MaxFields-1), good + `,"x":"` + strings.Repeat("x", event.MaxBytes) + `"`},
	} {
		for _, members := range cases {
			events, err := read("["+sent("a")+",{"+members+"},"+sent("b")+"]", nil)
			require.NoError(t, err)
			assert.Equal(t, []string{kept("a"), "bad " + field, kept("b")}, events, "%.80s", members)
		}
	}
}

func TestWhatAnEventKeeps(t *testing.T) {
	const head = `{"messageId":"m","signCode":"s",`
	for members, want := range map[string]string{
		`"value":9007199254740993.10`:                 `"value":"9007199254740993.1",` + nowText,
		`"value":"007"`:                               `"value":"007",` + nowText,
		`"value":"NaN"`:                               `"value":"NaN",` + nowText,
		`"value":null,"timestamp":null`:               nowText,
		`"timestamp":1728744711693`:                   `"timestamp":"2024-10-12T14:51:51.693Z"`,
		`"timestamp":"2024-07-13 08:00"`:              `"timestamp":"2024-07-13T08:00:00"`,
		`"logicType":"max","revision":"2"`:            `"revision":2,"logicType":"max"`,
		`"a" : { "b" : [ 1.50 ] }, "c":"\u00e9"`:      nowText + `,"a":{"b":[1.50]},"c":"é"`,
		`"specversion":"x","Value":1,"value":2`:       `"value":"2",` + nowText + `,"specversion":"x","Value":1`,
		`"x":` + nested(event.MaxDepth-1):             nowText + `,"x":` + nested(event.MaxDepth-1),
		manyFields(event.MaxFields - 2)[1:]:           nowText + manyFields(event.MaxFields-2),
		`"transferFunction":"unit == \"KB\" ? 1 : 2"`: nowText + `,"transferFunction":"unit == \"KB\" ? 1 : 2"`,
	} {
		events, err := read(head+members+"}", nil)
		require.NoError(t, err)
		assert.Equal(t, []string{head + want + "}"}, events)
	}
	events, err := read(`{"messageId":2882429806056571125,"signCode":"s"}`, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{kept("2882429806056571125")}, events)
}

func TestCloudEventsFromTheOfficialSDK(t *testing.T) {
	const data = `{"value":12.5,"model":"m1","timestamp":"theirs"}`
	const want = `{"messageId":"shop/eu 50%","signCode":"tokens","value":"12.5","timestamp":"2024-03-04T10:00:00Z","revision":2,` +
		`"subject":"customer-1","model":"m1","data.timestamp":"theirs"}`
	e := cloudevents.NewEvent()
	e.SetID("50%")
	e.SetSource("shop/eu")
	e.SetType("tokens")
	e.SetSubject("customer-1")
	e.SetTime(time.Date(2024, 3, 4, 10, 0, 0, 0, time.UTC))
	e.SetExtension("revision", 2)
	require.NoError(t, e.SetData(cloudevents.ApplicationJSON, []byte(data)))

	check := func(request *http.Request, want ...string) {
		body, err := io.ReadAll(request.Body)
		require.NoError(t, err)
		events, err := read(string(body), request.Header)
		require.NoError(t, err)
		assert.Equal(t, want, events, "%s", body)
	}
	for _, e.DataBase64 = range []bool{true, false} {
		binary, err := cehttp.NewHTTPRequestFromEvent(t.Context(), "/", e)
		require.NoError(t, err)
		check(binary, want)
		structured, err := cehttp.NewHTTPRequestFromEvent(binding.WithForceStructured(t.Context()), "/", e)
		require.NoError(t, err)
		check(structured, want)
		batch, err := cehttp.NewHTTPRequestFromEvents(t.Context(), "/", []cloudevents.Event{e, e})
		require.NoError(t, err)
		check(batch, want, want)
	}
}

func TestCloudEventsByHand(t *testing.T) {
	for members, want := range map[string]string{
		`"source":"a b","id":"c"`:                    kept(`a\\ b c`),
		`"source":"a","id":"b c"`:                    kept("a b c"),
		`"source":"a","id":7,"data":5`:               `{"messageId":"a 7","signCode":"s","value":"5",` + nowText + `}`,
		`"source":"a"`:                               "bad id",
		`"id":"c"`:                                   "bad source",
		`"source":"a","id":"b","id":"c"`:             "bad id",
		`"source":"a","id":"\ud800"`:                 "bad messageId",
		`"source":"a","id":"b","data":[1]`:           "bad data",
		`"source":"a","id":"b","data_base64":"eA=="`: "bad data_base64",
	} {
		events, err := read(`{"specversion":"1.0","type":"s",`+members+"}", nil)
		require.NoError(t, err)
		assert.Equal(t, []string{want}, events, members)
	}
	header := http.Header{"Ce-Specversion": {"1.0"}, "Ce-Id": {"%C3%A9"}, "Ce-Source": {"a"}, "Ce-Type": {"s"}}
	events, err := read("", header)
	require.NoError(t, err)
	assert.Equal(t, []string{kept("a é")}, events)
	_, err = read("<xml/>", header)
	assert.ErrorContains(t, err, "must be JSON")
}

func FuzzParseBody(f *testing.F) {
	f.Add(`{"messageId":1,"signCode":"s","value":"1.0","timestamp":"2024-01-01T00:00:00+01:00","a":{"b":"\u00e9"}}` + "\n{bad\n" + sent("a"))
	f.Add(`[{"specversion":"1.0","id":"a","source":"b","type":"c","subject":"d","data":{"value":1e3,"revision":[]}},5]`)
	f.Fuzz(func(t *testing.T, body string) {
		_ = event.ParseBody([]byte(body), nil, now, func(_ int, signCode []byte, e *event.Event, bad error) {
			if bad != nil {
				require.Equal(t, fault.Invalid, fault.KindOf(bad))
				return
			}
			var unpacked event.Event
			in := packed.NewReader(e.AppendPacked(nil))
			new(event.Reader).Read(in, &unpacked)
			require.NoError(t, in.Err())
			exported := string(unpacked.AppendJSON(nil, string(signCode)))
			require.Equal(t, string(e.AppendJSON(nil, string(signCode))), exported)
			again, err := read(exported, nil)
			require.NoError(t, err)
			if len(body) < event.MaxBytes/8 {
				require.Equal(t, []string{exported}, again, "an exported event reads back the same")
			}
		})
	})
}

func usualBody(events int, fields string) []byte {
	return bytes.Repeat([]byte(`{"messageId":"9b2f6c1e-7a3d-4f58-9c0b-1d2e3f4a5b6c","signCode":"orders","value":123.45,"timestamp":1728658311693`+fields+"}\n"), events)
}

func TestUsualEventsNeedNoAllocation(t *testing.T) {
	const events = 1000
	body, buffer := usualBody(events, `,"region":"eu"`), make([]byte, 0, 128)
	var reader event.Reader
	var unpacked event.Event
	allocations := testing.AllocsPerRun(10, func() {
		reader.Reset()
		var failure error
		require.NoError(t, event.ParseBody(body, nil, now, func(_ int, _ []byte, e *event.Event, bad error) {
			in := packed.NewReader(e.AppendPacked(buffer))
			reader.Read(in, &unpacked)
			unpacked.Field("region")
			failure = cmp.Or(failure, bad, in.Err())
		}))
		require.NoError(t, failure)
	})
	assert.Less(t, allocations, events/20.0)
}

func TestANameGivenTwiceIsFoundAmongMany(t *testing.T) {
	const fields = 1000
	for repeated, want := range map[string]string{"f0": "f0: is given twice", "f999": "f999: is given twice", "other": "<nil>"} {
		var got error
		body := usualBody(1, manyFields(fields)+`,"`+repeated+`":1`)
		require.NoError(t, event.ParseBody(body, nil, now, func(_ int, _ []byte, _ *event.Event, bad error) { got = bad }))
		assert.Contains(t, fmt.Sprint(got), want)
	}
}

func BenchmarkParseBody(b *testing.B) {
	for name, fields := range map[string]string{"plain": "", "fields": `,"region":"eu","customer":"c-1234"`, "nested": `,"user":{"id":7,"plan":"pro"}`, "wide": manyFields(30)} {
		b.Run(name, func(b *testing.B) {
			body, buffer := usualBody(1000, fields), make([]byte, 0, 1024)
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, event.ParseBody(body, nil, now, func(_ int, _ []byte, e *event.Event, _ error) { e.AppendPacked(buffer) }))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*1000), "ns/event")
		})
	}
}
