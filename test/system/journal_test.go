package system_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
)

func TestStuckSeriesHoldOnlyTheirOwnShareOfTheJournal(t *testing.T) {
	const maxJournal, eventBytes = 1 << 20, 1000
	s := onBreakable(t)
	n := s.Start("--max-journal", fmt.Sprint(maxJournal))
	n.Define("halted", `{}`)
	backup := s.MySQLServer.Snapshot()
	n.Save(ev("halted", "lost", "1", "2024-03-04"))
	s.MySQLServer.Rollback(backup)
	n.AwaitSeries("halted", "the halt", func(s wire.Series) bool { return s.Halted != "" })
	s.RedisServer.Do("SET", harness.Key("stream", "blocked"), "1")

	ledgers := map[string]*reference.Ledger{"halted": {}, "blocked": {}, "busy": {}}
	requests := 0
	for sent := 0; sent < 10*maxJournal; requests++ {
		events := ones("busy", fmt.Sprint(requests, "-"), 50, "2024-03-04", time.Second)
		for _, e := range events {
			e.Fields["note"] = strings.Repeat("x", eventBytes)
			sent += eventBytes
		}
		events = append(events, ev("halted", fmt.Sprint(requests), "1", "2024-03-04"), ev("blocked", fmt.Sprint(requests), "1", "2024-03-04"))
		for _, e := range events {
			ledgers[e.SignCode].Add(e)
		}
		// It fails on a 429. One request in five hurries the checkpoint, which the test would wait for.
		n.Send(events...)
		if requests%5 == 0 {
			sendSaved(t, n, events[0])
		}
	}
	status := n.AwaitStatus("the journal to shrink", func(s wire.Status) bool { return s.Nodes[0].JournalBytes < maxJournal/16 })
	assert.Contains(t, problems(status), `series "blocked": the key rollupd:stream:{blocked} is not a stream; the events are kept, and are counted once that key is deleted`)

	// What is left outlives a crash, and a restart adds nothing to the backlog.
	entries := s.Redis.XLen(t.Context(), harness.Key("stream", "halted")).Val()
	for range 2 {
		n.Crash()
		sendSaved(t, n, ledgers["busy"].Events()[0])
		n.AwaitStatus("the same backlog", func(s wire.Status) bool { return s.Backlog == int64(2*requests) })
		assert.Equal(t, entries, s.Redis.XLen(t.Context(), harness.Key("stream", "halted")).Val())
	}

	s.RedisServer.Do("DEL", harness.Key("stream", "blocked"))
	require.Zero(t, n.CLI("series", "resume", "halted").Code)
	n.AwaitStatus("all to be well", func(s wire.Status) bool { return s.Drained && len(s.Problems) == 0 })
	for signCode, ledger := range ledgers {
		n.Verify(signCode, plainSum, ledger)
	}
	require.Zero(t, n.Terminate())
	left, err := os.ReadDir(filepath.Join(n.DataDir, "journal"))
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestBurstLargerThanTheJournalWaitsForCheckpoints(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start("--max-journal", "256KiB")
	const batches, each = 12, 1000
	for batch := range batches {
		n.Send(ones("s", fmt.Sprint("a-rather-long-id-", batch, "-"), each, "2024-03-04", time.Second)...)
	}
	awaitSum(t, n, "s", fmt.Sprint(batches*each))
}
