package sqldb

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/trust"
)

// takeTLS applies and removes the parameters for TLS that the driver does not know:
// those of a Redis URL, and ssl-mode, as MySQL's own client reads it.
func takeTLS(cfg *mysql.Config) (err error) {
	options := url.Values{}
	for _, name := range trust.Options {
		if value, given := cfg.Params[name]; given {
			options.Set(name, value)
			delete(cfg.Params, name)
		}
	}
	mode, hasMode := cfg.Params["ssl-mode"]
	delete(cfg.Params, "ssl-mode")
	mode = strings.ToUpper(mode)
	switch {
	case !hasMode && len(options) == 0:
		return nil
	// Later errors quote a file's or a server's name.
	case strings.Contains(strings.ToLower(options.Encode()), "password%3d"):
		return errors.New("a password goes before the @, and parameters are joined by &")
	case cfg.TLSConfig != "" && (hasMode || cfg.TLSConfig != "true"):
		return errors.New("leave out tls=, and choose with ssl-mode")
	case len(options) > 0 && (mode == "DISABLED" || mode == "PREFERRED"):
		return fmt.Errorf("ssl-mode=%s uses none of %s; leave it out", mode, strings.Join(trust.Options, ", "))
	case mode == "DISABLED":
		return nil
	case !hasMode:
		mode = "VERIFY_IDENTITY"
	case mode == "REQUIRED" && options.Has("ca_file"):
		mode = "VERIFY_CA"
	}
	if cfg.TLS, err = trust.Config(options); err != nil {
		return err
	}
	switch mode {
	case "PREFERRED", "REQUIRED":
		cfg.TLS.InsecureSkipVerify, cfg.AllowFallbackToPlaintext = true, mode == "PREFERRED"
	case "VERIFY_CA":
		// Any public authority would vouch for anybody's own host.
		if !options.Has("ca_file") {
			return errors.New("ssl-mode=VERIFY_CA needs ca_file")
		}
		cfg.TLS.InsecureSkipVerify, cfg.TLS.VerifyConnection = true, verifyAuthority(cfg.TLS.RootCAs)
	case "VERIFY_IDENTITY":
	default:
		return errors.New("ssl-mode is one of DISABLED, PREFERRED, REQUIRED, VERIFY_CA and VERIFY_IDENTITY")
	}
	return nil
}

// verifyAuthority checks who signed a certificate, and not which host it names.
func verifyAuthority(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		if _, err := state.PeerCertificates[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}

func withTLSRemedy(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fault.New(fault.Invalid, "%w; %s", err, trust.Remedy)
	}
	return err
}
