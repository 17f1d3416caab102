package calendar_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rollupd/rollupd/internal/core/calendar"
)

func zone(t require.TestingT, name string) *calendar.Zone {
	z, err := calendar.Load(name)
	require.NoError(t, err)
	return z
}

func instant(t *testing.T, text string) int64 {
	parsed, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return parsed.Unix()
}

func TestBucket(t *testing.T) {
	for _, c := range []struct{ name, zone, granularity, at, label, length string }{
		{"plain hour", "Asia/Shanghai", "hour", "2024-10-11T14:51:51Z", "2024-10-11T22+08:00", "1h"},
		{"UTC has an offset", "UTC", "hour", "1969-12-31T23:59:59Z", "1969-12-31T23+00:00", "1h"},
		{"repeated hour, first", "Australia/Sydney", "hour", "2024-04-06T15:15:00Z", "2024-04-07T02+11:00", "1h"},
		{"repeated hour, second", "Australia/Sydney", "hour", "2024-04-06T16:15:00Z", "2024-04-07T02+10:00", "1h"},
		{"long day", "America/Denver", "day", "2023-11-06T06:30:00Z", "2023-11-05", "25h"},
		{"fractional offset, before midnight", "Asia/Kathmandu", "hour", "2024-06-10T18:14:59Z", "2024-06-10T23+05:45", "1h"},
		{"fractional offset, at midnight", "Asia/Kathmandu", "day", "2024-06-10T18:15:00Z", "2024-06-11", "24h"},
		{"Sunday ends a week", "UTC", "week", "2024-12-29T23:59:59Z", "2024-12-23", "168h"},
		{"a week spans years", "UTC", "week", "2025-01-02T00:00:00Z", "2024-12-30", "168h"},
		{"leap year", "UTC", "year", "2024-12-31T12:00:00Z", "2024", "8784h"},
		{"quarter", "Europe/Berlin", "quarter", "2024-09-30T22:00:00Z", "2024-Q4", "2209h"},
		{"month", "Europe/Berlin", "month", "2024-03-31T12:00:00Z", "2024-03", "743h"},
		{"half-hour change", "Australia/Lord_Howe", "hour", "2024-04-06T15:10:00Z", "2024-04-07T01+10:30", "30m"},
		{"skipped midnight", "America/Santiago", "day", "2024-09-08T04:00:00Z", "2024-09-08", "23h"},
		{"repeated midnight", "America/Havana", "day", "2024-11-03T05:30:00Z", "2024-11-03", "25h"},
		{"set back across midnight", "America/St_Johns", "day", "2006-10-29T03:00:00Z", "2006-10-29", "25h"},
		{"after a skipped day", "Pacific/Apia", "day", "2011-12-30T10:00:00Z", "2011-12-31", "24h"},
		{"offset with seconds", "Asia/Shanghai", "hour", "1900-06-01T00:00:00Z", "1900-06-01T08+08:05:43", "1h"},
	} {
		t.Run(c.name, func(t *testing.T) {
			z := zone(t, c.zone)
			g, err := calendar.ParseGranularity(c.granularity)
			require.NoError(t, err)
			span := z.Bucket(g, instant(t, c.at))
			assert.Equal(t, c.label, z.Label(g, span.Start))
			length, err := time.ParseDuration(c.length)
			require.NoError(t, err)
			assert.Equal(t, length, time.Duration(span.End-span.Start)*time.Second)
		})
	}
}

func TestResolve(t *testing.T) {
	berlin := zone(t, "Europe/Berlin")
	assert.Empty(t, berlin.Resolve(instant(t, "2024-03-31T02:30:00Z")))
	assert.Equal(t, []int64{instant(t, "2024-07-12T22:00:00Z")}, berlin.Resolve(instant(t, "2024-07-13T00:00:00Z")))
	assert.Equal(t, []int64{instant(t, "2024-10-27T00:30:00Z"), instant(t, "2024-10-27T01:30:00Z")}, berlin.Resolve(instant(t, "2024-10-27T02:30:00Z")))
	assert.Equal(t, instant(t, "2024-09-08T01:00:00-03:00"), zone(t, "America/Santiago").DateStart(2024, 9, 8))
}

