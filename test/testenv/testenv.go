// Package testenv starts real Redis and MariaDB servers for tests, on free
// loopback ports and in temporary folders, and breaks them on request.
//
// Three variables steer it:
//
//	ROLLUPD_TEST_REAL=1  use real servers; without it, a test that asks for one is skipped
//	ROLLUPD_TEST_REDIS   the Redis program (default redis-server), such as valkey-server
//	ROLLUPD_TEST_MYSQL   the database program (default mariadbd), such as MySQL's mysqld
//
// It leaves no goroutine running, and imports nothing of the product.
package testenv

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience bounds every wait. It is generous because it only ever delays a
// failure, and a loaded machine must not cause one.
const Patience = 90 * time.Second

// T is the part of testing.TB that the servers need, so that a benchmark
// program can use them too.
type T interface {
	require.TestingT
	Helper()
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Skipf(format string, args ...any)
	TempDir() string
}

// Real reports whether tests should use real servers.
func Real() bool { return os.Getenv("ROLLUPD_TEST_REAL") == "1" }

// NeedReal skips the test unless real servers are wanted.
func NeedReal(t T) {
	t.Helper()
	if !Real() {
		t.Skipf("needs real servers: run `make test`, or set ROLLUPD_TEST_REAL=1")
	}
}

// Eventually calls check until it returns nil, and fails the test with the
// last error once Patience has run out.
func Eventually(t T, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			require.NoError(t, err, "gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// findProgram gives the path of the program that variable names, or of name.
func findProgram(t T, variable, name string) string {
	t.Helper()
	NeedReal(t)
	name = cmp.Or(os.Getenv(variable), name)
	path, err := exec.LookPath(name)
	if err != nil {
		// Debian puts servers in a folder that only root has on its PATH.
		path, err = exec.LookPath(filepath.Join("/usr/sbin", name))
	}
	require.NoError(t, err, "%s is not installed: run `make test`, or give its path in %s", name, variable)
	return path
}
