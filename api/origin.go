package api

import (
	"cmp"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/rollupd/rollupd/internal/base/fault"
)

// checkLocal protects a server that has no key from the web pages that its user
// visits. Such a page can send requests to loopback, or point its own name at it.
func checkLocal(r *http.Request) error {
	if !isLoopbackHost(r.Host) {
		return fault.New(fault.Forbidden, "with no API key the server answers only to localhost, not to the Host %.200q; "+
			"set ROLLUPD_ADMIN_KEY to serve other names", r.Host)
	}
	if fromAnotherSite(r) && !opensPage(r) {
		return fault.New(fault.Forbidden, "with no API key the server refuses requests from other sites; set ROLLUPD_ADMIN_KEY and send a key")
	}
	return nil
}

func isLoopbackHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback()
	}
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}

// fromAnotherSite covers reads, which http.CrossOriginProtection lets pass: a
// page cannot see their replies, but it can time them, and start a backup.
func fromAnotherSite(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	// Older browsers send Origin with writes, and only Referer with reads.
	sender := cmp.Or(r.Header.Get("Origin"), r.Header.Get("Referer"))
	if sender == "" {
		return false
	}
	page, err := url.Parse(sender)
	return err != nil || page.Host != r.Host
}

// opensPage reports whether r follows a link to the page, which holds no data.
func opensPage(r *http.Request) bool {
	return r.Method == http.MethodGet && r.URL.Path == "/" && cmp.Or(r.Header.Get("Sec-Fetch-Dest"), "document") == "document"
}
