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
	send(t, current, sc.sendThrough(t, old, current, sc.next()))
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
	sc.checkAudits(t, current)
	unchecked := old.Audit(wire.ReconcileRequest{})
	assert.Zero(t, unchecked.Repaired)
	sc.Report = unchecked.ID
	sc.verify(current)

	t.Log("the old node is upgraded too")
	last := sc.next()
	send(t, current, slices.DeleteFunc(slices.Clone(last), func(e *entry) bool { return !e.Void }))
	send(t, old, withoutVoids(last))
	old.Kill()
	old.Args[0] = harness.Binary(t)
	old.Start()
	sc.settle(t, old)
	sc.checkCarriesOn(t, old, hooks)
}

// sendThrough sends entries through a node, but for those of series with groups. The
// release would keep those in its journal until it is upgraded, so they go through
// another. It returns their voids, which need a worker of the current code.
func (sc *scenario) sendThrough(t *testing.T, n, current *harness.Node, entries []*entry) (voids []*entry) {
	var plain, grouped []*entry
	for _, e := range entries {
		switch {
		case len(sc.definition(e.SignCode).GroupBy) == 0:
			plain = append(plain, e)
		case e.Void:
			voids = append(voids, e)
		default:
			grouped = append(grouped, e)
		}
	}
	send(t, n, plain)
	send(t, current, grouped)
	return voids
}

// sendToBoth gives each node a batch and a reject, and then the other's events as repeats.
func (sc *scenario) sendToBoth(t *testing.T, old, current *harness.Node) (voids []*entry) {
	first, second := sc.next(), sc.next()
	voids = append(sc.sendThrough(t, old, current, first), sc.sendThrough(t, current, current, second)...)
	sc.sendReject(old)
	sc.sendReject(current)
	sc.sendThrough(t, old, current, byHTTP(withoutVoids(second)))
	send(t, current, byHTTP(withoutVoids(first)))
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
