package importer

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
)

var berlin = wire.Series{Timezone: "Europe/Berlin"}

func TestAZoneColumnDecidesLocalTimes(t *testing.T) {
	// Each is a column's name and its cell beside 12:00 on 1 July.
	for want, shapes := range map[string][]string{
		"19:00": {
			"TimeZone|PDT", "tz_cd|PDT", "Time Zone|America/Los_Angeles", "zone|US/Pacific", "tz|PT", "offset|-07:00", "UTC Offset|-0700", "timezone|UTC-7",
			"Zeitzone|GMT-07:00", "utc_offset|-7", "utc_offset_minutes|-420", "timezone|-25200", "tz_offset_ms|-25200000", "time_offset|UTC-0700",
			"timezone|Pacific Standard Time", "timezone|Pacific Daylight Time", "timezone|(GMT-08:00) Pacific Time (US & Canada)", "start_tz|pdt",
		},
		"06:30": {"tz|+05:30", "gmt_offset|5.5", "timezone|(UTC+05:30) Asia/Kolkata", "tz|Asia/Calcutta"},
		"12:00": {"timezone|UTC", "tz|Z", "tz|GMT", "utc_offset|0"},
		// The series' zone, as these are no zones or agree with it.
		"10:00": {"timezone|CEST", "zone|us-east-1a", "zone|3", "offset|18734", "timezone|", "note|PDT"},
	} {
		for _, shape := range shapes {
			name, cell, _ := strings.Cut(shape, "|")
			got, err := tryRead(t, "start,value,"+name+"\n2025-07-01 12:00,1,"+cell+"\n", Flags{}, berlin)
			require.NoError(t, err, shape)
			assert.Equal(t, []string{"2025-07-01T" + want + ":00Z 1"}, got.events, shape)
		}
	}
}

func TestEachRowHasItsOwnZone(t *testing.T) {
	got, err := tryRead(t, `time,tz,n
2024-11-03 00:30,America/New_York,1
2024-11-03 01:30,America/New_York,2
2024-11-03 01:30,Asia/Tokyo,3
2024-11-03 01:30,America/New_York,4
2024-11-03 01:30,PST,5
2024-11-03 01:30,PDT,6
2024-11-03T01:30:00Z,Asia/Tokyo,7
2024-11-03 01:30,Mars,8
2024-11-03 01:30,,9
2024-11-03 01:30,IST,10
2024-07-03 01:30,PST,11
2024-07-03 01:30,"(UTC+02:00) Athens, Bucharest",12
`, Flags{}, berlin)
	require.NoError(t, err)
	assert.Equal(t, []string{
		"2024-11-03T04:30:00Z 1", "2024-11-03T05:30:00Z 2", "2024-11-02T16:30:00Z 3", "2024-11-03T06:30:00Z 4",
		"2024-11-03T09:30:00Z 5", "2024-11-03T08:30:00Z 6", "2024-11-03T01:30:00Z 7",
	}, got.events)
	assert.Regexp(t, `^9 rejected.*Mars.*\n10 rejected.*empty.*\n11 rejected.*IST.*\n12 rejected.*PST.*\n13 rejected.*Athens.*$`, strings.Join(got.problems, "\n"))

	got = read(t, "time,tz,n\n2024-07-03 12:00,IST,1\n2024-07-03 12:00,,2\n2024-07-03 12:00,UTC,3\n", Flags{Timezone: "Asia/Kolkata"})
	assert.Equal(t, []string{"2024-07-03T06:30:00Z 1", "2024-07-03T06:30:00Z 2", "2024-07-03T12:00:00Z 3"}, got.events)
	assert.Equal(t, []string{"2024-07-03T12:00:00Z 1"}, read(t, "time_utc,timezone,n\n2024-07-03 12:00,PDT,1\n", Flags{}).events)
}

