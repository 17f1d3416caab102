package importer

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/unicode"

	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/export"
	"github.com/rollupd/rollupd/sdk/wire"
)

// outcome is what reading a file gave. Each event is "time value".
type outcome struct {
	events, ids, fields, lines, problems []string
}

func tryRead(t testing.TB, content string, flags Flags, series wire.Series) (got outcome, err error) {
	t.Helper()
	flags.SignCode, series.Timezone = "s", cmp.Or(series.Timezone, "UTC")
	settings, err := flags.Check()
	require.NoError(t, err)
	source, err := Open(t.Context(), []string{"-"}, strings.NewReader(content), settings)
	if err != nil {
		return got, err
	}
	defer source.Close()
	if err := cmp.Or(source.applySignCode(false), source.bind(map[string]wire.Series{"s": series})); err != nil {
		return got, err
	}
	var tally Tally
	if err := source.screen(t.Context(), &tally); err != nil {
		return got, err
	}
	err = eachRecord(t.Context(), source.files, &tally, func(r *record) error {
		value, _ := r.Field("value")
		got.events = append(got.events, fmt.Sprintf("%s %s", timeText(&r.Event), value.Text))
		got.ids, got.fields = append(got.ids, string(r.ID)), append(got.fields, string(r.Fields))
		got.lines = append(got.lines, string(r.AppendJSON(nil, "s")))
		return nil
	})
	for _, p := range tally.Problems {
		got.problems = append(got.problems, fmt.Sprintf("%d %s: %s", p.Line, map[bool]string{true: "skipped", false: "rejected"}[p.Skipped], p.Reason))
	}
	assert.Equal(t, tally.Read, int64(len(got.events))+tally.Skipped+tally.Rejected)
	return got, err
}

func read(t testing.TB, content string, flags Flags) outcome {
	t.Helper()
	got, err := tryRead(t, content, flags, wire.Series{})
	require.NoError(t, err)
	return got
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func workbook(t *testing.T, since1904 bool, sheets map[string][][]any) string {
	t.Helper()
	book := excelize.NewFile()
	require.NoError(t, book.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &since1904}))
	for name, rows := range sheets {
		_, err := book.NewSheet(name)
		require.NoError(t, err)
		for i, row := range rows {
			require.NoError(t, book.SetSheetRow(name, fmt.Sprint("A", i+1), &row))
		}
	}
	out, err := book.WriteToBuffer()
	require.NoError(t, err)
	return out.String()
}

func TestAFileSavedInAnyWayGivesTheSameEvents(t *testing.T) {
	const clean = "time,amount,place\n2024-03-04 10:00,1234.5,café\n2024-03-15 11:30,-2.25,\"a, b\"\n"
	want := read(t, clean, Flags{})
	require.Equal(t, []string{"2024-03-04T10:00:00Z 1234.5", "2024-03-15T11:30:00Z -2.25"}, want.events)
	require.Equal(t, []string{`{"place":"café"}`, `{"place":"a, b"}`}, want.fields)

	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	rows := [][]any{
		{"Sales"}, {}, {nil, "Time", "Amount", "Place"},
		{nil, time.Date(2024, 3, 4, 10, 0, 0, 0, time.UTC), 1234.5000000000002, "café"},
		{nil, time.Date(2024, 3, 15, 11, 30, 0, 0, time.UTC), "-2,25", "a, b"},
		{nil, "Total", 1232.25},
	}
	objects := `{"time":"2024-03-04T10:00:00Z","amount":1234.5,"place":"caf\u00e9"}` + "\n" + `{"place":"a, b","amount":"-2.25","time":1710502200}`
	array := "[\n" + strings.Replace(objects, "\n", ",\n", 1) + "\n]"
	for name, content := range map[string]string{
		"BOM, CRLF and no final newline": "\ufeff" + strings.TrimSpace(strings.ReplaceAll(clean, "\n", "\r\n")),
		"CR":                             strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":                         utf16,
		"gzip":                           gzipped(clean),
		"German":                         "TIME;AMOUNT;PLACE\n04.03.2024 10:00;1.234,50 €;café\n15.03.2024 11:30;-2,25 €;a, b\n",
		"American":                       "place\tamount\ttime\ncafe\u0301\t$1,234.50\t3/4/24 10:00 AM\na, b\t($2.25)\t3/15/24 11:30 AM\n",
		"compact":                        "sep=|\ntime|amount|place\n20240304100000|1.2345E3|café\n20240315113000|2.25-|a, b\n",
		"date and time apart":            "Date,Time,amount,place\n2024-03-04,10:00,1234.5,café\n2024-03-15,11:30,-2.25,\"a, b\"\n",
		"date in parts":                  "Year,Month,Day,Hour,Minute,amount,place\n2024,3,4,10,0,1234.5,café\n2024,3,15,11,30,-2.25,\"a, b\"\n",
		"row numbers":                    ",time,amount,place\n0,2024-03-04 10:00,1234.5,café\n1,2024-03-15 11:30,-2.25,\"a, b\"\n",
		"titles, units, gaps and totals": "Sales report\nExported,2024-04-01\n\ntime , amount, place,\n,EUR,,\n2024-03-04 10:00, 1234.5, café ,\n,,,\n" +
			"time,amount,place,\n2024-03-15 11:30, -2.25, \"a, b\",\nTotal,1232.25,,\nSource: our shop\n",
		"xlsx":         workbook(t, false, map[string][][]any{"Notes": {{"Read me"}}, "Data": rows}),
		"xlsx 1904":    workbook(t, true, map[string][][]any{"Data": rows}),
		"NDJSON":       objects,
		"JSON array":   array,
		"JSON wrapped": `{"page": {"n": 1}, "data": ` + array + `, "next": null}`,
		"JSON pretty":  strings.ReplaceAll(objects, "{", "{\n"),
	} {
		t.Run(name, func(t *testing.T) {
			got := read(t, content, Flags{})
			assert.Equal(t, want.events, got.events)
			assert.Equal(t, want.ids, got.ids)
			assert.NotContains(t, strings.Join(got.problems, "\n"), "rejected")
		})
	}
}

