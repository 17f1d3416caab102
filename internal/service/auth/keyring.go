package auth

import (
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rollupd/rollupd/internal/base/durable"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/sdk/wire"
)

const (
	stampName  = "keys"
	copyName   = "keys.json"
	copyFormat = 1
)

// keyring is every stored key at one moment. As JSON it is the data folder's copy.
type keyring struct {
	Format int         `json:"format"`
	Stamp  string      `json:"stamp"`
	Keys   []storedKey `json:"keys"`

	byHash map[hash]*Principal
}

type storedKey struct {
	wire.Key
	Hash string `json:"sha256"`
}

func (r *keyring) find(digest hash) *Principal {
	if r == nil {
		return nil
	}
	return r.byHash[digest]
}

func (r *keyring) index() error {
	r.byHash = make(map[hash]*Principal, len(r.Keys))
	for _, key := range r.Keys {
		digest, err := hex.DecodeString(key.Hash)
		if err != nil || len(digest) != len(hash{}) {
			return fmt.Errorf("the hash of key %s is damaged", key.ID)
		}
		r.byHash[hash(digest)] = &Principal{ID: key.ID, Scope: Scope(key.Scope), Prefixes: key.Prefixes, RateLimit: key.RateLimit}
	}
	return nil
}

// readKeys reads the stamp first: a change between its two queries then costs
// one more read, and is not missed.
func readKeys(ctx context.Context, q sqldb.Querier) (*keyring, error) {
	stamp, err := sqldb.Stamp(ctx, q, stampName)
	if err != nil {
		return nil, err
	}
	ring := &keyring{Format: copyFormat, Stamp: stamp}
	err = q.Query(ctx, "SELECT id, secret_hash, name, scope, prefixes, rate_limit, created_at FROM api_keys ORDER BY created_at, id", nil,
		func(rows *sql.Rows) error {
			var key storedKey
			var prefixes []byte
			var created int64
			if err := rows.Scan(&key.ID, &key.Hash, &key.Name, &key.Scope, &prefixes, &key.RateLimit, &created); err != nil {
				return err
			}
			if err := json.Unmarshal(prefixes, &key.Prefixes); err != nil {
				return fmt.Errorf("the prefixes of key %s are damaged: %w", key.ID, err)
			}
			key.CreatedAt = new(time.UnixMilli(created).UTC())
			ring.Keys = append(ring.Keys, key)
			return nil
		})
	if err != nil {
		return nil, err
	}
	return ring, ring.index()
}

// readCopy returns nil if there is no copy, or none that can be trusted.
func (s *Service) readCopy() (*keyring, error) {
	path := filepath.Join(s.cfg.DataDir, copyName)
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the API keys' hashes: %w", err)
	}
	var ring keyring
	err = json.Unmarshal(text, &ring)
	if ring.Format > copyFormat {
		return nil, fmt.Errorf("%s has format %d and this program knows up to %d; upgrade rollupd", path, ring.Format, copyFormat)
	}
	if err != nil || ring.Format != copyFormat || ring.index() != nil {
		s.cfg.Log.Warn("the copy of the API keys' hashes is damaged, and will be replaced from SQL", "path", path)
		return nil, nil
	}
	return &ring, nil
}

// writeCopy replaces the copy in one step. If it cannot, it removes the old one,
// which may list a revoked key, or no key at all.
func (s *Service) writeCopy(ring *keyring) error {
	path := filepath.Join(s.cfg.DataDir, copyName)
	text, err := json.Marshal(ring)
	if err == nil {
		err = durable.WriteFile(path, text)
	}
	if err != nil {
		_ = os.Remove(path)
	}
	return err
}
