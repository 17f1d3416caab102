package importer

import (
	"cmp"
	"errors"
	"slices"
	"sync"
)

// The most rows that a tally names. It counts them all.
const (
	listedSkips   = 20
	listedRejects = 1000
)

// Tally says what became of the rows that are not in the totals.
type Tally struct {
	// Read counts all rows but headers and blank ones.
	Read int64 `json:"read"`
	// Skipped rows have no value, or are notes or totals, or were voided.
	Skipped int64 `json:"skipped"`
	// Rejected rows are wrong, as seen here or by the server.
	Rejected int64     `json:"rejected"`
	Problems []Problem `json:"problems"`

	// rejected has a bit for each rejected row, 64 to a word.
	rejected map[int64]uint64
	// mu guards all but Read, since the server's rejections arrive at any time.
	mu sync.Mutex
}

// Problem is one row that was skipped or rejected.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Skipped bool   `json:"skipped"`
	Reason  string `json:"reason"`
}

func (t *Tally) note(at origin, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, skipped := errors.AsType[skip](err)
	count, listed := &t.Rejected, int64(listedRejects)
	if skipped {
		count, listed = &t.Skipped, listedSkips
	} else {
		if t.rejected == nil {
			t.rejected = map[int64]uint64{}
		}
		t.rejected[at.row/64] |= 1 << (at.row % 64)
	}
	*count++
	if *count <= listed {
		t.Problems = append(t.Problems, Problem{at.file.name, at.line, skipped, err.Error()})
	}
}

func (t *Tally) rejects(row int64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.rejected[row/64]&(1<<(row%64)) != 0
}

func (t *Tally) sort() {
	if t.Problems == nil {
		t.Problems = []Problem{}
	}
	slices.SortStableFunc(t.Problems, func(a, b Problem) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
}
