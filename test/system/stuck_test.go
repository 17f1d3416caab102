package system_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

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
