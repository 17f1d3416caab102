package redis

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rollupd/rollupd/internal/base/fault"
)

const (
	// checkEvery is how soon a new master or a silent connection is noticed.
	checkEvery = time.Second
	// reconnectEvery is the pace of the checks while they fail.
	reconnectEvery = 200 * time.Millisecond
)

// Tracker reports the keys that change, on every master.
type Tracker struct {
	conn    *Conn
	prefix  string
	changed func(keys []string)
	lost    func()

	inactive atomic.Bool
	barriers chan chan error
	broken   chan struct{}
	done     chan struct{}
	// feeds, by the run id of their server, belong to the loop.
	feeds map[string]*feed
}

// Track reports changes to the keys that start with prefix, until ctx ends or
// the connection is closed. It calls lost whenever reports may have been
// missed, once they flow again: after each connect, failover and flush.
//
// Both functions may be called concurrently. They must return quickly, and must
// not call Barrier.
func (c *Conn) Track(ctx context.Context, prefix string, changed func(keys []string), lost func()) *Tracker {
	t := &Tracker{
		conn: c, prefix: prefix, changed: changed, lost: lost,
		barriers: make(chan chan error),
		broken:   make(chan struct{}, 1),
		done:     make(chan struct{}),
		feeds:    map[string]*feed{},
	}
	if c.Kind == KindEmbedded {
		t.inactive.Store(true)
		close(t.done)
		return t
	}
	c.trackers.Go(func() {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(c.life, cancel)()
		t.run(ctx)
	})
	return t
}

// Active is false for the embedded Redis, and from the moment that a host has
// refused tracking. The caller must then look for changes itself.
func (t *Tracker) Active() bool { return !t.inactive.Load() }

// Barrier returns once every change made before the call has been reported,
// through changed or lost. It promises nothing if Active is false afterwards.
func (t *Tracker) Barrier(ctx context.Context) error {
	reply := make(chan error, 1)
	select {
	case t.barriers <- reply:
	case <-t.done:
		if t.Active() {
			return fault.New(fault.Unavailable, "tracking of Redis keys has stopped")
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-reply:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// run checks the feeds now and then, and for each Barrier. The calls that come
// in during one check share the next.
func (t *Tracker) run(ctx context.Context) {
	defer close(t.done)
	defer t.keepOnly(nil)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for t.Active() {
		var waiting []chan error
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case <-t.broken:
		case reply := <-t.barriers:
			waiting = append(waiting, reply)
		}
		for more := true; more; {
			select {
			case reply := <-t.barriers:
				waiting = append(waiting, reply)
			default:
				more = false
			}
		}
		err := t.check(ctx)
		if errors.Is(err, errFeedEnded) { // As after a flush: a new feed makes it good.
			err = t.check(ctx)
		}
		for _, reply := range waiting {
			reply <- err
		}
		timer.Reset(checkEvery)
		if err != nil {
			timer.Reset(reconnectEvery)
		}
	}
}

// check gives each current master a feed, and waits until all have caught up.
func (t *Tracker) check(ctx context.Context) error {
	masters, err := t.conn.Masters(ctx)
	if err != nil {
		return err
	}
	current := map[string]*goredis.Client{}
	for _, master := range masters {
		fields, err := readInfo(ctx, master, "server")
		if err != nil {
			return err
		}
		current[fields["run_id"]] = master
	}
	t.keepOnly(current)

	ctx, cancel := context.WithTimeout(ctx, t.conn.timeout)
	defer cancel()
	if err := t.connect(ctx, current); err != nil || !t.Active() {
		return err
	}
	for _, f := range t.feeds {
		if err := f.catchUp(ctx); err != nil {
			f.close()
			return fault.New(fault.Unavailable, "track Redis keys: %w", err)
		}
	}
	return nil
}

// keepOnly closes and forgets the feeds that have ended or lost their master.
func (t *Tracker) keepOnly(masters map[string]*goredis.Client) {
	for runID, f := range t.feeds {
		if masters[runID] == nil || f.ended() {
			f.close()
			delete(t.feeds, runID)
		}
	}
}

// connect opens the feeds that are missing.
func (t *Tracker) connect(ctx context.Context, masters map[string]*goredis.Client) error {
	had := len(t.feeds)
	defer func() {
		if len(t.feeds) > had || !t.Active() {
			t.lost()
		}
	}()
	for runID, master := range masters {
		if t.feeds[runID] != nil {
			continue
		}
		f, err := t.openFeed(ctx, master.Options(), runID)
		if _, replied := errors.AsType[goredis.Error](err); replied && !isOutage(err) {
			t.conn.log.Warn("Redis refuses CLIENT TRACKING, so entries added by XADD are found by a slower sweep", "error", err)
			t.inactive.Store(true)
			return nil
		}
		if err != nil {
			return unavailable(err)
		}
		t.feeds[runID] = f
	}
	return nil
}
