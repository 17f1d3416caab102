package harness

import (
	"context"
	"fmt"
	"strings"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/testenv"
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

// ProxySQL sends nodes that start from now on to MySQLServer through a proxy.
func (s *Stores) ProxySQL() *Proxy {
	s.t.Helper()
	return newProxy(s.t, s.MySQLServer.Addr, &s.DSN)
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
func (p *Proxy) DropReplies() { p.add("timeout", `{"timeout": 0}`) }

// CutAfter cuts each connection once the store has replied with that many
// more bytes, so that a conversation ends after a write and before its reply.
func (p *Proxy) CutAfter(bytes int) { p.add("limit_data", fmt.Sprintf(`{"bytes": %d}`, bytes)) }

// Mend ends the fault.
func (p *Proxy) Mend() { p.proxy.Toxics.ResetToxics(context.Background()) }

func (p *Proxy) add(kind, attributes string) {
	p.t.Helper()
	_, err := p.proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": %q, "stream": "downstream", "attributes": %s}`, kind, attributes)))
	require.NoError(p.t, err)
}
