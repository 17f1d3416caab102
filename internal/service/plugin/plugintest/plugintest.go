// Package plugintest builds aggregators for tests.
package plugintest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// The aggregators in this repository, as packages for Build.
const (
	// WeightedAverage gives sum(value*weight) / sum(weight).
	WeightedAverage = "github.com/rollupd/rollupd/examples/plugin"
	// Unruly sums values, and misbehaves as an event's field "do" says.
	Unruly = "github.com/rollupd/rollupd/internal/service/plugin/testdata/unruly"
)

// Build compiles the package with this import path or folder to WebAssembly.
func Build(t testing.TB, pkg string) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "plugin.wasm")
	cmd := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-buildmode=c-shared", "-o", path, pkg)
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "building %s:\n%s", pkg, output)
	wasm, err := os.ReadFile(path)
	require.NoError(t, err)
	return wasm
}
