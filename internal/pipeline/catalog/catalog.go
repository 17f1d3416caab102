// Package catalog keeps every series' definition in memory, a second behind SQL
// at most, and compiles their logic.
package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/rollupd/rollupd/internal/base/coalesce"
	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

const (
	refreshEvery = 500 * time.Millisecond
	maxCompiled  = 10_000
)

// Settings are the node's defaults and limits for series.
type Settings struct {
	Timezone             string
	DedupWindow          time.Duration
	RedisRetention       time.Duration
	MaxIDs               int64
	MaxSeries, MaxGroups int64
}

// Series is what the catalog knows of a series. Those with the default share one.
type Series struct {
	series.Definition
	RebuildError string

	rules   *calendar.Rules
	checker struct {
		sync.Once
		logic *stats.Logic
	}
}

// Checker returns the series' logic without its plug-in, which is enough to
// admit events, or nil if this node cannot compile it.
func (e *Series) Checker() *stats.Logic {
	e.checker.Do(func() { e.checker.logic, _ = stats.Compile(e.Shape, e.rules, nil) })
	return e.checker.logic
}

// Plugins finds a plug-in by the hash of its module.
type Plugins interface {
	Aggregator(ctx context.Context, hash string) (stats.Aggregator, error)
}

// Catalog is safe for concurrent use.
type Catalog struct {
	Settings

	db        *sqldb.DB
	refreshes *coalesce.Runner[struct{}]
	logics    *lru.Cache[series.ShapeKey, *stats.Logic]
	plugins   Plugins
	idCap     atomic.Int64
	defaults  atomic.Pointer[Series]
	// rules holds the zone rules that have been read, by version.
	rules       sync.Map
	hostVersion string

	mu      sync.RWMutex
	loaded  bool
	version int64
	known   map[string]*Series
	// sorted is nil after a series has come or gone.
	sorted     []string
	rebuilding map[string]bool
}

// New returns a catalog that is empty until Refresh.
func New(db *sqldb.DB, plugins Plugins, settings Settings) *Catalog {
	c := &Catalog{Settings: settings, db: db, plugins: plugins, known: map[string]*Series{}, rebuilding: map[string]bool{}, hostVersion: rulesVersion(hostZones())}
	c.use(calendar.Host)
	c.logics, _ = lru.New[series.ShapeKey, *stats.Logic](maxCompiled) // fails only on a size below 1
	c.refreshes = coalesce.New(1<<20, 1, func([]struct{}) error { return c.refresh(context.Background()) })
	c.MaxIDs = min(c.MaxIDs, ids.MaxLog/2)
	c.idCap.Store(c.MaxIDs)
	return c
}

// Default stands for every series that SQL does not have.
func (c *Catalog) Default() *Series { return c.defaults.Load() }

func (c *Catalog) use(rules *calendar.Rules) {
	c.defaults.Store(&Series{Definition: series.Default(c.Timezone, rules), rules: rules})
}

// Run follows SQL until ctx ends.
func (c *Catalog) Run(ctx context.Context, troubles *outage.Troubles) {
	pace.Every(ctx, refreshEvery, func() { troubles.Note(ctx, "read the series' definitions", "", c.Refresh(ctx)) })
}

// Refresh returns once the catalog has every change made before the call.
func (c *Catalog) Refresh(ctx context.Context) error { return c.refreshes.Do(ctx, struct{}{}) }

