package cluster

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/scripts"
)

func TestASeriesStandsStillOnlyWhileEntriesWaitAndNoneIsCounted(t *testing.T) {
	at := func(seq, waiting int64) scripts.Peek {
		return scripts.Peek{State: &series.State{Checkpoint: series.Checkpoint{Seq: seq}}, Waiting: waiting}
	}
	var p progress
	now := time.Now()
	for i, look := range []struct {
		peek    scripts.Peek
		minutes float64
	}{
		{at(1, 5), 0}, {at(1, 9), 1}, {scripts.Peek{Err: errors.New("no answer")}, 1}, {at(1, 9), 3},
		{at(2, 9), 0}, {at(2, 0), 0}, {at(2, 1), 0}, {scripts.Peek{Waiting: 1}, 0}, {scripts.Peek{Waiting: 1}, 1},
	} {
		now = now.Add(time.Minute)
		p = progressOf(look.peek, p, now)
		assert.Equal(t, look.minutes, p.stillFor.Minutes(), "look %d", i)
	}
	assert.Zero(t, progressOf(at(2, 0), p, now), "a series at rest takes no memory")
}