func TestAmbiguityStopsAndNamesTheFlagThatSettlesIt(t *testing.T) {
	day := time.Date(2024, 3, 4, 0, 0, 0, 0, time.UTC)
	for _, test := range []struct {
		content, names string
		flags          Flags
		want           string
	}{
		{"day,value\n04/03/2024,1\n", "--time-format", Flags{TimeFormat: "dmy"}, "1"},
		{"day,value\n2024-03-04,\"1,234\"\n", "--decimal", Flags{Decimal: "point"}, "1234"},
		{"day;value\n2024-03-04;1.234\n", "--decimal", Flags{Decimal: "comma"}, "1234"},
		{"day;value\n2024-03-04;1,5\n2024-03-04;2.5\n", "--decimal", Flags{Decimal: "comma"}, "1.5"},
		{"day,value\n2024-03-04,12.500\n2024-03-04,987\n", "--decimal", Flags{Decimal: "comma"}, "12500"},
		{"day,value,é\n2024-03-04,1,\xe9\n", "--encoding", Flags{Encoding: "latin1"}, "1"},
		{"day;value;a,b\n2024-03-04;1;x,2024-03-05\n", "--delimiter", Flags{Delimiter: ";"}, "1"},
		{"day,net,tax\n2024-03-04,1,2\n", "--map value=", Flags{Map: []string{"value=TAX"}}, "2"},
		{"sent,paid,n\n2024-03-01,2024-03-04,1\n", "--map timestamp=", Flags{Map: []string{"timestamp=2"}}, "1"},
		{"y,m,d,h,n\n2024,3,4,0,7\n", "--map timestamp=", Flags{Map: []string{"timestamp=y+m+d+h"}}, "7"},
		{"id,day,n\nm1,2024-03-04,1\nm1,2024-03-05,2\n", "--map messageId=", Flags{Map: []string{"messageId=id+day"}}, "1"},
		{`{"at":"2024-03-04","usage":{"tokens":5}}`, "--map value=", Flags{Map: []string{"value=usage.tokens"}}, "5"},
		{workbook(t, false, map[string][][]any{"A": {{"day", "n"}, {day, 1}}, "B": {{"day", "n"}, {day, 2}}}), "--sheet", Flags{SheetName: "b"}, "2"},
	} {
		_, err := tryRead(t, test.content, Flags{}, wire.Series{})
		require.ErrorContains(t, err, test.names, test.content)
		assert.Equal(t, "2024-03-04T00:00:00Z "+test.want, read(t, test.content, test.flags).events[0], test.content)
	}
}

func TestAColumnIsDecidedByItsLastRowToo(t *testing.T) {
	got := read(t, "day;value\n"+strings.Repeat("04/03/2024;1.234\n", 3000)+"13/03/2024;0,5\n", Flags{})
	assert.Equal(t, "2024-03-04T00:00:00Z 1234", got.events[0])
}