func (c *Catalog) refresh(ctx context.Context) error {
	latest, err := sqlstore.CatalogVersion(ctx, c.db)
	if err != nil || c.loaded && latest == c.version {
		return err
	}
	rules, err := c.newestRules(ctx)
	if err != nil {
		return err
	}
	since := c.version
	// A lower version means that the database was put back to a backup.
	if latest < since || rules != c.Rules() {
		since = 0
	}
	rows, err := sqlstore.SeriesChanged(ctx, c.db, since, latest)
	if err != nil {
		return err
	}
	for _, row := range rows {
		// Rules that cannot be read stop only the series that name them.
		if _, err := c.rulesOf(ctx, row.Definition.Rules); fault.KindOf(err) == fault.Unavailable {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if since == 0 {
		c.use(rules)
		clear(c.known)
		clear(c.rebuilding)
	}
	for _, row := range rows {
		delete(c.known, row.SignCode)
		delete(c.rebuilding, row.SignCode)
		if row.Deleted {
			continue
		}
		c.known[row.SignCode] = c.seriesOf(row)
		if c.NeedsRebuild(row.Definition) {
			c.rebuilding[row.SignCode] = true
		}
	}
	c.loaded, c.version, c.sorted = true, latest, nil
	return nil
}

func (c *Catalog) seriesOf(row *sqlstore.Series) *Series {
	if row.RebuildError == "" && row.Definition.Equal(c.Default().Definition) {
		return c.Default()
	}
	return &Series{Definition: row.Definition, RebuildError: row.RebuildError, rules: c.Rules()}
}

// NeedsRebuild says whether a change of definition, or of zone rules, waits.
func (c *Catalog) NeedsRebuild(d series.Definition) bool {
	return d.Next != nil || c.outdated(d.Shape, c.Rules())
}

// Loaded says whether SQL has ever been read.
func (c *Catalog) Loaded() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.loaded
}

// Lookup returns a series, or Default and false.
func (c *Catalog) Lookup(signCode string) (*Series, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if s, found := c.known[signCode]; found {
		return s, true
	}
	return c.Default(), false
}

// Require returns a series that exists, asking SQL if need be.
func (c *Catalog) Require(ctx context.Context, signCode string) (*Series, error) {
	if s, found := c.Lookup(signCode); found {
		return s, nil
	}
	if err := c.Refresh(ctx); err != nil {
		return nil, err
	}
	if s, found := c.Lookup(signCode); found {
		return s, nil
	}
	return nil, NotFound(signCode)
}

// NotFound is the error for a series that does not exist.
func NotFound(signCode string) error {
	return fault.New(fault.NotFound, "there is no series %q; its first event creates it, and GET /v1/series lists those there are", signCode)
}

// Full is the error for a series past the limit.
func (c *Catalog) Full(signCode string) error {
	return fault.Field("signCode", "%q would be a new series, and there are %d already; delete some, or raise --max-series", signCode, c.MaxSeries)
}

// Len returns the number of series.
func (c *Catalog) Len() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.known)
}

// Count returns the number of series that a caller may see.
func (c *Catalog) Count(allows func(signCode string) bool) (n int) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for signCode := range c.known {
		if allows(signCode) {
			n++
		}
	}
	return n
}

// SignCodes returns all signCodes in order. The caller must not change them.
func (c *Catalog) SignCodes() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sorted == nil {
		c.sorted = slices.Sorted(maps.Keys(c.known))
	}
	return c.sorted
}

// Rebuilding returns the series that wait for a rebuild.
func (c *Catalog) Rebuilding() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Sorted(maps.Keys(c.rebuilding))
}

// Retention says how long a series' ids and buckets stay in Redis.
func (c *Catalog) Retention(signCode string) series.Retention {
	s, _ := c.Lookup(signCode)
	return series.Retention{IDs: ids.Policy{Window: cmp.Or(s.DedupWindow, c.DedupWindow), MaxIDs: c.idCap.Load()}, Buckets: c.RedisRetention}
}

// FitMemory moves the cap on each series' ids by one step, given the share of
// its memory that Redis uses.
func (c *Catalog) FitMemory(share float64) {
	const full, roomy, leastCap = 0.9, 0.7, 1000
	switch now := c.idCap.Load(); {
	case share > full && now > leastCap:
		c.idCap.Store(max(now/2, leastCap))
	case share < roomy:
		c.idCap.Store(min(now*2, c.MaxIDs))
	}
}

// Logic returns the compiled form of a shape.
func (c *Catalog) Logic(ctx context.Context, key series.ShapeKey) (*stats.Logic, error) {
	if logic, found := c.logics.Get(key); found {
		return logic, nil
	}
	shape, err := key.Shape()
	if err != nil {
		return nil, err
	}
	var aggregator stats.Aggregator
	if shape.Module != "" {
		if aggregator, err = c.plugins.Aggregator(ctx, shape.Module); err != nil {
			return nil, err
		}
	}
	rules, err := c.rulesOf(ctx, shape.Rules)
	if err != nil {
		return nil, err
	}
	logic, err := stats.Compile(shape, rules, aggregator)
	if err == nil {
		c.logics.Add(key, logic)
	}
	return logic, err
}
