package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
	"github.com/rollupd/rollupd/test/testenv"
)

const (
	// eventsPerSecond is about what all senders together offer.
	eventsPerSecond = 400
	meanBatch       = 8
	rebuiltSeries   = "rebuilt"
)

var groups = []string{"plan", "region"}

// definitions are the series under load. Those named live get timestamps of
// the present, and the others scattered old ones.
var definitions = []struct {
	signCode string
	reference.Definition
}{
	{"plain", reference.Definition{LogicType: "sum"}},
	{"live", reference.Definition{LogicType: "sum", Timezone: "Asia/Shanghai"}},
	{"live, short window", reference.Definition{LogicType: "last", DedupWindow: "2s"}},
	{"short window", reference.Definition{LogicType: "sum", Timezone: "Europe/Berlin", DedupWindow: "1s"}},
	{"grouped", reference.Definition{LogicType: "max", GroupBy: groups, DedupWindow: "5s"}},
	{"unique", reference.Definition{LogicType: "unique", UniqueField: "user", GroupBy: groups[:1]}},
	{"live unique", reference.Definition{LogicType: "unique", DedupWindow: "3s"}},
	{"plug-in", reference.Definition{LogicType: reference.WeightedAverage}},
	{"meter", reference.Definition{LogicType: "increase", GroupBy: groups[1:]}},
	{"percentile", reference.Definition{LogicType: "p95"}},
	{rebuiltSeries, rebuilds[0]},
}

// rebuilds are the definitions that one series goes through; the zone tells them apart.
var rebuilds = []reference.Definition{
	{LogicType: "avg", Timezone: "UTC", GroupBy: groups[:1]},
	{LogicType: "unique", Timezone: "America/New_York", GroupBy: groups},
	{LogicType: "p50", Timezone: "Asia/Kathmandu", GroupBy: groups[1:], TimeShift: "-10m"},
}

// subject is a series under load, with all that was accepted for it.
type subject struct {
	reference.Generator

	mu       sync.Mutex
	accepted []client.Event
	ledger   reference.Ledger
}

// load is the users of the system. Each keeps trying one call until it gets an
// answer, and then never makes up for it, so a lost event stays lost.
type load struct {
	t        *testing.T
	apis     []*harness.Node
	subjects []*subject

	users sync.WaitGroup
	// winding ends new calls; failing ends those under way too.
	winding, failing context.Context
	wind             context.CancelFunc
	fail             context.CancelCauseFunc

	events, revisions, voids, rebuilds, audits atomic.Int64
}

func newLoad(t *testing.T, apis []*harness.Node) *load {
	l := &load{t: t, apis: apis}
	l.failing, l.fail = context.WithCancelCause(t.Context())
	l.winding, l.wind = context.WithCancel(l.failing)
	t.Cleanup(l.users.Wait)
	return l
}

// startLoad starts users of every kind of series and call.
func startLoad(t *testing.T, apis []*harness.Node, seed uint64) *load {
	l := newLoad(t, apis)
	apis[0].UploadWeightedAverage()
	for i, d := range definitions {
		apis[0].Define(d.signCode, d.JSON())
		random := rand.New(rand.NewPCG(seed, uint64(1+i)))
		l.subjects = append(l.subjects, &subject{Generator: reference.Generator{SignCode: d.signCode, Definition: d.Definition, Random: random}})
	}
	for _, sub := range l.subjects {
		apis[1].AwaitSeries(sub.SignCode, "the definition", func(wire.Series) bool { return true })
		l.every(time.Duration(len(l.subjects))*meanBatch*time.Second/eventsPerSecond, func() error { return l.send(sub) })
	}
	// Many, because a void waits out each outage.
	for i := range uint64(16) {
		random := rand.New(rand.NewPCG(seed, 100+i))
		l.every(time.Second+time.Duration(i)*100*time.Millisecond, func() error { return l.void(random) })
	}
	l.every(5*time.Second, l.rebuild)
	for i := range uint64(2) {
		random := rand.New(rand.NewPCG(seed, 200+i))
		l.every(time.Second, func() error { return l.audit(l.subjects[random.IntN(len(l.subjects))].SignCode) })
	}
	return l
}

func (l *load) every(pause time.Duration, act func() error) {
	l.users.Go(func() {
		for {
			select {
			case <-l.winding.Done():
				return
			case <-time.After(pause):
			}
			if err := act(); err != nil {
				l.fail(err)
			}
		}
	})
}

// errNotYet asks for another try after a reply that was no error.
var errNotYet = errors.New("not settled yet")

