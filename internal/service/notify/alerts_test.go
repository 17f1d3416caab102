package notify

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqltest"
	"github.com/rollupd/rollupd/sdk/wire"
)

// hour is the bucket of series s that starts at that hour of the fixture's day.
func hour(h int, group, value string) checkpoint.Bucket {
	start := noon.Unix() + int64(h-12)*3600
	return checkpoint.Bucket{
		SignCode: "s", Granularity: "hour", Label: fmt.Sprintf("2024-10-11T%02d+00:00", h),
		Start: start, End: start + 3600, Group: group, Value: decimal.MustParse(value),
	}
}

func (f *fixture) alert(alert wire.Alert) wire.Alert {
	f.t.Helper()
	alert, err := f.CreateAlert(f.t.Context(), alert)
	require.NoError(f.t, err)
	return alert
}

func (f *fixture) save(buckets ...checkpoint.Bucket) {
	f.t.Helper()
	f.write(func(tx *sqldb.Tx) error { return f.BucketsSaved(f.t.Context(), tx, buckets) })
}

// fired gives each notice's hour and value.
func (f *fixture) fired(hook wire.Webhook) (fired []string) {
	for _, notice := range f.notices(hook) {
		fired = append(fired, notice.Start.Format("15")+"h="+notice.Value)
	}
	return fired
}

// onManyNodes runs the background work on several nodes at once.
func (f *fixture) onManyNodes(after time.Duration) {
	f.nowMs.Add(after.Milliseconds())
	var nodes sync.WaitGroup
	for range 4 {
		s := f.node(f.DB)
		nodes.Go(func() {
			s.tick(f.t.Context())
			s.senders.Wait()
		})
	}
	nodes.Wait()
}

func TestAboveFiresOncePerBucket(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		hook := f.hook(newReceiver(t).URL)
		alert := f.alert(wire.Alert{SignCode: "s", Granularity: "hour", Above: "1.0e2"})
		day, elsewhere := hour(0, "", "500"), hour(1, "", "500")
		day.Granularity, elsewhere.SignCode = "day", "S"
		f.save(hour(12, "", "100"), hour(12, `{"region":"eu"}`, "500"), day, elsewhere)
		assert.Empty(t, f.fired(hook))

		const barely = "100.000000000000000000000000000001"
		f.save(hour(12, "", barely))
		assert.Equal(t, []wire.AlertNotice{{
			Alert:    wire.Alert{ID: alert.ID, SignCode: "s", Granularity: "hour", Above: "100"},
			SignCode: "s", Bucket: "2024-10-11T12+00:00", Start: &noon, End: new(noon.Add(time.Hour)), Value: barely,
		}}, f.notices(hook))

		f.save(hour(12, "", "5"))
		f.save(hour(12, "", "900"), hour(13, "", "200"), hour(13, "", "300"))
		assert.Equal(t, []string{"12h=" + barely, "13h=300"}, f.fired(hook))
		alerts, err := f.Alerts(t.Context(), "s")
		require.NoError(t, err)
		assert.Equal(t, &noon, alerts[0].LastFiredAt)
	})
}

func TestAlertOfARolledBackCheckpointFiresWithTheNext(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		hook := f.hook(newReceiver(t).URL)
		f.alert(wire.Alert{SignCode: "s", Granularity: "hour", Above: "1"})
		require.Error(t, f.DB.Write(t.Context(), func(tx *sqldb.Tx) error {
			require.NoError(t, f.BucketsSaved(t.Context(), tx, []checkpoint.Bucket{hour(12, "", "2")}))
			return errors.New("the checkpoint lost its race")
		}))
		f.save(hour(12, "", "3"))
		assert.Equal(t, []string{"12h=3"}, f.fired(hook))
	})
}

