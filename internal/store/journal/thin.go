package journal

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/rollupd/rollupd/internal/base/durable"
)

const (
	// A file whose holds have stood still this long is not about to go by itself.
	stillAfter = 3 * time.Second
	// A file takes a block of the disk whatever it holds.
	blockBytes = 4 << 10
	// thinFrameBytes bounds what one damaged byte makes unreadable.
	thinFrameBytes = 32 << 10
	// entryOverhead is the most that a thinned file adds to a record.
	entryOverhead = 12
	partialName   = "thinning"
)

// Kept is what one hold is for: a range of a payload. In a thinned file it is a
// record by itself, after Prefix, and keeps its position.
type Kept struct {
	Pos    uint64
	Size   int
	Prefix []byte
}

// Cost is about what a kept range takes in a file.
func Cost(prefix, size int) int64 { return int64(entryOverhead + prefix + size) }

// Holder is who has the holds. While it is locked, it releases none.
type Holder interface {
	sync.Locker
	// EachKept calls visit for each hold from a position up to another, in any order.
	EachKept(id ID, from, to uint64, visit func(Kept))
}

// Thin replaces the files that are mostly released with ones that have only what is
// held, so that a few holds do not keep the disk full. It is to be called often, from
// one goroutine. pressed means that room is needed now.
func (j *Journal) Thin(holder Holder, now time.Time, pressed bool) (err error) {
	for _, s := range j.toThin(now, pressed) {
		run, kept := j.plan(holder, s, pressed)
		if run == nil {
			continue
		}
		if failure := j.thin(run, kept); failure != nil {
			err = fmt.Errorf("rewrite %s: %w", s.path, failure)
			s.judged, s.failedAt = verdict{}, now
		}
	}
	j.shrinkSpare(now)
	return err
}

// verdict is the state in which a file was found not worth thinning.
type verdict struct {
	holds   int
	size    int64
	pressed bool
}

// toThin returns the files that are worth a look.
func (j *Journal) toThin(now time.Time, pressed bool) (found []*segment) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, segments := range j.segments {
		for _, s := range segments {
			if state := (verdict{holds: s.holds, size: s.size}); state != s.seen {
				s.seen, s.seenAt = state, now
			}
			due := (pressed || now.Sub(s.seenAt) >= stillAfter) && now.Sub(s.failedAt) >= time.Second
			if due && s.size > blockBytes && s.judged != (verdict{s.holds, s.size, pressed}) {
				found = append(found, s)
			}
		}
	}
	return found
}

// plan returns the files to replace with one, each with an extra hold, and what they
// keep. Small thinned files before s go along, so that there are never many.
func (j *Journal) plan(holder Holder, s *segment, pressed bool) (run []*segment, kept []Kept) {
	holder.Lock()
	defer holder.Unlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	segments := j.segments[s.id]
	at := slices.Index(segments, s)
	if at < 0 {
		return nil, nil
	}
	var cost int64
	holder.EachKept(s.id, s.start, s.end(), func(k Kept) { cost += Cost(len(k.Prefix), k.Size) })
	s.judged = verdict{s.holds, s.size, pressed}
	if cost > s.size/2 && (!pressed || cost > s.size*3/4) {
		return nil, nil
	}
	first, holds := at, s.holds
	for ; first > 0; first-- {
		before := segments[first-1]
		// The sum must fit the spare, as the file alone may.
		if before.extents == nil || before.size > 2*cost+blockBytes || cost+before.size > j.segmentBytes/spareShare {
			break
		}
		cost, holds = cost+before.size, holds+before.holds
	}
	holder.EachKept(s.id, segments[first].start, s.end(), func(k Kept) { kept = append(kept, k) })
	// Any other hold is for a write under way, or keeps a damaged file.
	if len(kept) != holds {
		s.judged = verdict{}
		return nil, nil
	}
	run = slices.Clone(segments[first : at+1])
	for _, old := range run {
		old.holds++
	}
	if j.active == s {
		j.active = nil
	}
	return run, kept
}

