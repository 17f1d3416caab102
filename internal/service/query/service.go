package query

import (
	"context"
	"errors"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/pipeline/catalog"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/internal/store/totals"
	"github.com/rollupd/rollupd/scripts"
)

const (
	// A Redis that was put back to a snapshot looks whole, so reads compare it
	// with SQL's checkpoint, once in this time for each series.
	compareEvery = time.Second
	compareWait  = 100 * time.Millisecond
	// maxOverlayBytes bounds the unsaved changes that a read lays over SQL. Past
	// it, they are saved first.
	maxOverlayBytes = 16 << 20
	queuePatience   = 20 * time.Second
)

// Service is safe for concurrent use.
type Service struct {
	*checkpoint.Stores
	compared *lru.Cache[string, comparison]
	// Reads get a share of the connections to SQL, and so of memory. Large ones go over
	// all groups or all events, and small ones never queue behind them.
	small, large *pace.Gate
	// exports bounds the exports of events that are open, and exporting their reads.
	exports, exporting *pace.Gate
}

type comparison struct {
	at    time.Time
	saved series.Checkpoint
}

// New returns the service.
func New(stores *checkpoint.Stores) *Service {
	compared, _ := lru.New[string, comparison](10_000) // fails only on a size below 1
	return &Service{
		Stores: stores, compared: compared,
		small: pace.NewGate("reads", 4, queuePatience), large: pace.NewGate("large reads", 3, queuePatience),
		exports: pace.NewGate("exports", 64, queuePatience), exporting: pace.NewGate("exports", 2, time.Hour),
	}
}

// Stale says whether reads now come from SQL alone, because Redis is down.
func (s *Service) Stale() bool { return s.Scripts.Breaker.Err() != nil }

// current says whether Redis's state is, as far as this node knows, not behind SQL.
func (s *Service) current(ctx context.Context, signCode string, state *series.State) bool {
	last, _ := s.compared.Get(signCode)
	if time.Since(last.at) > compareEvery {
		ctx, cancel := context.WithTimeout(ctx, compareWait)
		defer cancel()
		if row, err := sqlstore.GetSeries(ctx, s.DB, signCode); err == nil && row != nil {
			last.saved = row.Checkpoint
		}
		last.at = time.Now()
		s.compared.Add(signCode, last)
	}
	return state.Seq > last.saved.Seq || state.Checkpoint == last.saved
}

// snapshot is a series at one moment: SQL's rows, and the changes that Redis has
// counted on top of them.
type snapshot struct {
	tx       *sqldb.Tx
	signCode string
	row      *sqlstore.Series
	logic    *stats.Logic
	totals   *totals.View
	// saved means that nothing is laid over SQL.
	saved bool
	// stale means that Redis could not be asked for its changes.
	stale bool
}

// inSnapshot runs read on a snapshot of a series. With saved, it first moves
// Redis's changes to SQL, so that the ledger has them too.
func (s *Service) inSnapshot(ctx context.Context, queue *pace.Gate, signCode string, saved bool, read func(*snapshot) error) error {
	// Saving may wait for a rebuild, and so holds no place.
	var stale bool
	if saved {
		stale = fault.KindOf(s.Save(ctx, signCode)) == fault.Unavailable
	}
	err := queue.Do(ctx, func() error {
		if saved {
			return s.snapshot(ctx, signCode, nil, stale, read)
		}
		// Redis is read first: SQL then has at least what Redis has let go of.
		unsaved, err := s.Scripts.Unsaved(ctx, signCode, maxOverlayBytes, false)
		if errors.Is(err, scripts.ErrConflict) || err == nil && !unsaved.Complete() {
			return errNeedSaved
		} else if err != nil {
			unsaved = nil
		}
		return s.snapshot(ctx, signCode, unsaved, fault.KindOf(err) == fault.Unavailable, read)
	})
	if errors.Is(err, errNeedSaved) {
		return s.inSnapshot(ctx, queue, signCode, true, read)
	}
	return s.MendRuns(ctx, signCode, err)
}

// errNeedSaved asks for the read again, once SQL has all that is counted.
var errNeedSaved = errors.New("the receipts in Redis must be saved first")

func (s *Service) snapshot(ctx context.Context, signCode string, unsaved *scripts.Unsaved, stale bool, read func(*snapshot) error) error {
	return s.DB.Read(ctx, func(tx *sqldb.Tx) (err error) {
		v := &snapshot{tx: tx, signCode: signCode, saved: unsaved == nil, stale: stale || s.Stale()}
		if v.row, err = sqlstore.GetSeries(ctx, tx, signCode); err != nil {
			return err
		}
		if v.row == nil || v.row.Deleted {
			return catalog.NotFound(signCode)
		}
		if v.logic, err = s.Catalog.Logic(ctx, v.row.Definition.Key()); err != nil {
			return err
		}
		v.totals = totals.In(tx, v.row, v.logic, changesAfter(unsaved, v.row))
		return read(v)
	})
}

func changesAfter(unsaved *scripts.Unsaved, row *sqlstore.Series) [][]byte {
	if unsaved != nil {
		if first, continues := unsaved.After(row.Checkpoint); continues {
			return codec.Changes(unsaved.Heads[first:])
		}
	}
	return nil
}
