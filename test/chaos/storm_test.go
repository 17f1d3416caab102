package chaos_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

// A fault with this at the end of its name lasts until nodes have given up on Redis.
const (
	long       = "for long"
	longOutage = 4 * time.Second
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
	t      *testing.T
	random *rand.Rand
	redis  *testenv.Redis
	faults []fault
	// deck has the faults that have not struck since it was last shuffled.
	deck      []fault
	outages   []outage
	snapshots [][]byte
	struck    map[string]int
	history   []string
}

func newStorm(t *testing.T, site *site, random *rand.Rand) *storm {
	redis, database := site.RedisServer, site.database
	s := &storm{t: t, random: random, redis: redis, struck: map[string]int{}, snapshots: [][]byte{redis.Snapshot()}}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the last faults:\n%s", strings.Join(s.history[max(0, len(s.history)-120):], "\n"))
		}
	})

	limitMemory := func(bytes int) func() { return func() { redis.Do("CONFIG", "SET", "maxmemory", bytes) } }
	rollBack := func() { redis.Rollback(s.snapshots[random.IntN(len(s.snapshots))]) }
	onPrimary := func(do func(*testenv.MySQL)) func() { return func() { do(database.Primary) } }
	readOnly := func(on bool) func() { return func() { database.Primary.SetReadOnly(on) } }
	cutOffSome := func() {
		links := site.ownLinks
		for _, i := range random.Perm(len(links))[:1+random.IntN(len(links)-1)] {
			links[i].Sever()
		}
	}
	mendOwnLinks := func() {
		for _, link := range site.ownLinks {
			link.Mend()
		}
	}
	s.faults = []fault{
		{"restart Redis", "redis", redis.Stop, redis.Start},
		{"wipe Redis", "redis", redis.Kill, redis.Wipe},
		{"flush Redis", "redis", func() { redis.Do("FLUSHALL") }, func() {}},
		{"roll Redis back", "redis", rollBack, func() {}},
		{"roll Redis back after an outage", "redis", redis.Kill, rollBack},
		{"pause Redis", "redis", redis.Pause, redis.Resume},
		{"starve Redis", "redis", limitMemory(1), limitMemory(0)},
		{"restart Redis " + long, "redis", redis.Stop, redis.Start},
		{"wipe Redis or roll it back " + long, "redis", redis.Kill, func() { []func(){redis.Wipe, rollBack}[random.IntN(2)]() }},
		{"cut some nodes off from Redis " + long, "own links", cutOffSome, mendOwnLinks},
		{"kill the database", "sql", onPrimary((*testenv.MySQL).Kill), onPrimary((*testenv.MySQL).Start)},
		{"pause the database", "sql", onPrimary((*testenv.MySQL).Pause), onPrimary((*testenv.MySQL).Resume)},
		{"make the database read-only", "sql", readOnly(true), readOnly(false)},
		{"switch the database over", "sql", database.Switchover, database.CatchUp},
	}
	for store, proxy := range []*harness.Proxy{site.redisLink, site.sqlLink} {
		link := []string{"Redis", "the database"}[store]
		cutSome := func() { proxy.CutWhen(func([]byte) bool { return rand.IntN(15) == 0 }) }
		s.faults = append(s.faults,
			fault{"drop the replies of " + link, "link to " + link, proxy.DropReplies, proxy.Mend},
			fault{"cut connections to " + link + " after a write", "link to " + link, cutSome, proxy.Mend})
	}
	for i, n := range site.nodes {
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
		if harness.CanFillDisk() {
			s.faults = append(s.faults, fault{"fill the disk of a node", target, n.FillDisk, n.FreeDisk})
		}
	}
	chosen := regexp.MustCompile(*only)
	s.faults = slices.DeleteFunc(s.faults, func(f fault) bool { return !chosen.MatchString(f.name) })
	require.NotEmpty(t, s.faults, "-only matches no fault")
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
	f := s.draw()
	s.note("begin", f)
	f.begin()
	s.struck[f.name]++
	// A few outlast every lease and heartbeat.
	turns := []int{1, 1, 1, 1, 1, 1, 2, 2, 3, 12}[s.random.IntN(10)]
	if len(s.outages) >= 3 {
		turns = 1
	}
	if strings.HasSuffix(f.name, long) {
		// The next faults then strike nodes that count without Redis.
		time.Sleep(longOutage)
		turns = max(turns, 3)
	}
	s.outages = append(s.outages, outage{f, turns})

	s.linger()
	s.mend(1)
	s.linger()
}

// draw takes a fault whose target is whole. Even a short run so meets every fault.
func (s *storm) draw() fault {
	whole := func(f fault) bool { return !s.broken(f.target) }
	if !slices.ContainsFunc(s.faults, whole) {
		s.calm()
	}
	if !slices.ContainsFunc(s.deck, whole) {
		shuffled := slices.Clone(s.faults)
		s.random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		s.deck = append(s.deck, shuffled...)
	}
	at := slices.IndexFunc(s.deck, whole)
	f := s.deck[at]
	s.deck = slices.Delete(s.deck, at, at+1)
	return f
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
