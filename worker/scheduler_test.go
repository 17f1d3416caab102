package worker

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rollupd/rollupd/internal/base/pace"
)

// The tests run on synctest's clock, which moves only while every goroutine waits.

// diary notes when each turn begins, and lets a test script the turns.
type diary struct {
	*scheduler
	began time.Time
	mu    sync.Mutex
	turns []string
}

func eachTurn(t *testing.T, gather time.Duration, turn func(d *diary, held *ticket, n int) outcome, test func(t *testing.T, d *diary)) {
	synctest.Test(t, func(t *testing.T) {
		d := &diary{began: time.Now()}
		d.scheduler = newScheduler(func(held *ticket) outcome {
			d.mu.Lock()
			d.turns = append(d.turns, fmt.Sprint(held.signCode, " at ", time.Since(d.began)))
			n := len(d.turns)
			d.mu.Unlock()
			return turn(d, held, n)
		}, func(string) time.Duration { return gather })
		test(t, d)
		d.stop()
	})
}

func (d *diary) settled() []string {
	time.Sleep(time.Minute)
	synctest.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.turns
}

func TestHintsDuringATurnGiveOneMoreAndNeverASecondAtOnce(t *testing.T) {
	slow := func(*diary, *ticket, int) outcome { time.Sleep(time.Second); return outcome{} }
	eachTurn(t, 0, slow, func(t *testing.T, d *diary) {
		for range 3 {
			d.hint("s", false)
			time.Sleep(time.Millisecond)
		}
		assert.Equal(t, []string{"s at 0s", "s at 1s"}, d.settled())
		assert.Empty(t, d.tickets, "an idle series takes no memory")
	})
}

func TestOutcomeDecidesTheNextTurn(t *testing.T) {
	const gather = time.Second
	for name, c := range map[string]struct {
		asked  outcome
		hinted bool
		want   []string
	}{
		"done":                   {outcome{}, false, nil},
		"hinted":                 {outcome{}, true, []string{"s at 2s"}},
		"more":                   {outcome{more: true}, false, []string{"s at 1s"}},
		"eager and hinted":       {outcome{eager: true}, true, []string{"s at 1s"}},
		"eager with no hint":     {outcome{eager: true}, false, nil},
		"trickling and hinted":   {outcome{trickling: true, eager: true}, true, []string{"s at 2s"}},
		"trickling with no hint": {outcome{trickling: true}, false, nil},
	} {
		t.Run(name, func(t *testing.T) {
			eachTurn(t, gather, func(d *diary, _ *ticket, n int) outcome {
				if n > 1 {
					return outcome{}
				}
				if c.hinted {
					d.hint("s", false)
				}
				return c.asked
			}, func(t *testing.T, d *diary) {
				d.hint("s", false)
				assert.Equal(t, append([]string{"s at 1s"}, c.want...), d.settled())
			})
		})
	}
}

func TestRestAfterATrickleGrowsWithTheSeriesThatHaveWork(t *testing.T) {
	const series = 50
	eachTurn(t, time.Millisecond, func(d *diary, held *ticket, n int) outcome {
		if n <= series {
			d.hint(held.signCode, false)
		}
		return outcome{trickling: n <= series}
	}, func(t *testing.T, d *diary) {
		for i := range series {
			d.hint(strconv.Itoa(i), false)
		}
		assert.Contains(t, d.settled(), fmt.Sprint("0 at ", time.Millisecond+trickleRest.After(series*pace.TurnCost)))
	})
}

func TestFailingSeriesBacksOffAndKeepsItsUpkeep(t *testing.T) {
	var upkeep atomic.Int32
	eachTurn(t, 0, func(_ *diary, held *ticket, _ int) outcome {
		if held.upkeep {
			upkeep.Add(1)
		}
		return outcome{retryWithin: time.Second}
	}, func(t *testing.T, d *diary) {
		d.hint("s", true)
		// A minute of tries that end up half a second to a second apart.
		turns := len(d.settled())
		assert.InDelta(t, 95, turns, 35)
		assert.GreaterOrEqual(t, int(upkeep.Load()), turns)
	})
}

func TestQuietSeriesDoesNotWaitForTheHotPool(t *testing.T) {
	var inPool, most atomic.Int32
	eachTurn(t, 0, func(d *diary, held *ticket, _ int) outcome {
		if held.signCode != "quiet" {
			d.enterPool(held)
			most.Store(max(most.Load(), inPool.Add(1)))
			time.Sleep(100 * time.Millisecond)
			inPool.Add(-1)
		}
		return outcome{}
	}, func(t *testing.T, d *diary) {
		for i := range 2 * maxLanes {
			d.hint(strconv.Itoa(i), false)
		}
		synctest.Wait()
		assert.True(t, d.crowded())
		d.hint("quiet", false)
		turns := d.settled()
		assert.Contains(t, turns, "quiet at 0s")
		assert.Len(t, turns, 2*maxLanes+1)
		assert.LessOrEqual(t, int(most.Load()), cap(d.hotPool))
		assert.Zero(t, d.lanes+d.aside+len(d.hotPool))
	})
}

func TestStopWaitsForTurnsAndStartsNoMore(t *testing.T) {
	busy := func(*diary, *ticket, int) outcome { time.Sleep(time.Second); return outcome{more: true} }
	eachTurn(t, 0, busy, func(t *testing.T, d *diary) {
		d.hint("s", false)
		synctest.Wait()
		d.stop()
		assert.Equal(t, time.Second, time.Since(d.began))
		d.hint("other", false)
		assert.Equal(t, []string{"s at 0s"}, d.settled())
	})
}
