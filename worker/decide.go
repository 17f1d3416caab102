package worker

import (
	"cmp"
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/redis"
)

// standing is where an id stands as a batch is read through.
type standing struct {
	taken, voided bool
	revision      uint64
	// corrected means that this batch has withdrawn the ledger's copies.
	corrected bool
	// current is the item of this batch that is counted under the id.
	current *item
}

// plan is one attempt at a batch: the fate of each item, and the writes for it.
type plan struct {
	tally series.Tally
	body  *codec.Body
	// entered are the items that enter the ledger, and added the samples of those
	// that are still counted at the end of the batch.
	entered []*item
	added   []*stats.Sample
	// withdrawn are copies from earlier batches that leave the totals, and
	// correctors the items that make them.
	withdrawn  []*event.Event
	correctors []*item

	// fingerprints has that of each posting, joined.
	fingerprints []byte

	change stats.Change
	edits  redis.Edits
	// groups are those that were looked up.
	groups    map[string]string
	newGroups int
}

// decide gives each item its fate, in stream order.
func (t *turn) decide() *plan {
	p := &plan{
		tally: t.state.Tally.Clone(), body: codec.NewBody(t.bytes + 2*len(t.items)),
		entered: make([]*item, 0, len(t.items)), fingerprints: make([]byte, 0, len(t.items)*ids.FingerprintSize),
	}
	for _, mark := range t.marks {
		mark.RejectPos = p.tally.Mark(mark.Journal).RejectPos
		p.tally.SetMark(mark)
	}
	for i := range t.items {
		it := &t.items[i]
		if it.first == it {
			it.standing = (standing{taken: it.known})
			if it.history != nil {
				it.voided, it.revision = it.history.Voided(), it.history.Revision()
			}
		}
		t.decideItem(p, it)
	}
	p.added = make([]*stats.Sample, 0, len(p.entered))
	for _, it := range p.entered {
		if it.first.current == it {
			p.added = append(p.added, &it.sample)
		}
	}
	return p
}

var errVoided = fault.Field("revision", "the event has been voided, which is for good; send the corrected event under a new messageId")

func (t *turn) decideItem(p *plan, it *item) {
	id := it.first
	switch {
	case it.malformed:
		t.reject(p, it, it.err)
	case it.Kind == event.Void && it.err == nil:
		if id.taken && !id.voided {
			p.withdraw(it, event.Voided)
			id.voided = true
		}
	case it.Kind != event.Void && id.taken && it.Revision <= id.revision:
		p.tally.Duplicates++
	case it.err != nil:
		t.reject(p, it, it.err)
	case id.voided:
		t.reject(p, it, errVoided)
	default:
		posting, err := t.dated(it)
		if err != nil {
			t.reject(p, it, err)
			return
		}
		if id.taken {
			p.withdraw(it, event.Revised)
		}
		id.taken, id.revision, id.current = true, it.Revision, it
		p.enter(posting, it.raw, &it.fp)
		p.entered = append(p.entered, it)
	}
}

// dated returns an item's posting. A revision with no timestamp takes the time
// of the copy that it replaces, and is evaluated again.
func (t *turn) dated(it *item) (*event.Event, error) {
	if !it.Untimed {
		return &it.Event, nil
	}
	it.raw = nil
	it.KeepTimeOf(cmp.Or(it.first.counted(), &event.Event{Time: event.TimeOfMillis(it.Arrival)}))
	posting := it.Event
	posting.Untimed = false
	return &posting, t.logic.NewSampler().Sample(&it.Event, &it.sample)
}

// counted returns the copy that is counted under the id, or nil.
func (id *identity) counted() *event.Event {
	if id.current != nil {
		return &id.current.Event
	}
	if id.history == nil || len(id.history.Copies) == 0 {
		return nil
	}
	return id.history.Copies[len(id.history.Copies)-1].Event
}

func (p *plan) enter(e *event.Event, raw []byte, fp *ids.Fingerprint) {
	p.body.AddPosting(e, raw)
	p.fingerprints = append(p.fingerprints, fp[:]...)
	p.tally.Record(e)
}

// withdraw takes out the copies that are counted under by's id.
func (p *plan) withdraw(by *item, kind event.Kind) {
	id := by.first
	record := func(copied *event.Event) {
		withdrawal := event.Event{ID: copied.ID, Time: copied.Time, Revision: copied.Revision, Arrival: by.Arrival, Kind: kind}
		if kind == event.Voided {
			withdrawal.Text = by.Text
		}
		p.enter(&withdrawal, nil, &by.fp)
	}
	if id.current != nil {
		record(&id.current.Event)
		id.current = nil
	}
	if id.history == nil || id.corrected {
		return
	}
	id.corrected, p.correctors = true, append(p.correctors, by)
	for _, c := range id.history.Copies {
		if c.Withdrawal == nil {
			record(c.Event)
			p.withdrawn = append(p.withdrawn, c.Event)
		}
	}
}

func (t *turn) reject(p *plan, it *item, cause error) {
	reject := codec.Reject{MessageID: string(it.ID), Reason: cause.Error(), Field: fault.FieldOf(cause), Arrival: it.Arrival, Journal: it.journal, Pos: it.pos, Index: it.index}
	switch {
	case it.Kind == event.Void:
		reject.Reason = "the void failed: " + reject.Reason
	case !it.malformed:
		reject.Event = it.AsSent().AppendJSON(nil, t.signCode)
	case it.fields != nil:
		reject.Event = entryAsJSON(it.fields, t.signCode)
	}
	p.body.AddReject(reject)
	p.tally.Rejected++
	if it.journal != 0 {
		mark := p.tally.Mark(it.journal)
		mark.RejectPos = max(mark.RejectPos, it.pos)
		p.tally.SetMark(mark)
	}
}

// entryAsJSON shows a malformed entry as it was written. It leaves out one that
// would not read back as the same text, or that is past an event's size.
func entryAsJSON(fields []string, signCode string) []byte {
	object, size := map[string]string{"signCode": signCode}, 0
	for pair := range slices.Chunk(fields, 2) {
		if _, twice := object[pair[0]]; twice && pair[0] != "signCode" || !utf8.ValidString(pair[0]) || !utf8.ValidString(pair[1]) {
			return nil
		}
		object[pair[0]] = pair[1]
		size += len(pair[0]) + len(pair[1])
	}
	if size > 2*event.MaxBytes {
		return nil
	}
	text, _ := json.Marshal(object) // a map of strings always marshals
	return text
}
