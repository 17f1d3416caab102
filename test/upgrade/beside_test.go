package upgrade

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

// The old node never restarts: it would refuse a newer schema.
func TestRunsBesideANodeOfTheRelease(t *testing.T) {
	testenv.NeedReal(t)
	if err := findRelease(); err != nil {
		t.Skipf("needs a running node of the release: %v", err)
	}
	t.Parallel()
	r, s, hooks := builtRelease(t), harness.Real(t), newReceiver(t)
	old, current := r.newNode(s), newNode(s)
	old.Start()
	sc := begin(t, r, old, hooks, true)

	t.Log("an API node is upgraded, and the release counts, and saves what has no groups")
	startAs(current, "api")
	before := counted(t, old)
	voids := sc.sendToBoth(t, old, current)
	testenv.Eventually(t, "the release to count", func() error {
		if counted(t, old) == before {
			return errors.New("it has not")
		}
		return nil
	})

	t.Log("the current code counts and saves, while the release stalls")
	current.Kill()
	startAs(current, allRoles)
	send(t, current, voids)
	sc.settle(t, current)
	old.Pause() // while idle, so that it holds no lock in SQL
	send(t, current, sc.next())
	sc.awaitBatchCounted(t, current)
	old.Resume()
	send(t, current, post(t, old, sc.next()))
	sc.settle(t, current)

	t.Log("both do everything")
	old.Request(http.MethodPut, harness.SeriesPath(rebuilt)+"?rebuild=true", `{"transferFunction": "value * 3"}`).Expect(http.StatusAccepted)
	send(t, current, sc.sendToBoth(t, old, current))
	current.AwaitRebuilt(rebuilt)
	current.Rebuild(rebuilt, sc.definition(rebuilt).JSON())
	sc.settle(t, current)
	for _, s := range sc.series() {
		if len(s.GroupBy) == 0 {
			old.Verify(s.signCode, s.Definition, sc.ledger(s.signCode, sc.Batches))
			continue
		}
		// It knows neither the pages nor the log, so it must not answer, repair or delete.
		old.Get(harness.SeriesPath(s.signCode) + "/rollups?groupBy=region").Expect(http.StatusInternalServerError)
		old.Request(http.MethodDelete, harness.SeriesPath(s.signCode), "").Expect(http.StatusInternalServerError)
	}
	assert.Zero(t, old.Audit(wire.ReconcileRequest{}).Repaired)
	sc.verify(current)

	t.Log("the old node is upgraded too")
	send(t, current, post(t, old, sc.next()))
	old.Kill()
	old.Args[0] = harness.Binary(t)
	old.Start()
	sc.settle(t, old)
	sc.checkCarriesOn(t, old, hooks)
}

// post sends all but the voids, and returns those: the release cannot void in a series
// whose groups are packed.
func post(t *testing.T, n *harness.Node, entries []*entry) (voids []*entry) {
	send(t, n, withoutVoids(entries))
	return slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return !e.Void })
}

// sendToBoth gives each node a batch and a reject, and then the other's events as repeats.
func (sc *scenario) sendToBoth(t *testing.T, a, b *harness.Node) (voids []*entry) {
	first, second := sc.next(), sc.next()
	voids = append(post(t, a, first), post(t, b, second)...)
	sc.sendReject(a)
	sc.sendReject(b)
	post(t, a, byHTTP(second))
	post(t, b, byHTTP(first))
	return voids
}

// awaitBatchCounted waits for the last batch, which the status cannot tell of
// while a node is silent.
func (sc *scenario) awaitBatchCounted(t *testing.T, n *harness.Node) {
	for _, e := range sc.Entries {
		if e.Batch != sc.Batches || e.Form != withOffset || e.Revision > 0 {
			continue
		}
		testenv.Eventually(t, "the last batch", func() error {
			list, err := n.Client.Events(context.Background(), e.SignCode, eventByID(e))
			if err == nil && len(list.Events) == 0 {
				err = fmt.Errorf("%s lacks %s", e.SignCode, e.MessageID)
			}
			return err
		})
	}
}

var countedMetric = regexp.MustCompile(`(?m)^rollupd_events_counted_total .+$`)

// counted tells how many events a node's own worker has counted.
func counted(t *testing.T, n *harness.Node) string {
	line := countedMetric.FindString(n.Get("/metrics").Expect(http.StatusOK).Body)
	require.NotEmpty(t, line)
	return line
}
