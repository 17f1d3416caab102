package forward

import (
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/store/journal"
)

// thin has the journal drop what is saved from files that also hold what is not.
func (f *Forwarder) thin() error {
	pressed := f.lastFailure() != nil || f.journal.Bytes() > f.MaxBytes*3/4 || f.wanted.Swap(false)
	return f.journal.Thin(holder{f}, f.Now(), pressed)
}

// holder shows the journal which chunks are held.
type holder struct{ f *Forwarder }

func (h holder) Lock()   { h.f.mu.Lock() }
func (h holder) Unlock() { h.f.mu.Unlock() }

func (h holder) EachKept(id journal.ID, from, to uint64, visit func(journal.Kept)) {
	for _, q := range h.f.queues[id] {
		// No chunk starts a file.
		chunks := q.chunks[q.after(from):q.after(to-1)]
		if len(chunks) == 0 {
			continue
		}
		prefix := codec.RecordPrefix(q.signCode)
		for _, c := range chunks {
			visit(journal.Kept{Pos: c.pos, Size: int(c.size), Prefix: prefix})
		}
	}
}
