package scripts

import (
	"context"

	"github.com/rollupd/rollupd/internal/idtable"
	"github.com/rollupd/rollupd/internal/redisstore"
	"github.com/rollupd/rollupd/internal/series"
)

var (
	readScript  = define("keys", "read")
	applyScript = define("keys", "edits", "apply")
	editScript  = define("keys", "edits", "edit")
)

// Slice is a series' next entries, with the state that they follow.
type Slice struct {
	SignCode string
	State    *series.State
	// Saved is the last block that SQL is known to hold, and SavedAt the time
	// of that block, in Unix seconds.
	Saved, SavedAt int64
	// Waiting is about how many entries are not counted, these included.
	Waiting int
	Entries []Entry

	version, reader Version
	// tip is the last entry of the backlog that follows Entries, or empty.
	tip string
}

// Read takes a series' first few entries, or about maxBytes of pending ones. With
// no entries, the error is ErrNothingToDo, unless the caller wants the state for upkeep.
func (s *Scripts) Read(ctx context.Context, signCode string, maxBytes int, upkeep bool) (*Slice, error) {
	reader := newVersion()
	r, err := s.run(ctx, s.start(readScript, signCode, string(reader), maxBytes, upkeep))
	if err != nil {
		return nil, err
	}
	slice := &Slice{SignCode: signCode, version: Version(r.text(2)), reader: reader, Saved: r.number(3), SavedAt: r.number(4), Waiting: int(r.number(5))}
	slice.Entries, slice.tip = r.list(6).entries(true), r.text(7)
	slice.State, err = r.state(1)
	return slice, err
}

// Outcome is what counting a slice writes.
type Outcome struct {
	Entries    []Entry
	State      *series.State
	Head, Body []byte
	IDs        idtable.Additions
	Edits      *redisstore.Edits
}

// Apply writes the outcome of a slice and acknowledges its entries. If some of
// the ids are counted already, it returns them and writes nothing.
func (s *Scripts) Apply(ctx context.Context, slice *Slice, o Outcome) ([]idtable.Fingerprint, error) {
	version := newVersion()
	c := s.start(applyScript, slice.SignCode, string(slice.version), string(slice.reader), string(version),
		o.State.Encode(), o.State.Seq, o.State.Cursor.String(), o.Head, o.Body, o.IDs.Names, o.IDs.Counts, o.IDs.Entries, len(o.Entries))
	c.addEdits(o.Edits)
	var acks []any
	if o.Entries[len(o.Entries)-1].pending {
		for i := range o.Entries {
			acks = append(acks, &o.Entries[i].ID)
		}
	}
	c.addRun(acks)
	r, err := s.run(ctx, c)
	if err != nil {
		return nil, err
	}
	if r.text(0) == "ok" {
		slice.version, slice.State = version, o.State
		return nil, nil
	}
	found := r.list(1)
	repeats := make([]idtable.Fingerprint, len(found))
	for i := range found {
		copy(repeats[i][:], found.text(i))
	}
	return repeats, nil
}

// Edit writes a new state and edits that count nothing. The slice then stands
// at that state, and can still be applied.
func (s *Scripts) Edit(ctx context.Context, slice *Slice, state *series.State, edits *redisstore.Edits) error {
	version := newVersion()
	c := s.start(editScript, slice.SignCode, string(slice.version), string(version), state.Encode())
	c.addEdits(edits)
	if _, err := s.run(ctx, c); err != nil {
		return err
	}
	slice.version, slice.State = version, state
	return nil
}
