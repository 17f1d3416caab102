package system_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
)

func TestRepeatedHourIsTwoBuckets(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start("--timezone", "Australia/Sydney")
		n.Save(ev("s", "a", "1", "2024-04-06T15:15:00Z"), ev("s", "b", "2", "2024-04-06T16:15:00Z"))
		assert.Equal(t, []string{"2024-04-07T02:00:00+11:00 1", "2024-04-07T02:00:00+10:00 2"}, bucketValues(n.Rollups("s", "granularity=hour")))
		assert.Equal(t, []string{"2024-04-07T00:00:00+11:00 3"}, bucketValues(n.Rollups("s", "")))
		rows := s.Rows("s", "hour")
		require.Len(t, rows, 2)
		assert.Equal(t, []string{"2024-04-07T02+11:00", "2024-04-07T02+10:00"}, []string{rows[0].Label, rows[1].Label})
	})
}

func TestBucketsFollowTheClockThroughEveryKindOfChange(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		ledgers := map[reference.Key]*reference.Ledger{}
		for _, change := range []struct{ zone, eve string }{
			{"Europe/Berlin", "2024-03-30"},
			{"Europe/Berlin", "2024-10-26"},
			{"America/Santiago", "2024-09-07"}, // midnight is skipped
			{"America/Santiago", "2024-04-06"}, // the day's last hour comes twice
			{"America/Havana", "2024-11-02"},   // its first hour comes twice
			{"America/St_Johns", "2024-11-02"},
			{"Pacific/Apia", "2011-12-29"}, // a whole day is skipped
			{"Pacific/Kiritimati", "2024-12-30"},
			{"Asia/Kolkata", "2024-02-28"},
			{"UTC", "1969-12-31"},
		} {
			signCode := change.zone + " " + change.eve
			n.Define(signCode, fmt.Sprintf(`{"timezone": %q}`, change.zone))
			events := ones(signCode, "m", 150, change.eve+"T00:00:00Z", 25*time.Minute)
			n.Send(events...)
			ledgers[reference.Key{Label: signCode, Group: change.zone}] = reference.NewLedger(events...)
		}
		n.AwaitDrained()
		for key, ledger := range ledgers {
			n.Verify(key.Label, reference.Definition{Timezone: key.Group}, ledger)
		}
	})
}

func TestFillCrossesAClockChange(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start("--timezone", "America/Denver")
		n.Save(ev("s", "a", "3", "2023-11-06T06:30:00Z"))
		days := n.Rollups("s", "from=2023-11-04&to=2023-11-07&fill=true")
		require.Equal(t, []string{"2023-11-04T00:00:00-06:00 0", "2023-11-05T00:00:00-06:00 3", "2023-11-06T00:00:00-07:00 0"}, bucketValues(days))
		assert.Equal(t, 25*time.Hour, days.Buckets[1].End.Sub(days.Buckets[1].Start))
		assert.Len(t, n.Rollups("s", "granularity=hour&from=2023-11-05&to=2023-11-06&fill=true").Buckets, 25)
		assert.Len(t, n.Rollups("s", "granularity=hour&from=2023-03-12&to=2023-03-13&fill=true").Buckets, 23)
		assert.Len(t, n.Rollups("s", "granularity=month&from=2023-01-31&to=2024-01&fill=true").Buckets, 12)
	})
}

func TestFractionalOffsetIsNeverRounded(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("nepal", `{"timezone": "Asia/Kathmandu"}`)
		for _, signCode := range []string{"nepal", "utc"} {
			n.Send(ev(signCode, "a", "1", "2024-06-10T18:14:59Z"), ev(signCode, "b", "2", "2024-06-10T18:15:00Z"))
		}
		n.AwaitDrained()
		assert.Equal(t, []string{"2024-06-10T23:00:00+05:45 1", "2024-06-11T00:00:00+05:45 2"}, bucketValues(n.Rollups("nepal", "granularity=hour")))
		assert.Equal(t, []string{"2024-06-10T00:00:00+05:45 1", "2024-06-11T00:00:00+05:45 2"}, bucketValues(n.Rollups("nepal", "")))
		assert.Equal(t, bucketValues(n.Rollups("nepal", "")), bucketValues(n.Rollups("utc", "timezone=Asia/Kathmandu")))
		assert.Equal(t, []string{"2024-06-10T18:00:00Z 3"}, bucketValues(n.Rollups("nepal", "timezone=UTC&granularity=hour")))
	})
}

func TestWeeksStartOnMondayAndCrossTheYear(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Save(ev("s", "a", "1", "2024-12-29"), ev("s", "b", "2", "2024-12-30"), ev("s", "c", "4", "2025-01-02"))
		assert.Equal(t, []string{"2024-01-01T00:00:00Z 3", "2025-01-01T00:00:00Z 4"}, bucketValues(n.Rollups("s", "granularity=year")))
		assert.Equal(t, []string{"2024-10-01T00:00:00Z 3", "2025-01-01T00:00:00Z 4"}, bucketValues(n.Rollups("s", "granularity=quarter")))
		assert.Equal(t, []string{"2024-12-23T00:00:00Z 1", "2024-12-30T00:00:00Z 6"}, bucketValues(n.Rollups("s", "granularity=week")))
		assert.Equal(t, []string{"2025-01-01T00:00:00Z 4"}, bucketValues(n.Rollups("s", "granularity=week&from=2025-01-01")), "the range cuts its first week")
	})
}
