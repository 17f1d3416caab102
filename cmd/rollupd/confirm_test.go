package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestIrreversibleCommandsAskOnATerminal(t *testing.T) {
	var changes atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			changes.Add(1)
		}
		reply := `{"stores":{"redis":{"up":true},"sql":{"up":true}}}`
		if r.URL.Path == "/v1/series" {
			reply = `{"series":[{"signCode":"s","halted":"yes"}]}`
		}
		_, _ = io.WriteString(w, reply)
	}))
	defer server.Close()
	t.Setenv("ROLLUPD_URL", server.URL)
	type outcome struct {
		code           int
		asked, changed bool
	}
	try := func(ctx context.Context, line string, attended bool, in io.Reader) outcome {
		var stderr strings.Builder
		code := run(ctx, strings.Fields(line), &console{in: in, out: io.Discard, err: &stderr, attended: attended})
		return outcome{code, strings.Contains(stderr.String(), "[y/N]"), changes.Swap(0) > 0}
	}
	for _, line := range []string{
		"series delete s", "series resume s", "series resume --all", "events void s m1 --reason test",
		"statements issue s 2024-10", "plugins delete p", "keys revoke k", "status --forget-node n",
	} {
		for answer, yes := range map[string]bool{"y\n": true, "Yes\r\n": true, "n\n": false, "\n": false, "": false, "yesterday\n": false} {
			want := outcome{code: 1, asked: true}
			if yes {
				want = outcome{asked: true, changed: true}
			}
			assert.Equal(t, want, try(t.Context(), line, true, strings.NewReader(answer)), "%s: %q", line, answer)
		}
		assert.Equal(t, outcome{changed: true}, try(t.Context(), line+" --yes", true, nil), line)
		assert.Equal(t, outcome{changed: true}, try(t.Context(), line, false, nil), "%s in a script", line)
	}
	assert.Equal(t, outcome{}, try(t.Context(), "status", true, nil))

	silent, keyboard := io.Pipe()
	defer keyboard.Close()
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	assert.Equal(t, outcome{code: 1, asked: true}, try(interrupted, "series delete s", true, silent))
}
