package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rollupd/rollupd/internal/base/durable"
)

// The subfolders with the copies of damaged files, and of unfinished writes.
const (
	damagedDir = "damaged"
	tornDir    = "torn"
)

// damage is a report that stands for as long as the file at path exists.
type damage struct{ path, report string }

// Damage describes each damaged file, in a sentence for an operator. A report
// outlasts restarts, until the file that it names is deleted.
func (j *Journal) Damage() []string {
	var reports []string
	for _, d := range j.damage {
		if _, err := os.Stat(d.path); !errors.Is(err, fs.ErrNotExist) {
			reports = append(reports, d.report)
		}
	}
	return reports
}

// setAside keeps a copy of a damaged segment, whose readable records go on as
// usual. If there is no room for a copy, the segment itself is never deleted.
func (j *Journal) setAside(s *segment, data []byte, unreadable int) {
	path := filepath.Join(j.dir, damagedDir, filepath.Base(s.path))
	if err := durable.WriteFile(path, data); err != nil {
		j.log.Error("cannot copy a damaged journal file", "error", err)
		s.holds++
		path = s.path
	}
	j.noteDamage(path, fmt.Sprintf("%d unreadable bytes", unreadable))
}

// dropTorn cuts off an unfinished write, which starts at end. No sender was told
// that it is kept, so it is not reported. Still it is copied first, since a disk
// that lost the end of a synced file leaves the same bytes.
func (j *Journal) dropTorn(s *segment, data []byte, end int) error {
	path := filepath.Join(j.dir, tornDir, fmt.Sprintf("%s.from-%d", filepath.Base(s.path), end))
	if err := durable.WriteFile(path, data[end:]); err != nil {
		j.log.Error("cannot copy an unfinished write", "error", err)
		j.setAside(s, data, len(data)-end)
		return nil
	}
	j.log.Warn("dropped an unfinished write from the end of the journal", "file", s.path, "bytes", len(data)-end, "copy", path)
	s.size = int64(end)
	return cut(s)
}

// noteEarlierDamage reports the copies that an earlier start has set aside.
func (j *Journal) noteEarlierDamage() error {
	dir := filepath.Join(j.dir, damagedDir)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("list damaged journal files: %w", err)
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !slices.ContainsFunc(j.damage, func(d damage) bool { return d.path == path }) {
			j.noteDamage(path, "found at an earlier start")
		}
	}
	return nil
}

func (j *Journal) noteDamage(path, detail string) {
	j.log.Error("the journal is damaged, and accepted events may be lost", "file", path, "detail", detail)
	j.damage = append(j.damage, damage{path, fmt.Sprintf(
		"The journal file %s is damaged (%s). Its readable events were recovered, and others may be lost: "+
			"send that period's events again, then delete the file.", path, detail)})
}
