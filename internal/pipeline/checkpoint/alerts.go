package checkpoint

import (
	"context"

	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

// Alerts is told of buckets in the transaction that saves them.
type Alerts interface {
	Watches(signCode string) bool
	BucketsSaved(ctx context.Context, tx *sqldb.Tx, buckets []Bucket) error
}

// Bucket is a bucket's value as a checkpoint saves it.
type Bucket struct {
	SignCode, Granularity, Label string
	// Start and End are Unix seconds.
	Start, End int64
	// Group is the group as a JSON object, or empty for the series' own bucket.
	Group string
	Value decimal.Decimal
}

// watchedAtOnce bounds the buckets that wait for the alerts.
const watchedAtOnce = 20_000

// watch passes a series' new cells on to its alerts.
type watch struct {
	// alerts is nil if the series has none.
	alerts  Alerts
	tx      *sqldb.Tx
	logic   *stats.Logic
	last    Bucket
	lastKey stats.Key
	waiting []Bucket
}

func (s *Stores) watch(tx *sqldb.Tx, j *job) watch {
	if !s.alerts.Watches(j.signCode) {
		return watch{}
	}
	return watch{alerts: s.alerts, tx: tx, logic: j.logic, last: Bucket{SignCode: j.signCode}}
}

func (w *watch) add(ctx context.Context, key stats.Key, cell *stats.Cell) error {
	if w.alerts == nil {
		return nil
	}
	b := &w.last
	b.Group, key.Group = key.Group, ""
	if b.Label == "" || key != w.lastKey {
		w.lastKey, b.Granularity, b.Label, b.Start, b.End = key, key.Granularity.String(), w.logic.Label(key), key.Start, w.logic.Span(key).End
	}
	if value, valued := w.logic.Value(cell); valued {
		b.Value = value
		w.waiting = append(w.waiting, *b)
	}
	if len(w.waiting) < watchedAtOnce {
		return nil
	}
	return w.flush(ctx)
}

func (w *watch) flush(ctx context.Context) error {
	if len(w.waiting) == 0 {
		return nil
	}
	err := w.alerts.BucketsSaved(ctx, w.tx, w.waiting)
	w.waiting = w.waiting[:0]
	return err
}
