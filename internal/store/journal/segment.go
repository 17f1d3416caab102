package journal

import (
	"io"
	"os"
	"slices"
	"sort"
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
}

func (s *segment) end() uint64 { return s.start + uint64(s.size) }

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
