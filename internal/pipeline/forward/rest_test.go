package forward

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestRest(t *testing.T) {
	const usual = 100 * restPerEntry
	for name, c := range map[string]struct {
		entries int
		// busy is how many of four looks find the node busy.
		busy        int
		quiet, want time.Duration
	}{
		"follows the number of entries":      {entries: 100, want: usual},
		"grows faster past a prompt round":   {entries: promptEntries + 36, want: (promptEntries + 72) * restPerEntry},
		"is no longer after moments of load": {entries: 100, busy: 1, want: usual},
		"is longer on an overloaded node":    {entries: 100, busy: 3, want: overloadStretch * usual},
		"never outlasts the longest":         {entries: 5000, busy: 4, want: longestRest},
		"ends when requests pause":           {entries: 100, busy: 4, quiet: 20 * time.Millisecond},
	} {
		var r rest
		start, looks := time.Unix(1e9, 0), 0
		lasts := func(after time.Duration) bool {
			looks++
			return r.lasts(start.Add(after), start.Add(after-c.quiet), looks%4 < c.busy)
		}
		for range 4 * loadLooks {
			assert.False(t, lasts(0), "no rest has begun")
		}
		r.begin(start, c.entries)
		var took time.Duration
		for lasts(took) {
			took += time.Millisecond
		}
		assert.Equal(t, c.want, took, name)
	}
}

func TestTheRuntimeReportsWaitingGoroutines(t *testing.T) {
	assert.NotPanics(t, func() { shortOfCores() })
}
