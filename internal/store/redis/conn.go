// Package redis is rollupd's Redis in each of its shapes (embedded, one server, a
// cluster, Sentinel): the connection, the names of the keys, and the calls that
// need no script.
package redis

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/rollupd/rollupd/internal/base/outage"
)

// The values of Conn.Kind.
const (
	KindEmbedded = "embedded"
	KindServer   = "redis"
	KindCluster  = "cluster"
	KindSentinel = "sentinel"
)

const (
	// defaultTimeout bounds one command or pipeline, retries included. A Redis
	// that takes longer counts as down.
	defaultTimeout = 4 * time.Second
	poolSize       = 64
	// bufferBytes lets a script call for a full batch go out in a few writes.
	bufferBytes = 256 << 10
)

// The breaker logs an outage once. go-redis would log each failed dial.
var quietDriver = sync.OnceFunc(logging.Disable)

// Conn is the way to one Redis.
type Conn struct {
	// Client speaks RESP2. Its commands fail with fault.Unavailable while Redis
	// cannot serve. One whose reply was lost may be sent again, so every write
	// must be safe to repeat.
	Client  goredis.UniversalClient
	Kind    string
	Breaker *outage.Breaker

	log      *slog.Logger
	timeout  time.Duration
	embedded *embeddedServer

	// life ends at Close, which then waits for the trackers.
	life     context.Context
	end      context.CancelFunc
	trackers sync.WaitGroup
}

// Open prepares a connection to the Redis at url, and does not dial. An empty
// url starts the embedded one.
func Open(url string, log *slog.Logger) (*Conn, error) {
	quietDriver()
	c := &Conn{Breaker: outage.New("redis", log), log: log}
	var opts *goredis.UniversalOptions
	var err error
	if url == "" {
		if c.embedded, err = startEmbedded(); err != nil {
			return nil, err
		}
		// It cannot go down, so it needs neither timeouts nor the breaker.
		c.Kind = KindEmbedded
		opts = &goredis.UniversalOptions{Dialer: c.embedded.Dial, ReadTimeout: -1, PoolTimeout: time.Hour}
	} else if c.Kind, opts, err = parseURL(url); err != nil {
		return nil, fmt.Errorf("bad Redis URL: %w", err)
	}
	tune(opts)
	c.Client = goredis.NewUniversalClient(opts)
	c.life, c.end = context.WithCancel(context.Background())
	if c.Kind != KindEmbedded {
		c.timeout = opts.ReadTimeout
		c.Client.AddHook(guardHook{c})
		c.Breaker.ProbeWith(c.probe)
	}
	return c, nil
}

func tune(opts *goredis.UniversalOptions) {
	opts.Protocol = 2
	opts.DisableIdentity = true
	opts.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	opts.ContextTimeoutEnabled = true
	opts.WriteTimeout = opts.ReadTimeout
	// Half, so that a silent Sentinel or cluster node leaves time for the next.
	opts.DialTimeout = opts.ReadTimeout / 2
	opts.DialerRetries = 1
	opts.PoolSize = poolSize
	opts.PipelinePoolSize = -1
	opts.ReadBufferSize, opts.WriteBufferSize = bufferBytes, bufferBytes
	if !opts.IsClusterMode { // A cluster client retries as it redirects.
		opts.MaxRetries = 1
	}
}

// Masters returns a client for each current master, behind the same breaker.
// The caller does not close them.
func (c *Conn) Masters(ctx context.Context) (masters []*goredis.Client, err error) {
	cluster, ok := c.Client.(*goredis.ClusterClient)
	if !ok {
		return []*goredis.Client{c.Client.(*goredis.Client)}, nil
	}
	var mu sync.Mutex
	err = c.guard(ctx, func(ctx context.Context) error {
		return cluster.ForEachMaster(ctx, func(_ context.Context, node *goredis.Client) error {
			// The hook goes on a copy, since the cluster client's own calls to a
			// dead node are no outage.
			master := node.WithTimeout(c.timeout)
			master.AddHook(guardHook{c})
			mu.Lock()
			defer mu.Unlock()
			masters = append(masters, master)
			return nil
		})
	})
	return masters, err
}

// Close stops the trackers and closes every connection.
func (c *Conn) Close() error {
	c.end()
	c.trackers.Wait()
	err := c.Client.Close()
	if c.embedded != nil {
		c.embedded.Close()
	}
	return err
}
