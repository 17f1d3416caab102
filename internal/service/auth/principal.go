package auth

import (
	"slices"
	"strings"

	"github.com/rollupd/rollupd/internal/base/fault"
)

// Scope is what a key may do, or what a route asks for.
type Scope string

// The scopes. Admin includes the others. Public is for routes that need no key.
const (
	Public Scope = "public"
	Ingest Scope = "ingest"
	Read   Scope = "read"
	Admin  Scope = "admin"
)

// Principal is the caller behind a request. It must not be changed.
type Principal struct {
	// ID is the key's id, and is safe to log.
	ID    string
	Scope Scope
	// Prefixes limits the caller to the signCodes that start with one of them.
	Prefixes []string
	// RateLimit is in events a second; 0 is no limit.
	RateLimit float64
}

// Can reports whether the caller may use a route that asks for scope.
func (p *Principal) Can(scope Scope) bool {
	return scope == Public || p.Scope == Admin || p.Scope == scope
}

// Limited reports whether the caller is kept to some prefixes.
func (p *Principal) Limited() bool { return len(p.Prefixes) > 0 }

// Allows reports whether signCode is within the caller's prefixes.
func (p *Principal) Allows(signCode string) bool {
	return !p.Limited() || slices.ContainsFunc(p.Prefixes, func(prefix string) bool {
		return strings.HasPrefix(signCode, prefix)
	})
}

// Require is Allows as a fault.Forbidden.
func (p *Principal) Require(signCode string) error {
	if p.Allows(signCode) {
		return nil
	}
	err := fault.New(fault.Forbidden, "signCode: %q is outside this key's prefixes; use a key that covers it", signCode)
	err.Field = "signCode"
	return err
}
