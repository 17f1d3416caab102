// Package auth keeps API keys and tells who is behind a request.
//
// SQL holds the keys' hashes. Each node checks against a copy in memory, which
// it also keeps in its data folder, so that keys work while SQL is down, even
// across a restart. A node that has never seen the keys lets nobody in but the
// holder of its admin key.
package auth

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

const (
	// refreshEvery bounds how long a revoked key works on another node.
	refreshEvery = time.Second
	// lookupTimeout bounds how long a request with an unknown key waits for SQL.
	lookupTimeout = time.Second

	// shortAdminKey is the length below which a chosen key earns a warning.
	shortAdminKey = 16
)

// Config sets up a Service.
type Config struct {
	DB *sqldb.DB
	// DataDir holds the copy of the keys' hashes.
	DataDir string
	// AdminKey is a key of scope admin that is never stored. Empty is none.
	AdminKey string
	// Loopback says that the server listens on loopback only. No other server
	// works without a key.
	Loopback bool
	Log      *slog.Logger
	pace.Clock
}

// Service checks and manages keys. It is safe for concurrent use.
type Service struct {
	cfg       Config
	adminHash hash

	// ring is nil until the keys have been read.
	ring atomic.Pointer[keyring]
	// turn is held from reading the keys until installing them, so that an old
	// set never replaces a newer one.
	turn chan struct{}
	// reads counts the looks at SQL that have begun.
	reads atomic.Uint64
}

// hash is a secret's SHA-256. Generated secrets have 130 random bits, so a slow
// hash would add nothing.
type hash = [sha256.Size]byte

var (
	configuredAdmin = &Principal{ID: "admin-key", Scope: Admin}
	localUser       = &Principal{ID: "local", Scope: Admin}
)

// New returns a Service that knows the keys in the data folder's copy. Call
// Start before serving, and keep Run going.
func New(cfg Config) (*Service, error) {
	s := &Service{cfg: cfg, adminHash: sha256.Sum256([]byte(cfg.AdminKey)), turn: make(chan struct{}, 1)}
	if cfg.AdminKey != "" && len(cfg.AdminKey) < shortAdminKey {
		cfg.Log.Warn("the admin key is short enough to guess; use a random one, such as from `openssl rand -hex 32`")
	}
	ring, err := s.readCopy()
	if err != nil {
		return nil, err
	}
	s.ring.Store(ring)
	return s, nil
}

// Start reads the keys if SQL is up. It refuses a server that listens beyond
// loopback and is known to have no key, since nobody could use it.
func (s *Service) Start(ctx context.Context) error {
	if err := s.Refresh(ctx); err != nil {
		if fault.KindOf(err) == fault.Unavailable {
			return nil
		}
		return err
	}
	if !s.cfg.Loopback && s.keyless() {
		return fault.New(fault.Invalid, "with no API key the server listens on loopback only; set ROLLUPD_ADMIN_KEY, or use --listen 127.0.0.1:8080")
	}
	return nil
}

// Run follows the changes that other nodes make, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	ticker := time.NewTicker(refreshEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// The breaker has already logged an outage.
		if err := s.Refresh(ctx); err != nil && ctx.Err() == nil && fault.KindOf(err) != fault.Unavailable {
			s.cfg.Log.Error("cannot read the API keys", "error", err)
		}
	}
}

// Open reports whether requests need no key: there is none, and the server
// listens on loopback only.
func (s *Service) Open() bool { return s.cfg.Loopback && s.keyless() }

func (s *Service) keyless() bool {
	ring := s.ring.Load()
	return s.cfg.AdminKey == "" && ring != nil && len(ring.Keys) == 0
}

// Ready returns an error while the node cannot tell a stored key from a wrong one.
func (s *Service) Ready() error {
	if s.ring.Load() == nil {
		return fault.New(fault.Unavailable, "this node has not yet been able to read the API keys from SQL; try again shortly")
	}
	return nil
}

// Authenticate returns the holder of secret, which is empty if the request
// carried none. On an open server that is always the local user, and local is true.
func (s *Service) Authenticate(ctx context.Context, secret string) (p *Principal, local bool, err error) {
	if s.Open() {
		return localUser, true, nil
	}
	if secret != "" {
		// Only hashes are compared, so timing tells nothing about a secret.
		digest := sha256.Sum256([]byte(secret))
		if digest == s.adminHash {
			return configuredAdmin, false, nil
		}
		if p := s.ring.Load().find(digest); p != nil {
			return p, false, nil
		}
		// Another node may have just created the key. If SQL is down, the copy decides.
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		_ = s.Refresh(ctx)
		if p := s.ring.Load().find(digest); p != nil {
			return p, false, nil
		}
	}
	switch {
	case secret == "" && s.cfg.AdminKey != "":
	case s.Ready() != nil:
		return nil, false, s.Ready()
	case s.keyless():
		return nil, false, fault.New(fault.Unauthenticated, "this server has no API key left; restart it with ROLLUPD_ADMIN_KEY set")
	case secret != "":
		return nil, false, fault.New(fault.Unauthenticated, "the API key is unknown or revoked; check it, or ask for a new one")
	}
	return nil, false, fault.New(fault.Unauthenticated, "an API key is required; send it as `Authorization: Bearer KEY`")
}

// Refresh takes up every change that SQL held when it was called. Concurrent
// calls share one query, so a flood of wrong keys puts little load on SQL.
func (s *Service) Refresh(ctx context.Context) error {
	begun := s.reads.Load()
	return s.inTurn(ctx, func() error {
		if s.reads.Load() != begun {
			return nil
		}
		s.reads.Add(1)
		stamp, err := sqldb.Stamp(ctx, s.cfg.DB, stampName)
		if ring := s.ring.Load(); err != nil || ring != nil && ring.Stamp == stamp {
			return err
		}
		ring, err := readKeys(ctx, s.cfg.DB)
		if err == nil {
			s.install(ring)
		}
		return err
	})
}

func (s *Service) inTurn(ctx context.Context, do func() error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Service) install(ring *keyring) {
	s.ring.Store(ring)
	if err := s.writeCopy(ring); err != nil {
		s.cfg.Log.Error("cannot save the API keys' hashes; this node will need SQL at its next start", "error", err)
	}
}
