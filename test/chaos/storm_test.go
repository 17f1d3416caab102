package chaos_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

// fault breaks one target for a while.
type fault struct {
	name, target string
	begin, end   func()
}

// outage is a fault that has begun. It lasts for a number of turns, not for a
// time, so that the seed alone decides the order of faults.
type outage struct {
	fault
	turns int
}

// storm injects faults, several at a time but one to each target.
type storm struct {
	t         *testing.T
	random    *rand.Rand
	redis     *testenv.Redis
	faults    []fault
	outages   []outage
	snapshots [][]byte
	struck    map[string]int
	history   []string
}

func newStorm(t *testing.T, stores *harness.Stores, nodes []*harness.Node, redisProxy, sqlProxy *harness.Proxy, random *rand.Rand) *storm {
	redis, mysql := stores.RedisServer, stores.MySQLServer
	s := &storm{t: t, random: random, redis: redis, struck: map[string]int{}, snapshots: [][]byte{redis.Snapshot()}}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the last faults:\n%s", strings.Join(s.history[max(0, len(s.history)-120):], "\n"))
		}
	})

	limitMemory := func(bytes int) func() { return func() { redis.Do("CONFIG", "SET", "maxmemory", bytes) } }
	rollBack := func() { redis.Rollback(s.snapshots[random.IntN(len(s.snapshots))]) }
	s.faults = []fault{
		{"restart Redis", "redis", redis.Stop, redis.Start},
		{"wipe Redis", "redis", redis.Kill, redis.Wipe},
		{"flush Redis", "redis", func() { redis.Do("FLUSHALL") }, func() {}},
		{"roll Redis back", "redis", rollBack, func() {}},
		{"roll Redis back after an outage", "redis", redis.Kill, rollBack},
		{"pause Redis", "redis", redis.Pause, redis.Resume},
		{"starve Redis", "redis", limitMemory(1), limitMemory(0)},
		{"kill the database", "sql", mysql.Kill, mysql.Start},
		{"pause the database", "sql", mysql.Pause, mysql.Resume},
	}
	for store, proxy := range []*harness.Proxy{redisProxy, sqlProxy} {
		link := []string{"Redis", "the database"}[store]
		cutSome := func() { proxy.CutWhen(func([]byte) bool { return rand.IntN(15) == 0 }) }
		s.faults = append(s.faults,
			fault{"drop the replies of " + link, "link to " + link, proxy.DropReplies, proxy.Mend},
			fault{"cut connections to " + link + " after a write", "link to " + link, cutSome, proxy.Mend})
	}
	for i, n := range nodes {
		target := fmt.Sprint("node ", i)
		signal := func(sig syscall.Signal) func() {
			return func() {
				require.True(t, n.Running(), "%s ended by itself", target)
				n.Signal(sig)
			}
		}
		relaunch := func() {
			n.Kill()
			n.Launch()
		}
		s.faults = append(s.faults,
			fault{"kill a node", target, signal(syscall.SIGKILL), relaunch},
			fault{"stop a node", target, signal(syscall.SIGTERM), relaunch},
			fault{"pause a node", target, signal(syscall.SIGSTOP), n.Resume})
	}
	return s
}

// strike begins one fault, and ends those whose time is up.
func (s *storm) strike() {
	if !s.broken("redis") {
		// The first snapshot stays, and the others are the most recent.
		s.snapshots = append(s.snapshots, s.redis.Snapshot())
		if len(s.snapshots) > 6 {
			s.snapshots = slices.Delete(s.snapshots, 1, 2)
		}
	}
	open := slices.DeleteFunc(slices.Clone(s.faults), func(f fault) bool { return s.broken(f.target) })
	f := open[s.random.IntN(len(open))]
	s.note("begin", f)
	f.begin()
	s.struck[f.name]++
	// A few outlast every lease and heartbeat.
	turns := []int{1, 1, 1, 1, 1, 1, 2, 2, 3, 12}[s.random.IntN(10)]
	if len(s.outages) >= 3 {
		turns = 1
	}
	s.outages = append(s.outages, outage{f, turns})

	s.linger()
	s.mend(1)
	s.linger()
}

// calm ends every fault.
func (s *storm) calm() { s.mend(math.MaxInt) }

func (s *storm) mend(turns int) {
	var lasting []outage
	for _, o := range s.outages {
		o.turns -= turns
		if o.turns > 0 {
			lasting = append(lasting, o)
			continue
		}
		s.note("end", o.fault)
		o.end()
	}
	s.outages = lasting
}

func (s *storm) broken(target string) bool {
	return slices.ContainsFunc(s.outages, func(o outage) bool { return o.target == target })
}

// linger lets the load meet the present state of things.
func (s *storm) linger() { time.Sleep(time.Duration(20+s.random.IntN(800)) * time.Millisecond) }

func (s *storm) note(verb string, f fault) {
	s.history = append(s.history, fmt.Sprintf("%s %s: %s (%s)", time.Now().Format("15:04:05.000"), verb, f.name, f.target))
}
