package demo

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var now = time.Date(2026, 3, 14, 9, 26, 53, 0, time.UTC)

func TestARestartAtAnyMomentMakesTheSameEvents(t *testing.T) {
	from := now.Add(-72 * time.Hour)
	for _, f := range feeds {
		whole := f.between(from, now)
		require.NotEmpty(t, whole, f.signCode)
		for _, restart := range []time.Time{from.Add(time.Minute), now.Truncate(time.Hour), whole[len(whole)/2].Timestamp} {
			assert.Equal(t, whole, append(f.between(from, restart), f.between(restart, now)...), f.signCode)
		}
	}
}

func TestTheHistoryIsSmallAndItsIdsAreDistinct(t *testing.T) {
	total := 0
	for _, f := range feeds {
		events := f.between(now.Add(-history), now)
		ids := map[string]bool{}
		for _, e := range events {
			ids[e.MessageID] = true
		}
		assert.Len(t, ids, len(events), f.signCode)
		total += len(events)
	}
	assert.InDelta(t, 40_000, total, 10_000)
}

func TestMetersNeverFall(t *testing.T) {
	readings := 0
	for _, f := range feeds {
		if logic := f.definition.LogicType; logic == nil || *logic != "increase" {
			continue
		}
		last := 0.0
		for at := now.Add(-history); at.Before(now); at = at.Add(17 * time.Minute) {
			reading, err := strconv.ParseFloat(f.eventAt(at).Value, 64)
			require.NoError(t, err)
			require.Greater(t, reading, last, at)
			last = reading
			readings++
		}
	}
	assert.NotZero(t, readings)
}

func TestEveryPulseSendsSomething(t *testing.T) {
	for at := now; at.Before(now.Add(time.Minute)); at = at.Add(pulse) {
		assert.NotEmpty(t, liveEvents(at, at.Add(pulse)))
	}
}