func TestADoubtfulZoneColumnStops(t *testing.T) {
	for name, cell := range map[string]string{"customer_timezone": "Etc/GMT-2", "timezoneOffset": "120", "offset": "2"} {
		content := "time,value," + name + "\n2025-07-01 12:00,1," + cell + "\n"
		_, err := tryRead(t, content, Flags{}, wire.Series{})
		require.ErrorContains(t, err, "--map timezone=", name)
		assert.Equal(t, []string{"2025-07-01T10:00:00Z 1"}, read(t, content, Flags{Map: []string{"timezone=" + name}}).events)
		assert.Equal(t, []string{"2025-07-01T12:00:00Z 1"}, read(t, content, Flags{Map: []string{"timezone="}}).events)
		assert.Len(t, read(t, strings.Replace(content, "12:00", "12:00Z", 1), Flags{}).events, 1)
	}
}

func TestAnIntervalCountsAtItsStart(t *testing.T) {
	for want, columns := range map[string][]string{
		"2025-01-31T23:00:00Z": {
			"2025-01-31 23:00 to 2025-02-01 00:00", "2025-01-31T23:00Z/2025-02-01T00:00Z", "2025-01-31T23:00:00/PT1H", "PT1H/2025-02-01T00:00Z",
			"2025-02-01T00:00+01:00/2025-02-01T01:00+01:00", "20250131T2300Z/20250201T0000Z", "2025-01-31T23:00/23:30", "2025-01-31T23:00Z--2025-02-01T00:00Z",
			"31.01.2025 23:00 bis 01.02.2025 00:00", "31.01.2025 23:00 – 24:00", "31/01/2025 23:00-01/02/2025 00:00", "2025-01-31 23:00-00:00|2025-01-31 22:00-23:00",
			"2025-02-01 00:00 - 01:00 CET", "01/02/2025 00:00 - 01/02/2025 01:00 (CET)|13/02/2025 00:00 - 13/02/2025 01:00 (CET)", "1/31/2025 11:00 PM to 2/1/2025 12:00 AM",
			"31.01.2025 - 23:00", "2025-01-31 18:00-05:00", "from 2025-01-31 23:00 until 2025-02-01 00:00",
		},
		"2025-01-31T10:00:00Z": {"2025-01-31 10:00-11:00|2025-01-31 11:00-12:00|2025-01-31 12:00-13:00"},
		"2024-12-01T00:00:00Z": {
			"2024-12-01 to 2024-12-31", "2024-12-01/2025-01-01", "2024-12/2025-01", "P1M/2025-01-01", "01/12/2024 - 31/12/2024", "20241201-20241231",
			"1 - 15 Dec 2024", "Dec 1 - Jan 1, 2025", "Dec 2024 to Jan 2025",
		},
	} {
		for _, column := range columns {
			got, err := tryRead(t, "period;kwh\n"+strings.ReplaceAll(column, "|", ";1\n")+";1\n", Flags{}, wire.Series{})
			if assert.NoError(t, err, column) && assert.Empty(t, got.problems, column) {
				assert.Equal(t, want+" 1", got.events[0], column)
			}
		}
	}
	got := read(t, "day,time,n\n2025-01-31,22:00 to 23:00,1\n2025-01-31,1:00-2:00 PM,2\n", Flags{})
	assert.Equal(t, []string{"2025-01-31T22:00:00Z 1"}, got.events)
}

func TestAPatternWithBothEndsReadsTheStart(t *testing.T) {
	for pattern, cell := range map[string]string{
		"%Y-%m-%d %H:%M to %Y-%m-%d %H:%M": "2025-01-31 23:00 to 2025-02-01 00:00",
		"%F %R-%R":                         "2025-01-31 23:00-23:30",
		"%Y%m%d%H%Y%m%d%H":                 "20250131232025020100",
		"%D %I:%M %p > %D %I:%M %p":        "01/31/25 11:00 PM > 02/01/25 12:00 AM",
		"[%F %T..%T %z]":                   "[2025-02-01 01:00:00..02:00:00 +0200]",
	} {
		assert.Equal(t, []string{"2025-01-31T23:00:00Z 1"}, read(t, "time;n\n"+cell+";1\n", Flags{TimeFormat: pattern}).events, pattern)
	}
	for _, pattern := range []string{"%d-%d %b %Y", "%F %I-%I %p"} {
		_, err := Flags{TimeFormat: pattern}.Check()
		assert.ErrorContains(t, err, "start", pattern)
	}
}
