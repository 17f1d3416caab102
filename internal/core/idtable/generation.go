package idtable

import (
	"math"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/core/event"
)

// Tags above those of generations.
const (
	// TagPinned marks an id that has a revision. It must be found at any age,
	// because its other copies have other timestamps.
	TagPinned = 255
	// TagCorrected pins an id that is voided or revised. The script does not
	// take it for a repeat.
	TagCorrected = 254
)

// Tags are used in a cycle that is longer than twice the most generations, so
// a tag is not used again while its old entries wait for the sweep.
const (
	tagCycle       = 250
	maxGenerations = 100
	// A window is cut into this many generations.
	windowParts = 8
)

// Horizon holds the newest timestamp (Unix seconds) and the newest arrival
// (Unix ms) among some events.
type Horizon struct{ Time, Arrival int64 }

// NoHorizon is the horizon of no events.
func NoHorizon() Horizon { return Horizon{Time: math.MinInt64, Arrival: math.MinInt64} }

// Raise extends h to cover other.
func (h *Horizon) Raise(other Horizon) {
	h.Time, h.Arrival = max(h.Time, other.Time), max(h.Arrival, other.Arrival)
}

// Generation is a set of ids that are forgotten together.
type Generation struct {
	Tag   byte
	Count int64
	// Seq is the last receipt that added to it.
	Seq int64
	// Opened is its first arrival, in Unix ms.
	Opened int64
	Horizon
}

// Policy says how long ids are remembered.
type Policy struct {
	Window time.Duration
	// MaxIDs is the most that a series keeps in Redis, pinned ids aside.
	MaxIDs int64
}

// Keep is how long after its arrival an id stays, in ms. The margin keeps live
// traffic, whose window ends a moment ago, off the ledger.
func (p Policy) Keep() int64 {
	return (p.Window + min(max(p.Window/windowParts, time.Second), time.Hour)).Milliseconds()
}

// Admit records n ids, counted in receipt seq, and returns the tag for them.
func (t *Table) Admit(p Policy, n, seq int64, newest Horizon) byte {
	last := len(t.Generations) - 1
	if last < 0 || last+1 < maxGenerations && t.Generations[last].full(p, newest.Arrival) {
		t.Generations = append(t.Generations, Generation{Tag: t.nextTag, Opened: newest.Arrival, Horizon: newest})
		t.nextTag = (t.nextTag + 1) % tagCycle
		last++
	}
	g := &t.Generations[last]
	g.Count += n
	g.Seq = seq
	g.Raise(newest)
	return g.Tag
}

func (g *Generation) full(p Policy, arrival int64) bool {
	return g.Count >= p.MaxIDs/windowParts || arrival-g.Opened >= p.Window.Milliseconds()/windowParts
}

// Due is when the table next needs upkeep, in Unix ms.
func (t *Table) Due(p Policy) int64 {
	switch {
	case t.Unswept > 0, t.Count()-t.Pinned > p.MaxIDs, t.sparse():
		return 0
	case len(t.Generations) == 0:
		return math.MaxInt64
	}
	return t.Generations[0].Arrival + p.Keep()
}

// Forget drops the generations that are past the window or the cap, and says
// whether there were any. It keeps every id whose receipt is not yet saved.
func (t *Table) Forget(p Policy, now, savedSeq int64) bool {
	if t.Unswept > 0 {
		return false
	}
	held, dropped := t.Count()-t.Pinned, 0
	for _, g := range t.Generations {
		if g.Seq > savedSeq || held <= p.MaxIDs && g.Arrival+p.Keep() > now {
			break
		}
		t.Forgotten.Raise(g.Horizon)
		held -= g.Count
		dropped++
	}
	if dropped == 0 {
		return false
	}
	t.Generations = slices.Delete(t.Generations, 0, dropped)
	t.Unswept = t.Shards
	return true
}

// MayHaveForgotten says whether e could repeat an event that only the ledger
// remembers: one with the same timestamp, or one inside e's window, or, for a
// revision, any at all.
func (t *Table) MayHaveForgotten(p Policy, e *event.Event) bool {
	return e.Time.Sec <= t.Forgotten.Time || e.Arrival-p.Window.Milliseconds() <= t.Forgotten.Arrival ||
		e.Revision > 0 && t.Forgotten != NoHorizon()
}
