package ledger

import (
	"context"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// Sealer works out the next step on a series' runs, and uses its memory again for each.
type Sealer struct {
	builder ids.Builder
	// records has those of each shard that is being built.
	records [][]ids.Record
}

// Step is a new run, or one more shard of a merge. It is computed from a snapshot, so
// that it holds no lock for long.
type Step struct {
	// Sealed is how far the runs reach after it.
	Sealed int64

	signCode   string
	read, next []byte
	// first means that pages of an earlier ledger may be left.
	first bool
	// run has shards as its last ones, which take the place of that part of sources.
	run     ids.Run
	shards  []ids.Shard
	sources []ids.Run
}

// Next returns the step that matters most, or one with nothing to write. With patience,
// a few postings wait for more.
func (s *Sealer) Next(ctx context.Context, l *Ledger, tally *series.Tally, policy ids.Policy, patient bool, now time.Time) (*Step, error) {
	runs, stored, err := l.runs(ctx, tally.DeletedAt)
	if err != nil {
		return nil, err
	}
	step := &Step{signCode: l.signCode, read: stored, first: len(stored) > 0 && len(runs.Whole) == 0}
	unsealed := ids.Span{From: runs.Sealed(), To: min(tally.Postings, runs.Sealed()+ids.MostRun)}
	var merged *ids.Run
	if unsealed.Len() < policy.UrgentRun() {
		merged = runs.NextMerge(policy.Window, now)
	}
	switch {
	case merged != nil:
		err = s.merge(ctx, l, step, runs, merged)
	case unsealed.Len() >= policy.UrgentRun() || !patient && unsealed.Len() >= policy.LeastRun():
		err = s.seal(ctx, l, step, runs, unsealed)
	}
	step.Sealed, step.next = runs.Sealed(), runs.Encode()
	return step, err
}

// reset makes room for the records of some of a run's shards.
func (s *Sealer) reset(run *ids.Run, shards int64) {
	for int64(len(s.records)) < shards {
		s.records = append(s.records, nil)
	}
	each := int(run.Len() / run.Shards())
	for i := range shards {
		s.records[i] = slices.Grow(s.records[i][:0], each+each/32)
	}
}

func (s *Sealer) seal(ctx context.Context, l *Ledger, step *Step, runs *ids.Runs, span ids.Span) error {
	key, err := sqlstore.IDKey(ctx, l.tx)
	if err != nil {
		return err
	}
	run := ids.NewRun(span)
	s.reset(&run, run.Shards())
	shift := 64 - bits.TrailingZeros64(uint64(run.Shards()))
	err = l.EachPosting(ctx, span, func(position int64, e *event.Event) error {
		if e != nil {
			fp := key.Fingerprint(e.ID)
			records := &s.records[fp.Prefix()>>shift]
			*records = append(*records, ids.NewRecord(&fp, position, e.Corrects()))
			run.Include(e.Time.Sec, e.Arrival, e.Arrival)
		}
		return nil
	})
	for err == nil && run.Built < run.Shards() {
		var shard ids.Shard
		shard, err = s.builder.Build(&run, s.records[run.Built])
		step.shards = append(step.shards, shard)
	}
	step.run, runs.Whole = run, append(runs.Whole, run)
	return err
}

func (s *Sealer) merge(ctx context.Context, l *Ledger, step *Step, runs *ids.Runs, merged *ids.Run) error {
	s.reset(merged, 1)
	step.sources = runs.Within(merged.Span)
	least, greatest := merged.Prefixes(merged.Built)
	for _, source := range step.sources {
		first, last := source.PageOf(least), source.PageOf(greatest)
		missing := last - first + 1
		err := sqlstore.EachPageBetween(ctx, l.tx, l.signCode, source.ID, first, last, func(number int64, data []byte) error {
			page, err := source.ReadPage(number, data)
			s.records[0] = page.AppendRecords(s.records[0], least, greatest)
			missing--
			return runsDamaged(err)
		})
		if err != nil {
			return err
		}
		if missing > 0 {
			return runsDamaged(errMissing)
		}
	}
	shard, err := s.builder.Build(merged, s.records[0])
	step.run, step.shards = *merged, []ids.Shard{shard}
	if merged.Built == merged.Shards() {
		runs.FinishMerge()
	}
	return err
}

// Empty says whether there was nothing to do.
func (s *Step) Empty() bool { return len(s.shards) == 0 }

// Write stores the step, unless the runs have changed since it was computed.
func (s *Step) Write(ctx context.Context, tx *sqldb.Tx) error {
	if swapped, err := sqlstore.SwapRunList(ctx, tx, s.signCode, s.read, s.next); !swapped {
		return err
	}
	if s.first {
		if err := sqlstore.DeleteShards(ctx, tx, s.signCode); err != nil {
			return err
		}
	}
	// Each merged shard frees the room of its sources' pages for the next.
	least, greatest := s.run.Prefixes(s.run.Built - 1)
	for _, source := range s.sources {
		last := source.PageOf(greatest)
		if greatest < math.MaxUint64 {
			last = source.PageOf(greatest+1) - 1 // a page may reach into the next shard
		}
		err := sqlstore.DeletePages(ctx, tx, s.signCode, source.ID, source.PageOf(least), last)
		if err == nil && s.run.Built == s.run.Shards() {
			err = sqlstore.DeleteFilters(ctx, tx, s.signCode, source.ID)
		}
		if err != nil {
			return err
		}
	}
	for i, shard := range s.shards {
		if err := sqlstore.AddShard(ctx, tx, s.signCode, s.run.ID, s.run.Built-int64(len(s.shards)-i), shard); err != nil {
			return err
		}
	}
	return nil
}
