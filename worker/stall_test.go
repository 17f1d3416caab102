package worker

import (
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/store/redis"
)

func (r *rig) asOwner() *ticket {
	r.Troubles, r.Owns = outage.NewTroubles(slog.New(slog.DiscardHandler)), func(string) bool { return true }
	return &ticket{signCode: sign}
}

func TestRepeatsThatNoLookExplainsLeadToARestore(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		events := make([]event.Event, 4000)
		for i := range events {
			events[i] = ev(strconv.Itoa(i), 1, march)
		}
		r.forward(0, 1, time.Now(), events[:3000]...)
		r.save()
		// No mirror is of this token, and the log is too long for the script to search.
		r.do("hset", r.key(redis.State), "token", "damaged")
		r.forward(1, 2, time.Now(), events[3000:]...)

		held := r.asOwner()
		for turns := 0; r.take(r.ctx, held).more; turns++ {
			require.Less(t, turns, 10, "the worker goes round in a circle")
		}
		r.save()
		assert.EqualValues(t, len(events), r.row().Tally.Postings)
	})
}

func TestTurnsThatOnlyRestoreBackOff(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		held := r.asOwner()
		r.xadd("a", 1, march)
		for range 3 {
			r.do("del", r.key(redis.State))
			assert.Positive(t, r.take(r.ctx, held).retryWithin)
		}
		assert.Zero(t, r.take(r.ctx, held).retryWithin)
		r.save()
		assert.EqualValues(t, 1, r.row().Tally.Postings)
	})
}

func TestOnlyTheFirstRetryAfterASetbackIsAtOnce(t *testing.T) {
	setback := func(*diary, *ticket, int) outcome { return outcome{more: true, retryWithin: time.Second} }
	eachTurn(t, 0, setback, func(t *testing.T, d *diary) {
		d.hint("s", false)
		turns := d.settled()
		assert.Equal(t, []string{"s at 0s", "s at 0s"}, turns[:2])
		assert.InDelta(t, 95, len(turns), 35)
	})
}