func TestDamagedFilesStopBeforeAnyEvent(t *testing.T) {
	rows := "day,value\n" + strings.Repeat("2024-03-04,1\n", 100_000)
	for want, content := range map[string]string{
		"is empty":                  "\n",
		"is cut short":              gzipped(rows)[:len(gzipped(rows))-20],
		"line 2 opens a quote":      "day,value,note\n2024-03-04,1,\"oops\n2024-03-05,2,x\n",
		"longer than 1 MiB":         "day,value\n2024-03-04,\"1\n" + rows,
		"is not valid JSON":         `[{"day":"2024-03-04","value":1},`,
		"line 100002 is not UTF-8":  rows + "2024-03-04,\xff\n",
		"but is above the header":   "2024-03-01,5\nday,value\n2024-03-04,1\n",
		"not a readable xlsx":       "PK\x03\x04 and no more",
		"has revisions but no id":   "day,value,revision\n2024-03-04,1,2\n",
		"names 2 series; leave out": "signCode,day,value\na,2024-03-04,1\nb,2024-03-04,1\n",
	} {
		got, err := tryRead(t, content, Flags{}, wire.Series{})
		require.ErrorContains(t, err, want)
		assert.Empty(t, got.events)
	}
}

func TestBadRowsAreNamedAndTheRestKept(t *testing.T) {
	got := read(t, `id,day,value,note
a,2024-03-04,1,5" pipe
b,2024-03-04,,"two
lines"
c,2024-03-04,NaN,x
d,2024-03-04,1,5,x
e,2024-03-04,0x10,x
f,2024-02-30,1,x
,2024-03-04,1,x
h,,1,x
2.88243E+18,2024-03-04,1,x
j,2999-01-01,1,x
k,2024-03-04,4,x
l,2024-03-04,12`, Flags{})
	assert.Equal(t, []string{"a", "k"}, got.ids)
	assert.JSONEq(t, `{"note":"5\" pipe"}`, got.fields[0])
	want := []string{
		"3 skipped: has no value", `5 rejected: value: "NaN"`, "6 rejected: has 5 cells", `7 rejected: value: "0x10" has the unit`,
		"8 rejected: timestamp", "9 rejected: messageId", "10 rejected: timestamp", "11 rejected: messageId", "12 rejected: timestamp", "14 rejected: has only 3",
	}
	require.Len(t, got.problems, len(want))
	for i, start := range want {
		assert.Contains(t, got.problems[i], start)
	}

	got = read(t, "{\"day\":\"2024-03-04\",\"value\":1}\n{\"day\":\n\n{\"day\":\"2024-03-04\",\"value\":2,\"value\":3}\n{\"day\":\"2024-03-04\",\"value\":4}", Flags{})
	assert.Len(t, got.events, 2)
	assert.Regexp(t, `^2 rejected.*\n4 rejected.*twice$`, strings.Join(got.problems, "\n"))
}

func TestRepeatedHourIsSettledByRowOrder(t *testing.T) {
	// Berlin's 02:00 to 03:00 on 2024-10-27 is 00:00 and again 01:00 UTC. A ? is a rejected row.
	for name, test := range map[string]struct{ local, utc string }{
		"quarter hours":    {"01:45 02:00 02:45 02:00 02:45 03:00", "23:45 00:00 00:45 01:00 01:45 02:00"},
		"hours":            {"01:00 02:00 02:00 03:00", "23:00 00:00 01:00 02:00"},
		"a lone one":       {"01:00 02:00 03:00", "23:00 00:00 02:00"},
		"only that row":    {"02:30", "00:30"},
		"newest first":     {"03:00 02:30 02:00 02:30 02:00 01:00", "02:00 01:30 01:00 00:30 00:00 23:00"},
		"newest, hours":    {"03:00 02:00 02:00 01:00", "02:00 01:00 00:00 23:00"},
		"newest, lone":     {"03:00 02:00 01:00", "02:00 00:00 23:00"},
		"two meters":       {"01:00 01:00 02:00 02:00 02:00 02:00 03:00 03:00", "23:00 23:00 00:00 00:00 01:00 01:00 02:00 02:00"},
		"two meters, lone": {"02:00 02:00 03:00 03:00", "00:00 00:00 02:00 02:00"},
		"no order":         {"01:00 02:30 00:30 04:00", "23:00 22:30 03:00 ?"},
		"sorted by clock":  {"01:30 02:00 02:00 02:30 02:30 03:00", "23:30 02:00 ? ? ? ?"},
		"three times":      {"01:00 02:00 02:00 02:00 03:00", "23:00 02:00 ? ? ?"},
		"abbreviations":    {"02:30CET 01:00 02:30CEST 00:00", "01:30 23:00 00:30 22:00"},
	} {
		content := "time,value\n"
		for clock := range strings.FieldsSeq(test.local) {
			content += "2024-10-27 " + clock + ",1\n"
		}
		got := read(t, content, Flags{Timezone: "Europe/Berlin"})
		var clocks []string
		for _, e := range got.events {
			clocks = append(clocks, e[11:16])
		}
		assert.Equal(t, test.utc, strings.Join(append(clocks, slices.Repeat([]string{"?"}, len(got.problems))...), " "), name)
	}
}

