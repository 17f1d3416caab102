package journal

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// recoverFunc is told of a recovered record, and returns its holds.
type recoverFunc = func(id ID, pos uint64, payload []byte) (holds int, err error)

// recover replays the folder's segments, and keeps those that are still held.
func (j *Journal) recover(recovered recoverFunc) error {
	found, err := listSegments(j.dir)
	if err != nil {
		return err
	}
	if info, err := os.Stat(j.sparePath()); err == nil {
		j.spare.size = info.Size()
	}
	var before *segment
	for i, s := range found {
		if before != nil && before.id == s.id && s.start < before.until {
			_ = os.Remove(s.path) // it was thinned; if it stays, the next start tries again
			continue
		}
		before = s
		last := s.until == 0 && (i == len(found)-1 || found[i+1].id != s.id)
		if err := j.replay(s, last, recovered); err != nil {
			return fmt.Errorf("recover the journal file %s: %w", s.path, err)
		}
	}
	return j.noteEarlierDamage()
}

// listSegments returns the segments in dir, older journals first. It checks
// every version, so that a newer format is refused before anything is changed.
func listSegments(dir string) ([]*segment, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("read the journal folder: %w", err)
	}
	var found []*segment
	began := map[ID]time.Time{}
	for _, entry := range entries {
		id, start, until, ok := parseSegmentName(entry.Name())
		if !ok {
			continue
		}
		s := &segment{id: id, start: start, until: until, path: filepath.Join(dir, entry.Name())}
		if err := checkVersion(s.path); err != nil {
			return nil, err
		}
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		if _, seen := began[id]; !seen {
			began[id] = info.ModTime()
		}
		found = append(found, s)
	}
	slices.SortFunc(found, func(a, b *segment) int {
		return cmp.Or(began[a.id].Compare(began[b.id]), cmp.Compare(a.id, b.id), cmp.Compare(a.start, b.start), cmp.Compare(b.until, a.until))
	})
	return found, nil
}

func checkVersion(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	header, err := io.ReadAll(io.LimitReader(f, headerSize))
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	if version, ok := headerVersion(header); ok && version > thinnedVersion {
		return fmt.Errorf("the journal file %s was %w (format %d; this one reads %d): start that release again",
			path, ErrNewerFormat, version, thinnedVersion)
	}
	return nil
}

// replay recovers one segment. Only the last of a journal can have been cut
// short by a crash: each earlier one was synced before the next was begun.
func (j *Journal) replay(s *segment, last bool, recovered recoverFunc) error {
	data, err := os.ReadFile(s.path)
	if err != nil {
		return err
	}
	if s.file, err = os.OpenFile(s.path, os.O_RDWR, 0); err != nil {
		return err
	}
	j.segments[s.id] = append(j.segments[s.id], s)
	s.holds = 1
	each := func(pos uint64, payload []byte) error {
		holds, err := recovered(s.id, pos, payload)
		s.holds += holds
		return err
	}
	readable, end, err := scan(data, s.id, s.start, func(pos uint64, payload []byte) error {
		if s.until != 0 {
			return s.eachEntry(pos, payload, each)
		}
		return each(pos, payload)
	})
	if err != nil {
		return err
	}
	s.size = int64(len(data))
	switch {
	case readable == len(data):
	case readable == end && last && torn(data, end, s):
		if err := j.dropTorn(s, data, end); err != nil {
			return err
		}
	default:
		j.setAside(s, data, len(data)-readable)
	}
	j.bytes += s.size
	j.release(s)
	return nil
}

// torn reports whether the bytes from end on are what a crash leaves of a write:
// its start, and perhaps zeros. A record of full length that fails its checks
// may have been acknowledged, and is damage.
func torn(data []byte, end int, s *segment) bool {
	tail := data[end:]
	written := bytes.TrimRight(tail, "\x00")
	if end == 0 {
		return bytes.HasPrefix(appendHeader(nil, formatVersion), written)
	}
	if len(written) < frameOverhead {
		return true
	}
	size, sealed := frameSize(tail, s.id, s.start+uint64(end))
	return sealed && uint64(len(written)) < size && uint64(len(tail)) != size
}

// scan calls each for every intact frame of a segment. It returns how many
// bytes were readable, and the offset at which the last of them ends.
func scan(data []byte, id ID, start uint64, each func(pos uint64, payload []byte) error) (readable, end int, err error) {
	if _, ok := headerVersion(data); ok {
		readable, end = headerSize, headerSize
	}
	for offset := headerSize; offset < len(data); {
		pos := start + uint64(offset)
		payload, ok := readFrame(data[offset:], id, pos)
		if !ok {
			offset++
			continue
		}
		if err := each(pos+frameOverhead, payload); err != nil {
			return 0, 0, err
		}
		offset += frameOverhead + len(payload)
		readable += frameOverhead + len(payload)
		end = offset
	}
	return readable, end, nil
}
