package system_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/harness"
)

func TestCommandLineFromDefinitionToDeletion(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		// says runs a command, and checks its output with each run of spaces as one.
		says := func(code int, line, want string) {
			t.Helper()
			assert.Contains(t, strings.Join(strings.Fields(cliOutput(t, n, code, strings.Fields(line)...)), " "), want, line)
		}
		says(0, "series set a/b --timezone Asia/Shanghai --group-by region --title Orders", "groupBy region")
		n.Save(ev("a/b", "m1", "1", "2024-10-11", "region", "eu"), ev("a/b", "m2", "5", "2024-10-11"), ev("a/b", "m3", "7", "2024-10-12", "region", "=us"))

		says(0, "series list", "a/b sum Asia/Shanghai 3 0 0 0 Orders")
		says(0, "query a/b", "2024-10-11T00:00:00+08:00 6 2 6 1 5 2024-10-12T00:00:00+08:00 7 1 7 7 7 total 13 3 13 1 7")
		says(0, "query a/b --granularity month --group-by region", "region=(none) 5 1")
		says(0, "query a/b --from 2024-10-12 --group-by region --format csv", "2024-10-13T00:00:00+08:00,'=us,7,1,7")
		says(0, "query a/b --filter region:eu --format json", `"total": { "value": "1",`)
		says(1, "query a/b --from yesterday", "from")
		says(1, "query nothing", "404")

		says(0, "statements issue a/b 2024-10", "total 13 3 13")
		says(0, "events list a/b --order desc --limit 1", "m3 2024-10-12T20:00:00+08:00 7 7 0 counted")
		says(1, "events void a/b m3 m9 --reason test", `Voided 1; 0 were void already. rollupd: a/b has no event with the messageId ["m9"]`)
		says(0, "events show a/b m3", "voided: test")
		says(1, "events show a/b m9", "no event")
		says(0, "statements show a/b 2024-10", "adjustment -7 -1 -7")
		says(0, "statements list a/b", "2024-10 13 3")

		says(1, "series set a/b --transfer-function 10/value", "--rebuild")
		says(0, "series set a/b --transfer-function 10/value --rebuild", "transferFunction 10/value")
		says(0, "query a/b", "total 12 2")
		n.PostWait(`{"messageId":"zero","signCode":"a/b","value":0}`).Expect(http.StatusUnprocessableEntity)
		says(0, "status --wait 1m", "drained true")
		says(0, "events rejects a/b", "division by zero")
		says(1, "events retry a/b", "1 were rejected again")
		says(0, "series set a/b --transfer-function value+1 --rebuild", "counted 2")
		says(0, "events retry a/b", "Retried 1.")
		says(0, "query a/b", "total 9 3")

		says(0, "reconcile", "0 differences")
		says(0, "series resume --all", "No series is halted.")
		says(0, "series delete a/b", "Deleted a/b.")
		says(1, "series show a/b", "404")
	})
}

func TestCommandLineManagesKeysAndPlugins(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start("--admin-key", "an-admin-key-for-this-test")
	created := n.CLI("keys", "create", "--scope", "read", "--name", "board", "--prefix", "shop.")
	require.Zero(t, created.Code, created.Stderr)
	secret := strings.TrimSpace(created.Stdout)
	cliOutput(t, n, 0, "series", "--key", secret)
	cliOutput(t, n, 1, "keys", "--key", secret)

	keys, err := n.Client.Keys(t.Context())
	require.NoError(t, err)
	id := keys[len(keys)-1].ID
	assert.Contains(t, cliOutput(t, n, 0, "keys", "set", id, "--name", "wall"), "wall")
	assert.NotContains(t, cliOutput(t, n, 0, "keys", "list"), secret)
	cliOutput(t, n, 0, "keys", "revoke", id)
	assert.Contains(t, cliOutput(t, n, 1, "series", "--key", secret), "ROLLUPD_KEY")

	cliOutput(t, n, 1, "plugins", "upload", "mean", fileWith(t, "no module"))
	cliOutput(t, n, 0, "plugins", "upload", "mean", fileWith(t, string(harness.Plugin(t, "examples/plugin"))))
	assert.Contains(t, cliOutput(t, n, 0, "plugins"), "mean")
	cliOutput(t, n, 0, "plugins", "delete", "mean")
	assert.NotContains(t, cliOutput(t, n, 0, "plugins"), "mean")
}
