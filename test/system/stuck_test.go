package system_test

import (
	"slices"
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

// awaitProblem waits until one problem in the status has all of these parts.
func awaitProblem(n *harness.Node, parts ...string) wire.Status {
	return n.AwaitStatus("a problem with "+strings.Join(parts, ", "), func(s wire.Status) bool {
		return slices.ContainsFunc(s.Problems, func(problem string) bool {
			return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(problem, part) })
		})
	})
}

func awaitNoProblem(n *harness.Node) {
	n.AwaitStatus("drained, with no problem", func(s wire.Status) bool { return s.Drained && len(s.Problems) == 0 })
}

func TestAWorkersEndlessRetryIsNamedOnEveryNode(t *testing.T) {
	s := onReal(t)
	api, _ := s.Start("--role", "api"), s.Start("--role", "worker")
	events := ones("s", "m", 2, "2024-03-04", time.Hour)
	api.Send(events[0])
	api.AwaitCounted()
	// The series can be restored only once it is saved, and nothing saves it.
	s.Redis.XGroupDestroy(t.Context(), harness.Key("stream", "s"), "rollupd")
	api.Send(events[1])

	awaitProblem(api, `cannot count series "s"`, "waits for its checkpoint")
	awaitProblem(api, "no node runs a reconciler", "start one")
	awaitMetrics(t, api, `rollupd_stuck_work{work="count"} 1`, `rollupd_stuck_work{work="save"} 1`)
	assert.Equal(t, 1, api.CLI("status").Code)

	s.Start("--role", "reconciler")
	awaitNoProblem(api)
	api.Verify("s", plainSum, reference.NewLedger(events...))
	assert.NotContains(t, api.Get("/metrics").Body, "rollupd_stuck_work")
}

func TestABacklogWithNoWorkerIsNamed(t *testing.T) {
	s := onReal(t)
	n := s.Start("--role", "api,reconciler")
	n.Send(ev("s", "a", "1", "2024-03-04"))
	awaitProblem(n, "cannot count", "worker role")
	s.Start("--role", "worker")
	awaitNoProblem(n)
}

func TestASlotThatIsRedirectedInACircleIsNamedAndStopsNoOther(t *testing.T) {
	t.Parallel()
	cluster := testenv.StartCluster(t, false)
	s := harness.On(t, cluster.URL, cluster.Client, testenv.NewDatabase(t))
	n := s.Start()
	mend := cluster.LoopSlot(harness.Key("stream", "stuck"))
	n.Define("stuck", `{}`)
	n.Send(ev("stuck", "a", "1", "2024-03-04"))
	for i, event := range ones("other", "m", 5, "2024-03-04", time.Hour) {
		n.Send(event)
		awaitSum(t, n, "other", strconv.Itoa(i+1))
	}
	status := awaitProblem(n, `series "stuck"`, "MOVED", "CLUSTER SETSLOT")
	assert.NotContains(t, strings.Join(status.Problems, "\n"), `"other"`)

	mend()
	awaitNoProblem(n)
	assert.Equal(t, "1", n.Total("stuck").Sum)
}

func TestAHeldRowAndAFailingPublicationAreNamedAndStopNoOther(t *testing.T) {
	s := onReal(t)
	n := s.Start()
	n.Define("grouped", `{"groupBy": ["region"]}`)
	n.Save(ev("held", "a", "1", "2024-03-04"))
	tx, err := s.SQL.Begin()
	require.NoError(t, err)
	defer func() { _ = tx.Rollback() }()
	_, err = tx.Exec("SELECT seq FROM series WHERE sign_code = 'held' FOR UPDATE")
	require.NoError(t, err)
	s.Exec("ALTER TABLE group_rollups ADD CONSTRAINT refuses_all CHECK (`count` < 0)")
	n.Send(ev("held", "b", "1", "2024-03-04"), ev("grouped", "a", "1", "2024-03-04", "region", "eu"), ev("other", "a", "1", "2024-03-04"))

	awaitProblem(n, "cannot publish", `"grouped"`, "refuses_all")
	awaitProblem(n, `cannot save series "held"`, "holds its row")
	assert.Len(t, s.Rows("other", "month"), 1)

	require.NoError(t, tx.Rollback())
	s.Exec("ALTER TABLE group_rollups DROP CONSTRAINT refuses_all")
	awaitNoProblem(n)
	assert.Equal(t, "2", s.Rows("held", "month")[0].Sum)
	assert.Len(t, s.GroupRows("grouped", "month"), 1)
}

func TestASeriesThatWaitsThoughNothingFailsIsNamed(t *testing.T) {
	s := onReal(t)
	// As if a reconciler hung, and went on renewing its lock.
	s.Redis.Set(t.Context(), "rollupd:lock:save", "held", 0)
	n := s.Start()
	n.Send(ev("s", "a", "1", "2024-03-04"))
	n.AwaitCounted()
	s.Redis.HIncrBy(t.Context(), harness.Key("state", "s"), "unsavedSince", -60)
	awaitProblem(n, `cannot save series "s"`, "over a minute")
	s.Redis.Del(t.Context(), "rollupd:lock:save")
	awaitNoProblem(n)
}
