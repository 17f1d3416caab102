package query

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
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
