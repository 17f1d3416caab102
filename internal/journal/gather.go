package journal

import (
	"runtime"
	"time"
)

// A sync costs as much as several small requests, and holds a processor. The
// first record wakes the writer ahead of the others, so unless it gathers them
// most groups on a busy node are tiny.
const (
	maxYields = 4
	// A crowd of callers is waited for: half of it, so that the other half keeps
	// the cores busy during the sync.
	leastCrowd  = 32
	mostQuorum  = 32
	longestWait = 2 * time.Millisecond
)

// quorum is how many records are worth waiting for.
func (j *Journal) quorum() int {
	if j.crowd < leastCrowd {
		return 1
	}
	return min(j.crowd/2, mostQuorum)
}

// gather lets more records join the queue. It lets go of the mutex meanwhile.
func (j *Journal) gather() {
	if j.quorum() > 1 {
		j.awaitQuorum()
		return
	}
	// Only requests that are ready to run get a turn, so an idle node loses no time.
	for range maxYields {
		before := len(j.queue)
		j.mu.Unlock()
		runtime.Gosched()
		j.mu.Lock()
		if len(j.queue) == before {
			return
		}
	}
}

func (j *Journal) awaitQuorum() {
	late := false
	timer := time.AfterFunc(longestWait, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		late = true
		j.queued.Signal()
	})
	defer timer.Stop()
	for len(j.queue) < j.quorum() && !late {
		j.queued.Wait()
	}
	if late {
		// The crowd has thinned. After a few of these, nobody waits.
		j.crowd = min(j.crowd, 2*mostQuorum) * 3 / 4
	}
}