// thin writes the new file, syncs it, names it, and only then lets the old ones go. Its
// name covers theirs, so Open drops any that a crash has left.
func (j *Journal) thin(run []*segment, kept []Kept) error {
	j.spare.Lock()
	defer j.spare.Unlock()
	last := run[len(run)-1]
	s := &segment{id: last.id, start: run[0].start, until: last.end()}
	s.path = filepath.Join(j.dir, thinnedName(s.id, s.start, s.until))
	data, err := j.encode(s, kept)
	var spared bool
	if err == nil {
		spared, err = j.store(s, data)
	}
	if err != nil {
		for _, old := range run {
			j.release(old)
		}
		return err
	}
	// The old files stay until the name is durable. If that fails, the next Open sorts them out.
	err = durable.SyncDir(j.dir)
	j.swap(run, s)
	for _, old := range run {
		switch {
		case err != nil || old.path == s.path:
			_ = old.file.Close()
		case spared && old == last:
			j.recycle(old)
		default:
			j.remove(old)
		}
	}
	j.release(s)
	return err
}

// encode returns the bytes of a thinned file, and gives it its size and extents.
func (j *Journal) encode(s *segment, kept []Kept) ([]byte, error) {
	slices.SortFunc(kept, func(a, b Kept) int { return cmp.Compare(a.Pos, b.Pos) })
	data := appendHeader(nil, thinnedVersion)
	for len(kept) > 0 {
		var n, size int
		for ; n < len(kept) && size < thinFrameBytes; n++ {
			size += 2*binary.MaxVarintLen64 + len(kept[n].Prefix) + kept[n].Size
		}
		// It must never move, since the pieces point into it.
		payload, pieces := make([]byte, 0, size), make([]Piece, n)
		for i, k := range kept[:n] {
			pos := k.Pos - uint64(len(k.Prefix))
			payload = binary.AppendUvarint(payload, pos-s.start)
			payload = binary.AppendUvarint(payload, uint64(len(k.Prefix)+k.Size))
			s.extents = append(s.extents, extent{pos: pos, offset: int64(len(data) + frameOverhead + len(payload))})
			payload = append(payload, k.Prefix...)
			payload = payload[:len(payload)+k.Size]
			pieces[i] = Piece{Journal: s.id, Pos: k.Pos, Into: payload[len(payload)-k.Size:]}
		}
		if err := j.Read(pieces...); err != nil {
			return nil, err
		}
		data, kept = appendFrame(data, s.id, s.start+uint64(len(data)), payload, checksum(payload)), kept[n:]
	}
	s.size = int64(len(data))
	return data, nil
}

// store gives s its file. Where the disk has no room for a new one, that is the spare.
func (j *Journal) store(s *segment, data []byte) (spared bool, err error) {
	fill := func(path string, f file, err error) error {
		if err != nil {
			return err
		}
		_, err = f.WriteAt(data, 0)
		if err == nil {
			err = f.Truncate(s.size)
		}
		if err == nil {
			err = f.Sync()
		}
		// Windows renames no file that is open.
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
		return os.Rename(path, s.path)
	}
	partial := filepath.Join(j.dir, partialName)
	_ = os.Remove(partial) // a crash may have left one
	f, err := j.create(partial)
	if err = fill(partial, f, err); err != nil {
		_ = os.Remove(partial)
		if s.size > j.spare.size {
			return false, err
		}
		spared, j.spare.size = true, 0
		f, err = os.OpenFile(j.sparePath(), os.O_RDWR, 0)
		err = fill(j.sparePath(), f, err)
	}
	if err == nil {
		s.file, err = os.OpenFile(s.path, os.O_RDWR, 0)
	}
	return spared, err
}

// swap puts s in the place of a run. It takes over their holds, and one of the extra ones.
func (j *Journal) swap(run []*segment, s *segment) {
	j.reading.Lock()
	defer j.reading.Unlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	s.holds = 1
	j.bytes += s.size
	for _, old := range run {
		s.holds += old.holds - 1
		j.bytes -= old.size
	}
	at := slices.Index(j.segments[s.id], run[0])
	j.segments[s.id] = slices.Replace(j.segments[s.id], at, at+len(run), s)
}

// eachEntry calls each for the records in a frame of a thinned file, and notes where
// they lie. framePos is what scan gives.
func (s *segment) eachEntry(framePos uint64, frame []byte, each func(pos uint64, payload []byte) error) error {
	for rest := frame; len(rest) > 0; {
		distance, n := binary.Uvarint(rest)
		size, m := binary.Uvarint(rest[max(n, 0):])
		if n <= 0 || m <= 0 || size > uint64(len(rest)-n-m) {
			return errors.New("a frame passes its checks, and its records cannot be read")
		}
		rest = rest[n+m:]
		s.extents = append(s.extents, extent{pos: s.start + distance, offset: int64(framePos-s.start) + int64(len(frame)-len(rest))})
		if err := each(s.start+distance, rest[:size]); err != nil {
			return err
		}
		rest = rest[size:]
	}
	return nil
}
