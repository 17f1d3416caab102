package ledger

import (
	"cmp"
	"context"
	"slices"

	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// Copy is one counted copy of a messageId.
type Copy struct {
	*event.Event
	// Withdrawal is the posting that voided or revised it, if any.
	Withdrawal *event.Event
}

// History is all that the ledger has of one messageId, oldest first.
type History struct {
	Copies []Copy
	// Damage is set if a block that may hold the id cannot be read.
	Damage error
}

// Voided says whether the id has been voided, which is for good.
func (h *History) Voided() bool {
	return slices.ContainsFunc(h.Copies, func(c Copy) bool { return c.Withdrawal != nil && c.Withdrawal.Kind == event.Voided })
}

// Revision returns the highest revision.
func (h *History) Revision() (highest uint64) {
	for _, c := range h.Copies {
		highest = max(highest, c.Revision)
	}
	return highest
}

func (h *History) add(e *event.Event) {
	if e.Kind == event.Counted {
		h.Copies = append(h.Copies, Copy{Event: Keep(e)})
		return
	}
	for i := range h.Copies {
		if c := &h.Copies[i]; c.Time == e.Time && c.Revision == e.Revision {
			c.Withdrawal = Keep(e)
		}
	}
}

// Find returns the history of each id that the ledger has. The runs say which blocks
// to read, and so does a mirror, if there is one. Only what neither covers is read whole.
func (l *Ledger) Find(ctx context.Context, tally *series.Tally, messageIDs [][]byte, mirror *ids.Mirror) (map[string]*History, error) {
	spans, err := l.spansOf(ctx, tally, messageIDs, mirror)
	if err != nil {
		return nil, err
	}
	extents, err := sqlstore.ExtentsHolding(ctx, l.tx, l.signCode, spans)
	if err != nil {
		return nil, err
	}
	found := make(map[string]*History, len(messageIDs))
	for _, id := range messageIDs {
		found[string(id)] = new(History)
	}
	// A damaged block may hide any id that is found nowhere else, and one with
	// corrections may hide the fate of any at all.
	var hidesSome, hidesAll error
	err = l.Blocks(ctx, extents, nil, func(position int64, postings []event.Event, damage error) error {
		hidesSome = cmp.Or(hidesSome, damage)
		if damage != nil && slices.ContainsFunc(extents, func(x codec.Extent) bool { return x.Position == position && x.Corrections > 0 }) {
			hidesAll = damage
		}
		for i := range postings {
			if history := found[string(postings[i].ID)]; history != nil {
				history.add(&postings[i])
			}
		}
		return nil
	})
	for id, history := range found {
		history.Damage = hidesAll
		if len(history.Copies) == 0 {
			history.Damage = hidesSome
		}
		if len(history.Copies) == 0 && history.Damage == nil {
			delete(found, id)
		}
	}
	return found, err
}

// spansOf returns, in order, the spans that hold all the postings of some ids.
func (l *Ledger) spansOf(ctx context.Context, tally *series.Tally, messageIDs [][]byte, mirror *ids.Mirror) ([]ids.Span, error) {
	key, err := sqlstore.IDKey(ctx, l.tx)
	if err != nil {
		return nil, err
	}
	runs, err := l.Runs(ctx, tally.DeletedAt)
	if err != nil {
		return nil, err
	}
	probes := make([]Probe, len(messageIDs))
	for i, id := range messageIDs {
		probes[i] = Probe{Fingerprint: key.Fingerprint(id), Within: ids.Span{To: runs.Sealed()}}
	}
	if err := l.Probe(ctx, runs, probes); err != nil {
		return nil, err
	}
	unknown := ids.Span{From: runs.Sealed(), To: tally.Postings}
	if mirror != nil {
		unknown.To = mirror.Span().From
	}
	var spans []ids.Span
	if unknown.Len() > 0 {
		spans = append(spans, unknown)
	}
	for i := range probes {
		spans = append(spans, probes[i].Found...)
		if mirror != nil {
			for position := range mirror.Positions(&probes[i].Fingerprint) {
				spans = append(spans, ids.Span{From: position, To: position + 1})
			}
		}
	}
	return joined(spans), nil
}

// joined sorts spans, and joins those that are so near that no full block fits between.
func joined(spans []ids.Span) []ids.Span {
	slices.SortFunc(spans, func(a, b ids.Span) int { return cmp.Compare(a.From, b.From) })
	all := spans[:0]
	for _, span := range spans {
		if last := len(all) - 1; last >= 0 && span.From <= all[last].To+codec.MaxBlockPostings/8 {
			all[last].To = max(all[last].To, span.To)
		} else {
			all = append(all, span)
		}
	}
	return all
}
