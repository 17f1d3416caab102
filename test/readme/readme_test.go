// Package readme tests the README's first commands, as they are written.
package readme

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

const defaultAddr = "127.0.0.1:8080"

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)\n```")
	address    = regexp.MustCompile(`\w+://[^/\s'"]+|[\w.\]]+:\d+`)
)

func TestFirstCommandsGiveTheTotal(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil && !testenv.Real() {
		t.Skip("needs curl: run `make test`")
	}
	// This also compiles what `go run` needs, outside of any wait.
	require.Contains(t, harness.Run(t, nil, "serve", "--help").Stdout, defaultAddr)

	addr, dataDir := testenv.FreeAddr(t), t.TempDir()
	serve, sendAndQuery := firstCommands(t, addr)
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "ROLLUPD_") })
	env = append(env, "ROLLUPD_LISTEN="+addr, "ROLLUPD_URL=http://"+addr, "ROLLUPD_DATA="+dataDir, "GOTMPDIR="+t.TempDir(), "no_proxy=127.0.0.1")
	defaultData := filepath.Join(harness.Root(), "rollupd-data")
	hadDefaultData := exists(defaultData)

	startServer(t, serve, env, addr)
	for range 2 { // "as often as you like"
		ctx, cancel := context.WithTimeout(t.Context(), 2*testenv.Patience)
		var notes strings.Builder
		cmd := exec.CommandContext(ctx, "sh", "-ec", sendAndQuery)
		cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = harness.Root(), env, &notes, testenv.Patience
		output, err := cmd.Output()
		cancel()
		require.NoError(t, err, "%s%s", output, &notes)
		assert.Contains(t, string(output), `"accepted":2`)
		assert.Regexp(t, `(?m)^2024-10\S* +6 +2 `, string(output))
		assert.Regexp(t, `(?mi)^total +6 +2 `, string(output))
	}
	assert.FileExists(t, filepath.Join(dataDir, "rollupd.db"))
	assert.Equal(t, hadDefaultData, exists(defaultData), "rollupd-data in the checkout")
}

// firstCommands gives the README's first two blocks of shell, with addr for the
// default address. It refuses any other, which may be somebody's server.
func firstCommands(t *testing.T, addr string) (serve, sendAndQuery string) {
	readme, err := os.ReadFile(filepath.Join(harness.Root(), "README.md"))
	require.NoError(t, err)
	blocks := shellBlock.FindAllStringSubmatch(strings.ReplaceAll(string(readme), defaultAddr, addr), 2)
	require.Len(t, blocks, 2)
	serve, sendAndQuery = blocks[0][1], blocks[1][1]
	require.Contains(t, serve, " serve")
	for _, found := range address.FindAllString(serve+"\n"+sendAndQuery, -1) {
		require.Equal(t, addr, strings.TrimPrefix(found, "http://"))
	}
	return serve, sendAndQuery
}

// startServer waits until the command's own log says that it listens on addr.
func startServer(t *testing.T, command string, env []string, addr string) {
	logFile, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	log := func() string {
		text, _ := os.ReadFile(logFile.Name())
		return string(text)
	}
	// The server is a child of `go run`. So the shell has a process group of its
	// own, and kills that when its input closes, however the test ends.
	shell := exec.Command("sh", "-c", `{ sh -c "$1"; echo "the command ended"; } & read -r line; kill -9 0`, "sh", command)
	shell.Dir, shell.Env, shell.SysProcAttr = harness.Root(), env, &syscall.SysProcAttr{Setpgid: true}
	// Through a pipe, so that Wait waits for the whole group.
	shell.Stdout = struct{ io.Writer }{logFile}
	shell.Stderr = shell.Stdout
	input, err := shell.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, shell.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = shell.Wait() // it kills itself
		_ = logFile.Close()
		if t.Failed() {
			t.Logf("log of %s:\n%s", command, log())
		}
	})
	testenv.Eventually(t, "the server to listen", func() error {
		require.NotContains(t, log(), "the command ended")
		if !strings.Contains(log(), "url=http://"+addr) {
			return errors.New("it has not said so")
		}
		return nil
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
