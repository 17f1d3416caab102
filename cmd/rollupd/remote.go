package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"

	"github.com/rollupd/rollupd/sdk/client"
)

// remote holds the flags that say which server a command talks to.
type remote struct {
	URL   string `help:"Address of the server." default:"http://127.0.0.1:8080"`
	Key   string `help:"API key. The variable keeps it out of the process list."`
	TLSCA string `name:"tls-ca" placeholder:"FILE" help:"PEM certificates to trust in place of the system's."`
}

func (r *remote) connect() (*client.Client, error) {
	options := []client.Option{client.WithKey(r.Key)}
	if r.TLSCA != "" {
		pem, err := os.ReadFile(r.TLSCA)
		if err != nil {
			return nil, usagef("--tls-ca: %w", err)
		}
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(pem) {
			return nil, usagef("--tls-ca: %s holds no PEM certificate", r.TLSCA)
		}
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
		options = append(options, client.WithHTTPClient(&http.Client{Transport: transport}))
	}
	c, err := client.New(r.URL, options...)
	if err != nil {
		return nil, usagef("--url: %w", err)
	}
	return c, nil
}

// adviceFor names the flag that mends a failure to reach the server.
func adviceFor(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" && errors.As(err, new(*url.Error)) {
		return "; start the server with rollupd serve, or give its address with --url"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok && errors.As(err, new(*url.Error)) {
		return "; name a private CA with --tls-ca"
	}
	if client.StatusOf(err) == http.StatusUnauthorized {
		return "; give a key with --key or ROLLUPD_KEY"
	}
	return ""
}
