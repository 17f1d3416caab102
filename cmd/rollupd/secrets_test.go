package main

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
)

// Each has HUNTER in its secret part.
var secretsByShape = []string{
	"mysql://app:HUNTER2@127.0.0.1:1/rollupd",
	"mysql://app:a/b,HUNTER\"é=@2@127.0.0.1:1/rollupd",
	"rediss+cluster://:HUNTER2@127.0.0.1:1,127.0.0.1:2",
	"redis+sentinel://127.0.0.1:1/master?sentinel_password=HUNTER2",
	"app:HUNTER2@tcp(127.0.0.1:1)/rollupd",
	"app:HUNTER2@127.0.0.1:1/rollupd",
	"http://app:HUNTER2@127.0.0.1:1",
	"rollupd_HUNTER234567ABCDEFGHIJKLMN",
}

// assertKeptSecret runs a wrong command line against a server that quotes each request.
func assertKeptSecret(t *testing.T, args ...string) {
	t.Helper()
	code, stdout, stderr := runAgainst(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, `{"detail":"cannot use `+r.URL.String()+`"}`, http.StatusBadRequest)
	}, args...)
	assert.NotZero(t, code, args)
	assert.NotContains(t, strings.ToUpper(stdout+stderr), "HUNTER", args)
}

func TestNoCommandPrintsASecretInTheWrongPlace(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("ROLLUPD_MAX_SERIES", "0") // so that serve never starts
	turn := 0
	next := func() string {
		turn++
		return secretsByShape[turn%len(secretsByShape)]
	}
	eachCommand(func(node *kong.Node) {
		var command []string
		for at := node; at.Parent != nil; at = at.Parent {
			command = slices.Insert(command, 0, at.Name)
		}
		for _, secret := range secretsByShape {
			assertKeptSecret(t, append(command, slices.Repeat([]string{secret}, max(1, len(node.Positional)))...)...)
		}
		command = slices.Clip(append(command, slices.Repeat([]string{"1"}, len(node.Positional))...))
		for _, flag := range node.Flags {
			if flag.Name == "help" || node.Name == "move" {
				continue
			}
			assertKeptSecret(t, append(command, "--"+flag.Name, next())...)
			assertKeptSecret(t, append(command, "--"+flag.Name+"="+next())...)
			assertKeptSecret(t, append(command, "--"+flag.Name+next())...)
			t.Run(flag.Envs[0], func(t *testing.T) {
				t.Setenv(flag.Envs[0], next())
				assertKeptSecret(t, command...)
			})
		}
	})
}

func TestUsageErrorsQuoteOnlyPlainWords(t *testing.T) {
	for _, line := range []string{
		"serve Hunter2", "serve --admin-key= 0123456789abcdefhunter", "help serve mysql://app:HUNTER2@db/rollupd", "-pHunter2",
		"serve --mysql mysql://app:half Hunter2@db/rollupd", "status --wait 5Hunter2é", "move --mysql x --data mysql://app:HUNTER2@db/rollupd",
	} {
		assertKeptSecret(t, strings.Fields(line)...)
	}
	for line, want := range map[string]string{
		"serve mysql://app:HUNTER2@db/rollupd": "unexpected argument (word 2 after rollupd, not shown",
		"sevre":                                `unexpected argument sevre, did you mean "serve"?`,
		"serve --redis-retension=1h":           "unknown flag --redis-retension",
		"query Orders --granularity fortnight": `but got "fortnight"`,
	} {
		_, _, stderr := runAgainst(t, nil, strings.Fields(line)...)
		assert.Contains(t, stderr, want)
	}
}

func TestNamesThatOnlyResembleALoginPass(t *testing.T) {
	for _, name := range []string{"user:ann@example.com", "https://shop.example:8443/users/@ann 5", "rollupd_events"} {
		code, _, stderr := runAgainst(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) }, "query", name, "--filter", name)
		assert.Zero(t, code, stderr)
	}
}
