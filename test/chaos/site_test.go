package chaos_test

import (
	"strings"
	"testing"

	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

// site is all that a storm can break.
type site struct {
	*harness.Stores
	database *testenv.ReplicatedMySQL
	// All nodes share these links, and each has one of its own to the first.
	redisLink, sqlLink *harness.Proxy
	nodes              []*harness.Node
	ownLinks           []*harness.Proxy
}

// startSite starts two nodes that take requests, and one more. With so few ids in Redis,
// they seal and merge runs all the time.
func startSite(t *testing.T, maxIDs string) *site {
	redis, database := testenv.StartRedis(t), testenv.StartReplicatedMySQL(t)
	s := &site{Stores: harness.On(t, redis.URL, redis.Client, database.NewDatabase(t)), database: database}
	s.RedisServer = redis
	s.redisLink, s.sqlLink = s.ProxyRedis(), s.ProxySQL()
	for _, flags := range [][]string{nil, {"--role", "api", "--min-workers", "2"}, {"--role", "worker,reconciler"}} {
		n := s.NewNode(append(flags, "--max-ids", maxIDs)...)
		s.nodes, s.ownLinks = append(s.nodes, n), append(s.ownLinks, s.ProxyRedisFor(n))
		n.Start()
	}
	return s
}

// detours says how often the faults made nodes do without Redis.
func (s *site) detours() map[string]int {
	counts := map[string]int{}
	for _, n := range s.nodes {
		for _, message := range []string{"sending events through SQL", "standing in for Redis"} {
			counts[message] += strings.Count(n.Log(), `msg="`+message)
		}
	}
	return counts
}