func TestGroupAlertsTestEachGroup(t *testing.T) {
	for name, c := range map[string]struct {
		group wire.Group
		want  []string
	}{
		"all":        {nil, []string{"12h=1", "12h=2", "12h=3", "12h=4"}},
		"one value":  {wire.Group{"region": new("eu")}, []string{"12h=1", "12h=2"}},
		"two values": {wire.Group{"region": new("eu"), "plan": new("b")}, []string{"12h=2"}},
		"null":       {wire.Group{"region": nil}, []string{"12h=3"}},
		"unknown":    {wire.Group{"other": nil}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, sqltest.Open(t, ""))
			hook := f.hook(newReceiver(t).URL)
			f.alert(wire.Alert{SignCode: "s", Granularity: "hour", Above: "0", PerGroup: c.group == nil, Group: c.group})
			f.save(hour(12, "", "10"), hour(12, `{"region":"eu","plan":"a"}`, "1"), hour(12, `{"region":"eu","plan":"b"}`, "2"),
				hour(12, `{"region":null,"plan":"a"}`, "3"), hour(12, `{"region":"","plan":"a"}`, "4"))
			assert.Equal(t, c.want, f.fired(hook))
		})
	}
}

func TestManyGroupsEachFireOnce(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		hook := f.hook(newReceiver(t).URL)
		f.alert(wire.Alert{SignCode: "s", Granularity: "hour", Above: "0", PerGroup: true})
		buckets := make([]checkpoint.Bucket, batchRows+100)
		for i := range buckets {
			buckets[i] = hour(12, fmt.Sprintf(`{"user":"%d"}`, i), "1")
		}
		f.save(buckets...)
		f.save(buckets...)
		assert.Len(t, f.deliveries(hook), len(buckets))
	})
}

func TestBelowWaitsUntilTheBucketHasFilled(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		hook := f.hook(newReceiver(t).URL)
		f.alert(wire.Alert{SignCode: "s", Granularity: "hour", Below: "10"})
		f.save(hour(12, "", "1"), hour(13, "", "1"))
		f.save(hour(12, "", "4"), hour(13, "", "10"))
		f.after(time.Hour + SettleTime - time.Millisecond)
		assert.Empty(t, f.fired(hook))
		f.onManyNodes(time.Millisecond)
		assert.Equal(t, []string{"12h=4"}, f.fired(hook))

		// An import fills hours that are long over.
		f.save(hour(12, "", "5"), hour(3, "", "1"), hour(4, "", "1"))
		f.after(SettleTime - time.Second)
		f.save(hour(3, "", "2"), hour(4, "", "11"))
		f.after(SettleTime - time.Second)
		assert.Len(t, f.fired(hook), 1)
		f.after(24 * time.Hour)
		assert.Equal(t, []string{"12h=4", "03h=2"}, f.fired(hook))
	})
}

func TestSilenceFiresOnceUntilTheNextEvent(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		hook := f.hook(newReceiver(t).URL)
		f.alert(wire.Alert{SignCode: "s", SilentFor: "10m"})
		f.after(9 * time.Minute)
		assert.Empty(t, f.notices(hook))
		f.onManyNodes(time.Minute)
		f.after(time.Hour)
		require.Len(t, f.notices(hook), 1)
		assert.Nil(t, f.notices(hook)[0].LastArrivalAt, "the series never had an event")

		arrival := f.Now()
		sqltest.Exec(t, f.DB, "INSERT INTO series (sign_code, last_arrival) VALUES ('s', ?)", arrival.UnixMilli())
		f.after(9 * time.Minute)
		assert.Len(t, f.notices(hook), 1)
		f.onManyNodes(time.Minute)
		f.after(time.Hour)
		require.Len(t, f.notices(hook), 2)
		assert.Equal(t, &arrival, f.notices(hook)[1].LastArrivalAt)
	})
}

