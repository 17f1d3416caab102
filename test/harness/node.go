package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/testenv"
)

// Node is one `rollupd serve`. A restart keeps its address and data folder.
type Node struct {
	*testenv.Process
	*Stores
	// Addr is host:port, and URL the same with http://.
	Addr, URL string
	DataDir   string
	// AdminKey is the value of --admin-key, if given. Every call here uses it.
	AdminKey string
	Client   *client.Client

	t    T
	http *http.Client
}

// Start runs a node with these extra flags, and waits until it is ready and
// sees both stores.
func (s *Stores) Start(flags ...string) *Node {
	s.t.Helper()
	n := s.NewNode(flags...)
	n.Start()
	return n
}

// NewNode describes a node without starting it. The node's log is printed if
// the test fails, and a panic in it fails the test.
func (s *Stores) NewNode(flags ...string) *Node {
	t := s.t
	t.Helper()
	n := &Node{Stores: s, t: t, Addr: testenv.FreeAddr(t), DataDir: s.dataDir}
	n.URL = "http://" + n.Addr
	args := []string{Binary(t), "serve", "--listen", n.Addr}
	if !s.IsEmbedded() {
		n.DataDir = t.TempDir()
		args = append(args, "--redis", s.RedisURL, "--mysql", s.DSN)
	}
	if i := slices.Index(flags, "--admin-key"); i >= 0 {
		n.AdminKey = flags[i+1]
	}
	n.Process = testenv.NewProcess(t, filepath.Join(t.TempDir(), "log"), slices.Concat(args, []string{"--data", n.DataDir}, flags)...)
	n.Env = environ()

	n.http = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}, Timeout: 2 * testenv.Patience}
	var err error
	n.Client, err = client.New(n.URL, client.WithKey(n.AdminKey), client.WithHTTPClient(n.http))
	require.NoError(t, err)

	t.Cleanup(func() {
		n.Kill()
		log := n.Log()
		assert.False(t, strings.Contains(log, "goroutine ") || strings.Contains(log, "DATA RACE"), "node %s crashed", n.Addr)
		if t.Failed() {
			const shown = 12 << 10
			t.Logf("log of %s:\n%s", strings.Join(n.Args[1:], " "), log[max(0, len(log)-shown):])
		}
	})
	return n
}

// Launch runs the node and waits only until it answers HTTP, for a start
// while a store is down.
func (n *Node) Launch() {
	n.t.Helper()
	n.http.CloseIdleConnections()
	n.Process.Start()
	n.Await(func() error { return n.Client.Healthy(context.Background()) })
}

// Start runs the node and waits until it is ready and sees both stores.
func (n *Node) Start() {
	n.t.Helper()
	n.Launch()
	n.Await(func() error { return n.Client.Ready(context.Background()) })
	n.AwaitStatus("both stores", func(s wire.Status) bool { return s.Stores.Redis.Up && s.Stores.SQL.Up })
}

// Crash is kill -9, then Start.
func (n *Node) Crash() {
	n.t.Helper()
	n.Kill()
	n.Start()
}

// AwaitStatus polls /v1/status until ok accepts it.
func (n *Node) AwaitStatus(what string, ok func(wire.Status) bool) (status wire.Status) {
	n.t.Helper()
	testenv.Eventually(n.t, what, func() (err error) {
		require.True(n.t, n.Running(), "the node exited during the wait for %s", what)
		status, err = n.Client.Status(context.Background())
		if err == nil && !ok(status) {
			err = fmt.Errorf("status is %+v", status)
		}
		return err
	})
	return status
}

// AwaitDrained waits until every accepted event is counted and saved.
func (n *Node) AwaitDrained() {
	n.t.Helper()
	n.AwaitStatus("drained", func(s wire.Status) bool { return s.Drained })
}

// AwaitCounted waits until every accepted event is counted, saved or not.
func (n *Node) AwaitCounted() {
	n.t.Helper()
	n.AwaitStatus("no backlog", func(s wire.Status) bool { return s.Backlog == 0 && s.Stores.Redis.Up })
}

// Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// CLI runs a rollupd command against the node.
func (n *Node) CLI(args ...string) Result {
	n.t.Helper()
	return Run(n.t, []string{"ROLLUPD_URL=" + n.URL, "ROLLUPD_KEY=" + n.AdminKey}, args...)
}

// Run runs rollupd to its end, in an empty folder, with these extra variables.
func Run(t T, env []string, args ...string) Result {
	t.Helper()
	binary := Binary(t)
	ctx, cancel := context.WithTimeout(context.Background(), 2*testenv.Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = t.TempDir(), append(environ(), env...), &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(t, err)
	}
	require.NoError(t, ctx.Err(), "rollupd %v did not end:\n%s", args, &stderr)
	return Result{Code: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}
