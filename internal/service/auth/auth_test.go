package auth

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqltest"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, cfg Config) *Service {
	t.Helper()
	if cfg.DataDir == "" {
		cfg.DataDir = t.TempDir()
	}
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	s, err := New(cfg)
	require.NoError(t, err)
	require.NoError(t, s.Start(t.Context()))
	return s
}

func create(t *testing.T, s *Service, key wire.Key) wire.Key {
	t.Helper()
	key, err := s.Create(t.Context(), key)
	require.NoError(t, err)
	return key
}

func holder(t *testing.T, s *Service, secret string) *Principal {
	t.Helper()
	p, _, err := s.Authenticate(t.Context(), secret)
	require.NoError(t, err)
	return p
}

func refusal(t *testing.T, s *Service, secret string) fault.Kind {
	t.Helper()
	_, _, err := s.Authenticate(t.Context(), secret)
	require.Error(t, err)
	return fault.KindOf(err)
}

func TestChangesReachEveryNode(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqldb.DB) {
		here, there := start(t, Config{DB: db, AdminKey: "root"}), start(t, Config{DB: db, AdminKey: "root"})
		key := create(t, here, wire.Key{Name: "Zoë's app", Scope: "ingest", Prefixes: []string{"acme/"}, RateLimit: 0.5})
		assert.Equal(t, &Principal{ID: key.ID, Scope: Ingest, Prefixes: []string{"acme/"}, RateLimit: 0.5}, holder(t, there, key.Secret),
			"a new key works everywhere at once")

		updated, err := here.Update(t.Context(), key.ID, wire.KeyPatch{RateLimit: new(20.0)})
		require.NoError(t, err)
		assert.Equal(t, "Zoë's app", updated.Name)
		require.NoError(t, there.Refresh(t.Context()))
		assert.Equal(t, 20.0, holder(t, there, key.Secret).RateLimit)

		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { there.Run(ctx) })
		defer running.Wait()
		defer stop()
		require.NoError(t, here.Revoke(t.Context(), key.ID))
		assert.Equal(t, fault.Unauthenticated, refusal(t, here, key.Secret))
		require.Eventually(t, func() bool {
			_, _, err := there.Authenticate(t.Context(), key.Secret)
			return fault.KindOf(err) == fault.Unauthenticated
		}, testenv.Patience, refreshEvery/20)

		assert.Equal(t, fault.NotFound, fault.KindOf(here.Revoke(t.Context(), key.ID)))
		_, err = here.Update(t.Context(), key.ID, wire.KeyPatch{})
		assert.Equal(t, fault.NotFound, fault.KindOf(err))
	})
}

func TestSecretIsShownOnceAndKeptNowhere(t *testing.T) {
	dir := t.TempDir()
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, nil))
	db, err := sqldb.Open("", dir, logger)
	require.NoError(t, err)
	require.NoError(t, db.Migrate(t.Context()))
	s := start(t, Config{DB: db, DataDir: dir, AdminKey: "hunter2", Log: logger})
	key := create(t, s, wire.Key{Scope: "read"})
	listed, err := s.List(t.Context())
	require.NoError(t, err)
	require.NoError(t, db.Close())

	secret := key.Secret
	key.Secret = ""
	assert.Equal(t, []wire.Key{key}, listed)
	assert.Equal(t, fault.Unauthenticated, refusal(t, s, s.ring.Load().Keys[0].Hash), "the hash is no key")
	for _, name := range []string{sqldb.FileName, copyName} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.True(t, bytes.Contains(content, []byte(key.ID)), name)
		log.Write(content)
	}
	assert.False(t, strings.Contains(log.String(), secret) || strings.Contains(log.String(), "hunter2"))
}

func TestNodeThatStartsWithoutSQL(t *testing.T) {
	dir := t.TempDir()
	before := start(t, Config{DB: sqltest.Open(t, ""), DataDir: dir, Loopback: true})
	kept, revoked := create(t, before, wire.Key{Scope: "admin"}), create(t, before, wire.Key{Scope: "read"})
	require.NoError(t, before.Revoke(t.Context(), revoked.ID))
	down := sqltest.Unmigrated(t, "")

	t.Run("checks keys against its copy", func(t *testing.T) {
		s := start(t, Config{DB: down, DataDir: dir, Loopback: true})
		assert.NoError(t, s.Ready())
		assert.Equal(t, kept.ID, holder(t, s, kept.Secret).ID)
		assert.Equal(t, fault.Unauthenticated, refusal(t, s, revoked.Secret))
		assert.Equal(t, fault.Unauthenticated, refusal(t, s, ""))
	})

	for name, content := range map[string]string{
		"no": "", "a cut": `{"format":1,"keys":[`, "an empty": `{}`, "a damaged": `{"format":1,"keys":[{"sha256":"00"}]}`,
	} {
		t.Run("lets nobody in with "+name+" copy", func(t *testing.T) {
			dir := t.TempDir()
			if content != "" {
				require.NoError(t, os.WriteFile(filepath.Join(dir, copyName), []byte(content), 0o600))
			}
			s := start(t, Config{DB: down, DataDir: dir, Loopback: true})
			assert.Error(t, s.Ready())
			assert.Equal(t, fault.Unavailable, refusal(t, s, ""))
			assert.Equal(t, fault.Unavailable, refusal(t, s, kept.Secret))
		})
	}

	t.Run("lets its admin key in with no copy", func(t *testing.T) {
		s := start(t, Config{DB: down, AdminKey: "root"})
		assert.Equal(t, Admin, holder(t, s, "root").Scope)
		assert.Equal(t, fault.Unauthenticated, refusal(t, s, ""))
	})
}

func TestCopyOfANewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, copyName), []byte(`{"format":2,"keys":{}}`), 0o600))
	_, err := New(Config{DataDir: dir})
	assert.ErrorContains(t, err, "upgrade rollupd")
}

func TestCopyThatCannotBeReplacedIsRemoved(t *testing.T) {
	dir := t.TempDir()
	s := start(t, Config{DB: sqltest.Open(t, ""), DataDir: dir, Loopback: true})
	// No file can be renamed over a folder, whoever runs the test.
	path := filepath.Join(dir, copyName)
	require.NoError(t, os.Remove(path))
	require.NoError(t, os.Mkdir(path, 0o700))
	create(t, s, wire.Key{Scope: "admin"})
	assert.NoDirExists(t, path, "an old copy would say that there is no key")
}

func TestOnlyLoopbackWorksWithoutAKey(t *testing.T) {
	db := sqltest.Open(t, "")
	local := start(t, Config{DB: db, Loopback: true})
	assert.Equal(t, Admin, holder(t, local, "").Scope)
	assert.False(t, start(t, Config{DB: db, Loopback: true, AdminKey: "root"}).Open())

	exposed, err := New(Config{DB: db, DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	assert.ErrorContains(t, exposed.Start(t.Context()), "ROLLUPD_ADMIN_KEY")

	key := create(t, local, wire.Key{Scope: "admin"})
	assert.Equal(t, fault.Unauthenticated, refusal(t, local, ""))
	require.NoError(t, exposed.Start(t.Context()))

	require.NoError(t, exposed.Revoke(t.Context(), key.ID))
	assert.Equal(t, fault.Unauthenticated, refusal(t, exposed, ""))
	assert.Equal(t, fault.Unauthenticated, refusal(t, exposed, key.Secret))
}

func TestBadKeysAreRefusedByField(t *testing.T) {
	s := start(t, Config{DB: sqltest.Open(t, ""), Loopback: true})
	for _, c := range []struct {
		field string
		key   wire.Key
	}{
		{"scope", wire.Key{}},
		{"scope", wire.Key{Scope: "public"}},
		{"key", wire.Key{Scope: "read", Secret: "mine"}},
		{"id", wire.Key{Scope: "read", ID: "mine"}},
		{"prefixes", wire.Key{Scope: "read", Prefixes: []string{""}}},
		{"prefixes", wire.Key{Scope: "read", Prefixes: strings.Fields(strings.Repeat("a ", MaxPrefixes+1))}},
		{"name", wire.Key{Scope: "read", Name: strings.Repeat("n", MaxNameBytes+1)}},
		{"name", wire.Key{Scope: "read", Name: "two\nlines"}},
		{"rateLimit", wire.Key{Scope: "read", RateLimit: -1}},
	} {
		_, err := s.Create(t.Context(), c.key)
		var refused *fault.Error
		require.ErrorAs(t, err, &refused)
		assert.Equal(t, c.field, refused.Field)
	}
	assert.True(t, s.Open(), "none was stored")
}

func TestKeysAreLimitedInNumber(t *testing.T) {
	db := sqltest.Open(t, "")
	sqltest.Exec(t, db, `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
		INSERT INTO api_keys SELECT i, printf('%064d', i), '', 'read', 'null', 0, 0 FROM n`, MaxKeys-1)
	s := start(t, Config{DB: db})
	create(t, s, wire.Key{Scope: "read"})
	_, err := s.Create(t.Context(), wire.Key{Scope: "read"})
	assert.Equal(t, fault.Conflict, fault.KindOf(err))
}

func TestPrefixesMatchByteForByte(t *testing.T) {
	p := Principal{Prefixes: []string{"acme/", "50%_"}}
	for signCode, want := range map[string]bool{
		"acme/": true, "acme/x": true, "50%_off": true, "acme": false, "Acme/x": false, "x/acme/": false, "50 x": false,
	} {
		assert.Equal(t, want, p.Allows(signCode), signCode)
	}
}
