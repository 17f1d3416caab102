// Package trust reads the TLS options that the URLs of both stores take.
package trust

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
)

// Options are the names that Config reads.
var Options = []string{"ca_file", "cert_file", "key_file", "server_name"}

// Remedy is the way out of a certificate that cannot be verified.
const Remedy = "name the certificate's authority with ?ca_file=, or its host with ?server_name="

// Config checks each server against the name that it was dialled by, unless
// server_name gives one for all.
func Config(query url.Values) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: query.Get("server_name")}
	if query.Has("ca_file") {
		pem, err := os.ReadFile(query.Get("ca_file"))
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("ca_file holds no PEM certificate")
		}
	}
	if query.Has("cert_file") || query.Has("key_file") {
		pair, err := tls.LoadX509KeyPair(query.Get("cert_file"), query.Get("key_file"))
		if err != nil {
			return nil, fmt.Errorf("cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
