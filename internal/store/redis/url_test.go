package redis

import (
	"log/slog"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestURLForms(t *testing.T) {
	for _, c := range []struct {
		url, kind string
		want      goredis.UniversalOptions
	}{
		{"redis://cache", KindServer, goredis.UniversalOptions{Addrs: []string{"cache:6379"}}},
		{"redis://:p%40ss,@[::1]:7000/3", KindServer, goredis.UniversalOptions{Addrs: []string{"[::1]:7000"}, Password: "p@ss,", DB: 3}},
		{"redis+cluster://app:pw@a:1,b", KindCluster, goredis.UniversalOptions{
			Addrs: []string{"a:1", "b:6379"}, Username: "app", Password: "pw", IsClusterMode: true,
		}},
		{"redis+sentinel://:pw@a,b:2/main/4?sentinel_password=other", KindSentinel, goredis.UniversalOptions{
			Addrs: []string{"a:26379", "b:2"}, Password: "pw", MasterName: "main", DB: 4, SentinelPassword: "other",
		}},
	} {
		kind, opts, err := parseURL(c.url)
		require.NoError(t, err, c.url)
		c.want.ReadTimeout = defaultTimeout
		assert.Equal(t, c.kind, kind, c.url)
		assert.Equal(t, c.want, *opts, c.url)
	}

	_, opts, err := parseURL("rediss+cluster://a?timeout=9s&server_name=cache.example")
	require.NoError(t, err)
	assert.Equal(t, 9*time.Second, opts.ReadTimeout)
	assert.Equal(t, "cache.example", opts.TLSConfig.ServerName)
}

func TestABadURLNamesTheWayOutAndNeverThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"localhost:6379":                     serverForm,
		"http://:hunter2@a":                  serverForm,
		"redis://":                           "HOST:PORT",
		"redis://:hunter2@a:1,b:2":           clusterForm,
		"redis://:hunter2@a:99999":           "port",
		"redis://user:hunter2":               "HOST:PORT",
		"redis://:hunter2/x@a":               "%2F",
		"redis://:1?hunter2@a":               "%3F",
		"redis://:hunter2#@a":                "%23",
		"redis://:hunter2%zz@a":              "%25",
		"redis://a/hunter2":                  "must be a number",
		"redis://a?password=hunter2":         "unknown option",
		"redis://a?addr=b:1":                 clusterForm,
		"redis://a?ca_file=ca.pem":           "rediss",
		"redis://a?timeout=soon":             "10s",
		"redis+cluster://a/2":                "no numbered databases",
		"redis+sentinel://:hunter2@a":        sentinelForm,
		"rediss://a?ca_file=missing.pem":     "missing.pem",
		"rediss://a?ca_file=url.go":          "no PEM",
		"rediss://:hunter2@a?cert_file=c.em": "key_file",
	} {
		_, err := Open(url, slog.New(slog.DiscardHandler))
		require.ErrorContains(t, err, want, url)
		assert.NotContains(t, err.Error(), "hunter2", url)
		assert.NotContains(t, err.Error(), "\n", url)
	}
}
