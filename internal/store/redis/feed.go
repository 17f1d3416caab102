package redis

import (
	"context"
	"errors"
	"strings"

	goredis "github.com/redis/go-redis/v9"
)

// invalidations is the channel on which Redis reports keys to a RESP2 client.
const invalidations = "__redis__:invalidate"

var errFeedEnded = errors.New("the connection has ended")

// feed is one connection that receives the changed keys of one master. It ends
// at the first sign of a gap, and the tracker then opens another.
type feed struct {
	client *goredis.Client
	pubsub *goredis.PubSub
	pong   chan struct{}
	done   chan struct{}
}

func (t *Tracker) openFeed(ctx context.Context, master *goredis.Options, runID string) (*feed, error) {
	opts := &goredis.UniversalOptions{
		Addrs: []string{master.Addr}, Dialer: master.Dialer, ReadTimeout: t.conn.timeout,
		Username: master.Username, Password: master.Password,
		OnConnect: func(ctx context.Context, conn *goredis.Conn) error { return startTracking(ctx, conn, t.prefix, runID) },
	}
	tune(opts)
	f := &feed{client: goredis.NewClient(opts.Simple()), pong: make(chan struct{}, 1), done: make(chan struct{})}
	f.pubsub = f.client.Subscribe(ctx)
	err := f.pubsub.Subscribe(ctx, invalidations)
	if err == nil {
		_, err = f.pubsub.Receive(ctx)
	}
	if err != nil {
		close(f.done)
		f.close()
		return nil, err
	}
	go func() {
		f.receive(t.changed)
		close(f.done)
		select {
		case t.broken <- struct{}{}:
		default:
		}
	}()
	return f, nil
}

// startTracking has the server send its reports to this same connection, so
// that they stay in order with the replies to its pings.
func startTracking(ctx context.Context, conn *goredis.Conn, prefix, runID string) error {
	info, err := conn.Info(ctx, "server").Result()
	if err != nil {
		return err
	}
	if !strings.Contains(info, "run_id:"+runID) {
		return errors.New("the master has just changed")
	}
	id, err := conn.ClientID(ctx).Result()
	if err != nil {
		return err
	}
	return conn.Do(ctx, "CLIENT", "TRACKING", "ON", "REDIRECT", id, "BCAST", "PREFIX", prefix).Err()
}

func (f *feed) receive(changed func(keys []string)) {
	for {
		// A flush is reported without keys, which go-redis turns into an error.
		message, _ := f.pubsub.Receive(context.Background())
		switch message := message.(type) {
		case *goredis.Message:
			changed(message.PayloadSlice)
		case *goredis.Pong:
			f.pong <- struct{}{}
		default: // An error, or a new subscription after a silent reconnect.
			return
		}
	}
}

// catchUp waits for the reports that the server has made so far. After an error
// the feed must be closed, since a late pong would answer the next call.
func (f *feed) catchUp(ctx context.Context) error {
	if err := f.pubsub.Ping(ctx); err != nil {
		return errors.Join(errFeedEnded, err)
	}
	select {
	case <-f.pong:
		return nil
	case <-f.done:
		return errFeedEnded
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *feed) ended() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// close waits for the last report. It is safe to call twice.
func (f *feed) close() {
	_ = f.pubsub.Close()
	_ = f.client.Close()
	<-f.done
}