// persist tries call on one node after another. A fault may cause a broken
// connection, 429 or 503, and nothing else.
func (l *load) persist(what string, timeout time.Duration, call func(context.Context, *client.Client) error) error {
	deadline := time.Now().Add(2 * testenv.Patience)
	for {
		ctx, cancel := context.WithTimeout(l.failing, timeout)
		err := call(ctx, l.apis[rand.IntN(len(l.apis))].Client)
		cancel()
		if err == nil {
			return nil
		}
		passing := slices.Contains([]int{0, http.StatusTooManyRequests, http.StatusServiceUnavailable}, client.StatusOf(err))
		if !passing || errors.As(err, new(*client.RejectedError)) || l.failing.Err() != nil || time.Now().After(deadline) {
			return fmt.Errorf("%s: %w", what, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// send posts new events, with now and then a repeat or a revision of an old one.
func (l *load) send(sub *subject) error {
	r := sub.Random
	var batch []client.Event
	for range 1 + r.IntN(2*meanBatch-1) {
		e, kind := sub.Next(), r.IntN(100)
		if kind < 12 && len(sub.accepted) > 0 {
			old := sub.accepted[r.IntN(len(sub.accepted))]
			if kind > 1 {
				batch = append(batch, old)
				continue
			}
			e = sub.Revise(old, uint64(l.revisions.Add(1)))
		}
		if strings.HasPrefix(sub.SignCode, "live") {
			e.Timestamp = time.Now()
		}
		batch = append(batch, e)
	}
	err := l.persist("ingest", 2*time.Second, func(ctx context.Context, c *client.Client) error {
		_, err := c.Ingest(ctx, batch, client.IngestOptions{})
		return err
	})
	sub.mu.Lock()
	defer sub.mu.Unlock()
	sub.accepted = append(sub.accepted, batch...)
	sub.ledger.Add(batch...)
	l.events.Add(int64(len(batch)))
	return err
}

// void takes out an accepted event, often one so recent that it is not saved.
func (l *load) void(r *rand.Rand) error {
	sub := l.subjects[r.IntN(len(l.subjects))]
	sub.mu.Lock()
	accepted := sub.accepted
	sub.mu.Unlock()
	if len(accepted) == 0 {
		return nil
	}
	reach := min(len(accepted), []int{20, len(accepted)}[r.IntN(2)])
	id := accepted[len(accepted)-1-r.IntN(reach)].MessageID

	var reply client.VoidResult
	err := l.persist("void "+id+" in "+sub.SignCode, 5*time.Second, func(ctx context.Context, c *client.Client) (err error) {
		reply, err = c.Void(ctx, sub.SignCode, "chaos", id)
		if client.StatusOf(err) == http.StatusConflict {
			return fmt.Errorf("%w: %s", errNotYet, err.Error()) // it may be in the journal of a node that is down
		}
		return err
	})
	if err == nil && len(reply.NotFound) > 0 {
		return fmt.Errorf("a void did not find the accepted event %s in %s", id, sub.SignCode)
	}
	sub.mu.Lock()
	defer sub.mu.Unlock()
	sub.ledger.Void(id)
	l.voids.Add(1)
	return err
}

// rebuild moves a series on to its next definition, once it has reached the last.
func (l *load) rebuild() error {
	var failed error
	err := l.persist("rebuild", 5*time.Second, func(ctx context.Context, c *client.Client) error {
		series, err := c.Series(ctx, rebuiltSeries)
		if err != nil || series.Rebuild != nil {
			if err == nil && series.Rebuild.State == "failed" {
				failed = errors.New("a rebuild failed: " + series.Rebuild.Error)
			}
			return err
		}
		next := rebuilds[(rebuildIndex(series)+1)%len(rebuilds)]
		_, err = c.RebuildSeries(ctx, rebuiltSeries, wire.SeriesPatch{Timezone: &next.Timezone, LogicType: &next.LogicType, GroupBy: &next.GroupBy, TimeShift: &next.TimeShift})
		if client.StatusOf(err) == http.StatusConflict {
			return errNotYet // an earlier try got through after all
		}
		if err == nil {
			l.rebuilds.Add(1)
		}
		return err
	})
	return errors.Join(err, failed)
}

func rebuildIndex(series wire.Series) int {
	return slices.IndexFunc(rebuilds, func(d reference.Definition) bool { return d.Timezone == series.Timezone })
}

// audit may repair, but must find nothing to: no fault here damages a record.
func (l *load) audit(signCode string) error {
	var report wire.Reconciliation
	err := l.persist("audit", 20*time.Second, func(ctx context.Context, c *client.Client) (err error) {
		report, err = c.Reconcile(ctx, wire.ReconcileRequest{SignCode: signCode})
		return err
	})
	for _, d := range report.Differences {
		if d.Kind != "unchecked" {
			return fmt.Errorf("the audit of %s found %+v", report.StartedAt.Format("15:04:05.000"), d)
		}
	}
	l.audits.Add(1)
	return err
}

// definitionOf gives the definition that a series has ended up with.
func (l *load) definitionOf(sub *subject) reference.Definition {
	if sub.SignCode == rebuiltSeries {
		return rebuilds[rebuildIndex(l.apis[0].Series(rebuiltSeries))]
	}
	return sub.Definition
}

func (l *load) requireNoFailure() { require.NoError(l.t, context.Cause(l.failing)) }

// finish makes sure that every kind of call has had a turn, and waits for
// those under way.
func (l *load) finish() {
	testenv.Eventually(l.t, "every kind of call", func() error {
		l.requireNoFailure()
		if min(l.revisions.Load(), l.voids.Load(), l.rebuilds.Load(), l.audits.Load()) == 0 {
			return errors.New(l.String())
		}
		return nil
	})
	l.stop()
}

func (l *load) stop() {
	l.wind()
	l.users.Wait()
	l.requireNoFailure()
}

func (l *load) String() string {
	return fmt.Sprintf("%d events sent, with %d revisions, %d voids, %d rebuilds and %d audits",
		l.events.Load(), l.revisions.Load(), l.voids.Load(), l.rebuilds.Load(), l.audits.Load())
}
