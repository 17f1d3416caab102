package system_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
)

// feeds are enough series that every worker has some of them.
type feeds []*feed

func newFeeds(count int) (all feeds) {
	for i := range count {
		all = append(all, &feed{signCode: fmt.Sprint("s", i)})
	}
	return all
}

func (all feeds) send(n *harness.Node) {
	for _, f := range all {
		n.Send(f.next()...)
	}
}

func (all feeds) verify(n *harness.Node) {
	n.AwaitDrained()
	for _, f := range all {
		n.Verify(f.signCode, plainSum, &f.ledger)
	}
	n.RequireCleanAudit()
}

func nodesThat(s wire.Status, match func(wire.Node) bool) []wire.Node {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(n wire.Node) bool { return !match(n) })
}

func isWorking(n wire.Node) bool { return n.Working && n.State == "alive" }

func TestWorkOfADeadOrFrozenNodeIsTakenOver(t *testing.T) {
	s := onReal(t)
	api, all := s.Start("--role", "api"), newFeeds(12)
	killed, frozen := s.Start("--role", "worker,reconciler"), s.Start("--role", "worker,reconciler")
	s.Start("--role", "worker,reconciler")
	api.AwaitStatus("three workers", func(s wire.Status) bool { return len(nodesThat(s, isWorking)) == 3 })
	killed.Post("[]").Expect(http.StatusNotFound)

	all.send(api)
	killed.Kill()
	frozen.Pause()
	all.send(api)
	all.verify(api)

	// It wakes up believing that it still holds its series and its locks.
	all.send(api)
	frozen.Resume()
	all.send(api)
	all.verify(api)
}

func TestStandbyWorksOnlyWhileWorkersAreMissing(t *testing.T) {
	s := onReal(t)
	worker := s.Start("--role", "worker")
	standby, f := s.Start("--role", "api,reconciler", "--min-workers", "1"), &feed{signCode: "s"}
	awaitOnly := func(role string) {
		standby.AwaitStatus("the "+role+" node alone to work", func(s wire.Status) bool {
			working := nodesThat(s, isWorking)
			return len(working) == 1 && slices.Contains(working[0].Roles, role)
		})
		standby.Send(f.next()...)
		f.verify(standby)
	}
	awaitOnly("worker")
	worker.Kill()
	awaitOnly("api")
	worker.Start()
	awaitOnly("worker")
}

func TestSIGTERMSavesEverythingAndExitsCleanly(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		newFeeds(5).send(n)
		require.Zero(t, n.Terminate())
		for i := range 5 {
			rows := s.Rows(fmt.Sprint("s", i), "month")
			require.Len(t, rows, 1)
			assert.EqualValues(t, feedBatch, rows[0].Count)
		}
		assert.NotContains(t, n.Log(), "level=ERROR")

		n.Start()
		status := n.AwaitStatus("drained", func(s wire.Status) bool { return s.Drained })
		assert.Len(t, status.Nodes, 1)
		assert.Empty(t, status.Problems)
	})
}

func TestVanishedNodeIsListedWhileItsJournalMayHoldEvents(t *testing.T) {
	s := onReal(t)
	observer, f := s.Start("--role", "api"), &feed{signCode: "s"}
	n := s.Start("--role", "api")
	n.Send(f.next()...)
	observer.AwaitStatus("the journal's events", func(s wire.Status) bool {
		return len(nodesThat(s, func(n wire.Node) bool { return n.JournalEvents == feedBatch })) == 1
	})
	n.Kill()
	isVanished := func(n wire.Node) bool { return n.State == "vanished" }
	awaitVanished := func() wire.Status {
		return observer.AwaitStatus("a vanished node", func(s wire.Status) bool { return len(nodesThat(s, isVanished)) == 1 })
	}
	vanished := nodesThat(awaitVanished(), isVanished)[0]
	assert.EqualValues(t, feedBatch, vanished.JournalEvents)

	// The dead node's disk now has the only copy, and the status must go on saying so.
	s.RedisServer.Wipe()
	s.Start("--role", "worker,reconciler")
	status := awaitVanished()
	assert.Contains(t, strings.Join(status.Problems, " "), vanished.ID)
	assert.False(t, status.Drained)

	n.Start()
	observer.AwaitStatus("the node's return", func(s wire.Status) bool { return len(nodesThat(s, isVanished)) == 0 })
	f.verify(observer)

	n.Kill()
	require.NoError(t, observer.Client.ForgetNode(t.Context(), nodesThat(awaitVanished(), isVanished)[0].ID))
	observer.AwaitStatus("the node to be forgotten", func(s wire.Status) bool { return s.Drained && len(s.Nodes) == 2 })
}

func TestEveryNodeFollowsADefinition(t *testing.T) {
	s := onReal(t)
	first, second := s.Start("--role", "api"), s.Start("--timezone", "America/Denver")
	def := reference.Definition{Timezone: "Asia/Tokyo", LogicType: "max", GroupBy: []string{"region"}}
	first.Define("s", def.JSON())
	e := ev("s", "a", "5", "2024-03-04T20:00:00Z", "region", "eu")
	second.Save(e)
	second.Verify("s", def, reference.NewLedger(e))

	def.Timezone, def.LogicType = "Europe/Berlin", "unique"
	first.Rebuild("s", def.JSON())
	second.AwaitSeries("s", "the new definition", func(s wire.Series) bool { return s.LogicType == "unique" })
	second.AwaitDrained()
	second.Verify("s", def, reference.NewLedger(e))
}

func TestDataFolderServesOneNodeAtATime(t *testing.T) {
	t.Parallel()
	s := harness.Embedded(t)
	s.Start()
	second := s.NewNode()
	second.Process.Start()
	assert.Equal(t, 1, second.Wait())
	assert.Contains(t, second.Log(), second.DataDir)
}

func TestTornJournalTailIsDroppedAndOtherDamageIsReported(t *testing.T) {
	s := onReal(t)
	n, f := s.Start("--role", "api"), &feed{signCode: "s"}
	edit := func(change func(journal []byte) []byte) {
		n.Kill()
		s.RedisServer.Wipe()
		files, err := filepath.Glob(filepath.Join(n.DataDir, "journal", "*.journal"))
		require.NoError(t, err)
		for _, file := range files {
			content, err := os.ReadFile(file)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(file, change(content), 0o600))
		}
		require.NotEmpty(t, files)
		n.Start()
	}
	n.Send(f.next()...)
	edit(func(journal []byte) []byte { return append(journal, "half a rec"...) })
	worker := s.Start("--role", "worker,reconciler")
	f.verify(n)
	assert.Empty(t, n.AwaitStatus("drained", func(s wire.Status) bool { return s.Drained }).Problems)

	require.Zero(t, worker.Terminate())
	n.Send(ev("s", "to be damaged", "1", "2024-03-04"))
	n.Send(f.next()...)
	edit(func(journal []byte) []byte {
		return bytes.Replace(journal, []byte("be damaged"), []byte("be DAMAGED"), 1)
	})
	n.AwaitStatus("the damage to be reported", func(s wire.Status) bool { return strings.Contains(strings.Join(s.Problems, " "), "journal") })
	worker.Start()
	awaitSum(t, n, "s", fmt.Sprint(2*feedBatch))
}
