package system_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

func TestKeyWithPrefixesLearnsNoHostAddressOrPath(t *testing.T) {
	s := onBreakable(t)
	n := s.NewNode("--admin-key", accessAdminKey)
	damaged := filepath.Join(n.DataDir, "journal", "damaged")
	require.NoError(t, os.MkdirAll(damaged, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(damaged, "old.journal"), nil, 0o600))
	n.Start()
	worker := s.Start("--admin-key", accessAdminKey, "--role", "worker")
	n.Save(ev("mine", "a", "1", "2024-03-04"), ev("hidden", "a", "1", "2024-03-04"))
	key, _ := newKey(t, n, wire.Key{Scope: "admin", Prefixes: []string{"mine"}})

	var status wire.Status
	n.Request("GET", "/v1/status", "", key...).Expect(200).Into(&status)
	require.Len(t, status.Nodes, 2)
	assert.Empty(t, status.Nodes[0].Host+status.Nodes[1].Host)
	assert.Len(t, status.Problems, 1, "it still learns that something is wrong")

	s.RedisServer.Kill()
	s.MySQLServer.Kill()
	n.AwaitStatus("both addresses", func(s wire.Status) bool {
		return strings.Contains(s.Stores.Redis.Error, "127.0.0.1") && strings.Contains(s.Stores.SQL.Error, "127.0.0.1")
	})
	awaitReply(t, 503, func() harness.Reply { return worker.Get("/readyz") })
	shown := worker.Request("GET", "/readyz", "", key...).Expect(503).Body + worker.Request("GET", "/readyz", "", noKey...).Expect(503).Body
	for route, rule := range accessRules {
		method, pattern, _ := strings.Cut(route, " ")
		if rule != "public" {
			path := strings.ReplaceAll(strings.Replace(pattern, "/v1/series/*", "/v1/series/mine", 1), "*", "2024-03")
			shown += "\n" + route + " " + n.Request(method, path, "", key...).Body
		}
	}
	for _, private := range []string{"127.0.0.1", n.DataDir, "hidden"} {
		assert.NotContains(t, shown, private)
	}
	assert.NotEmpty(t, n.Request("GET", "/v1/series/mine/events", "", key...).Expect(503).Header.Get("Retry-After"))
	assert.Contains(t, n.Get("/v1/series/mine/events").Problem(503).Detail, "127.0.0.1", "an operator is told the cause")
	assert.Contains(t, worker.Get("/readyz").Problem(503).Detail, "127.0.0.1")
}

func TestKeylessServerTakesOnlyALinkToThePageFromAnotherSite(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start()
	link := []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate", "Sec-Fetch-Dest", "document"}
	image := []string{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Mode", "no-cors", "Sec-Fetch-Dest", "image"}
	for route := range accessRules {
		method, pattern, _ := strings.Cut(route, " ")
		for _, header := range [][]string{link, image, {"Origin", "http://other.invalid"}, {"Referer", "http://localhost:1/page"}} {
			if pattern != "/" {
				assert.Equal(t, 403, n.Request(method, strings.ReplaceAll(pattern, "*", "1"), "", header...).Status, "%s %s", route, header)
			}
		}
	}
	n.Request("GET", "/?series=s", "", link...).Expect(200)
	n.Request("GET", "/", "", "Referer", "http://other.invalid/").Expect(200)
	n.Request("GET", "/", "", image...).Problem(403)
	for _, own := range [][]string{nil, {"Sec-Fetch-Site", "same-origin"}, {"Sec-Fetch-Site", "none"}, {"Referer", n.URL + "/?series=s"}} {
		n.Request("GET", "/v1/series", "", own...).Expect(200)
	}
}

func TestMistypedStoreURLIsNotPrinted(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	at := "@" + db.Addr + "/" + db.Name
	for _, flags := range [][]string{
		{"--mysql", "mysql://app;Hunter2" + at},
		{"--mysql", "mysql://Hunter2" + at},
		{"--mysql", "mysql://root" + at + "?password=Hunter2!"},
		{"--mysql", "mysql://root" + at + "?Hunter2@db/rollupd=1"},
		{"--redis", "rediss+sentinel://" + db.Addr + "/master?ca_file=ca.pem?sentinel_password=Hunter2"},
		{"--redis", "rediss+sentinel://" + db.Addr + "/master?cert_file=me.pem?sentinel_password=Hunter2"},
	} {
		result := harness.Run(t, nil, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
		assert.NotZero(t, result.Code, flags)
		assert.Regexp(t, "--mysql|Redis URL", result.Stderr, flags)
		assert.NotContains(t, result.Stdout+result.Stderr, "Hunter2", flags)
	}
}
