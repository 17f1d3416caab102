package forward

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestRestIsLongerOnlyOnANodeThatIsMostlyBusy(t *testing.T) {
	for busyOfFour, want := range map[int]time.Duration{0: 60 * time.Millisecond, 1: 60 * time.Millisecond, 3: 400 * time.Millisecond} {
		r := rest{began: time.Unix(1, 0), small: 100}
		var until time.Time
		for look := range 4 * loadLooks {
			until = r.until(look%4 < busyOfFour)
		}
		assert.Equal(t, want, until.Sub(r.began), "busy at %d looks of 4", busyOfFour)
	}
}
