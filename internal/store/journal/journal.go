// Package journal keeps accepted events on local disk until SQL holds them.
//
// Append returns only after its record is synced, and concurrent calls share
// one sync. Each record carries a number of holds, and a segment file is
// deleted when the last hold on its records is released, or thinned before that.
// Open drops a torn final record, since no caller has been told that it is kept,
// and reports any other damage.
//
// The caller makes sure that one process at a time uses the folder.
package journal

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"sync"

	"github.com/rollupd/rollupd/internal/base/durable"
)

// ID names one run of a journal. It is random, never zero and new at each Open,
// so a position is never used twice. Recovered records keep theirs.
type ID uint64

var (
	// ErrFull means that the record would take the journal past MaxBytes.
	ErrFull = errors.New("the journal is full")
	// ErrClosed means that Close has been called.
	ErrClosed = errors.New("the journal is closed")
	// ErrNewerFormat means that a later release wrote to the folder.
	ErrNewerFormat = errors.New("written by a newer rollupd")
)

const (
	maxSegmentBytes = 32 << 20
	// Files are freed one by one, so a small journal gets small files.
	minSegments = 8
)

// Options configure a journal.
type Options struct {
	// MaxBytes bounds the size of the files. Zero means no bound.
	MaxBytes int64
	// Logger gets damage and disk faults. Nil discards them.
	Logger *slog.Logger

	// create lets tests put a failing disk under the journal.
	create func(path string) (file, error)
}

// Journal is a folder of segment files. It is safe for concurrent use.
type Journal struct {
	id           ID
	dir          string
	maxBytes     int64
	segmentBytes int64
	log          *slog.Logger
	create       func(path string) (file, error)
	damage       []damage
	writer       writer
	stopped      chan struct{}
	spare        spare
	// reading keeps a file that is being read from being replaced.
	reading sync.RWMutex

	mu       sync.Mutex
	queued   *sync.Cond
	queue    []*record
	reserved int64             // bytes of the records that are waiting for a sync
	bytes    int64             // bytes in the files
	segments map[ID][]*segment // each in position order
	active   *segment          // takes the next group; nil makes a new one
	closed   bool
}

// record is one call of Append.
type record struct {
	payload []byte
	sum     uint32
	holds   int
	synced  func(pos uint64)
	pos     uint64
	done    chan error
}

func (r *record) size() int64 { return frameOverhead + int64(len(r.payload)) }

// Open replays the records in dir, which it creates if need be, and starts a
// new journal there.
//
// It calls recovered for each record, older journals first and each in position
// order, to learn how many holds it has. That includes released records that
// share a file with held ones. The payload is valid only during the call.
func Open(dir string, opts Options, recovered func(id ID, pos uint64, payload []byte) (holds int, err error)) (*Journal, error) {
	j := &Journal{
		id:       ID(rand.Uint64N(math.MaxUint64) + 1),
		dir:      dir,
		maxBytes: cmp.Or(opts.MaxBytes, math.MaxInt64),
		log:      cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		create:   opts.create,
		stopped:  make(chan struct{}),
		segments: map[ID][]*segment{},
	}
	j.segmentBytes = min(maxSegmentBytes, j.maxBytes/minSegments)
	j.queued = sync.NewCond(&j.mu)
	if j.create == nil {
		j.create = createFile
	}
	if err := durable.MakeDir(dir); err != nil {
		return nil, fmt.Errorf("create the journal folder: %w", err)
	}
	if err := j.recover(recovered); err != nil {
		return nil, errors.Join(err, j.closeFiles())
	}
	go j.commitLoop()
	return j, nil
}

// ID returns the id under which Append writes.
func (j *Journal) ID() ID { return j.id }

// Append stores payload with a number of holds, and returns once it is synced.
// After an error, nothing of it is kept.
//
// Between the sync and the return it calls synced with the position of
// payload[0]; pos+k addresses payload[k]. These calls come one at a time and in
// position order. They may use Read and Release, and must not call Append.
func (j *Journal) Append(payload []byte, holds int, synced func(pos uint64)) error {
	if len(payload) == 0 || len(payload) > math.MaxInt32 {
		return fmt.Errorf("a journal record of %d bytes: it must have 1 byte to 2 GiB", len(payload))
	}
	r := &record{payload: payload, sum: checksum(payload), holds: holds, synced: synced, done: make(chan error, 1)}
	if err := j.enqueue(r); err != nil {
		return err
	}
	return <-r.done
}

func (j *Journal) enqueue(r *record) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return ErrClosed
	}
	// Any record may turn out to be the first of a file.
	need := headerSize + r.size()
	if j.bytes+j.reserved+need > j.maxBytes {
		return ErrFull
	}
	j.reserved += need
	j.queue = append(j.queue, r)
	j.queued.Signal()
	return nil
}

// Release drops one hold for each position, which may be anywhere in its
// record's payload, and deletes the files that have no hold left.
func (j *Journal) Release(id ID, positions []uint64) {
	var s *segment
	var free []*segment
	j.mu.Lock()
	segments := j.segments[id]
	for _, pos := range positions {
		if s == nil || !s.contains(pos) {
			s = find(segments, pos)
			if s == nil {
				continue
			}
		}
		if j.unhold(s) {
			free = append(free, s)
			s, segments = nil, j.segments[id]
		}
	}
	j.mu.Unlock()
	for _, s := range free {
		j.remove(s)
	}
}

// Bytes returns the size of the segment files.
func (j *Journal) Bytes() int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.bytes
}

// Close waits for the Append calls under way, and closes the files. Held
// records stay for the next Open. It is safe to call twice.
func (j *Journal) Close() error {
	j.mu.Lock()
	j.closed = true
	j.queued.Signal()
	j.mu.Unlock()
	<-j.stopped
	j.spare.Lock()
	defer j.spare.Unlock()
	j.cutSpare(min(j.spare.size, j.spareNeeded()))
	return j.closeFiles()
}

func (j *Journal) closeFiles() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	var errs []error
	for _, segments := range j.segments {
		for _, s := range segments {
			errs = append(errs, s.file.Close())
		}
	}
	clear(j.segments)
	return errors.Join(errs...)
}

// remove deletes a file that unhold has let go of. The deletion is not synced:
// if a power cut brings the file back, its events are dropped as repeats.
func (j *Journal) remove(s *segment) {
	if err := errors.Join(s.file.Close(), os.Remove(s.path)); err != nil {
		j.log.Warn("cannot delete a finished journal file", "error", err)
	}
}
