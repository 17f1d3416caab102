package redis

import (
	"net"
	"sync"
)

// queuedConn is a connection whose writes never block. A client reads no reply
// until it has written its whole pipeline, so on a bare pipe each side would
// wait for the other. The queue holds at most the replies to one pipeline.
type queuedConn struct {
	net.Conn

	mu      sync.Mutex
	changed *sync.Cond
	queue   []byte
	closed  bool
}

func newQueuedConn(conn net.Conn) *queuedConn {
	c := &queuedConn{Conn: conn}
	c.changed = sync.NewCond(&c.mu)
	return c
}

func (c *queuedConn) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return 0, net.ErrClosed
	}
	c.queue = append(c.queue, data...)
	c.changed.Signal()
	return len(data), nil
}

func (c *queuedConn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.changed.Signal()
	return c.Conn.Close()
}

// pump passes the queue on until either end closes.
func (c *queuedConn) pump() {
	for {
		if _, err := c.Conn.Write(c.take()); err != nil {
			_ = c.Close() // Closing a pipe cannot fail.
			return
		}
	}
}

// take waits for queued bytes, or for Close, after which the write fails.
func (c *queuedConn) take() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.queue) == 0 && !c.closed {
		c.changed.Wait()
	}
	data := c.queue
	c.queue = nil
	return data
}
