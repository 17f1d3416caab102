package redis

import (
	"context"
	"errors"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// guardedKey marks a context whose commands are part of a call that has passed
// the breaker already, such as the handshake of a new connection.
type guardedKey struct{}

// bounded gives ctx the timeout of one call, and lets it past the breaker.
func (c *Conn) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithValue(ctx, guardedKey{}, true), c.timeout)
}

// guard runs call behind the breaker.
func (c *Conn) guard(ctx context.Context, call func(context.Context) error) error {
	if ctx.Value(guardedKey{}) != nil {
		return call(ctx)
	}
	err := c.Breaker.Do(func() error {
		bounded, cancel := c.bounded(ctx)
		defer cancel()
		err := call(bounded)
		if !isOutage(err) {
			return err
		}
		if gaveUp := ended(ctx); gaveUp != nil {
			return gaveUp
		}
		return unavailable(err)
	})
	return markSlotMove(err)
}

// ended is ctx.Err, also in the moment after a socket has hit the context's
// deadline and before the context's own timer fires.
func ended(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}

// guardHook sends a client's commands and pipelines through guard.
type guardHook struct{ conn *Conn }

func (h guardHook) DialHook(next goredis.DialHook) goredis.DialHook { return next }

func (h guardHook) ProcessHook(next goredis.ProcessHook) goredis.ProcessHook {
	return func(ctx context.Context, cmd goredis.Cmder) error {
		return h.conn.guard(ctx, func(ctx context.Context) error { return next(ctx, cmd) })
	}
}

func (h guardHook) ProcessPipelineHook(next goredis.ProcessPipelineHook) goredis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []goredis.Cmder) error {
		if ctx.Value(guardedKey{}) != nil {
			return next(ctx, cmds)
		}
		failedWhole := true
		err := h.conn.guard(ctx, func(ctx context.Context) error {
			first := next(ctx, cmds)
			// The first error may be a harmless one, ahead of an outage.
			for _, cmd := range cmds {
				if isOutage(cmd.Err()) {
					failedWhole = false
					return cmd.Err()
				}
			}
			failedWhole = isOutage(first)
			return first
		})
		if err == nil {
			return nil
		}
		for _, cmd := range cmds {
			if failedWhole || isOutage(cmd.Err()) {
				cmd.SetErr(err)
			} else {
				cmd.SetErr(markSlotMove(cmd.Err()))
			}
		}
		return err
	}
}

// probeScript writes nothing, but declares that it may, so it is refused
// wherever a write would be: on a replica, or after a failed save. A full Redis
// counts as up, since it takes the calls that free its memory.
const probeScript = "#!lua flags=allow-oom\nreturn 1"

// probe tells the breaker whether every master can serve again.
func (c *Conn) probe() error {
	ctx, cancel := c.bounded(c.life)
	defer cancel()
	masters, err := c.Masters(ctx)
	if err != nil {
		return unavailable(err)
	}
	for _, master := range masters {
		if err := master.Eval(ctx, probeScript, nil).Err(); isOutage(err) || errors.Is(err, goredis.ErrClosed) {
			return unavailable(err)
		}
		if c.Kind == KindCluster && !strings.Contains(master.ClusterInfo(ctx).Val(), "cluster_state:ok") {
			return unavailable(errors.New("the cluster is down"))
		}
	}
	return ctx.Err()
}
