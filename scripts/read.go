package scripts

import (
	"context"

	"github.com/rollupd/rollupd/internal/core/series"
)

var readScript = define("keys", "read")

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
	// DeletedUpTo is the last entry from before the series' last deletion.
	DeletedUpTo series.StreamID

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
	if slice.State, err = r.state(1); err != nil {
		return slice, err
	}
	if slice.State.DeletedAt > r.number(8) {
		return nil, ErrMissedDeletion
	}
	slice.DeletedUpTo, err = series.ParseStreamID(r.text(9))
	return slice, err
}
