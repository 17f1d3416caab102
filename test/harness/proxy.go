package harness

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/testenv"
)

// Proxy stands between the nodes and a store, and breaks their connections.
type Proxy struct {
	t     T
	proxy *toxiproxy.Proxy
}

// ProxyRedis sends nodes that start from now on to RedisServer through a proxy.
func (s *Stores) ProxyRedis() *Proxy {
	s.t.Helper()
	return newProxy(s.t, s.RedisServer.Addr, &s.RedisURL)
}

// ProxySQL sends nodes that start from now on to the database through a proxy.
func (s *Stores) ProxySQL() *Proxy {
	s.t.Helper()
	return newProxy(s.t, s.sqlAddr, &s.DSN)
}

// ProxyRedisFor sends only one node to Redis through a proxy of its own, from its next start.
func (s *Stores) ProxyRedisFor(n *Node) *Proxy {
	s.t.Helper()
	setting := &n.Args[slices.Index(n.Args, "--redis")+1]
	parsed, err := url.Parse(*setting)
	require.NoError(s.t, err)
	return newProxy(s.t, parsed.Host, setting)
}

func newProxy(t T, upstream string, setting *string) *Proxy {
	t.Helper()
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(server, upstream, testenv.FreeAddr(t), upstream)
	require.NoError(t, proxy.Start())
	t.Cleanup(proxy.Stop)
	*setting = strings.Replace(*setting, upstream, proxy.Listen, 1)
	return &Proxy{t: t, proxy: proxy}
}

// DropReplies lets commands reach the store and discards its replies. Mend
// then cuts the connections, so the callers never learn what was written.
func (p *Proxy) DropReplies() {
	p.t.Helper()
	p.add(`{"type": "timeout", "stream": "downstream", "attributes": {"timeout": 0}}`)
}

// CutWhen shows cut what is sent to the store. Where it returns true, that
// much is delivered and the connection is cut before the reply.
func (p *Proxy) CutWhen(cut func(sent []byte) bool) {
	p.t.Helper()
	p.add(`{"type": "cut", "stream": "upstream"}`).(*cutToxic).cut.Store(&cut)
}

// Sever ends the connections, and refuses new ones.
func (p *Proxy) Sever() { p.proxy.Stop() }

// Mend ends the fault.
func (p *Proxy) Mend() {
	p.t.Helper()
	p.proxy.Toxics.ResetToxics(context.Background())
	if !p.proxy.Enabled {
		require.NoError(p.t, p.proxy.Start())
	}
}

func (p *Proxy) add(toxic string) toxics.Toxic {
	p.t.Helper()
	added, err := p.proxy.Toxics.AddToxicJson(strings.NewReader(toxic))
	require.NoError(p.t, err)
	return added.Toxic
}

func init() { toxics.Register("cut", new(cutToxic)) }

type cutToxic struct {
	cut atomic.Pointer[func([]byte) bool]
}

// Pipe implements toxics.Toxic.
func (c *cutToxic) Pipe(stub *toxics.ToxicStub) {
	for {
		select {
		case <-stub.Interrupt:
			return
		case chunk := <-stub.Input:
			if chunk != nil {
				cut := c.cut.Load()
				last := cut != nil && (*cut)(chunk.Data)
				stub.Output <- chunk
				if !last {
					continue
				}
			}
			stub.Close()
			return
		}
	}
}
