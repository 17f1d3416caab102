package system_test

import (
	"database/sql"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
	"github.com/rollupd/rollupd/test/testenv"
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

// documented returns the block of code in the operations manual that starts with these words.
func documented(t *testing.T, start string) string {
	t.Helper()
	manual, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "operations.md"))
	require.NoError(t, err)
	block := regexp.MustCompile("```\\w+\n(" + start + "[^`]*)\n```").FindSubmatch(manual)
	require.NotNil(t, block, "no block starts with %q", start)
	return string(block[1])
}

func TestMySQLIsBackedUpAndRestoredAsTheManualSays(t *testing.T) {
	t.Parallel()
	withGTID := []string{"--log-bin=binlog", "--gtid-mode=ON", "--enforce-gtid-consistency=ON"}
	if testenv.IsMariaDB(t) {
		withGTID = []string{"--log-bin=binlog", "--server-id=1", "--gtid-strict-mode=ON"}
	}
	for name, options := range map[string][]string{"plain": nil, "GTID": withGTID} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backUpAndRestore(t, testenv.StartMySQL(t, options...))
		})
	}
}

func backUpAndRestore(t *testing.T, server *testenv.MySQL) {
	root := server.NewDatabase(t).DB
	asRoot := func(script string) {
		for statement := range strings.Lines(script) {
			_, err := root.Exec(statement)
			require.NoError(t, err, statement)
		}
	}
	asRoot(documented(t, "CREATE DATABASE"))
	db := &testenv.Database{DSN: "rollupd:PASSWORD@tcp(" + server.Addr + ")/rollupd"}
	var err error
	db.DB, err = sql.Open("mysql", db.DSN)
	require.NoError(t, err)
	defer db.DB.Close()
	db.DB.SetMaxIdleConns(0) // the database is dropped below

	dir := t.TempDir()
	host, port, _ := strings.Cut(server.Addr, ":")
	shell := func(program string) {
		line := documented(t, program+" ")
		require.Contains(t, line, " -h db -u rollupd -p ")
		line = strings.Replace(line, " -h db -u rollupd -p ", " -h "+host+" -P "+port+" -u rollupd -pPASSWORD ", 1)
		cmd := exec.Command("sh", "-c", strings.Replace(line, program, program+" --no-defaults", 1))
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+testenv.MySQLPath(t))
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.NotContains(t, strings.ToLower(string(output)), "error")
	}
	newNode := func() *harness.Node {
		redis := testenv.StartRedis(t)
		return harness.On(t, redis.URL, redis.Client, db).NewNode(withAdminKey...)
	}
	n := newNode()
	n.Start()
	e := buildEstate(t, n)
	refused := n.CLI("backup", filepath.Join(t.TempDir(), "copy.db"))
	assert.Equal(t, 1, refused.Code)
	assert.Contains(t, refused.Stderr, "mysqldump")

	n.AwaitDrained()
	shell("mysqldump")
	n.Kill()
	asRoot("DROP DATABASE rollupd\nCREATE DATABASE rollupd")
	shell("mysql")
	restored := newNode()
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
