package export

import (
	"encoding/csv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/sdk/wire"
)

func TestFormulasStayTextAndNumbersStayNumbers(t *testing.T) {
	for cell, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1+1": "'-1+1", "@SUM(A1)": "'@SUM(A1)", "\t=1": "'\t=1", "\r=1": "'\r=1",
		"＝1": "'＝1", "'x": "''x", "-12.5": "-12.5", "a=b": "a=b", "": "",
	} {
		assert.Equal(t, want, Text(cell))
	}
}

func TestAnyTextSurvivesACSVReader(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("'\"=-1,\r\n\t\x00 aé\\"))).Draw(t, "text")
		var out strings.Builder
		w := Events(&out, "csv")
		require.NoError(t, w.Write("s", &event.Event{ID: []byte("a"), ValueKind: event.Text, Text: []byte(text)}))
		require.NoError(t, w.Flush())
		rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
		require.NoError(t, err)
		require.NotEmpty(t, rows[1][3])
		require.Equal(t, text, ReadCell(rows[1][3]))
	})
}

func TestEvents(t *testing.T) {
	e := &event.Event{
		ID: []byte("=a"), Time: event.TimeOfMillis(1728658311693), ValueKind: event.Number, Value: decimal.MustParse("-2.5"),
		Revision: 3, Logic: []byte("subtract"), Transfer: []byte("-value"), Fields: []byte(`{"a":{"b":null}}`),
	}
	for format, want := range map[string]string{
		"csv": "messageId,signCode,timestamp,value,revision,logicType,transferFunction,fields\n" +
			`'=a,s,2024-10-11T14:51:51.693Z,-2.5,3,subtract,'-value,"{""a"":{""b"":null}}"` + "\n",
		"ndjson": `{"messageId":"=a","signCode":"s","value":"-2.5","timestamp":"2024-10-11T14:51:51.693Z",` +
			`"revision":3,"transferFunction":"-value","logicType":"subtract","a":{"b":null}}` + "\n",
	} {
		var out strings.Builder
		w := Events(&out, format)
		require.NoError(t, w.Write("s", e))
		require.NoError(t, w.Flush())
		assert.Equal(t, want, out.String())
	}
}

func TestRollupsTellEveryKindOfGroupApart(t *testing.T) {
	day := time.Date(2024, 3, 4, 0, 0, 0, 0, time.FixedZone("", 3600))
	var buckets []wire.Bucket
	for _, group := range []*string{nil, new(""), new("=x"), new("(other)"), nil} {
		buckets = append(buckets, wire.Bucket{Start: day, End: day.AddDate(0, 0, 1), Group: wire.Group{"@r": group}, Stats: wire.Stats{Value: new("-1"), Count: 1, Sum: "-1"}})
	}
	buckets[4].Other = true
	var out strings.Builder
	w := Rollups(&out, "csv", []string{"@r"})
	for _, bucket := range buckets {
		require.NoError(t, w.Write(bucket))
	}
	require.NoError(t, w.Flush())
	want := "start,end,'@r,value,count,sum,min,max,avg,first,last\n"
	for _, group := range []string{"", "'", "'=x", "'(other)", "(other)"} {
		want += "2024-03-04T00:00:00+01:00,2024-03-05T00:00:00+01:00," + group + ",-1,1,-1,,,,,\n"
	}
	assert.Equal(t, want, out.String())
}
