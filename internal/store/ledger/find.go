package ledger

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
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

// Find returns the history of each id that the ledger has.
func (l *Ledger) Find(ctx context.Context, ids [][]byte) (map[string]*History, error) {
	extents, err := sqlstore.Extents(ctx, l.tx, l.signCode, 0)
	if err != nil {
		return nil, err
	}
	return l.FindIn(ctx, extents, ids)
}

// FindIn is Find over some of the blocks. It reads their indexes, four bytes an
// event, and then only the blocks that have a matching hash.
func (l *Ledger) FindIn(ctx context.Context, extents []codec.Extent, ids [][]byte) (map[string]*History, error) {
	sought := newSought(ids)
	matches := map[int64][]uint32{}
	err := l.fetch(ctx, sqlstore.BlockIndex, extents, nil, func(position int64, sealed []byte) error {
		index, err := codec.Unseal(sealed)
		if err != nil {
			matches[position] = nil // the block itself must tell
		}
		for ; len(index) >= 4; index = index[4:] {
			if hash := binary.LittleEndian.Uint32(index); sought.has(hash) {
				matches[position] = append(matches[position], hash)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	found := map[string]*History{}
	history := func(id []byte) *History {
		if found[string(id)] == nil {
			found[string(id)] = new(History)
		}
		return found[string(id)]
	}
	matched := func(x codec.Extent) bool { _, ok := matches[x.Position]; return ok }
	return found, l.Blocks(ctx, extents, matched, func(position int64, postings []event.Event, damage error) error {
		if damage != nil {
			for _, id := range ids {
				if hashes := matches[position]; hashes == nil || slices.Contains(hashes, codec.IDHash(id)) {
					history(id).Damage = damage
				}
			}
		}
		for i := range postings {
			if e := &postings[i]; sought.has(codec.IDHash(e.ID)) && sought.ids[string(e.ID)] {
				history(e.ID).add(e)
			}
		}
		return nil
	})
}

// sought is a set of ids, behind a bitmap that fits a CPU's cache and turns away
// nearly every other hash.
type sought struct {
	bitmap [1 << 14]uint64
	hashes map[uint32]bool
	ids    map[string]bool
}

func newSought(ids [][]byte) *sought {
	s := &sought{hashes: make(map[uint32]bool, len(ids)), ids: make(map[string]bool, len(ids))}
	for _, id := range ids {
		hash := codec.IDHash(id)
		s.bitmap[hash>>18] |= 1 << (hash & 63)
		s.hashes[hash], s.ids[string(id)] = true, true
	}
	return s
}

func (s *sought) has(hash uint32) bool {
	return s.bitmap[hash>>18]&(1<<(hash&63)) != 0 && s.hashes[hash]
}
