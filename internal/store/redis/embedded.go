package redis

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
)

// expireEvery is how far a TTL can be off.
const expireEvery = 500 * time.Millisecond

// embeddedServer is an in-process Redis. It opens no port and starts empty.
type embeddedServer struct {
	redis *miniredis.Miniredis
	stop  chan struct{}
	loops sync.WaitGroup

	mu     sync.Mutex
	closed bool

	// serving makes each command and each script one step, and guards the rest.
	serving sync.Mutex
	// served is the client whose command is running.
	served atomic.Pointer[server.Peer]
	lua    *interpreter
	// expiring has the keys that may have a TTL.
	expiring map[string]bool
}

// startEmbedded returns a running server.
func startEmbedded() (*embeddedServer, error) {
	s := &embeddedServer{redis: miniredis.NewMiniRedis(), stop: make(chan struct{}), expiring: map[string]bool{}}
	// Dial is the only way to start miniredis without a listener.
	first, err := s.redis.Dial()
	if err != nil {
		return nil, fmt.Errorf("start the embedded Redis: %w", err)
	}
	s.lua = newInterpreter(s.redis.Server().Dispatch)
	s.redis.Server().SetPreHook(s.intercept)
	s.loops.Go(s.expire)
	return s, first.Close()
}

// intercept sees every command first, and says whether it has answered. A client's
// command comes by again once it has the lock, so none may block.
func (s *embeddedServer) intercept(peer *server.Peer, command string, args ...string) bool {
	if peer == s.lua.peer || peer == s.served.Load() {
		if command == "SET" && len(args) > 2 || command == "PEXPIRE" && len(args) > 0 {
			s.expiring[args[0]] = true
		}
		return false
	}
	s.serving.Lock()
	defer s.serving.Unlock()
	if command == "EVAL" || command == "EVALSHA" {
		s.lua.eval(peer, command == "EVALSHA", args)
		return true
	}
	s.served.Store(peer)
	defer s.served.Store(nil)
	s.lua.dispatch(peer, append([]string{command}, args...))
	return true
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
			s.age(now.Sub(last))
			last = now
		}
	}
}

// age is FastForward without its sorting of all keys.
func (s *embeddedServer) age(passed time.Duration) {
	s.serving.Lock()
	defer s.serving.Unlock()
	for key := range s.expiring {
		switch ttl := s.redis.TTL(key); {
		case ttl > passed:
			s.redis.SetTTL(key, ttl-passed)
			continue
		case ttl != 0:
			s.redis.Del(key)
		}
		delete(s.expiring, key)
	}
}