func TestTimeKeepsTheInstantAndTheDate(t *testing.T) {
	for name, want := range map[string]string{"Asia/Shanghai": "1880-01-01T00:00:17+08:06", "America/New_York": "1880-01-01T00:00:02-04:56"} {
		z := zone(t, name)
		start := z.DateStart(1880, 1, 1)
		assert.Equal(t, want, z.Time(start, 0).Format(time.RFC3339))
		assert.Equal(t, start, instant(t, want))
	}
}

func TestBadNamesAreRefused(t *testing.T) {
	for _, name := range []string{"", "Local", "localtime", "Mars/Olympus", "Europe//Berlin", "../etc/passwd", "+08:00"} {
		_, err := calendar.Load(name)
		assert.ErrorContains(t, err, "is not a time zone", name)
	}
	_, err := calendar.ParseGranularity("fortnight")
	assert.ErrorContains(t, err, "use minute")
}

var oddZones = []string{
	"Australia/Lord_Howe", "Pacific/Apia", "Pacific/Kiritimati", "Pacific/Kwajalein", "Pacific/Chatham", "America/St_Johns",
	"America/Santiago", "America/Havana", "America/Sao_Paulo", "America/Juneau", "America/Caracas", "Asia/Manila", "Asia/Kathmandu",
	"Asia/Tehran", "Asia/Pyongyang", "Africa/Monrovia", "Africa/Casablanca", "Antarctica/Troll", "Antarctica/Casey", "Europe/Dublin",
}

// checkTiling walks the buckets around an instant.
func checkTiling(t require.TestingT, z *calendar.Zone, sec int64) {
	for g := calendar.Hour; g <= calendar.Year; g++ {
		span := z.Bucket(g, sec)
		before, after := z.Bucket(g, span.Start-1), z.Bucket(g, span.End)
		ok := span.Start <= sec && sec < span.End && before.End == span.Start && after.Start == span.End &&
			z.Bucket(g, span.Start) == span && z.Bucket(g, span.End-1) == span
		require.True(t, ok, "%s %s at %d: %v %v %v", z.Name(), g, sec, before, span, after)
		require.NotEqual(t, z.Label(g, before.Start), z.Label(g, span.Start), "%s at %d", z.Name(), sec)

		inner := z.Bucket(calendar.Hour, sec)
		if g > calendar.Day {
			inner = z.Bucket(calendar.Day, sec)
		}
		require.True(t, span.Start <= inner.Start && inner.End <= span.End, "%s %s at %d does not hold %v", z.Name(), g, sec, inner)
	}
	wall := z.Time(sec, 0)
	if _, offset := wall.Zone(); wall.Location().String() == z.Name() {
		require.Contains(t, z.Resolve(sec+int64(offset)), sec)
	}
}

func TestBucketsTileAtEveryClockChange(t *testing.T) {
	for _, name := range oddZones {
		z := zone(t, name)
		location, err := time.LoadLocation(name)
		require.NoError(t, err)
		_, change := time.Date(1800, 1, 1, 0, 0, 0, 0, location).ZoneBounds()
		for ; !change.IsZero() && change.Year() < 2028; _, change = change.Add(48 * time.Hour).ZoneBounds() {
			for _, distance := range []int64{-3600, -1, 0, 1800, 3600, 86399} {
				checkTiling(t, z, change.Unix()+distance)
			}
		}
	}
}

func TestBucketsTileAnywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		checkTiling(t, zone(t, rapid.SampledFrom(oddZones).Draw(t, "zone")), rapid.Int64Range(-5364662400, 4102444800).Draw(t, "sec"))
	})
}

func BenchmarkBucket(b *testing.B) {
	z := zone(b, "Europe/Berlin")
	for g := calendar.Hour; g <= calendar.Month; g++ {
		b.Run(g.String(), func(b *testing.B) {
			for b.Loop() {
				z.Bucket(g, 1728658311)
			}
		})
	}
}
