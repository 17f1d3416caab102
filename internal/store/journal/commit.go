package journal

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/rollupd/rollupd/internal/base/durable"
)

const (
	// maxGroupBytes bounds the write buffer. A larger record is a group alone.
	maxGroupBytes = 8 << 20
	maxYields     = 4
)

// writer is the state that only commitLoop touches.
type writer struct {
	buffer []byte
	// next is where a new segment starts.
	next uint64
	// spoiled may still end in a group whose callers were given an error.
	spoiled *segment
	failing bool
}

// commitLoop writes what has queued up during the previous sync as one group.
func (j *Journal) commitLoop() {
	defer close(j.stopped)
	for {
		group, reserved := j.nextGroup()
		if group == nil {
			if err := j.cutSpoiled(); err != nil {
				j.log.Error("refused events remain in the journal, and may be counted after a restart", "error", err)
			}
			return
		}
		err := j.commit(group, reserved)
		j.logChange(err)
		for _, r := range group {
			if err == nil && r.synced != nil {
				r.synced(r.pos)
			}
			r.done <- err
		}
	}
}

// nextGroup waits for records, and returns nil once the journal has closed.
func (j *Journal) nextGroup() (group []*record, reserved int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for len(j.queue) == 0 && !j.closed {
		j.queued.Wait()
	}
	j.gather()
	for _, r := range j.queue {
		if group != nil && reserved+r.size() > min(maxGroupBytes, j.segmentBytes) {
			break
		}
		group = append(group, r)
		reserved += headerSize + r.size()
	}
	j.queue = slices.Delete(j.queue, 0, len(group))
	return group, reserved
}

// gather lets the requests that are about to append join the group. The first
// record wakes this loop ahead of them, and a sync holds its processor, so on a
// busy node most groups would be tiny. An idle node loses no time here.
func (j *Journal) gather() {
	for range maxYields {
		before := len(j.queue)
		j.mu.Unlock()
		runtime.Gosched()
		j.mu.Lock()
		if len(j.queue) == before {
			return
		}
	}
}

func (j *Journal) commit(group []*record, reserved int64) error {
	s, size, err := j.write(group)
	j.mu.Lock()
	j.reserved -= reserved
	if err != nil {
		j.mu.Unlock()
		return fmt.Errorf("write the journal: %w", err)
	}
	s.size += size
	j.bytes += size
	for _, r := range group {
		s.holds += r.holds
	}
	j.mu.Unlock()
	j.release(s)
	return nil
}

// write puts a group on disk with one write and one sync. It returns the
// segment with one extra hold, and how many bytes now follow its size.
func (j *Journal) write(group []*record) (*segment, int64, error) {
	if err := j.cutSpoiled(); err != nil {
		return nil, 0, err
	}
	j.growSpare()
	s, err := j.holdActive()
	if err != nil {
		return nil, 0, err
	}
	data := j.writer.buffer[:0]
	if s.size == 0 {
		data = appendHeader(data, formatVersion)
	}
	for _, r := range group {
		pos := s.end() + uint64(len(data))
		r.pos = pos + frameOverhead
		data = appendFrame(data, j.id, pos, r.payload, r.sum)
	}
	if cap(data) <= 2*maxGroupBytes {
		j.writer.buffer = data
	}
	j.writer.next = s.end() + uint64(len(data))

	_, err = s.file.WriteAt(data, s.size)
	if err == nil {
		err = s.file.Sync()
	}
	if err == nil && s.size == 0 {
		err = durable.SyncDir(j.dir)
	}
	if err != nil {
		j.spoil(s)
		return nil, 0, err
	}
	return s, int64(len(data)), nil
}

// holdActive returns the segment to write to, held so that Release does not
// delete it under the write.
func (j *Journal) holdActive() (*segment, error) {
	j.mu.Lock()
	if s := j.active; s != nil && s.size < j.segmentBytes {
		s.holds++
		j.mu.Unlock()
		return s, nil
	}
	j.mu.Unlock()

	path := filepath.Join(j.dir, segmentName(j.id, j.writer.next))
	created, err := j.create(path)
	if err != nil {
		return nil, err
	}
	s := &segment{id: j.id, start: j.writer.next, path: path, file: created, holds: 1}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.segments[j.id] = append(j.segments[j.id], s)
	j.active = s
	return s, nil
}

// spoil retires a segment after a failed write. A failed sync leaves the state
// of the file's pages unknown, so no later record is trusted to that file.
func (j *Journal) spoil(s *segment) {
	j.mu.Lock()
	j.active = nil
	j.mu.Unlock()
	j.writer.spoiled = s
	_ = j.cutSpoiled() // If this fails too, it is tried again before each write.
}

// cutSpoiled takes a failed group off the disk.
func (j *Journal) cutSpoiled() error {
	s := j.writer.spoiled
	if s == nil {
		return nil
	}
	if err := cut(s); err != nil {
		return err
	}
	j.writer.spoiled = nil
	j.release(s)
	return nil
}

// cut drops whatever follows the segment's size.
func cut(s *segment) error {
	if err := s.file.Truncate(s.size); err != nil {
		return err
	}
	return s.file.Sync()
}

// logChange logs one line when the disk starts failing and one when it stops.
func (j *Journal) logChange(err error) {
	switch {
	case err != nil && !j.writer.failing:
		j.log.Error("the journal cannot be written, so events are refused", "error", err)
	case err == nil && j.writer.failing:
		j.log.Info("the journal can be written again")
	}
	j.writer.failing = err != nil
}
