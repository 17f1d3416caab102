package main

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"

	"github.com/rollupd/rollupd/sdk/client"
)

// readyCmd is the image's health check. It cannot see the server's flags, so it
// finds out by itself whether the server speaks TLS.
type readyCmd struct {
	Listen string `default:"127.0.0.1:8080" env:"ROLLUPD_LISTEN" placeholder:"ADDRESS" help:"The server's own --listen (${default})."`
}

func (*readyCmd) Help() string {
	return examples("rollupd ready", "rollupd ready --listen 0.0.0.0:8443")
}

func (c *readyCmd) Run(ctx context.Context) error {
	host, port, err := net.SplitHostPort(c.Listen)
	if err != nil {
		return usagef("--listen: %w", err)
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	// The certificate names the public host, and the request holds no key.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	ask := func(scheme string) error {
		server, err := client.New(scheme+"://"+net.JoinHostPort(host, port), client.WithHTTPClient(&http.Client{Transport: transport}))
		if err != nil {
			return err
		}
		return server.Ready(ctx)
	}
	// In this order, neither kind of server logs a failed handshake.
	err = ask("https")
	if errors.Is(err, http.ErrSchemeMismatch) {
		return ask("http")
	}
	return err
}
