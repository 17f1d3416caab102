package series

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/event"
)

const tallyFormat = 1

// Dropping a mark is safe: its journal sends again, and dedup takes the repeats.
const (
	markLifetime = 7 * 24 * time.Hour
	maxMarks     = 256
)

// Checkpoint names one link of a series' chain of receipts.
type Checkpoint struct {
	Seq int64
	// Token is random, because a stale replica uses sequence numbers again.
	Token int64
}

// Next returns a new link after c.
func (c Checkpoint) Next() Checkpoint { return Checkpoint{Seq: c.Seq + 1, Token: rand.Int64()} }

// Mark says how far one journal has been counted into a series with no gap.
type Mark struct {
	Journal uint64
	Pos     uint64
	// RejectPos is the last chunk that held a rejected event.
	RejectPos uint64
	// Arrival is that of the chunk at Pos, in Unix ms.
	Arrival int64
}

// Tally is what a series has counted, up to one checkpoint.
type Tally struct {
	Counted, Duplicates, Rejected, Voided, Revised int64
	// Postings is the length of the ledger: events, and their withdrawals.
	Postings int64
	// First and Last bound the timestamps in the ledger, once it has postings.
	First, Last event.Time
	LastArrival int64
	// DeletedAt is the last deletion, in Unix ms. Earlier arrivals are dropped.
	DeletedAt int64
	Marks     []Mark
}

// Handled is the number of events and voids that have had an outcome.
func (t *Tally) Handled() int64 {
	return t.Counted + t.Duplicates + t.Rejected + 2*t.Voided + t.Revised
}

// Clone returns a copy that shares nothing with t.
func (t *Tally) Clone() Tally {
	clone := *t
	clone.Marks = slices.Clone(t.Marks)
	return clone
}

// Record notes one more posting.
func (t *Tally) Record(e *event.Event) {
	if t.Postings == 0 || e.Time.Compare(t.First) < 0 {
		t.First = e.Time
	}
	if t.Postings == 0 || e.Time.Compare(t.Last) > 0 {
		t.Last = e.Time
	}
	t.Postings++
	switch e.Kind {
	case event.Voided:
		t.Counted--
		t.Voided++
	case event.Revised:
		t.Counted--
		t.Revised++
	default:
		t.Counted++
		t.LastArrival = max(t.LastArrival, e.Arrival)
	}
}

// Mark returns a journal's mark, which is zero for a journal not seen.
func (t *Tally) Mark(journal uint64) Mark {
	for _, mark := range t.Marks {
		if mark.Journal == journal {
			return mark
		}
	}
	return Mark{Journal: journal}
}

// SetMark stores a journal's mark.
func (t *Tally) SetMark(mark Mark) {
	for i := range t.Marks {
		if t.Marks[i].Journal == mark.Journal {
			t.Marks[i] = mark
			return
		}
	}
	// A new journal means that a process has started, so others may have ended.
	expiry := mark.Arrival - markLifetime.Milliseconds()
	t.Marks = slices.DeleteFunc(t.Marks, func(old Mark) bool { return old.Arrival < expiry })
	slices.SortFunc(t.Marks, func(a, b Mark) int { return cmp.Compare(b.Arrival, a.Arrival) })
	t.Marks = append(t.Marks[:min(len(t.Marks), maxMarks-1)], mark)
}

func (t *Tally) numbers() [8]*int64 {
	return [...]*int64{&t.Counted, &t.Duplicates, &t.Rejected, &t.Voided, &t.Revised, &t.Postings, &t.LastArrival, &t.DeletedAt}
}

// Pack writes the tally.
func (t *Tally) Pack(w *packed.Writer) {
	w.Byte(tallyFormat)
	for _, number := range t.numbers() {
		w.Int(*number)
	}
	t.First.Pack(w)
	t.Last.Pack(w)
	w.Len(len(t.Marks))
	for _, mark := range t.Marks {
		w.Fixed(mark.Journal)
		w.Uint(mark.Pos)
		w.Uint(mark.RejectPos)
		w.Int(mark.Arrival)
	}
}

// Unpack is the inverse of Pack.
func (t *Tally) Unpack(r *packed.Reader) {
	r.Version(tallyFormat)
	for _, number := range t.numbers() {
		*number = r.Int()
	}
	t.First, t.Last = event.UnpackTime(r), event.UnpackTime(r)
	t.Marks = make([]Mark, r.Len())
	for i := range t.Marks {
		t.Marks[i] = Mark{Journal: r.Fixed(), Pos: r.Uint(), RejectPos: r.Uint(), Arrival: r.Int()}
	}
}
