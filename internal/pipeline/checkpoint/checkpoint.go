// Package checkpoint keeps Redis and SQL in step. It saves what Redis has counted
// to SQL, and restores from SQL a series that Redis does not continue. Nothing else
// creates a series' state in Redis, so a new series starts with a restore too.
package checkpoint

import (
	"log/slog"
	"sync/atomic"

	"github.com/rollupd/rollupd/internal/base/coalesce"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/pipeline/catalog"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/scripts"
)

// Restores of series with history each hold a snapshot.
const concurrentLoads = 4

// Stores is the two stores of every series, and the catalog that defines them. It is
// safe for concurrent use, also on many nodes at once.
type Stores struct {
	DB      *sqldb.DB
	Scripts *scripts.Scripts
	Catalog *catalog.Catalog
	// Clock dates arrivals and deletions, and decides what has grown old.
	pace.Clock
	// StandIn means that the Redis is an embedded one, in place of one that is down.
	StandIn bool

	alerts Alerts
	log    *slog.Logger
	// restored is told of each series whose stream is to be counted again.
	restored func(signCode string)

	paired atomic.Bool
	rows   *coalesce.Runner[*rowRequest]
	loads  chan struct{}
}

// New joins the stores. It does not yet check that they belong together.
func New(db *sqldb.DB, s *scripts.Scripts, c *catalog.Catalog, alerts Alerts, log *slog.Logger, restored func(signCode string)) *Stores {
	stores := &Stores{DB: db, Scripts: s, Catalog: c, alerts: alerts, log: log, restored: restored, loads: make(chan struct{}, concurrentLoads)}
	stores.rows = coalesce.New(1000, 1, stores.readRows)
	return stores
}
