// Package reference says what the totals should be, in the plainest way: it
// keeps every event, and folds them in math/big. It shares no code with the
// server, so the two are unlikely to make the same mistake.
package reference

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rollupd/rollupd/sdk/client"
)

// Ledger holds the events of one series that should count. The zero value is
// empty.
type Ledger struct {
	counted map[string]client.Event
	voided  map[string]bool
}

// NewLedger returns a ledger that was sent these events.
func NewLedger(events ...client.Event) *Ledger {
	l := &Ledger{}
	l.Add(events...)
	return l
}

// Add keeps the first copy of each id, unless a higher revision follows.
func (l *Ledger) Add(events ...client.Event) {
	if l.counted == nil {
		l.counted, l.voided = map[string]client.Event{}, map[string]bool{}
	}
	for _, e := range events {
		old, seen := l.counted[e.MessageID]
		if !l.voided[e.MessageID] && (!seen || e.Revision > old.Revision) {
			l.counted[e.MessageID] = e
		}
	}
}

// Void takes counted events out, for good.
func (l *Ledger) Void(messageIDs ...string) {
	for _, id := range messageIDs {
		if _, ok := l.counted[id]; ok {
			delete(l.counted, id)
			l.voided[id] = true
		}
	}
}

// Events lists what counts, by time and then by id.
func (l *Ledger) Events() []client.Event {
	return slices.SortedFunc(maps.Values(l.counted), func(a, b client.Event) int {
		return cmp.Or(a.Timestamp.Compare(b.Timestamp), cmp.Compare(a.MessageID, b.MessageID))
	})
}
