package upgrade

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/harness"
)

const releaseCommit = "3302f0c709c0709217b4a054927034d202e4d402"

// release is the folder of the release's binary and example plug-in.
type release string

func (r release) binary() string { return filepath.Join(string(r), "rollupd") }
func (r release) plugin() string { return filepath.Join(string(r), "weighted.wasm") }

// newNode describes a node of the release.
func (r release) newNode(s *harness.Stores) *harness.Node {
	n := newNode(s)
	n.Args[0] = r.binary()
	return n
}

// findRelease says why the release cannot be built, if it cannot.
func findRelease() error {
	if err := run(harness.Root(), nil, "git", "cat-file", "-e", releaseCommit+"^{commit}"); err != nil {
		return fmt.Errorf("this copy's history lacks the release, %.7s (git fetch --unshallow gets it): %w", releaseCommit, err)
	}
	return nil
}

func builtRelease(t *testing.T) release {
	t.Helper()
	require.NoError(t, findRelease())
	dir, err := buildRelease()
	require.NoError(t, err)
	return release(dir)
}

var buildRelease = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "rollupd-test")
	dir := filepath.Join(cache, fmt.Sprintf("%.7s-%s-%s", releaseCommit, runtime.Version(), runtime.GOARCH))
	if exists(dir) {
		return dir, nil
	}
	source, err := os.MkdirTemp("", "rollupd-release-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(source)
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", err
	}
	// The folder gets its name only once it is whole.
	partial, err := os.MkdirTemp(cache, "partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)

	archive := filepath.Join(source, "release.tar")
	for _, step := range []struct {
		dir       string
		env, args []string
	}{
		{harness.Root(), nil, []string{"git", "archive", "-o", archive, releaseCommit}},
		{source, nil, []string{"tar", "-xf", archive}},
		{source, nil, []string{"go", "build", "-buildvcs=false", "-o", release(partial).binary(), "./cmd/rollupd"}},
		{source, []string{"GOOS=wasip1", "GOARCH=wasm"}, []string{"go", "build", "-buildvcs=false", "-buildmode=c-shared", "-o", release(partial).plugin(), "./examples/plugin"}},
	} {
		if err := run(step.dir, step.env, step.args...); err != nil {
			return "", err
		}
	}
	// Another test process may have been first.
	if err := os.Rename(partial, dir); err != nil && !exists(dir) {
		return "", err
	}
	return dir, nil
})

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func run(dir string, env []string, args ...string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w: %s", args, err, output)
	}
	return nil
}
