package journal

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// The clock here is synctest's, which moves only while every goroutine waits.
func TestACrowdIsWaitedForUntilItThins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, _ := open(t, t.TempDir(), Options{})
		waited := func(callers int) time.Duration {
			start := time.Now()
			var calls sync.WaitGroup
			for range callers {
				calls.Go(func() { assert.NoError(t, j.Append([]byte("x"), 1, nil)) })
			}
			calls.Wait()
			return time.Since(start)
		}
		assert.Zero(t, waited(1), "a lone caller")

		// A crowd queues up while the writer is held in a callback.
		var crowd sync.WaitGroup
		resume := make(chan struct{})
		crowd.Go(func() { assert.NoError(t, j.Append([]byte("x"), 1, func(uint64) { <-resume })) })
		synctest.Wait()
		crowd.Go(func() { waited(1000) })
		synctest.Wait()
		close(resume)
		crowd.Wait()

		assert.Zero(t, waited(mostQuorum), "a quorum")
		for range 3 {
			assert.Equal(t, longestWait, waited(1), "a lone caller, just after a crowd")
		}
		assert.Zero(t, waited(1), "a lone caller, once the crowd is forgotten")
	})
}
