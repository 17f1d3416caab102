package forward

import (
	"context"
	"time"

	"github.com/rollupd/rollupd/internal/store/redis"
)

const (
	firstRetry   = 25 * time.Millisecond
	longestRetry = time.Second
	// adding is the work that the status names, for one series and for all.
	adding    = "forward the events of"
	addingAll = "forward events"
)

// refused puts a parcel back, and takes its queue out of line for a while, so that it
// slows no other.
func (f *Forwarder) refused(ctx context.Context, p parcel, cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	q := p.queue
	q.sent = max(min(q.sent, p.from), q.counted)
	// A parcel that was recovered may be released while it is being read.
	if q.counted >= p.chunks[0].pos {
		if q.hasUnsent() {
			f.makeReady(q)
		}
		return
	}
	q.retryAt = f.Now().Add(min(firstRetry<<min(q.failures, 10), longestRetry))
	q.failures++
	f.failing[q] = true
	switch {
	case q.failures == 1: // most pass at once
	case redis.IsFull(cause) || f.Detoured():
		f.Troubles.Note(ctx, addingAll, "", cause)
	default:
		f.Troubles.Note(ctx, adding, q.signCode, cause)
	}
}

// recover ends a queue's failure.
func (f *Forwarder) recover(ctx context.Context, q *queue) {
	q.failures, q.retryAt = 0, time.Time{}
	delete(f.failing, q)
	f.Troubles.Note(ctx, adding, q.signCode, nil)
	f.Troubles.Note(ctx, addingAll, "", nil)
}

// retryDue puts the failing queues whose time has come back in line, and returns how soon
// to look again.
func (f *Forwarder) retryDue(ctx context.Context) (wait time.Duration) {
	if len(f.failing) == 0 {
		return longestRetry
	}
	now := f.Now()
	if now.Before(f.nextRetry) {
		return f.nextRetry.Sub(now)
	}
	f.nextRetry = now.Add(firstRetry)
	for q := range f.failing {
		switch {
		case !q.hasUnsent():
			f.recover(ctx, q)
		case !now.Before(q.retryAt):
			q.retryAt = time.Time{}
			f.makeReady(q)
		}
	}
	return firstRetry
}