func TestOneMeterAfterAnotherIsInOrder(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	content, want := "time,value\n", []string{}
	for range 3 {
		for hour := range 48 {
			at := time.Date(2024, 10, 26, hour, 0, 0, 0, time.UTC)
			content += at.In(berlin).Format(time.DateTime) + ",1\n"
			want = append(want, at.Format(time.RFC3339)+" 1")
		}
	}
	assert.Equal(t, want, read(t, content, Flags{Timezone: "Europe/Berlin"}).events)
}

func TestZoneOfLocalTimes(t *testing.T) {
	tokyo := wire.Series{Timezone: "Asia/Tokyo"}
	for _, test := range []struct{ column, flag, want string }{
		{"time", "", "03:00"}, {"time", "Europe/Berlin", "11:00"}, {"Time (UTC)", "", "12:00"},
	} {
		got, err := tryRead(t, test.column+",value\n2024-01-01 12:00,1\n", Flags{Timezone: test.flag}, tokyo)
		require.NoError(t, err)
		assert.Equal(t, []string{"2024-01-01T" + test.want + ":00Z 1"}, got.events)
	}
}

func TestContentIDs(t *testing.T) {
	rows := func(days ...int) string {
		content := "from,to,value\n"
		for _, day := range days {
			content += fmt.Sprintf("2024-03-%02d,2024-03-%02d,1\n", day, day+1)
		}
		return content
	}
	first, overlap := read(t, rows(1, 2, 3, 2), Flags{}).ids, read(t, rows(2, 2, 3, 4), Flags{}).ids
	assert.Equal(t, []string{first[1], first[3], first[2]}, overlap[:3])
	assert.NotEqual(t, first[1], first[3])
	assert.Equal(t, first[:1], read(t, "to;value;from\n02.03.2024;1,0;01.03.2024\n", Flags{}).ids)
	// A change to this id would count every imported file again.
	assert.Equal(t, "de747e6f-63f6-8eac-05e0-be858bdc96ba", first[0])

	many := rows(slices.Repeat([]int{1, 2, 3, 4, 5}, 300)...)
	onePass := read(t, many, Flags{}).ids
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(onePass))), 1500)
	defer func(was int64) { rowsPerPass = was }(rowsPerPass)
	rowsPerPass = 400
	assert.ElementsMatch(t, onePass, read(t, many, Flags{}).ids)
}

func TestFieldsFollowTheSeries(t *testing.T) {
	series := wire.Series{GroupBy: []string{"region"}, TransferFunction: "qty * unitPrice"}
	got, err := tryRead(t, "day;QTY;Unit Price;REGION;zip;value;Kunde;note\n2024-03-04;2;1.234,5;eu;007;9;x;\n",
		Flags{Map: []string{"value=qty", "customer=Kunde"}}, series)
	require.NoError(t, err)
	assert.JSONEq(t, `{"qty":2,"unitPrice":1234.5,"region":"eu","zip":"007","_value":9,"customer":"x"}`, got.fields[0])

	got, err = tryRead(t, "day,value\n2024-03-04,007\n2024-03-04,\"1,234\"\n2024-03-04,ann\n", Flags{}, wire.Series{LogicType: "unique"})
	require.NoError(t, err)
	assert.Equal(t, []string{"2024-03-04T00:00:00Z 007", "2024-03-04T00:00:00Z 1,234", "2024-03-04T00:00:00Z ann"}, got.events)

	got, err = tryRead(t, "day,page\n2024-03-04,home\n", Flags{}, wire.Series{LogicType: "count"})
	require.NoError(t, err)
	assert.Equal(t, []string{"2024-03-04T00:00:00Z "}, got.events)
}

