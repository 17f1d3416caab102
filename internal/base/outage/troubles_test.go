package outage

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

var errBusy = Passing("it is busy")

func newTroubles() (*Troubles, *bytes.Buffer) {
	var log bytes.Buffer
	return NewTroubles(slog.New(slog.NewTextHandler(&log, nil))), &log
}

// failFor notes err each second, at both ends of a time too.
func failFor(t *testing.T, troubles *Troubles, length time.Duration, err error) {
	troubles.Note(t.Context(), "count", "s", err)
	for range length / time.Second {
		time.Sleep(time.Second)
		troubles.Note(t.Context(), "count", "s", err)
	}
}

func TestALastingFaultIsNamedAtOnceAndUntilProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		troubles, _ := newTroubles()
		failFor(t, troubles, 0, errors.New("wrong type"))
		time.Sleep(time.Hour)
		assert.Equal(t, `[cannot count series "s": wrong type]`, fmt.Sprint(troubles.Current()))
		troubles.Note(t.Context(), "count", "s", nil)
		assert.Empty(t, troubles.Current())
	})
}

func TestAPassingFaultIsNamedOnceItLasts(t *testing.T) {
	for _, err := range []error{fmt.Errorf("restore: %w", errBusy), down()} {
		synctest.Test(t, func(t *testing.T) {
			troubles, log := newTroubles()
			failFor(t, troubles, Patience-time.Second, err)
			troubles.Note(t.Context(), "count", "s", nil)
			failFor(t, troubles, Patience-time.Second, err)
			assert.Empty(t, troubles.Current(), "there was progress in between")
			assert.Empty(t, log.String())

			failFor(t, troubles, time.Minute, err)
			assert.Equal(t, []Trouble{{Work: "count", SignCode: "s", Cause: err.Error(), Passing: true}}, troubles.Current())
			assert.Equal(t, 1, strings.Count(log.String(), "cannot count"))

			time.Sleep(forgetAfter + time.Second)
			assert.Empty(t, troubles.Current(), "nothing tries any more")
		})
	}
}

func TestNeitherAnOutageNorChanceIsATrouble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		troubles, _ := newTroubles()
		b, _ := newBreaker()
		failFor(t, troubles, 0, errBusy)
		failFor(t, troubles, time.Minute, fmt.Errorf("read: %w", b.Do(down)))
		assert.True(t, troubles.Due("count", "s"), "work goes on as soon as the store is back")

		failFor(t, troubles, 0, errBusy)
		time.Sleep(2 * Patience)
		failFor(t, troubles, 0, errBusy)
		assert.Empty(t, troubles.Current())
	})
}

func TestFailingWorkBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		troubles, _ := newTroubles()
		failFor(t, troubles, 16*time.Second, errBusy)
		assert.Equal(t, 2*time.Second, troubles.Rest("count", "s"))
		assert.True(t, troubles.Due("count", "other"))
		failFor(t, troubles, time.Hour, errBusy)
		assert.False(t, troubles.Due("count", "s"))
		time.Sleep(longestRest)
		assert.True(t, troubles.Due("count", "s"))
	})
}
