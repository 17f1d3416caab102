package journal

import (
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rollupd/rollupd/internal/base/durable"
)

const (
	spareName = "spare"
	// The spare has this part of a segment's size, so on a full disk a segment can be
	// thinned once the rest of it is released.
	spareShare = 4
	// It grows in steps, and a journal with less than a step to its name has none.
	spareStep = 16 << 10
)

// spare is a file that holds room on the disk, since thinning needs some before it
// frees any. Whoever has the lock may use it.
type spare struct {
	sync.Mutex
	size int64
	// surplusSince is zero while the journal is large enough to need it all.
	surplusSince time.Time
}

func (j *Journal) sparePath() string { return filepath.Join(j.dir, spareName) }

func (j *Journal) spareNeeded() int64 {
	return min(j.Bytes(), j.segmentBytes) / spareShare / spareStep * spareStep
}

// growSpare comes before a write, so that records do not take its room. If the disk
// refuses, the write fails too.
func (j *Journal) growSpare() {
	if !j.spare.TryLock() {
		return
	}
	defer j.spare.Unlock()
	needed := j.spareNeeded()
	if needed <= j.spare.size {
		return
	}
	f, err := os.OpenFile(j.sparePath(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer f.Close()
	n, _ := f.WriteAt(make([]byte, needed-j.spare.size), j.spare.size)
	j.spare.size += int64(n)
}

// shrinkSpare waits a while, since a busy journal is empty for moments.
func (j *Journal) shrinkSpare(now time.Time) {
	j.spare.Lock()
	defer j.spare.Unlock()
	switch needed := j.spareNeeded(); {
	case needed >= j.spare.size:
		j.spare.surplusSince = time.Time{}
	case j.spare.surplusSince.IsZero():
		j.spare.surplusSince = now
	case now.Sub(j.spare.surplusSince) >= stillAfter:
		j.cutSpare(needed)
	}
}

func (j *Journal) cutSpare(size int64) {
	if size == 0 || os.Truncate(j.sparePath(), size) != nil {
		size = 0
		_ = os.Remove(j.sparePath())
	}
	j.spare.size = size
}

// recycle makes a replaced file the next spare, so that nothing else can take its room.
func (j *Journal) recycle(old *segment) {
	_ = old.file.Close()
	// Its old name must be gone for good before anything is written over it.
	if os.Rename(old.path, j.sparePath()) != nil || durable.SyncDir(j.dir) != nil {
		_ = os.Remove(old.path)
		j.cutSpare(0)
		return
	}
	j.cutSpare(min(old.size, j.segmentBytes) / spareShare)
}
