package upgrade

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
)

// timeForm is how an event's timestamp is written.
type timeForm int

const (
	withOffset timeForm = iota
	localTime
	epochTime
	noTime
	timeForms
)

// plainEvent has no MarshalJSON of its own, so it is read back as it was written.
type plainEvent client.Event

// entry is an event, a revision or a void.
type entry struct {
	// An event of the form noTime has no Timestamp until a server has given it one.
	plainEvent
	Batch  int
	Form   timeForm
	Zone   string
	Stream bool // by XADD, where there is a Redis to reach
	Void   bool
}

func (e *entry) members(t *testing.T) map[string]any {
	members := map[string]any{"messageId": e.MessageID, "signCode": e.SignCode, "value": e.Value}
	maps.Copy(members, e.Fields)
	if e.Revision > 0 {
		members["revision"] = e.Revision
	}
	if e.LogicType != "" {
		members["logicType"] = e.LogicType
	}
	zone, err := time.LoadLocation(e.Zone)
	require.NoError(t, err)
	switch e.Form {
	case withOffset:
		members["timestamp"] = e.Timestamp.In(time.FixedZone("", -3*3600)).Format(time.RFC3339Nano)
	case localTime:
		members["timestamp"] = e.Timestamp.In(zone).Format("2006-01-02T15:04:05.999999999")
	case epochTime:
		members["timestamp"] = e.Timestamp.UnixNano()
	}
	return members
}

// history is all that was sent to the scenario's series.
type history struct {
	Entries []*entry
	Batches int
	// Settled is the last batch that is known to be in SQL.
	Settled int
}

// nextBatch makes events in every form for each series. Half of the series get
// a void and the others revisions, in turns.
func (h *history) nextBatch(all []series) (batch []*entry) {
	h.Batches++
	for i, s := range all {
		random := rand.New(rand.NewPCG(uint64(h.Batches), uint64(i)))
		generator := reference.Generator{SignCode: s.signCode, Definition: s.Definition, Random: random}
		add := func(e client.Event, form timeForm, stream bool) {
			switch form {
			case localTime:
				// Away from the clock changes, where a local time may mean two instants.
				e.Timestamp = e.Timestamp.Add(72 * time.Hour)
			case noTime:
				e.Timestamp = time.Time{}
			}
			e.Fields["batch"] = batchMark(h.Batches)
			batch = append(batch, &entry{plainEvent: plainEvent(e), Batch: h.Batches, Form: form, Zone: s.Timezone, Stream: stream})
		}
		for form := range timeForms {
			for _, stream := range []bool{false, true} {
				e := generator.Next()
				if !strings.Contains(e.MessageID, "-") { // only its UUIDs differ between batches
					e.MessageID = fmt.Sprint(e.MessageID, "/", h.Batches)
				}
				add(e, form, stream)
			}
		}

		targets := h.correctable(s.signCode)
		random.Shuffle(len(targets), func(a, b int) { targets[a], targets[b] = targets[b], targets[a] })
		switch {
		case len(targets) == 0:
		case (i+h.Batches)%2 == 0:
			batch = append(batch, &entry{plainEvent: plainEvent{SignCode: s.signCode, MessageID: targets[0].MessageID}, Batch: h.Batches, Void: true})
		default:
			for j, form := range []timeForm{timeForm(random.IntN(int(noTime))), noTime} {
				add(generator.Revise(targets[j], targets[j].Revision+1), form, random.IntN(2) == 0)
			}
		}
	}
	h.Entries = append(h.Entries, batch...)
	return batch
}

// batchMark is a field of each event of a batch, which shows where its bytes lie.
func batchMark(batch int) string { return fmt.Sprintf("batch-%02d", batch) }

// correctable lists the saved events with no correction on its way, so that the
// order of arrival cannot change the totals.
func (h *history) correctable(signCode string) []client.Event {
	return slices.DeleteFunc(h.ledger(signCode, h.Settled).Events(), func(saved client.Event) bool {
		return slices.ContainsFunc(h.Entries, func(e *entry) bool {
			return e.Batch > h.Settled && e.SignCode == signCode && e.MessageID == saved.MessageID
		})
	})
}

// ledger is what should count in a series after a batch.
func (h *history) ledger(signCode string, batch int) *reference.Ledger {
	ledger := reference.NewLedger()
	for _, e := range h.Entries {
		switch {
		case e.SignCode != signCode || e.Batch > batch:
		case e.Void:
			ledger.Void(e.MessageID)
		default:
			ledger.Add(client.Event(e.plainEvent))
		}
	}
	return ledger
}

// settle waits until all is saved, and learns the times of the events that had none.
func (h *history) settle(t *testing.T, n *harness.Node) {
	t.Helper()
	n.AwaitDrained()
	for _, e := range h.Entries {
		if e.Form == noTime && e.Timestamp.IsZero() {
			e.Timestamp = givenTime(t, n, e)
		}
	}
	h.Settled = h.Batches
}

// givenTime is the time of arrival or, for a revision, maybe that of the copy
// that it replaced: that depends on which versions took and counted it.
func givenTime(t *testing.T, n *harness.Node, e *entry) time.Time {
	t.Helper()
	list, err := n.Client.Events(context.Background(), e.SignCode, eventByID(e))
	require.NoError(t, err)
	copies := list.Events // newest first
	at := slices.IndexFunc(copies, func(c wire.Event) bool { return c.Revision == e.Revision })
	require.GreaterOrEqual(t, at, 0, "%s lacks revision %d of %s; its rejects are %+v", e.SignCode, e.Revision, e.MessageID, n.Rejects(e.SignCode))
	given := copies[at].Timestamp
	inherited := at+1 < len(copies) && given.Equal(copies[at+1].Timestamp)
	require.True(t, inherited || given.Equal(copies[at].ArrivedAt), "the time of %s in %s: %+v", e.MessageID, e.SignCode, copies)
	return given
}

func withoutVoids(entries []*entry) []*entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.Void })
}

// byHTTP is a copy of the entries for when XADD will not do.
func byHTTP(entries []*entry) (copies []*entry) {
	for _, e := range entries {
		posted := *e
		posted.Stream = false
		copies = append(copies, &posted)
	}
	return copies
}

// send sends the voids first, since a void saves what its series has counted.
func send(t *testing.T, n *harness.Node, entries []*entry) {
	t.Helper()
	for _, e := range entries {
		if e.Void {
			require.Equal(t, 1, n.Void(e.SignCode, e.MessageID).Voided, "void of %s in %s", e.MessageID, e.SignCode)
		}
	}
	var posted []map[string]any
	for _, e := range withoutVoids(entries) {
		if !e.Stream || n.IsEmbedded() {
			posted = append(posted, e.members(t))
			continue
		}
		var fields []string
		for name, value := range e.members(t) {
			fields = append(fields, name, fmt.Sprint(value))
		}
		n.XAdd(e.SignCode, fields...)
	}
	if len(posted) > 0 {
		n.Post(toJSON(t, posted)).Expect(http.StatusAccepted)
	}
}

func toJSON(t *testing.T, v any) string {
	t.Helper()
	text, err := json.Marshal(v)
	require.NoError(t, err)
	return string(text)
}

func eventByID(e *entry) client.EventQuery {
	return client.EventQuery{MessageIDs: []string{e.MessageID}}
}
