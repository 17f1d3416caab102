package scripts

import (
	"context"

	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/redis"
)

var (
	readScript  = define("keys", "read")
	applyScript = define("keys", "edits", "apply")
	editScript  = define("keys", "edits", "edit")
)

// Opening is what a turn starts from: a series' state, and its first entries.
type Opening struct {
	State           *series.State
	Version, Reader Version
	// Saved is the last receipt that SQL is known to hold, and SavedAt the time
	// of that receipt, in Unix seconds.
	Saved, SavedAt int64
	// Waiting is about how many entries are not counted, these included.
	Waiting int
	Entries []redis.Entry
	// BacklogEnd is the last entry of the backlog that follows Entries, or empty.
	BacklogEnd string
	// DeletedUpTo is the last entry from before the series' last deletion.
	DeletedUpTo series.StreamID
}

// Read takes a series' first few entries, or about maxBytes of pending ones. With
// no entries, the error is ErrNothingToDo, unless the caller wants the state for upkeep.
func (s *Scripts) Read(ctx context.Context, signCode string, maxBytes int, upkeep bool) (*Opening, error) {
	reader := NewVersion()
	r, err := s.run(ctx, s.start(readScript, signCode, string(reader), maxBytes, upkeep))
	if err != nil {
		return nil, err
	}
	o := &Opening{
		Version: Version(r.text(2)), Reader: reader, Saved: r.number(3), SavedAt: r.number(4),
		Waiting: int(r.number(5)), Entries: redis.ParseEntries(r.list(6), true), BacklogEnd: r.text(7),
	}
	if o.State, err = r.state(1); err != nil {
		return nil, err
	}
	if o.State.Outdated || o.State.DeletedAt > r.number(8) {
		return nil, ErrOutdated
	}
	o.DeletedUpTo, err = series.ParseStreamID(r.text(9))
	return o, err
}

// Change takes a series from one version to the next.
type Change struct {
	From, To Version
	State    *series.State
	Edits    *redis.Edits
}

// Counting is what Apply writes beside a change.
type Counting struct {
	Reader Version
	// Entries counts the batch's entries, and Acks names them if they are pending.
	Entries    int
	Acks       []any
	Head, Body []byte
	// Fingerprints has that of each posting, joined.
	Fingerprints []byte
	// Mirrored is the receipt that the worker's mirror is of, or nil with no mirror.
	// Filtered is the position up to which it has the runs' filters.
	Mirrored []byte
	Filtered int64
}

// Apply counts a batch and acknowledges its entries. If one of its ids may be
// counted already, the error is ErrRepeats.
func (s *Scripts) Apply(ctx context.Context, signCode string, c Change, batch *Counting) error {
	call := s.start(applyScript, signCode, string(c.From), string(batch.Reader), string(c.To), c.State.Encode(), c.State.Seq, c.State.Cursor.String(),
		batch.Head, batch.Body, batch.Fingerprints, batch.Mirrored, batch.Filtered, batch.Entries)
	call.addEdits(c.Edits)
	call.addList(batch.Acks)
	_, err := s.run(ctx, call)
	return err
}

// Edit makes a change that counts nothing.
func (s *Scripts) Edit(ctx context.Context, signCode string, c Change) error {
	call := s.start(editScript, signCode, string(c.From), string(c.To), c.State.Encode(), c.State.Log.Start)
	call.addEdits(c.Edits)
	_, err := s.run(ctx, call)
	return err
}
