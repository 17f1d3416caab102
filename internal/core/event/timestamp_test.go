package event_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/event"
)

func TestParseTimestamp(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2024-10-11T14:51:51.693Z": {
			"1728658311.693", "1728658311693", "1728658311693.0", "1.728658311693e12", "1728658311693000", "1728658311693000000",
			"2024-10-11T22:51:51.693+08:00", "2024-10-11t14:51:51.693z", "2024-10-11 09:21:51.693-0530", "2024-10-11 16:51:51,693+02",
			"2024-10-11 14:51:51.693 UTC", "2024-10-11 16:51:51.693 +0200",
		},
		"2024-03-04T23:59:59.999999999Z": {"2024-03-04T23:59:59.99999999999Z", "1709596799.99999999999", "2024-03-04T23:59:60Z"},
		"1990-01-01T00:00:00Z":           {"631152000", "631152000000", "1990-01-01T00:00Z"},
		"1800-01-01T00:00:00Z":           {"1800-01-01T00:00:00Z"},
	} {
		for _, text := range spellings {
			got, local, err := event.ParseTimestamp([]byte(text))
			require.NoError(t, err, text)
			assert.False(t, local, text)
			assert.Equal(t, want, got.UTC().Format(time.RFC3339Nano), text)
		}
	}
	for want, spellings := range map[string][]string{
		"is not a time":          {"", "now", "03/04/2024", "2024-1-1", "2024-10-11T", "2024-10-11T10", "2024-10-11T10:00:00.", "2024-10-11T10:00+25:00", "2024-10-11T10:00 CET"},
		"from 1990 on":           {"0", "-5", "20241011", "631151999", "631151999999", "1e30"},
		"is not on the calendar": {"2023-02-29", "2024-13-01", "2024-00-10", "2024-10-11T24:00", "2024-10-11T10:60", "2024-10-11T10:00:61"},
		"before the year 1800":   {"0001-01-01T00:00:00Z", "1799-12-31T23:59:59Z", "1799-12-31T12:00"},
	} {
		for _, text := range spellings {
			_, _, err := event.ParseTimestamp([]byte(text))
			assert.ErrorContains(t, err, want, text)
		}
	}
}

func TestResolve(t *testing.T) {
	berlin, err := calendar.Load("Europe/Berlin")
	require.NoError(t, err)
	resolve := func(text string) (string, error) {
		at, local, err := event.ParseTimestamp([]byte(text))
		require.NoError(t, err)
		e := event.Event{Time: at, Local: local}
		err = e.Resolve(berlin, now)
		assert.Equal(t, err != nil, e.Local)
		return e.Time.UTC().Format(time.RFC3339), err
	}
	got, err := resolve("2024-07-13")
	require.NoError(t, err)
	assert.Equal(t, "2024-07-12T22:00:00Z", got)
	for text, want := range map[string]string{"2024-03-31T02:30:00": "does not exist", "2023-10-29T02:30:00": "occurs twice", "2024-10-12T16:52:00": "24 hours ahead"} {
		_, err := resolve(text)
		assert.ErrorContains(t, err, want)
	}
}

func TestParseBound(t *testing.T) {
	santiago, err := calendar.Load("America/Santiago")
	require.NoError(t, err)
	for text, want := range map[string]string{
		"2024":                      "2024-01-01T03:00:00Z",
		"2024-07":                   "2024-07-01T04:00:00Z",
		"2024-09-08":                "2024-09-08T04:00:00Z",
		"2024-07-01 08:00":          "2024-07-01T12:00:00Z",
		"2024-07-01T08:00:00 08:00": "2024-07-01T00:00:00Z",
		"1728658311":                "2024-10-11T14:51:51Z",
	} {
		got, err := event.ParseBound(text, santiago)
		require.NoError(t, err, text)
		assert.Equal(t, want, got.UTC().Format(time.RFC3339), text)
	}
	_, err = event.ParseBound("last week", santiago)
	assert.ErrorContains(t, err, `"last week" is not a time`)
}

func FuzzParseTimestamp(f *testing.F) {
	for _, seed := range []string{"1728658311.693", "2024-10-11T22:51:51.693+08:00", "2024-02-29 10:00", "1e18"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, local, err := event.ParseTimestamp([]byte(text))
		if err != nil {
			return
		}
		require.True(t, got.Nanos >= 0 && got.Nanos < 1e9)
		if want, err := time.Parse(time.RFC3339, text); err == nil {
			require.False(t, local)
			require.Equal(t, event.TimeOf(want), got)
		}
	})
}
