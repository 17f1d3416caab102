package dedup

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/scripts"
)

// Filters is those of one series' runs, from the ledger's start. It is for one turn
// at a time.
type Filters struct {
	memory           *Memory
	signCode         string
	epoch, deletedAt int64
	usedAt           time.Time

	runs []*run
	// reading is the read of SQL that is under way, if any.
	reading chan reading
	readAt  time.Time
}

type reading struct {
	runs []*run
	err  error
}

// Reach is the position up to which the runs are held.
func (f *Filters) Reach() int64 {
	if len(f.runs) == 0 {
		return 0
	}
	return f.runs[len(f.runs)-1].To
}

// Require returns once the runs up to a position are held. If SQL lacks some, the
// error is scripts.ErrOutdated.
func (f *Filters) Require(ctx context.Context, position int64, window time.Duration) error {
	if err := f.Await(ctx, position, window); err != nil || f.Reach() >= position {
		return err
	}
	return scripts.ErrOutdated
}

// Await returns once the runs that SQL has up to a position are held.
func (f *Filters) Await(ctx context.Context, position int64, window time.Duration) error {
	// A read that is under way may have begun too early.
	if f.reading != nil {
		_ = f.take(<-f.reading)
	}
	if f.Reach() >= position {
		return nil
	}
	f.read(ctx, position, window)
	return f.take(<-f.reading)
}

// Follow keeps up with new and merged runs up to a position, as often as every says,
// and never waits. Its error is that of an earlier call's read.
func (f *Filters) Follow(ctx context.Context, position int64, window, every time.Duration) error {
	select {
	case done := <-f.reading:
		return f.take(done)
	default:
	}
	if f.reading == nil && position > 0 && f.usedAt.Sub(f.readAt) >= every {
		f.read(ctx, position, window)
	}
	return nil
}

func (f *Filters) take(done reading) error {
	f.reading = nil
	if done.err == nil {
		f.runs = done.runs
	}
	return done.err
}

func (f *Filters) read(ctx context.Context, position int64, window time.Duration) {
	stores, held, done := f.memory.stores, f.runs, make(chan reading, 1)
	f.reading, f.readAt, position = done, f.usedAt, max(position, f.Reach())
	f.memory.loads.Go(func() {
		var read reading
		read.err = f.inSQL(ctx, func(l *ledger.Ledger, stored *ids.Runs) error {
			for _, r := range stored.Within(ids.Span{To: position}) {
				expired := r.Expired(window, stores.Now())
				at := slices.IndexFunc(held, func(h *run) bool { return h.ID == r.ID && h.expired == expired })
				if at >= 0 {
					read.runs = append(read.runs, held[at])
					continue
				}
				loaded, err := loadRun(ctx, l, r, expired)
				if err != nil {
					return err
				}
				read.runs = append(read.runs, loaded)
			}
			return nil
		})
		done <- read
	})
}

func (f *Filters) inSQL(ctx context.Context, read func(*ledger.Ledger, *ids.Runs) error) error {
	stores := f.memory.stores
	if err := stores.RequirePaired(ctx); err != nil {
		return err
	}
	return stores.MendRuns(ctx, f.signCode, stores.DB.Read(ctx, func(tx *sqldb.Tx) error {
		l := ledger.In(tx, f.signCode)
		runs, err := l.Runs(ctx, f.deletedAt)
		if err != nil {
			return err
		}
		return read(l, runs)
	}))
}

// Question asks whether an event's id is sealed.
type Question struct {
	ids.Fingerprint
	// Time is in Unix seconds, and Arrival in Unix ms.
	Time, Arrival int64
	Corrects      bool
	// Tag is the caller's own.
	Tag int32
}

// Suspects is the questions that the filters could not rule out.
type Suspects struct {
	probes []ledger.Probe
	tags   []int32
}

// Empty says whether there are none.
func (s Suspects) Empty() bool { return len(s.probes) == 0 }

// Sift asks the filters of the runs that start before a position.
func (f *Filters) Sift(questions []Question, before int64, window time.Duration) (s Suspects) {
	for _, r := range f.runs {
		if r.From >= before {
			break
		}
		// Run by run, so that the reads of memory for several ids overlap.
		for i := range questions {
			if q := &questions[i]; r.has(q.Prefix()) || r.expired && r.mayHold(q, window) {
				s.probes, s.tags = append(s.probes, ledger.Probe{Fingerprint: q.Fingerprint, Within: r.Span}), append(s.tags, q.Tag)
			}
		}
		runtime.KeepAlive(r)
	}
	return s
}

// Confirm reads the suspects' pages, and calls sealed with the tag of each whose id is there.
func (f *Filters) Confirm(ctx context.Context, s Suspects, sealed func(tag int32)) error {
	err := f.inSQL(ctx, func(l *ledger.Ledger, stored *ids.Runs) error {
		if stored.Sealed() < f.Reach() {
			return scripts.ErrOutdated
		}
		return l.Probe(ctx, stored, s.probes)
	})
	for i := range s.probes {
		if len(s.probes[i].Found) > 0 {
			sealed(s.tags[i])
		}
	}
	return err
}
