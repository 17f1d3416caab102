package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runAgainst runs a command line against a stand-in for the server.
func runAgainst(t *testing.T, handler http.HandlerFunc, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	t.Setenv("ROLLUPD_URL", server.URL)
	var out, err strings.Builder
	code = run(t.Context(), args, &console{in: strings.NewReader("day,value\n2024-03-04T00:00:00Z,1\n"), out: &out, err: &err})
	return code, out.String(), err.String()
}

func eachCommand(visit func(*kong.Node)) {
	var walk func(*kong.Node)
	walk = func(node *kong.Node) {
		visit(node)
		for _, child := range node.Children {
			walk(child)
		}
	}
	walk(newParser(&cli{}, &console{out: io.Discard, err: io.Discard}).Model.Node)
}

func TestEveryCommandHasExamplesAndIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cli.md")
	require.NoError(t, err)
	documented := func(text string) {
		if !strings.Contains(string(manual), text) {
			t.Errorf("docs/cli.md lacks %s", text)
		}
	}
	eachCommand(func(node *kong.Node) {
		assert.Contains(t, node.Help+node.Detail, "Examples:", node.Path())
		name, _, _ := strings.Cut(node.Path(), " (") // without its alias
		documented("`" + name)
		for _, flag := range node.Flags {
			documented("--" + flag.Name)
			assert.Equal(t, flag.Name != "help", len(flag.Envs) == 1, "the variable of %s --%s", name, flag.Name)
		}
	})
}

func TestWrongUsageIsOneLineAndExitCode2(t *testing.T) {
	for _, line := range []string{
		"", "frobnicate", "query", "query s --granularity fortnight", "status --wait soon", "series resume", "series resume s --all",
		"events void s m1", "keys create", "import -", "import - --decimal x", "import - --timezone Mars/Olympus",
		"import - --map value", "reconcile --timezone UTC", "status --url localhost:8080",
	} {
		code, stdout, stderr := runAgainst(t, func(http.ResponseWriter, *http.Request) { t.Error("the server was called") }, strings.Fields(line)...)
		assert.Equal(t, 2, code, line)
		assert.Empty(t, stdout, line)
		assert.Regexp(t, "^rollupd: .+\n$", stderr, line)
	}
}

func TestSeriesSetSendsOnlyWhatWasAskedFor(t *testing.T) {
	t.Setenv("ROLLUPD_TIMEZONE", "Asia/Tokyo")
	t.Setenv("ROLLUPD_SERIES_SET_UNIT", "kWh")
	var body []byte
	code, _, stderr := runAgainst(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ = io.ReadAll(r.Body)
		_, _ = io.WriteString(w, "{}")
	}, "series", "set", "s", "--time-shift", "-10m", "--group-by", "", "--title", "")
	require.Zero(t, code, stderr)
	assert.JSONEq(t, `{"unit":"kWh","timeShift":"-10m","groupBy":[],"title":""}`, string(body))
}

func TestControlCharactersDoNotReachATerminal(t *testing.T) {
	_, stdout, _ := runAgainst(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"series":[{"signCode":"s","title":"a\u001b[2J\tb\u009b\u202e\n"}]}`)
	}, "series")
	assert.Contains(t, stdout, `a\x1b[2J\tb\u009b\u202e\n`)

	code, _, stderr := runAgainst(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"detail":"no \u001b[2J"}`, http.StatusUnauthorized)
	}, "status")
	assert.Equal(t, 1, code)
	assert.Equal(t, `rollupd: no \x1b[2J (HTTP 401); give a key with --key or ROLLUPD_KEY`+"\n", stderr)

	var terminal strings.Builder
	guarded := withoutControls(&terminal)
	for _, b := range []byte("é\x1b\u009b\n") { // A character may be split between writes.
		_, err := guarded.Write([]byte{b})
		require.NoError(t, err)
	}
	assert.Equal(t, "é\ufffd\ufffd\n", terminal.String())
}

func TestACutBackupLeavesTheOldFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "backup.db")
	require.NoError(t, os.WriteFile(file, []byte("old"), 0o600))
	code, _, _ := runAgainst(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "half")
	}, "backup", file)
	assert.Equal(t, 1, code)
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, "old", string(content))
	left, err := os.ReadDir(filepath.Dir(file))
	require.NoError(t, err)
	assert.Len(t, left, 1)
}
