package testenv

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/require"
)

// relay passes each connection to the target of that moment. Like a change of
// DNS, a new target leaves the open connections where they are.
type relay struct {
	addr   string
	target atomic.Pointer[string]
}

func startRelay(t T, target string) *relay {
	t.Helper()
	r := &relay{addr: FreeAddr(t)}
	r.target.Store(&target)
	listener, err := net.Listen("tcp", r.addr)
	require.NoError(t, err)
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { r.pass(ctx, client) })
		}
	})
	t.Cleanup(func() {
		stop()
		_ = listener.Close()
		running.Wait()
	})
	return r
}

func (r *relay) pass(ctx context.Context, client net.Conn) {
	server, err := net.Dial("tcp", *r.target.Load())
	if err != nil {
		_ = client.Close()
		return
	}
	hangUp := func() { _, _ = client.Close(), server.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	var directions sync.WaitGroup
	directions.Go(func() { _, _ = io.Copy(server, client); hangUp() })
	directions.Go(func() { _, _ = io.Copy(client, server); hangUp() })
	directions.Wait()
}
