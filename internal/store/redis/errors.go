package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/base/trust"
)

var (
	// cannotServe starts the replies of a server that refuses all work for now.
	cannotServe = []string{
		"LOADING ", "BUSY ", "CLUSTERDOWN ", "MASTERDOWN ", "READONLY ", "NOREPLICAS ", "MISCONF ", "max number of clients",
	}
	// slotMoves starts the replies for one slot that is on its way to another node.
	slotMoves = []string{"TRYAGAIN ", "MOVED ", "ASK "}
)

// noSentinel is in the error, which has no type, of a failed master lookup.
const noSentinel = "all sentinels specified in configuration are unreachable"

func hasPrefix(err error, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return goredis.HasErrorPrefix(err, prefix) })
}

// isOutage reports whether err is about Redis as a whole, not one command.
func isOutage(err error) bool {
	if err == nil || err == goredis.Nil { //nolint:errorlint // A failed master lookup can wrap goredis.Nil.
		return false
	}
	// go-redis strips the net.OpError from an error during its handshake.
	_, socket := errors.AsType[syscall.Errno](err)
	return outage.IsNetwork(err) || socket ||
		errors.Is(err, os.ErrDeadlineExceeded) ||
		isTLSAlert(err) ||
		errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, goredis.ErrPoolTimeout) ||
		errors.Is(err, goredis.ErrClusterTopologyUnhealthy) ||
		strings.Contains(err.Error(), noSentinel) ||
		hasPrefix(err, cannotServe...) ||
		remedy(err) != ""
}

// isTLSAlert goes by the text, since crypto/tls does not export the type.
func isTLSAlert(err error) bool {
	return strings.HasPrefix(strings.TrimPrefix(err.Error(), "remote error: "), "tls: ")
}

// remedy returns the way out of an error that waiting will not end, or "".
func remedy(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	lookup := strings.Contains(err.Error(), noSentinel)
	switch {
	case lookup && hasPrefix(err, "NOAUTH ", "WRONGPASS "):
		return "give Sentinel's own password as ?sentinel_password="
	case lookup && errors.Is(err, goredis.Nil):
		return "Sentinel knows no master of that name: check MASTER in " + sentinelForm
	case lookup && hasPrefix(err, "unknown command"):
		return "this is no Sentinel: use " + serverForm
	case hasPrefix(err, "NOAUTH ", "WRONGPASS "):
		return "check the user and password in the URL"
	case hasPrefix(err, "This instance has cluster support disabled"):
		return "this is no cluster: use " + serverForm
	case hasPrefix(err, "DB index is out of range"):
		return "check the database number in the URL"
	case hasPrefix(err, "SELECT is not allowed in cluster mode"):
		return "this is a cluster node: use " + clusterForm
	case untrusted:
		return trust.Remedy
	case isTLSAlert(err) && strings.HasSuffix(err.Error(), "certificate required"):
		return "give a client certificate with ?cert_file= and key_file="
	case notTLS:
		return "this server does not speak TLS: write redis in place of rediss"
	}
	return ""
}

// setupError is an outage that lasts until an operator changes something.
type setupError string

func (e setupError) Error() string { return string(e) }

// unavailable words an outage in one line. It does not wrap err, which may hold
// a goredis.Nil that a caller would take for a missing key.
func unavailable(err error) error {
	cause := strings.ReplaceAll(err.Error(), "\n", "; ")
	if way := remedy(err); way != "" {
		return fault.New(fault.Unavailable, "cannot use Redis: %w", setupError(cause+"; "+way))
	}
	return fault.New(fault.Unavailable, "cannot reach Redis: %s", cause)
}

// markSlotMove reports a moving slot as a passing fault. It leaves the breaker
// closed, since the series in every other slot can go on.
func markSlotMove(err error) error {
	if err == nil || !hasPrefix(err, slotMoves...) {
		return err
	}
	moving := fault.New(fault.Unavailable, "a Redis slot is moving (%w); if this lasts, the cluster's nodes disagree on who has it: "+
		"see `redis-cli --cluster check`, and give it one owner with CLUSTER SETSLOT", err)
	moving.RetryAfter = time.Second
	return moving
}