func TestNoFieldPassesForAReservedMemberThatTheEventLacks(t *testing.T) {
	const content = "day,Value,Revision,LogicType,TIMESTAMP\n2024-03-04,5,2,x,soon\n"
	flags := Flags{Map: []string{"value=", "revision=", "logicType=", "timestamp=day"}}
	got, err := tryRead(t, content, flags, wire.Series{LogicType: "count"})
	require.NoError(t, err)
	assert.Equal(t, []string{`{"_Value":5,"_Revision":2,"_LogicType":"x","TIMESTAMP":"soon"}`}, got.fields)

	got, err = tryRead(t, content, flags, wire.Series{LogicType: "count", GroupBy: []string{"Revision"}})
	require.NoError(t, err)
	assert.Contains(t, got.problems[0], `2 rejected: the series' field "Revision"`)

	misspelt := read(t, `{"messageId":"a","signCode":"s","timeStamp":"2024-03-04","Value":5}`, Flags{})
	assert.Contains(t, misspelt.problems[0], "1 rejected: value: is given only in another letter case")
}

func TestALogOfCloudEventsIsReadAsTheAPIReadsThem(t *testing.T) {
	got := read(t, `{"specversion":"1.0","source":"/a","id":"1","type":"s","time":"2024-03-04T00:00:00Z","subject":"c","data":{"value":3}}
{"specversion":"1.0","source":"/a","id":"2","type":"s","data":{"value":3}}`, Flags{})
	assert.Equal(t, []string{`{"messageId":"/a 1","signCode":"s","value":"3","timestamp":"2024-03-04T00:00:00Z","subject":"c"}`}, got.lines)
	assert.Contains(t, got.problems[0], "2 rejected: time: is missing")
}

func TestRevisionMayBeATime(t *testing.T) {
	got := read(t, "id,time,updated,n\na,2024-03-04,2024-10-11T14:51:51.693Z,1\n", Flags{Map: []string{"revision=updated"}})
	assert.Contains(t, got.lines[0], `"revision":1728658311693`)
}

func TestExportsReadBackExactly(t *testing.T) {
	body := strings.Repeat(`{"messageId":"plain","signCode":"s","timestamp":1728658311693}`+"\n", 1500) + `
{"messageId":"=1+1","signCode":"s","value":-2.5,"timestamp":"1969-01-01T00:00:00.000000001Z","revision":7}
{"messageId":" a\r\n ","signCode":"s","value":"007","timestamp":1728658311693,"logicType":"count","transferFunction":"-value"}
{"messageId":"'b","signCode":"s","value":"","timestamp":1728658311693,"id":1,"a":{"b":[1.10,null]},"e":"","n":null,"Value":"1,234"}`
	for _, format := range []string{"csv", "ndjson"} {
		var out strings.Builder
		var want []string
		w := export.Events(&out, format)
		require.NoError(t, event.ParseBody([]byte(body), nil, time.Now().UnixMilli(), func(_ int, _ []byte, e *event.Event, bad error) {
			require.NoError(t, cmp.Or(bad, w.Write("s", e)))
			want = append(want, string(e.AppendJSON(nil, "s")))
		}))
		require.NoError(t, w.Flush())
		got, err := tryRead(t, out.String(), Flags{}, wire.Series{LogicType: "count"})
		require.NoError(t, err)
		assert.Equal(t, want[1499:], got.lines[min(1499, len(got.lines)):], format)
	}
}

func BenchmarkRead(b *testing.B) {
	const rows = 200_000
	for name, line := range map[string][2]string{
		"CSV":         {"id,timestamp,value,region", "9b2f6c1e-0000-4000-8000-%012[1]d,2024-03-04T10:00:%02[2]dZ,%[1]d.25,eu"},
		"CSV, no ids": {"timestamp,value,region", "2024-03-04T10:00:%02[2]dZ,%[1]d.25,eu"},
		"CSV, German": {"Zeit;Wert;Region", "14.03.2024 10:%02[2]d;%[1]d,25;eu"},
		"NDJSON":      {"", `{"messageId":"m%[1]d","signCode":"s","timestamp":17286583116%02[2]d,"value":%[1]d.25,"region":"eu"}`},
	} {
		content := []byte(line[0])
		for i := range rows {
			content = fmt.Appendf(content, "\n"+line[1], i, i%60)
		}
		b.Run(name, func(b *testing.B) {
			settings, err := Flags{SignCode: "s", Timezone: "Europe/Berlin"}.Check()
			require.NoError(b, err)
			var body []byte
			for b.Loop() {
				source, err := Open(b.Context(), []string{"-"}, bytes.NewReader(content), settings)
				require.NoError(b, err)
				require.NoError(b, cmp.Or(source.applySignCode(false), source.bind(nil)))
				var tally Tally
				require.NoError(b, eachRecord(b.Context(), source.files, &tally, func(r *record) error {
					body = r.AppendJSON(body[:0], "s")
					return nil
				}))
				require.Empty(b, tally.Problems)
				require.NoError(b, source.Close())
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
		})
	}
}
