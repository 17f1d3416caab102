package system_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
	"github.com/rollupd/rollupd/test/testenv"
)

func TestSwitchoverWithNoLossHaltsNothing(t *testing.T) {
	t.Parallel()
	pair, redis := testenv.StartReplicatedMySQL(t), testenv.StartRedis(t)
	s := harness.On(t, redis.URL, redis.Client, pair.NewDatabase(t))
	first, second := s.Start(), s.Start()
	events := ones("s", "m", 40, "2024-03-04", time.Hour)
	first.Save(events[:10]...)
	for round := 1; round < 4; round++ {
		pair.Switchover()
		first.Send(events[10*round : 10*round+10]...)
		status := second.AwaitStatus("the checkpoint", func(s wire.Status) bool { return s.Drained || len(s.Problems) > 0 })
		if !assert.Empty(t, status.Problems) {
			return
		}
	}
	second.Verify("s", plainSum, reference.NewLedger(events...))
	assert.NotContains(t, first.Log()+second.Log(), "halted")
}

func TestReadOnlyDatabaseIsOneOutageThatReadsOutlast(t *testing.T) {
	s := onBreakable(t)
	n := s.Start()
	events := ones("s", "m", 30, "2024-03-04", time.Hour)
	n.Save(events[:10]...)

	s.MySQLServer.SetReadOnly(true)
	n.Send(events[10])
	n.AwaitStatus("SQL to be read-only", func(s wire.Status) bool {
		return !s.Stores.SQL.Up && strings.Contains(s.Stores.SQL.Error, "read-only")
	})
	for i := 11; i < len(events); i++ {
		n.Send(events[i])
		awaitSum(t, n, "s", strconv.Itoa(i+1))
		n.Get("/v1/series/s/events").Expect(http.StatusOK)
		awaitMetrics(t, n, `rollupd_store_up{store="sql"} 0`)
	}
	s.MySQLServer.SetReadOnly(false)
	n.AwaitDrained()
	n.Verify("s", plainSum, reference.NewLedger(events...))
	assert.Equal(t, 1, strings.Count(n.Log(), "store is down"))
	assert.Equal(t, 1, strings.Count(n.Log(), "store is back"))
}

func TestFullDiskUnderSQLiteIsInTheStatus(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).NewNode()
	// No file can pass 1 or 2 MB, by the shell's unit. SQLite's WAL gets there first.
	n.Args = append([]string{"sh", "-c", `ulimit -f 2048 && exec "$0" "$@"`}, n.Args...)
	n.Start()
	for i := 0; n.Request(http.MethodPut, harness.SeriesPath(strconv.Itoa(i)), `{}`).Status == http.StatusOK; i++ {
		require.Less(t, i, 5000)
	}
	n.Send(ev("0", "a", "1", "2024-03-04"))
	n.AwaitStatus("the disk to be named", func(s wire.Status) bool {
		return !s.Stores.SQL.Up && strings.Contains(s.Stores.SQL.Error, "free space")
	})
	n.Args = n.Args[3:]
	n.Crash()
	n.AwaitDrained()
	assert.Equal(t, "1", n.Rows("0", "month")[0].Sum)
}
