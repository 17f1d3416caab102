package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// ErrRunsDamaged means that a series' runs are not as they were written. They are
// made from the ledger, so the way out is to delete them.
var ErrRunsDamaged = errors.New("the index of ids is damaged")

var errMissing = errors.New("a row is missing")

func runsDamaged(cause error) error {
	if cause == nil || errors.Is(cause, packed.ErrNewerFormat) {
		return cause
	}
	// The cause is not wrapped: a caller must not take it for damage in Redis.
	return fmt.Errorf("%w: %s", ErrRunsDamaged, cause.Error())
}

// Runs returns the runs of the ledger that began with the series' last deletion.
func (l *Ledger) Runs(ctx context.Context, deletedAt int64) (*ids.Runs, error) {
	runs, _, err := l.runs(ctx, deletedAt)
	return runs, err
}

func (l *Ledger) runs(ctx context.Context, deletedAt int64) (_ *ids.Runs, stored []byte, _ error) {
	stored, err := sqlstore.RunList(ctx, l.tx, l.signCode)
	if err != nil || len(stored) == 0 {
		return &ids.Runs{DeletedAt: deletedAt}, nil, err
	}
	runs, err := ids.DecodeRuns(stored)
	if err == nil && runs.DeletedAt != deletedAt {
		runs = &ids.Runs{DeletedAt: deletedAt}
	}
	return runs, stored, runsDamaged(err)
}

// Probe asks where the postings with a fingerprint are, within a sealed span.
type Probe struct {
	ids.Fingerprint
	Within ids.Span
	Found  []ids.Span
}

// Probe answers probes from the runs' pages.
func (l *Ledger) Probe(ctx context.Context, runs *ids.Runs, probes []Probe) error {
	asking := map[*ids.Run]map[int64][]*Probe{}
	for i := range probes {
		p, last := &probes[i], (*ids.Run)(nil)
		for j := range runs.Whole {
			if !runs.Whole[j].Overlaps(p.Within) {
				continue
			}
			if holder := runs.Holder(&runs.Whole[j], p.Prefix()); holder != last {
				if asking[holder] == nil {
					asking[holder] = map[int64][]*Probe{}
				}
				page := holder.PageOf(p.Prefix())
				asking[holder][page], last = append(asking[holder][page], p), holder
			}
		}
	}
	for run, byPage := range asking {
		err := sqlstore.EachPage(ctx, l.tx, l.signCode, run.ID, slices.Sorted(maps.Keys(byPage)), func(number int64, data []byte) error {
			page, err := run.ReadPage(number, data)
			for _, p := range byPage[number] {
				p.Found = page.Find(p.Found, &p.Fingerprint)
			}
			delete(byPage, number)
			return runsDamaged(err)
		})
		if err != nil {
			return err
		}
		if len(byPage) > 0 {
			return runsDamaged(errMissing)
		}
	}
	return nil
}

// EachFilter calls visit with the filter of each shard of a run, in order: that of all
// its ids, or of its corrections.
func (l *Ledger) EachFilter(ctx context.Context, run *ids.Run, corrections bool, visit func(*ids.Filter)) error {
	var read int64
	err := sqlstore.EachFilter(ctx, l.tx, l.signCode, run.ID, corrections, func(_ int64, data []byte) error {
		filter, err := ids.DecodeFilter(data)
		if err == nil {
			read++
			visit(filter)
		}
		return runsDamaged(err)
	})
	if err == nil && read != run.Shards() {
		return runsDamaged(errMissing)
	}
	return err
}
