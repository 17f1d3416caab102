package worker

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollupd/rollupd/internal/base/pace"
)

const (
	// Lanes are goroutines that exist while there is a line. Their calls to Redis
	// share pipelines.
	maxLanes = 96
	// maxAside bounds the turns that have left their lanes for the hot pool.
	maxAside = 256

	firstBackoff = 5 * time.Millisecond
)

// After a trickle, a series rests in proportion to all that have work, so that the
// fixed costs of their turns take a small share of the machine.
var trickleRest = pace.Rule{Times: 4, Most: time.Second}

// scheduler decides when each series has a turn. Those with work stand in one line,
// and none has two turns at once.
type scheduler struct {
	// take runs a turn.
	take func(*ticket) outcome
	// gatherTime is how long a series' first new event waits for others.
	gatherTime func(signCode string) time.Duration

	// hotPool bounds the turns that compute large batches, so that quiet series
	// neither queue behind them nor share Redis with many.
	hotPool chan struct{}
	queuing atomic.Int32
	running sync.WaitGroup

	mu           sync.Mutex
	tickets      map[string]*ticket
	line         []*ticket
	lanes, aside int
	stopped      bool
}

// ticket is a series that is in line, in a turn, or waiting to be.
type ticket struct {
	signCode string
	// hinted and due are the hints since its turn began. The lock guards them.
	hinted, due bool

	// The rest belongs to the turn.
	habits
	// failures counts the turns since the series was last seen to move, to seq.
	failures      int
	seq           int64
	aside, inPool bool
}

// outcome is what a turn asks of the scheduler. With none of these, the series has
// its next turn after a hint and its gather time.
type outcome struct {
	// more asks for another turn at once, and eager for one at once after a hint.
	more, eager bool
	// trickling asks for a rest.
	trickling bool
	// retryWithin asks for another try, after a backoff that grows to this. With
	// more, the first is at once.
	retryWithin time.Duration
}

func newScheduler(take func(*ticket) outcome, gatherTime func(string) time.Duration) *scheduler {
	return &scheduler{take: take, gatherTime: gatherTime, hotPool: make(chan struct{}, runtime.GOMAXPROCS(0)+1), tickets: map[string]*ticket{}}
}

// hint says that a series may have entries or, if due, needs upkeep.
func (s *scheduler) hint(signCode string, due bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tickets[signCode]
	if t == nil {
		t = &ticket{signCode: signCode}
		s.tickets[signCode] = t
		s.after(s.gatherTime(signCode), func() { s.enqueue(t) })
	}
	t.hinted, t.due = true, t.due || due
}

// stop returns once no turn runs, and none will.
func (s *scheduler) stop() {
	s.mu.Lock()
	s.stopped = true
	s.mu.Unlock()
	s.running.Wait()
}

// after calls do with the lock held, as it is itself.
func (s *scheduler) after(delay time.Duration, do func()) {
	if delay <= 0 {
		do()
		return
	}
	time.AfterFunc(delay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		do()
	})
}

func (s *scheduler) enqueue(t *ticket) {
	s.line = append(s.line, t)
	s.addLane()
}

func (s *scheduler) addLane() {
	if !s.stopped && s.lanes < maxLanes && len(s.line) > 0 {
		s.lanes++
		s.running.Go(s.lane)
	}
}

func (s *scheduler) lane() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.line) > 0 && !s.stopped {
		t := s.line[0]
		s.line = s.line[1:]
		t.upkeep, t.hinted, t.due = t.upkeep || t.due, false, false
		s.mu.Unlock()
		asked := s.take(t)
		s.leavePool(t)
		s.mu.Lock()
		aside := t.aside
		t.aside = false
		s.finish(t, asked)
		if aside {
			s.aside--
			return
		}
	}
	s.lanes--
}

func (s *scheduler) finish(t *ticket, asked outcome) {
	enqueue := func() { s.enqueue(t) }
	if asked.retryWithin > 0 && asked.more && t.failures == 0 {
		t.failures++
		enqueue()
		return
	}
	if asked.retryWithin > 0 {
		// Jitter parts two workers that keep undoing each other's reads.
		backoff := min(firstBackoff<<min(t.failures, 10), asked.retryWithin)
		t.failures++
		s.after(backoff/2+rand.N(backoff/2), enqueue)
		return
	}
	t.failures = 0
	switch {
	case asked.more:
		enqueue()
	case asked.trickling:
		rest := max(trickleRest.After(time.Duration(len(s.tickets))*pace.TurnCost), s.gatherTime(t.signCode))
		s.after(rest, func() { s.finish(t, outcome{eager: true}) })
	case !t.hinted:
		delete(s.tickets, t.signCode)
	case asked.eager:
		enqueue()
	default:
		s.after(s.gatherTime(t.signCode), enqueue)
	}
}

// enterPool hands a turn's lane to another goroutine, and waits for a place in the
// hot pool.
func (s *scheduler) enterPool(t *ticket) {
	s.mu.Lock()
	if s.aside < maxAside {
		t.aside = true
		s.aside++
		s.lanes--
		s.addLane()
	}
	s.mu.Unlock()
	s.queuing.Add(1)
	s.hotPool <- struct{}{}
	s.queuing.Add(-1)
	t.inPool = true
}

func (s *scheduler) leavePool(t *ticket) {
	if t.inPool {
		t.inPool = false
		<-s.hotPool
	}
}

// crowded says whether turns wait for the pool, so that those in it should end.
func (s *scheduler) crowded() bool { return s.queuing.Load() > 0 }
