package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/ratelimit"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/sdk/wire"
)

// Limits on keys.
const (
	MaxKeys      = 10_000
	MaxPrefixes  = 100
	MaxNameBytes = 200
)

// secretPrefix lets people and scanners recognise a leaked key.
const secretPrefix = "rollupd_"

// Create stores a new key. The result is the only place where its secret appears.
func (s *Service) Create(ctx context.Context, key wire.Key) (wire.Key, error) {
	if err := checkNew(key); err != nil {
		return wire.Key{}, err
	}
	prefixes, err := json.Marshal(key.Prefixes)
	if err != nil {
		return wire.Key{}, err
	}
	id, secret := sqldb.NewID("key"), secretPrefix+rand.Text()
	digest := sha256.Sum256([]byte(secret))
	key, err = s.change(ctx, id, func(tx *sqldb.Tx) error {
		var count int
		if _, err := sqldb.Row(ctx, tx, "SELECT COUNT(*) FROM api_keys", nil, &count); err != nil {
			return err
		}
		if count >= MaxKeys {
			return fault.New(fault.Conflict, "there are already %d keys, which is the limit; revoke some first", count)
		}
		_, err := tx.Exec(ctx, "INSERT INTO api_keys (id, secret_hash, name, scope, prefixes, rate_limit, created_at) VALUES (?, ?, ?, ?, ?, ?, ?)",
			id, hex.EncodeToString(digest[:]), key.Name, key.Scope, string(prefixes), key.RateLimit, s.cfg.Now().UnixMilli())
		return err
	})
	if err != nil {
		return wire.Key{}, err
	}
	s.cfg.Log.Info("API key created", "id", id, "scope", key.Scope)
	key.Secret = secret
	return key, nil
}

// List returns the stored keys, oldest first, without their secrets.
func (s *Service) List(ctx context.Context) ([]wire.Key, error) {
	ring, err := readKeys(ctx, s.cfg.DB)
	if err != nil {
		return nil, err
	}
	keys := make([]wire.Key, len(ring.Keys))
	for i, stored := range ring.Keys {
		keys[i] = stored.Key
	}
	return keys, nil
}

// Update renames a key or changes its rate limit.
func (s *Service) Update(ctx context.Context, id string, patch wire.KeyPatch) (wire.Key, error) {
	if patch.Name != nil {
		if err := checkName(*patch.Name); err != nil {
			return wire.Key{}, err
		}
	}
	if patch.RateLimit != nil {
		if err := ratelimit.Check(*patch.RateLimit); err != nil {
			return wire.Key{}, err
		}
	}
	key, err := s.change(ctx, id, func(tx *sqldb.Tx) error {
		_, err := tx.Exec(ctx, "UPDATE api_keys SET name = COALESCE(?, name), rate_limit = COALESCE(?, rate_limit) WHERE id = ?",
			patch.Name, patch.RateLimit, id)
		return err
	})
	if err == nil && key.ID == "" {
		err = errNoSuchKey
	}
	return key, err
}

// Revoke deletes a key. It stops working on this node before Revoke returns.
func (s *Service) Revoke(ctx context.Context, id string) error {
	_, err := s.change(ctx, id, func(tx *sqldb.Tx) error {
		deleted, err := sqldb.Changed(ctx, tx, "DELETE FROM api_keys WHERE id = ?", id)
		if err == nil && deleted == 0 {
			return errNoSuchKey
		}
		return err
	})
	if err == nil {
		s.cfg.Log.Info("API key revoked", "id", id)
	}
	return err
}

// errNoSuchKey does not quote the id: a user may have given the secret by mistake.
var errNoSuchKey = fault.New(fault.NotFound, "no key has this id; GET /v1/keys lists the ids, which start with key_")

// change edits the keys and installs the result, which it reads in the same
// transaction so that no later failure can leave this node behind. It returns
// the key with the given id, if there is one.
func (s *Service) change(ctx context.Context, id string, edit func(*sqldb.Tx) error) (key wire.Key, err error) {
	err = s.inTurn(ctx, func() error {
		var ring *keyring
		err := s.cfg.DB.Write(ctx, func(tx *sqldb.Tx) (err error) {
			if err := tx.Restamp(ctx, stampName); err != nil {
				return err
			}
			if err := edit(tx); err != nil {
				return err
			}
			ring, err = readKeys(ctx, tx)
			return err
		})
		if err != nil {
			return err
		}
		s.install(ring)
		if i := slices.IndexFunc(ring.Keys, func(k storedKey) bool { return k.ID == id }); i >= 0 {
			key = ring.Keys[i].Key
		}
		return nil
	})
	return key, err
}

func checkNew(key wire.Key) error {
	switch {
	case key.ID != "":
		return fault.Field("id", "the server chooses it; leave it out")
	case key.Secret != "":
		return fault.Field("key", "the server chooses it; leave it out")
	case !slices.Contains([]Scope{Ingest, Read, Admin}, Scope(key.Scope)):
		return fault.Field("scope", "%.40q is not a scope; use ingest, read or admin", key.Scope)
	case len(key.Prefixes) > MaxPrefixes:
		return fault.Field("prefixes", "%d is more than the limit of %d; use shorter ones that cover more", len(key.Prefixes), MaxPrefixes)
	}
	for _, prefix := range key.Prefixes {
		if err := event.CheckSignCode([]byte(prefix)); err != nil {
			return fault.Field("prefixes", "%.40q is not the start of a signCode: %w", prefix, err)
		}
	}
	if err := checkName(key.Name); err != nil {
		return err
	}
	return ratelimit.Check(key.RateLimit)
}

func checkName(name string) error {
	if len(name) > MaxNameBytes || strings.ContainsFunc(name, unicode.IsControl) {
		return fault.Field("name", "use at most %d bytes, with no control characters", MaxNameBytes)
	}
	return nil
}
