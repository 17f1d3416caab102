package system_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
	"github.com/rollupd/rollupd/test/testenv"
)

// asUser sends the nodes to Redis as a user with these rules.
func asUser(s *harness.Stores, rules string, servers ...*testenv.Redis) {
	command := []any{"ACL", "SETUSER", "rollupd", "reset"}
	for rule := range strings.FieldsSeq(rules) {
		command = append(command, rule)
	}
	for _, server := range servers {
		server.Do(command...)
	}
	if !strings.Contains(s.RedisURL, "@") {
		s.RedisURL = strings.Replace(s.RedisURL, "://", "://rollupd:PASSWORD@", 1)
	}
}

func rulesInTheManual(t *testing.T) string {
	manual, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "operations.md"))
	require.NoError(t, err)
	found := regexp.MustCompile("ACL SETUSER rollupd ([^`]+)```").FindSubmatch(manual)
	require.NotNil(t, found)
	return strings.NewReplacer(`\`, "", "'", "").Replace(string(found[1]))
}

func TestTheManualsRedisUserCanDoEverything(t *testing.T) {
	exercise := func(t *testing.T, s *harness.Stores, disturb func(), servers ...*testenv.Redis) {
		asUser(s, rulesInTheManual(t), servers...)
		n := s.Start("--max-ids", "100")
		events := ones("s", "m", 500, "2024-03-04", time.Minute)
		n.Define("s", `{"groupBy": ["region"]}`)
		n.Save(events[:400]...)
		disturb()
		n.Send(events...)
		s.XAdd("gone", "messageId", "a", "value", "1")
		n.Void("s", events[0].MessageID)
		n.Rebuild("s", `{"groupBy": []}`)
		awaitSum(t, n, "gone", "1")
		require.Zero(t, n.CLI("series", "delete", "gone").Code)
		n.AwaitDrained()
		n.Verify("s", plainSum, reference.NewLedger(events[1:]...))
		n.RequireCleanAudit()
		require.Zero(t, n.Terminate())
		assert.NotContains(t, n.Log(), "CLIENT TRACKING")
		for _, server := range servers {
			assert.Empty(t, server.Do("ACL", "LOG"), "nothing was denied")
		}
	}
	t.Parallel()
	t.Run("one server", func(t *testing.T) {
		s := onReal(t)
		s.RedisURL += "/0"
		exercise(t, s, func() { s.RedisServer.Do("FLUSHALL") }, s.RedisServer)
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		cluster := testenv.StartCluster(t, false)
		s := harness.On(t, cluster.URL, cluster.Client, testenv.NewDatabase(t))
		exercise(t, s, func() { cluster.MoveSlot(harness.Key("day", "s")) }, cluster.Masters...)
	})
}

func TestAMissingRedisPermissionStopsTheStartAndIsNamed(t *testing.T) {
	s := onReal(t)
	for rules, missing := range map[string]string{
		"~* +@all -@dangerous":            "lacks +info,",
		"~* +@all -xtrim -xgroup|destroy": "lacks +xtrim +xgroup|destroy,",
		"~* +@all -@scripting":            "'eval'",
		"~other:* +@all":                  "~rollupd:*",
	} {
		asUser(s, "on >PASSWORD &* "+rules, s.RedisServer)
		n := s.NewNode()
		n.Process.Start()
		assert.Equal(t, 1, n.Wait(), rules)
		assert.Contains(t, n.Log(), missing, rules)
	}
}
