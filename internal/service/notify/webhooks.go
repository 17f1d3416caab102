package notify

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/base64"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/sdk/wire"
)

// Limits on webhooks.
const (
	MaxWebhooks = 100
	MaxURLBytes = 2048
)

// A secret's form is that of Standard Webhooks.
const (
	secretPrefix   = "whsec_"
	minSecretBytes = 24
	maxSecretBytes = 64
)

var errNoSuchWebhook = fault.New(fault.NotFound, "no webhook has this id; GET /v1/webhooks lists them")

// CreateWebhook stores a receiver. The result is the only place that shows its
// secret, which is generated unless one is given.
func (s *Service) CreateWebhook(ctx context.Context, hook wire.Webhook) (wire.Webhook, error) {
	if hook.Secret == "" {
		secret := make([]byte, minSecretBytes)
		_, _ = rand.Read(secret) // never fails
		hook.Secret = secretPrefix + base64.StdEncoding.EncodeToString(secret)
	}
	if err := checkWebhook(hook); err != nil {
		return wire.Webhook{}, err
	}
	hook.ID = sqldb.NewID("hook")
	hook.Types = slices.Compact(slices.Sorted(slices.Values(hook.Types)))
	err := s.DB.Write(ctx, func(tx *sqldb.Tx) error {
		if err := makeRoom(ctx, tx, "webhooks", MaxWebhooks); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, "INSERT INTO webhooks (id, url, types, secret, created_at) VALUES (?, ?, ?, ?, ?)",
			hook.ID, hook.URL, strings.Join(hook.Types, " "), hook.Secret, s.Now().UnixMilli())
		return err
	})
	if err != nil {
		return wire.Webhook{}, err
	}
	return hook, nil
}

// Webhooks lists the receivers, oldest first, without their secrets or the
// passwords in their URLs.
func (s *Service) Webhooks(ctx context.Context) ([]wire.Webhook, error) {
	hooks, err := readWebhooks(ctx, s.DB, "ORDER BY created_at, id")
	for i := range hooks {
		hooks[i].Secret = ""
		if u, err := url.Parse(hooks[i].URL); err == nil && u.User != nil {
			hooks[i].URL = u.Redacted()
		}
	}
	return hooks, err
}

// DeleteWebhook removes a receiver and its deliveries, pending ones too.
func (s *Service) DeleteWebhook(ctx context.Context, id string) error {
	return s.DB.Write(ctx, func(tx *sqldb.Tx) error {
		deleted, err := sqldb.Changed(ctx, tx, "DELETE FROM webhooks WHERE id = ?", id)
		if err != nil {
			return err
		}
		if deleted == 0 {
			return errNoSuchWebhook
		}
		_, err = tx.Exec(ctx, "DELETE FROM deliveries WHERE webhook_id = ?", id)
		if err != nil {
			return err
		}
		return forgetFailures(ctx, tx, id)
	})
}

func readWebhooks(ctx context.Context, q sqldb.Querier, clauses string, args ...any) ([]wire.Webhook, error) {
	hooks := []wire.Webhook{}
	err := q.Query(ctx, "SELECT id, url, types, secret FROM webhooks "+clauses, args, func(rows *sql.Rows) error {
		var hook wire.Webhook
		var types string
		err := rows.Scan(&hook.ID, &hook.URL, &types, &hook.Secret)
		hook.Types = strings.Fields(types)
		hooks = append(hooks, hook)
		return err
	})
	return hooks, err
}

func checkWebhook(hook wire.Webhook) error {
	if hook.ID != "" {
		return fault.Field("id", "the server chooses it; leave it out")
	}
	// No message quotes the URL, which may hold a token.
	u, err := url.Parse(hook.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || len(hook.URL) > MaxURLBytes {
		return fault.Field("url", "give an http:// or https:// address of at most %d bytes", MaxURLBytes)
	}
	if address, err := netip.ParseAddr(u.Hostname()); err == nil {
		if err := checkAddress(address); err != nil {
			return fault.Field("url", "%w", err)
		}
	}
	for _, typ := range hook.Types {
		if !slices.Contains(allTypes, typ) {
			return fault.Field("types", "%.40q is not a type; use %s, or none for all", typ, strings.Join(allTypes, ", "))
		}
	}
	encoded, prefixed := strings.CutPrefix(hook.Secret, secretPrefix)
	secret, err := base64.StdEncoding.DecodeString(encoded)
	if !prefixed || err != nil || len(secret) < minSecretBytes || len(secret) > maxSecretBytes || strings.ContainsAny(encoded, "\r\n") {
		return fault.Field("secret", "give %s and %d to %d bytes in base64, or leave it out to get a new one", secretPrefix, minSecretBytes, maxSecretBytes)
	}
	return nil
}
