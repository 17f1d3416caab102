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

func (p *Piece) end() uint64 { return p.Pos + uint64(len(p.Into)) }

// window is the small pieces that start in one aligned stretch of a segment.
type window struct {
	segment  *segment
	from, to uint64
	// last is the latest of count pieces, each of which is linked to the one before.
	last, count int32
}

// Read fills the pieces. Those that lie close together share a system call, since one
// for each small piece would cost more than all the rest of its way to Redis.
func (j *Journal) Read(pieces ...Piece) error {
	windows, links, err := j.windowsOf(pieces)
	if err != nil {
		return err
	}
	buffer, _ := windowBuffers.Get().(*windowBuffer)
	defer windowBuffers.Put(buffer)
	for _, w := range windows {
		dense := w.count > 1 && w.to-w.from <= uint64(w.count)*maxGapBytes
		if dense {
			err = w.segment.readAt(buffer[:w.to-w.from], w.from)
		}
		for i, left := w.last, w.count; left > 0 && err == nil; i, left = links[i], left-1 {
			if p := &pieces[i]; dense {
				copy(p.Into, buffer[p.Pos-w.from:])
			} else {
				err = w.segment.readAt(p.Into, p.Pos)
			}
		}
		if err != nil {
			return fmt.Errorf("read the journal: %w", err)
		}
	}
	return nil
}

// windowsOf groups pieces, which is several times as fast as sorting them.
func (j *Journal) windowsOf(pieces []Piece) (windows []window, links []int32, _ error) {
	type key struct {
		segment *segment
		number  uint64
	}
	links, found := make([]int32, len(pieces)), map[key]int{}
	j.mu.Lock()
	defer j.mu.Unlock()
	for i := range pieces {
		p := &pieces[i]
		s := find(j.segments[p.Journal], p.Pos)
		if s == nil || p.end() > s.end() {
			return nil, nil, fmt.Errorf("journal %016x holds no %d bytes at position %d", uint64(p.Journal), len(p.Into), p.Pos)
		}
		k, small := key{s, p.Pos / windowBytes}, len(p.Into) <= maxGapBytes
		at, known := found[k]
		if !known || !small {
			at, windows = len(windows), append(windows, window{segment: s, from: p.Pos})
		}
		if !known && small {
			found[k] = at
		}
		w := &windows[at]
		links[i], w.last, w.count = w.last, int32(i), w.count+1
		w.from, w.to = min(w.from, p.Pos), max(w.to, p.end())
	}
	return windows, links, nil
}

func (s *segment) readAt(into []byte, pos uint64) error {
	_, err := s.file.ReadAt(into, int64(pos-s.start))
	return err
}
