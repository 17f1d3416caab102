package journal

import (
	"cmp"
	"io"
	"os"
	"slices"
	"sort"
	"time"
)

// file is what the journal needs of an *os.File.
type file interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Sync() error
	Truncate(size int64) error
}

// segment is one file. The journal's mutex guards size and holds.
type segment struct {
	id    ID
	start uint64
	path  string
	file  file
	size  int64 // synced bytes
	holds int

	// A thinned file stands for the positions up to until, and has only its extents.
	until   uint64
	extents []extent

	// What Thin has noted of it.
	seen, judged     verdict
	seenAt, failedAt time.Time
}

// extent is where a record lies in a thinned file.
type extent struct {
	pos    uint64
	offset int64
}

func (s *segment) end() uint64 { return cmp.Or(s.until, s.start+uint64(s.size)) }

// offset returns where in the file a held position lies, or -1.
func (s *segment) offset(pos uint64) int64 {
	if s.until == 0 {
		return int64(pos - s.start)
	}
	i := sort.Search(len(s.extents), func(i int) bool { return s.extents[i].pos > pos })
	if i == 0 {
		return -1
	}
	return s.extents[i-1].offset + int64(pos-s.extents[i-1].pos)
}

func (s *segment) contains(pos uint64) bool { return s.start <= pos && pos < s.end() }

// find returns the segment that contains pos, or nil.
func find(segments []*segment, pos uint64) *segment {
	i := sort.Search(len(segments), func(i int) bool { return segments[i].end() > pos })
	if i == len(segments) || !segments[i].contains(pos) {
		return nil
	}
	return segments[i]
}

// unhold drops one hold. If it was the last, the journal forgets the segment,
// and the caller removes the file once it has let go of the mutex.
func (j *Journal) unhold(s *segment) (last bool) {
	s.holds--
	if s.holds != 0 {
		return false
	}
	j.segments[s.id] = slices.DeleteFunc(j.segments[s.id], func(other *segment) bool { return other == s })
	if j.active == s {
		j.active = nil
	}
	j.bytes -= s.size
	return true
}

// release is unhold for a caller that does not have the mutex.
func (j *Journal) release(s *segment) {
	j.mu.Lock()
	last := j.unhold(s)
	j.mu.Unlock()
	if last {
		j.remove(s)
	}
}

func createFile(path string) (file, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
}
