package journal

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
)

const (
	// A system call takes as long as copying this much that nobody wants.
	maxGapBytes = 4 << 10
	// maxRunBytes stays within a core's cache.
	maxRunBytes = 256 << 10
)

var runBuffers = sync.Pool{New: func() any { return new([maxRunBytes]byte) }}

// Piece is a range to read. It must lie in one held payload.
type Piece struct {
	Journal ID
	Pos     uint64
	Into    []byte
}

func (p *Piece) end() uint64 { return p.Pos + uint64(len(p.Into)) }

// Read fills the pieces, which it reorders. Those that lie close together share
// a system call, since one for each small piece would cost more than all the
// rest of its way to Redis.
func (j *Journal) Read(pieces ...Piece) error {
	slices.SortFunc(pieces, func(a, b Piece) int {
		if a.Journal != b.Journal {
			return cmp.Compare(a.Journal, b.Journal)
		}
		return cmp.Compare(a.Pos, b.Pos)
	})
	for len(pieces) > 0 {
		first := &pieces[0]
		s, limit := j.holding(first)
		if s == nil {
			return fmt.Errorf("journal %016x holds no %d bytes at position %d", uint64(first.Journal), len(first.Into), first.Pos)
		}
		n, end := 1, first.end()
		for limit = min(limit, first.Pos+maxRunBytes); n < len(pieces); n++ {
			next := &pieces[n]
			if next.Journal != first.Journal || next.Pos > end+maxGapBytes || max(end, next.end()) > limit {
				break
			}
			end = max(end, next.end())
		}
		if err := s.readRun(pieces[:n], end); err != nil {
			return fmt.Errorf("read the journal: %w", err)
		}
		pieces = pieces[n:]
	}
	return nil
}

// holding returns the segment that has all of a piece, and its end; or nil.
func (j *Journal) holding(p *Piece) (*segment, uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if s := find(j.segments[p.Journal], p.Pos); s != nil && p.end() <= s.end() {
		return s, s.end()
	}
	return nil, 0
}

// readRun fills sorted pieces, which reach up to end, with one read.
func (s *segment) readRun(run []Piece, end uint64) error {
	start := run[0].Pos
	if len(run) == 1 {
		_, err := s.file.ReadAt(run[0].Into, int64(start-s.start))
		return err
	}
	buffer, _ := runBuffers.Get().(*[maxRunBytes]byte)
	defer runBuffers.Put(buffer)
	if _, err := s.file.ReadAt(buffer[:end-start], int64(start-s.start)); err != nil {
		return err
	}
	for _, p := range run {
		copy(p.Into, buffer[p.Pos-start:])
	}
	return nil
}
