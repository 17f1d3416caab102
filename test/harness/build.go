// Package harness runs rollupd as users do: real processes, reached through
// HTTP, the command line, Redis and SQL.
//
// A test picks its [Stores], starts one or more [Node] on them, and calls
// methods that fail the test on any error. ROLLUPD_TEST_BINARY names a binary
// to run in place of a fresh build.
package harness

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/testenv"
)

// T is the part of testing.TB that the harness needs.
type T = testenv.T

var built struct {
	sync.Mutex
	paths map[string]string
}

// Root is the top folder of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Binary gives the path of rollupd, built once for each test process.
func Binary(t T) string {
	t.Helper()
	if path := os.Getenv("ROLLUPD_TEST_BINARY"); path != "" {
		return path
	}
	return build(t, "cmd/rollupd", nil)
}

// Plugin builds the aggregator in a folder of the repository.
func Plugin(t T, dir string) []byte {
	t.Helper()
	wasm, err := os.ReadFile(build(t, dir, []string{"GOOS=wasip1", "GOARCH=wasm"}, "-buildmode=c-shared"))
	require.NoError(t, err)
	return wasm
}

func build(t T, dir string, env []string, flags ...string) string {
	t.Helper()
	built.Lock()
	defer built.Unlock()
	if path, ok := built.paths[dir]; ok {
		return path
	}
	if built.paths == nil {
		built.paths = map[string]string{}
		require.NoError(t, visitSources())
	}
	path := filepath.Join(testenv.SharedDir(t), filepath.Base(dir))
	cmd := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-o", path}, flags)...)
	cmd.Dir = filepath.Join(Root(), dir)
	cmd.Env = append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "building %s:\n%s", dir, output)
	built.paths[dir] = path
	return path
}

// visitSources reads every source folder. `go test` reuses a result until a
// file that the test itself opened changes, and it cannot see the build.
func visitSources() error {
	return filepath.WalkDir(Root(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Name() == ".git" || entry.Name() == "node_modules") && entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
}

// environ is our environment without the settings that would steer rollupd.
func environ() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "ROLLUPD_") })
}