func TestWatchesSaysYesWhenInDoubt(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		assert.True(t, f.Watches("s"), "before the first read")
		f.alert(wire.Alert{SignCode: "s", SilentFor: "1h"})
		f.after(0)
		assert.False(t, f.Watches("s"))

		_, err := f.node(f.DB).CreateAlert(t.Context(), wire.Alert{SignCode: "s", Granularity: "day", Above: "1"})
		require.NoError(t, err)
		f.after(0)
		assert.True(t, f.Watches("s"), "another node's alert")

		f.alert(wire.Alert{SignCode: "own", Granularity: "day", Above: "1"})
		assert.True(t, f.Watches("own"), "its own alert, at once")

		f.after(0)
		assert.False(t, f.Watches("other"))
		f.nowMs.Add(watchListLife.Milliseconds() + 1)
		assert.True(t, f.Watches("other"), "when the list is old")
	})
}

func TestDeletedAlertsLeaveNothingAndFireNoMore(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		hook := f.hook(newReceiver(t).URL)
		first := f.alert(wire.Alert{SignCode: "s", Granularity: "hour", Below: "10"})
		f.alert(wire.Alert{SignCode: "s", Granularity: "hour", Below: "20"})
		other := f.alert(wire.Alert{SignCode: "other", Granularity: "hour", Below: "20"})
		f.save(hour(12, "", "1"))

		assert.ErrorIs(t, f.DeleteAlert(t.Context(), first.ID, func(string) bool { return false }), ErrNoSuchAlert)
		require.NoError(t, f.DeleteAlert(t.Context(), first.ID, func(signCode string) bool { return signCode == "s" }))
		f.write(func(tx *sqldb.Tx) error { return f.SeriesDeleted(t.Context(), tx, "s") })
		f.after(24 * time.Hour)

		assert.Empty(t, f.fired(hook))
		assert.Zero(t, sqltest.Value[int](t, f.DB, "SELECT COUNT(*) FROM alert_buckets"))
		alerts, err := f.Alerts(t.Context(), "")
		require.NoError(t, err)
		assert.Equal(t, []wire.Alert{other}, alerts)
	})
}

func TestBadAlertsAreRefused(t *testing.T) {
	f := setUp(t, sqltest.Open(t, ""))
	for signCode, groupBy := range map[string][]string{"s": nil, "grouped": {"region"}} {
		definition := series.Definition{Shape: series.Shape{GroupBy: groupBy}}
		sqltest.Exec(t, f.DB, "INSERT INTO series (sign_code, definition) VALUES (?, ?)", signCode, []byte(definition.Encode()))
	}
	for want, alert := range map[string]wire.Alert{
		"signCode:":      {Granularity: "day", Above: "1"},
		"id:":            {ID: "mine", SignCode: "s", SilentFor: "1m"},
		"exactly one":    {SignCode: "s"},
		"one of above":   {SignCode: "s", Granularity: "day", Above: "1", Below: "2"},
		"and silentFor":  {SignCode: "s", Granularity: "day", Below: "1", SilentFor: "1m"},
		"above:":         {SignCode: "s", Granularity: "day", Above: "NaN"},
		"granularity:":   {SignCode: "s", Granularity: "week", Below: "1"},
		"not a duration": {SignCode: "s", SilentFor: "999ms"},
		"whole series":   {SignCode: "s", SilentFor: "1m", PerGroup: true},
		"has no groups":  {SignCode: "s", Granularity: "day", Above: "1", PerGroup: true},
		"not grouped by": {SignCode: "grouped", Granularity: "day", Above: "1", Group: wire.Group{"Region": nil}},
		"longer than":    {SignCode: "grouped", Granularity: "day", Above: "1", Group: wire.Group{"region": new(strings.Repeat("x", MaxRuleBytes))}},
	} {
		_, err := f.CreateAlert(t.Context(), alert)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, fault.Invalid, fault.KindOf(err), want)
	}

	for range MaxAlertsPerSeries {
		f.alert(wire.Alert{SignCode: "s", SilentFor: "1m"})
	}
	_, err := f.CreateAlert(t.Context(), wire.Alert{SignCode: "s", SilentFor: "1m"})
	assert.Equal(t, fault.Conflict, fault.KindOf(err))
}
