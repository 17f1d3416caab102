// Package notify raises alerts and delivers notifications to webhooks.
//
// A notification is written to an outbox in the transaction that causes it, so
// it exists exactly if its cause does. Any node may then deliver it, at least
// once. Each step is a conditional write, so nodes need no lock between them.
package notify

import (
	"context"
	"database/sql"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

// The types of notification.
const (
	AlertFired       = "alert.fired"
	AuditDifferences = "audit.differences"
	StatementIssued  = "statement.issued"
)

var allTypes = []string{AlertFired, AuditDifferences, StatementIssued}

const (
	tickEvery  = 500 * time.Millisecond
	pruneEvery = time.Hour
	// batchRows bounds the rows of one IN list, and of one background transaction.
	batchRows = 500
)

// Config sets up a Service.
type Config struct {
	DB  *sqldb.DB
	Log *slog.Logger
	// Troubles, if nil, are only logged.
	Troubles *outage.Troubles
	pace.Clock
}

// Service holds alerts, webhooks and their deliveries. It is safe for concurrent use.
type Service struct {
	Config
	client *http.Client

	watched atomic.Pointer[watchList]
	// refreshing keeps an old watch list from replacing a newer one.
	refreshing sync.Mutex

	// sending has the ids of the webhooks for which one of senders is running.
	sending  sync.Map
	senders  sync.WaitGroup
	prunedAt time.Time
}

// New returns a Service. Nothing is delivered unless some node calls Run.
func New(cfg Config) *Service {
	if cfg.Troubles == nil {
		cfg.Troubles = outage.NewTroubles(cfg.Log)
	}
	return &Service{Config: cfg, client: newClient(checkAddress)}
}

// Run follows other nodes' alerts, fires those that depend on the clock, and
// delivers. It returns once ctx has ended and every sender has stopped.
func (s *Service) Run(ctx context.Context) {
	defer s.client.CloseIdleConnections()
	defer s.senders.Wait()
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	for {
		s.tick(ctx)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (s *Service) tick(ctx context.Context) {
	try := func(work string, do func(context.Context) error) {
		if s.Troubles.Due(work, "") {
			s.Troubles.Note(ctx, work, "", do(ctx))
		}
	}
	try("read the alerts", s.refresh)
	list := s.watched.Load()
	withAlerts := func(do func(context.Context) error) func(context.Context) error {
		if list == nil || list.anyAlert {
			return do
		}
		return func(context.Context) error { return nil }
	}
	try("check for silent series", withAlerts(s.fireSilent))
	try("check finished buckets", withAlerts(s.fireFinished))
	try("read the outbox", s.startSenders)
	try("prune old deliveries", s.prune)
	s.Troubles.Note(ctx, "deliver to webhooks", "", s.checkWebhooks(ctx))
}

// makeRoom refuses a row past the table's limit. It holds the table's stamp,
// so two nodes cannot both take the last place.
func makeRoom(ctx context.Context, tx *sqldb.Tx, table string, limit int) error {
	if err := tx.Restamp(ctx, table); err != nil {
		return err
	}
	var count int
	if _, err := sqldb.Row(ctx, tx, "SELECT COUNT(*) FROM "+table, nil, &count); err != nil {
		return err
	}
	if count >= limit {
		return fault.New(fault.Conflict, "there are already %d %s, which is the limit; delete some first", count, table)
	}
	return nil
}

// column returns the values of a query that selects one column.
func column[T any](ctx context.Context, q sqldb.Querier, query string, args ...any) ([]T, error) {
	var values []T
	err := q.Query(ctx, query, args, func(rows *sql.Rows) error {
		var value T
		err := rows.Scan(&value)
		values = append(values, value)
		return err
	})
	return values, err
}

// in returns an IN list for values, and leading followed by them as its arguments.
func in[T any](values []T, leading ...any) (list string, args []any) {
	for _, value := range values {
		leading = append(leading, value)
	}
	return " IN (" + sqldb.Placeholders(len(values)) + ")", leading
}

func optionalTime(ms sql.NullInt64) *time.Time {
	if !ms.Valid {
		return nil
	}
	return new(time.UnixMilli(ms.Int64).UTC())
}
