package system_test

import (
	"bytes"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/testenv"
	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
)

var withAdminKey = []string{"--admin-key", "an-admin-key-that-is-long-enough-for-tests"}

// estate is some of every kind of data that a copy of the store must carry.
type estate struct {
	sources   []*reference.Generator
	ledgers   []*reference.Ledger
	sent      []client.Event
	key       wire.Key
	statement wire.Statement
}

func buildEstate(t *testing.T, n *harness.Node) *estate {
	e := &estate{}
	for signCode, def := range map[string]reference.Definition{
		"café🐔": {Timezone: "Asia/Kathmandu", LogicType: "sum", GroupBy: []string{"plan", "region"}},
		"users": {Timezone: "Europe/Berlin", LogicType: "unique", UniqueField: "user"},
	} {
		n.Define(signCode, def.JSON())
		e.sources = append(e.sources, &reference.Generator{SignCode: signCode, Definition: def, Random: rand.New(rand.NewPCG(1, 2))})
		e.ledgers = append(e.ledgers, reference.NewLedger())
	}
	e.grow(n)
	n.Save(ev("billed", "a", "12.5", "2024-03-04"))
	n.Void(e.sent[0].SignCode, e.sent[0].MessageID)
	e.ledgers[0].Void(e.sent[0].MessageID)
	var err error
	e.statement, err = n.Client.IssueStatement(t.Context(), "billed", "2024-03")
	require.NoError(t, err)
	e.key, err = n.Client.CreateKey(t.Context(), wire.Key{Scope: "read"})
	require.NoError(t, err)
	return e
}

// grow sends more events, and does not wait for them to be counted.
func (e *estate) grow(n *harness.Node) {
	var events []client.Event
	for i, source := range e.sources {
		for range 100 {
			events = append(events, source.Next())
			e.ledgers[i].Add(events[len(events)-1])
		}
	}
	n.Send(events...)
	e.sent = append(e.sent, events...)
}

// verify checks that n has everything, still knows the ids, and counts on.
func (e *estate) verify(t *testing.T, n *harness.Node) {
	t.Helper()
	n.AwaitDrained()
	for i, source := range e.sources {
		n.VerifyQueries(source.SignCode, source.Definition, e.ledgers[i])
	}
	n.Send(e.sent...)
	e.grow(n)
	n.AwaitDrained()
	for i, source := range e.sources {
		n.Verify(source.SignCode, source.Definition, e.ledgers[i])
	}
	n.RequireCleanAudit()

	reader, err := client.New(n.URL, client.WithKey(e.key.Secret))
	require.NoError(t, err)
	statement, err := reader.Statement(t.Context(), "billed", "2024-03")
	require.NoError(t, err)
	assert.Equal(t, e.statement, statement)
}

func TestBackupHoldsAllThatWasAcceptedBeforeIt(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start(withAdminKey...)
	e := buildEstate(t, n)
	restored := harness.Embedded(t).NewNode(withAdminKey...)

	e.grow(n)
	result := n.CLI("backup", filepath.Join(restored.DataDir, "rollupd.db"))
	require.Zero(t, result.Code, result.Stderr)
	n.Save(ev("later", "a", "1", "2024-03-04"))

	restored.Start()
	e.verify(t, restored)
	restored.Get(harness.SeriesPath("later")).Problem(http.StatusNotFound)
}

func TestMySQLIsBackedUpAndRestoredWithItsOwnTools(t *testing.T) {
	t.Parallel()
	first, second := testenv.NewDatabase(t), testenv.NewDatabase(t)
	tool := func(input []byte, program string, db *testenv.Database, args ...string) []byte {
		host, port, _ := strings.Cut(db.Addr, ":")
		cmd := exec.Command(program, slices.Concat([]string{"--no-defaults", "-h", host, "-P", port, "-u", "root"}, args, []string{db.Name})...)
		cmd.Stdin, cmd.Stderr = bytes.NewReader(input), t.Output()
		output, err := cmd.Output()
		require.NoError(t, err)
		return output
	}
	nodeOn := func(db *testenv.Database) *harness.Node {
		redis := testenv.StartRedis(t)
		return harness.On(t, redis.URL, redis.Client, db).NewNode(withAdminKey...)
	}
	n := nodeOn(first)
	n.Start()
	e := buildEstate(t, n)
	refused := n.CLI("backup", filepath.Join(t.TempDir(), "copy.db"))
	assert.Equal(t, 1, refused.Code)
	assert.Contains(t, refused.Stderr, "mysqldump")

	n.AwaitDrained()
	dump := tool(nil, "mariadb-dump", first, "--single-transaction", "--hex-blob", "--no-tablespaces")
	n.Kill()
	tool(dump, "mariadb", second)
	restored := nodeOn(second)
	require.NoError(t, os.CopyFS(restored.DataDir, os.DirFS(n.DataDir)))
	restored.Start()
	e.verify(t, restored)
}

func TestMoveToRealServersLosesNothing(t *testing.T) {
	servers := onReal(t)
	old := harness.Embedded(t).Start(withAdminKey...)
	e := buildEstate(t, old)
	move := func(dir string) harness.Result {
		return harness.Run(t, nil, "move", "--data", dir, "--mysql", servers.DSN)
	}
	assertRefused := func(result harness.Result, why string) {
		assert.Equal(t, 1, result.Code)
		assert.Contains(t, result.Stderr, why)
	}
	assertRefused(move(old.DataDir), "in use by another rollupd")
	assertRefused(move(t.TempDir()), "no embedded store")

	// The kill leaves the last events in the journal alone.
	e.grow(old)
	old.Kill()
	result := move(old.DataDir)
	require.Zero(t, result.Code, result.Stderr)
	assertRefused(move(old.DataDir), "name a new one")

	n := servers.NewNode(withAdminKey...)
	require.NoError(t, os.CopyFS(n.DataDir, os.DirFS(old.DataDir)))
	n.Start()
	e.verify(t, n)
}
