package demo

import (
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
)

// feed makes the events of one series.
type feed struct {
	signCode   string
	definition wire.SeriesPatch
	// perHour is the mean number of events in an hour. Nil means one, on the hour.
	perHour func(at time.Time) float64
	// sensor marks a series whose value does not grow with more readings.
	sensor bool
	// measure gives an event's value and fields.
	measure func(at time.Time, r *rand.Rand) (string, map[string]any)
}

// between returns the events of [from, to), oldest first.
func (f feed) between(from, to time.Time) []client.Event {
	var events []client.Event
	for hour := from.Truncate(time.Hour); hour.Before(to); hour = hour.Add(time.Hour) {
		for _, at := range f.timesIn(hour) {
			if !at.Before(from) && at.Before(to) {
				events = append(events, f.eventAt(at))
			}
		}
	}
	return events
}

func (f feed) timesIn(hour time.Time) []time.Time {
	if f.perHour == nil {
		return []time.Time{hour}
	}
	r := f.random(hour)
	times := make([]time.Time, int(f.perHour(hour)+r.Float64()))
	for i := range times {
		times[i] = hour.Add(time.Duration(r.IntN(3600)) * time.Second)
	}
	slices.SortFunc(times, time.Time.Compare)
	// The second is the event's id, so it is used once.
	return slices.CompactFunc(times, time.Time.Equal)
}

func (f feed) eventAt(at time.Time) client.Event {
	value, fields := f.measure(at, f.random(at))
	id := "demo-" + strconv.FormatInt(at.Unix(), 36)
	return client.Event{MessageID: id, SignCode: f.signCode, Value: value, Timestamp: at, Fields: fields}
}

func (f feed) random(at time.Time) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(f.signCode))), uint64(at.Unix())))
}

const (
	day  = 24.0
	week = 7 * day
	year = 365.25 * day
)

// hours counts from Monday 2024-01-01 00:00 UTC, where every wave is anchored.
func hours(at time.Time) float64 {
	return at.Sub(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)).Hours()
}

// wave swings between -1 and 1. The period and the time of a peak are in hours.
func wave(at time.Time, period, peak float64) float64 {
	return math.Cos(2 * math.Pi * (hours(at) - peak) / period)
}

// activity is about 1: high at a UTC hour of the day and in midweek, with a
// slow drift so that no two weeks are alike.
func activity(at time.Time, busiestHour float64) float64 {
	drift := 1 + 0.12*wave(at, 47*day, 0) + 0.06*wave(at, 11*day, 0)
	return (1 + 0.8*wave(at, day, busiestHour)) * (1 + 0.25*wave(at, week, 2.5*day)) * drift
}

// pick chooses among options, each about 0.6 times as often as the one before.
func pick(r *rand.Rand, options ...string) string {
	return options[int(2*r.ExpFloat64())%len(options)]
}

func fixed(value float64, places int) string {
	return strconv.FormatFloat(value, 'f', places, 64)
}
