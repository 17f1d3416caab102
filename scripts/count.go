package scripts

import (
	"context"

	"github.com/rollupd/rollupd/internal/block"
	"github.com/rollupd/rollupd/internal/idtable"
	"github.com/rollupd/rollupd/internal/redisstore"
	"github.com/rollupd/rollupd/internal/series"
)

var (
	readScript  = define("keys", "read")
	applyScript = define("keys", "edits", "apply")
	editScript  = define("keys", "edits", "edit")
)

// Entry is a stream entry.
type Entry struct {
	ID     string
	Fields []string
}

// Packed returns the chunks of an entry that a forwarder wrote.
func (e Entry) Packed() ([]byte, bool) {
	if len(e.Fields) != 2 || e.Fields[0] != block.EntryField {
		return nil, false
	}
	return readOnly(e.Fields[1]), true
}

// Vanished returns the id of an entry that was deleted while pending, if this
// one is the note of that.
func (e Entry) Vanished() (string, bool) {
	if len(e.Fields) != 2 || e.Fields[0] != "rollupd:vanished" {
		return "", false
	}
	return e.Fields[1], true
}

// Slice is a series' next entries, with the state that they follow.
type Slice struct {
	SignCode string
	State    *series.State
	// Saved is the last block that SQL is known to hold, and SavedAt the time
	// of that block, in Unix seconds.
	Saved, SavedAt int64
	// Full means that more entries may wait.
	Full    bool
	Entries []Entry

	version, reader Version
}

// Read takes about maxEvents of a series' stream. With no entries, the error
// is ErrNothingToDo, unless the caller wants the state for upkeep.
func (s *Scripts) Read(ctx context.Context, signCode string, maxEvents int, upkeep bool) (*Slice, error) {
	reader := newVersion()
	r, err := s.run(ctx, s.start(readScript, signCode, string(reader), maxEvents, upkeep))
	if err != nil {
		return nil, err
	}
	slice := &Slice{SignCode: signCode, version: Version(r.text(2)), reader: reader, Saved: r.number(3), SavedAt: r.number(4), Full: r.number(5) == 1}
	entries := r.list(6)
	slice.Entries = make([]Entry, len(entries))
	for i := range entries {
		entry := entries.list(i)
		slice.Entries[i] = Entry{ID: entry.text(0), Fields: entry.texts(1)}
	}
	slice.State, err = r.state(1)
	return slice, err
}

// Outcome is what counting a slice writes.
type Outcome struct {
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
		o.State.Encode(), o.State.Seq, o.State.Cursor.String(), o.Head, o.Body, o.IDs.Names, o.IDs.Counts, o.IDs.Entries)
	c.addEdits(o.Edits)
	c.args = append(c.args, len(slice.Entries))
	for i := range slice.Entries {
		c.args = append(c.args, &slice.Entries[i].ID)
	}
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
