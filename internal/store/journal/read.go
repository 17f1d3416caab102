package journal

import (
	"fmt"
	"sync"
)

const (
	// A system call takes as long as copying this much that nobody wants.
	maxGapBytes = 4 << 10
	// windowBytes stays within a core's cache.
	windowBytes = 128 << 10
)

type windowBuffer [windowBytes + maxGapBytes]byte

var windowBuffers = sync.Pool{New: func() any { return new(windowBuffer) }}

// Piece is a range to read. It must lie in one held payload.
type Piece struct {
	Journal ID
	Pos     uint64
	Into    []byte
}

// link is where a piece lies in its file, and the piece before it in its window.
type link struct {
	offset int64
	before int32
}

// window is the small pieces that start in one aligned stretch of a segment.
type window struct {
	segment  *segment
	from, to int64
	// last is the latest of count pieces, each of which is linked to the one before.
	last, count int32
}

// Read fills the pieces. Those that lie close together share a system call, since one
// for each small piece would cost more than all the rest of its way to Redis.
func (j *Journal) Read(pieces ...Piece) error {
	j.reading.RLock()
	defer j.reading.RUnlock()
	windows, links, err := j.windowsOf(pieces)
	if err != nil {
		return err
	}
	buffer, _ := windowBuffers.Get().(*windowBuffer)
	defer windowBuffers.Put(buffer)
	for _, w := range windows {
		dense := w.count > 1 && w.to-w.from <= int64(w.count)*maxGapBytes
		if dense {
			err = w.segment.readAt(buffer[:w.to-w.from], w.from)
		}
		for i, left := w.last, w.count; left > 0 && err == nil; i, left = links[i].before, left-1 {
			if p := &pieces[i]; dense {
				copy(p.Into, buffer[links[i].offset-w.from:])
			} else {
				err = w.segment.readAt(p.Into, links[i].offset)
			}
		}
		if err != nil {
			return fmt.Errorf("read the journal: %w", err)
		}
	}
	return nil
}

// windowsOf groups pieces, which is several times as fast as sorting them.
func (j *Journal) windowsOf(pieces []Piece) (windows []window, links []link, _ error) {
	type key struct {
		segment *segment
		number  int64
	}
	links, found := make([]link, len(pieces)), map[key]int{}
	j.mu.Lock()
	defer j.mu.Unlock()
	for i := range pieces {
		p := &pieces[i]
		s := find(j.segments[p.Journal], p.Pos)
		from := int64(-1)
		if s != nil {
			from = s.offset(p.Pos)
		}
		to := from + int64(len(p.Into))
		if from < 0 || to > s.size {
			return nil, nil, fmt.Errorf("journal %016x holds no %d bytes at position %d", uint64(p.Journal), len(p.Into), p.Pos)
		}
		k, small := key{s, from / windowBytes}, len(p.Into) <= maxGapBytes
		at, known := found[k]
		if !known || !small {
			at, windows = len(windows), append(windows, window{segment: s, from: from})
		}
		if !known && small {
			found[k] = at
		}
		w := &windows[at]
		links[i], w.last, w.count = link{from, w.last}, int32(i), w.count+1
		w.from, w.to = min(w.from, from), max(w.to, to)
	}
	return windows, links, nil
}

func (s *segment) readAt(into []byte, offset int64) error {
	_, err := s.file.ReadAt(into, offset)
	return err
}
