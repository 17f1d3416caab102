package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/rollupd/rollupd/sdk/wire"
)

const (
	attemptTimeout = 15 * time.Second
	// maxReplyBytes of a reply are read, only so that its connection can be reused.
	maxReplyBytes = 64 << 10
)

// post makes one attempt. Its errors never hold the URL, which may hold a token.
func (s *Service) post(ctx context.Context, hook wire.Webhook, delivery wire.Delivery) error {
	signer, err := standardwebhooks.NewWebhook(hook.Secret)
	if err != nil {
		return err
	}
	now := s.Now()
	signature, err := signer.Sign(delivery.ID, now, delivery.Payload)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.URL, bytes.NewReader(delivery.Payload))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "rollupd")
	request.Header.Set(standardwebhooks.HeaderWebhookID, delivery.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)

	reply, err := s.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer reply.Body.Close()
	_, _ = io.CopyN(io.Discard, reply.Body, maxReplyBytes)
	switch reply.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("the receiver answered %d, and redirects are not followed; register the final address", reply.StatusCode)
	}
	return refusal(reply, s.Now())
}

func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

// newClient asks check about each address just before it connects, which is
// after any name has been resolved. It uses no proxy, which would hide the address.
func newClient(check func(netip.Addr) error) *http.Client {
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return check(target.Addr())
	}}
	return &http.Client{
		Timeout:       attemptTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext:            dialer.DialContext,
			TLSHandshakeTimeout:    attemptTimeout,
			IdleConnTimeout:        time.Minute,
			MaxResponseHeaderBytes: maxReplyBytes,
		},
	}
}

// metadataAddresses are the cloud metadata services that are not link-local:
// those of AWS and Google over IPv6, and Alibaba's.
var metadataAddresses = []netip.Addr{
	netip.MustParseAddr("fd00:ec2::254"),
	netip.MustParseAddr("fd20:ce::254"),
	netip.MustParseAddr("100.100.100.200"),
}

// checkAddress refuses the addresses at which a machine's own credentials are
// served, and those that name no one host. Loopback and private networks are
// allowed: that is where most receivers are.
func checkAddress(address netip.Addr) error {
	address = address.Unmap().WithZone("")
	if address.IsLinkLocalUnicast() || address.IsMulticast() || address.IsUnspecified() || slices.Contains(metadataAddresses, address) {
		return fmt.Errorf("%s is a link-local, metadata, multicast or unspecified address, which webhooks may not call; use the receiver's own", address)
	}
	return nil
}
