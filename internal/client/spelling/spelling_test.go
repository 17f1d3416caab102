package spelling

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestNumbers(t *testing.T) {
	// Each cell's reading with a decimal point, and with a decimal comma.
	for cell, want := range map[string][2]string{
		"12": {"12", "12"}, "1,234": {"1234", "1.234"}, "1.234": {"1.234", "1234"}, "0,123": {"", "0.123"},
		"1,234.5": {"1234.5", ""}, "10.148,25": {"", "10148.25"}, "1.234.567": {"", "1234567"}, "1234,567": {"", "1234.567"},
		"1\u202f234,5": {"", "1234.5"}, "1’234.50": {"1234.50", ""}, "12,34,567": {"1234567", ""}, ".5": {"0.5", ""},
		"(12.5)": {"-12.5", ""}, "12,5-": {"", "-12.5"}, "−3": {"-3", "-3"}, "+3": {"3", "3"}, "１２．５": {"12.5", ""},
		"-$1,200.00": {"-1200.00", ""}, "$-5": {"-5", "-5"}, "($5)": {"-5", "-5"}, "12,50 €": {"", "12.50"}, "EUR 3": {"3", "3"},
		"1,5E+3": {"", "1.5E+3"}, "2e-2": {"2e-2", "2e-2"}, "3 kWh": {"3", "3"}, "5 EUR": {"5", "5"},
		"1,23,4": {}, "1.2.3": {}, "12 34": {}, "--5": {}, "(-5)": {}, "about 5": {}, "<5": {}, "5-7": {}, "1/2": {}, "10:30": {}, "NaN": {}, "(5": {},
	} {
		var got [2]string
		for i, mark := range []Mark{Point, Comma} {
			if n, ok := SplitNumber(cell); ok && n.Fits(mark) {
				got[i] = string(n.Append(nil, mark))
			}
		}
		assert.Equal(t, want, got, cell)
	}
}

// readColumn returns the reading of a column's first cell, or the error.
func readColumn(flag string, cells ...string) string {
	var clues TimeClues
	for i, cell := range cells {
		clues.Add(i+1, cell)
	}
	format, err := ParseTimeFormat(flag)
	if err == nil {
		format, err = clues.Format(format)
	}
	if err != nil {
		return err.Error()
	}
	return show(format.Parse(cells[0]))
}

func show(s Stamp, err error) string {
	switch {
	case err != nil:
		return err.Error()
	case s.Local:
		return s.Time.UTC().Format("2006-01-02 15:04:05.999") + s.Abbreviation
	}
	return s.Time.UTC().Format(time.RFC3339Nano)
}

func TestSpellingsOfOneTime(t *testing.T) {
	for want, cells := range map[string]string{
		"2024-01-31 23:50:00": "2024-01-31T23:50|2024/1/31 23:50:00|31.01.2024 23:50|1/31/24 11:50 PM|31-Jan-24 23:50|Jan 31, 2024 at 11:50 p.m.|" +
			"Wednesday, 31st January 2024 23:50|31. Januar 2024 23.50 Uhr|20240131235000|202401312350|20240131T235000|20240131 2350|" +
			"2024年1月31日 23:50|23:50 31-01-2024|45322.99306|45322,9930555556|31.01.2024 23:50 - 01.02.2024 00:00",
		"2024-01-31T23:50:00Z": "1706745000|1706745000000|1.706745e9|2024-02-01 05:20:00 +0530|Wed, 31 Jan 2024 23:50:00 GMT|31/Jan/2024:18:50:00 -0500|" +
			"Thu Feb 01 2024 00:50:00 GMT+0100 (Central European Standard Time)|Wed Jan 31 23:50:00 UTC 2024|2024-01-31 23:50:00 +0000 UTC|20240131T235000Z",
		"2024-02-01 00:00:00":     "2024-02-01|20240201|202402|2024-02|Feb 2024|02/2024|31.01.2024 24:00|2/1/2024 12:00 AM~2/13/2024|45323|01.02.2024",
		"2024-01-31 23:50:00.25":  "20240131235000250|31.01.2024 23:50:00,25",
		"2024-01-31 23:50:00CET":  "2024-01-31 23:50 CET",
		"1969-07-20T20:17:00Z":    "20 July 1969 20:17 UTC",
		"2024-01-31T23:50:00.25Z": "1706745000.25",
	} {
		for column := range strings.SplitSeq(cells, "|") {
			assert.Equal(t, want, readColumn("", strings.Split(column, "~")...), column)
		}
	}
}

func TestTimesThatNeedHelp(t *testing.T) {
	for _, test := range []struct{ flag, cells, want string }{
		{"", "03/04/2024|05/04/2024", "--time-format dmy"},
		{"", "03/04/2024|13/04/2024", "2024-04-03"},
		{"", "03/04/2024|04/13/2024", "2024-03-04"},
		{"", "13/04/2024|04/13/2024", "mend the file"},
		{"", "24-03-14|24-03-15", "start or end with its year"},
		{"", "24/03/14|24/03/15", "start or end with its year"},
		{"", "14/03/24|15/03/24", "2024-03-14"},
		{"ymd", "24-03-14", "2024-03-14"},
		{"MM/DD/YYYY", "03/04/2024", "2024-03-04"},
		{"%d%m%Y", "03042024", "2024-04-03"},
		{"%Y %j %H", "2024 060 13", "2024-02-29 13:00"},
		{"%H:%M", "10:00", "no year"},
		{"", "2024013123|2024013122", "2024-01-31 23:00"},
		{"", "2024013123|2024013199|2024013298", "2034-"},
		{"", "1.70675E+12", "rounded by a spreadsheet"},
		{"", "30.02.2024", "not on the calendar"},
		{"", "2024-01-31 25:00", "not on the calendar"},
		{"", "2024-01-31 13:00 PM", "not a date"},
		{"", "Jan-24", "not a date"},
		{"", "12", "not a date"},
	} {
		assert.Contains(t, readColumn(test.flag, strings.Split(test.cells, "|")...), test.want, test)
	}
}

func TestAddClock(t *testing.T) {
	date, err := TimeFormat{}.Parse("2024-01-31")
	require.NoError(t, err)
	for cell, want := range map[string]string{
		"0": "2024-01-31 00:00:00", "13": "2024-01-31 13:00:00", "1:30 pm": "2024-01-31 13:30:00", "0130": "2024-01-31 01:30:00",
		"13:00-14:00": "2024-01-31 13:00:00", "24": "2024-02-01 00:00:00", "13:00:00-05:00": "2024-01-31T18:00:00Z",
		"": "has no time", "25": "has no time", "10.50": "has no time", "-5": "has no time",
	} {
		assert.Contains(t, show(date.AddClock(cell)), want, cell)
	}
}

func TestNoCellPanics(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cell := rapid.StringOf(rapid.RuneFrom([]rune("00112299.,:-+/ eETZamp(€İ"))).Draw(t, "cell")
		readColumn("", cell)
		_, _ = Stamp{Local: true}.AddClock(cell)
		if n, ok := SplitNumber(cell); ok && n.Fits(Point) {
			require.Regexp(t, `^-?\d+(\.\d+)?([eE][-+]*\d+)?$`, string(n.Append(nil, Point)))
		}
	})
}
