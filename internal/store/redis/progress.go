package redis

import (
	"context"
	"fmt"
)

// Job is a kind of long work. It tells its progress in a shared hash of this name,
// since a rebuild holds its series' row in SQL.
type Job string

// The jobs.
const (
	Rebuilding Job = "rebuilding"
	Indexing   Job = "indexing"
)

// Progress counts a job's events or postings.
type Progress struct{ Done, Total int64 }

// SetProgress records how far a series' job has got; the zero value clears it.
// Progress is only shown, so a failure is ignored.
func (s *Store) SetProgress(ctx context.Context, job Job, signCode string, p Progress) {
	if p == (Progress{}) {
		s.Client.HDel(ctx, s.Shared(string(job)), signCode)
	} else {
		s.Client.HSet(ctx, s.Shared(string(job)), signCode, fmt.Sprint(p.Done, p.Total))
	}
}

// Progress returns what SetProgress has recorded, by signCode.
func (s *Store) Progress(ctx context.Context, job Job) map[string]Progress {
	all := map[string]Progress{}
	for signCode, text := range s.Client.HGetAll(ctx, s.Shared(string(job))).Val() {
		var p Progress
		if _, err := fmt.Sscan(text, &p.Done, &p.Total); err == nil {
			all[signCode] = p
		}
	}
	return all
}
