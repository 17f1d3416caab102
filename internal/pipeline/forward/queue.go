package forward

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/journal"
)

// held is a chunk that the journal holds.
type held struct {
	pos  uint64
	size uint32
	// upto is the queue's running count of events, this chunk's included. It
	// wraps, and only differences are used.
	upto uint32
}

// flight is an entry that has been sent and not yet counted.
type flight struct {
	id series.StreamID
	// last is the position of its last chunk.
	last uint64
	size int
}

// queue is what one journal holds for one series, oldest first. Its three
// positions cut it into counted, sent and unsent chunks.
type queue struct {
	signCode string
	journal  journal.ID
	chunks   []held
	// base is the running count before chunks[0].
	base uint32

	counted, sent uint64
	flights       []flight
	flyingBytes   int
	bytes         int64
	// backlog counts the events that are not yet counted.
	backlog int64
	// rejectPos is the last chunk known to have held a rejected event.
	rejectPos uint64

	ready bool
	// retryAt, unless zero, keeps it out of line after so many refused parcels.
	retryAt  time.Time
	failures int
	// movedAt is the last progress, or the start of waiting for some.
	movedAt time.Time
	// freedAt is the same for the release of its chunks.
	freedAt time.Time
	waiters []chan struct{}
}

// after returns the index of the first chunk past pos.
func (q *queue) after(pos uint64) int {
	i, _ := slices.BinarySearchFunc(q.chunks, pos+1, func(c held, pos uint64) int { return cmp.Compare(c.pos, pos) })
	return i
}

// eventsBefore is the running count before chunks[i].
func (q *queue) eventsBefore(i int) uint32 {
	if i == 0 {
		return q.base
	}
	return q.chunks[i-1].upto
}

// eventsAfter counts the events past pos.
func (q *queue) eventsAfter(pos uint64) int64 {
	return int64(q.eventsBefore(len(q.chunks)) - q.eventsBefore(q.after(pos)))
}

func (q *queue) push(pos uint64, size, events int) {
	q.chunks = append(q.chunks, held{pos: pos, size: uint32(size), upto: q.eventsBefore(len(q.chunks)) + uint32(events)})
	q.bytes += q.cost(size)
}

// cost is what a chunk of this size takes in the journal.
func (q *queue) cost(size int) int64 { return journal.Cost(len(q.signCode), size) }

func (q *queue) hasUnsent() bool { return len(q.chunks) > 0 && q.chunks[len(q.chunks)-1].pos > q.sent }
