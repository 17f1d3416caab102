package pace

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/fault"
)

func TestGateQueuesAndThenRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, outcomes := NewGate("jobs", 2, 20*time.Second), make(chan error)
		for range 5 {
			go func() { outcomes <- gate.Do(t.Context(), func() error { time.Sleep(15 * time.Second); return nil }) }()
		}
		require.NoError(t, <-outcomes)
		require.NoError(t, <-outcomes)
		var refusal *fault.Error
		require.ErrorAs(t, <-outcomes, &refusal)
		require.Equal(t, fault.Unavailable, refusal.Kind)
		require.Equal(t, 5*time.Second, refusal.RetryAfter)
		require.NoError(t, <-outcomes)
		require.NoError(t, <-outcomes)
	})
}
