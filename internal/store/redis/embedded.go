package redis

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
)

// expireEvery is how far a TTL can be off. Each step walks every key.
const expireEvery = 500 * time.Millisecond

// embeddedServer is an in-process Redis. It opens no port and starts empty.
type embeddedServer struct {
	redis *miniredis.Miniredis
	stop  chan struct{}
	loops sync.WaitGroup

	mu     sync.Mutex
	closed bool
}

// startEmbedded returns a running server.
func startEmbedded() (*embeddedServer, error) {
	s := &embeddedServer{redis: miniredis.NewMiniRedis(), stop: make(chan struct{})}
	// Dial is the only way to start miniredis without a listener.
	first, err := s.redis.Dial()
	if err != nil {
		return nil, fmt.Errorf("start the embedded Redis: %w", err)
	}
	s.loops.Go(s.expire)
	return s, first.Close()
}

// Dial returns a connection to the server. It fits go-redis's Dialer option.
func (s *embeddedServer) Dial(context.Context, string, string) (net.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, net.ErrClosed
	}
	client, server := net.Pipe()
	queued := newQueuedConn(server)
	s.loops.Go(queued.pump)
	s.redis.Server().ServeConn(queued)
	return client, nil
}

// Close ends every connection and waits for them. It is safe to call twice.
func (s *embeddedServer) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.closed = true
	close(s.stop)
	s.redis.Close()
	s.loops.Wait()
}

// expire moves the TTLs, which miniredis does not tie to the clock.
func (s *embeddedServer) expire() {
	ticker := time.NewTicker(expireEvery)
	defer ticker.Stop()
	for last := time.Now(); ; {
		select {
		case <-s.stop:
			return
		case now := <-ticker.C:
			s.redis.FastForward(now.Sub(last))
			last = now
		}
	}
}
