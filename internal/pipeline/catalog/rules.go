package catalog

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// Rules returns the zone rules that all nodes use: the newest that any of them has
// brought to SQL. Until SQL has been read, they are this machine's.
func (c *Catalog) Rules() *calendar.Rules { return c.Default().rules }

// newestRules returns SQL's newest rules, after adding this machine's if they are newer.
func (c *Catalog) newestRules(ctx context.Context) (*calendar.Rules, error) {
	versions, err := sqlstore.RulesVersions(ctx, c.db)
	if err != nil {
		return nil, err
	}
	newest := slices.MaxFunc(append(versions, c.hostVersion), calendar.CompareVersions)
	if !slices.Contains(versions, newest) {
		own := &calendar.Rules{Version: newest, Files: readZoneFiles(hostZones())}
		if err := c.db.Write(ctx, func(tx *sqldb.Tx) error { return sqlstore.AddRules(ctx, tx, own) }); err != nil {
			return nil, err
		}
	}
	return c.rulesOf(ctx, newest)
}

// rulesOf returns the rules that a shape names. One that names none was counted by
// whatever rules its node had.
func (c *Catalog) rulesOf(ctx context.Context, version string) (*calendar.Rules, error) {
	if version == "" {
		return calendar.Host, nil
	}
	if known, found := c.rules.Load(version); found {
		return known.(*calendar.Rules), nil
	}
	rules, err := sqlstore.Rules(ctx, c.db, version)
	if err != nil {
		return nil, fmt.Errorf("read the zone rules %s: %w", version, err)
	}
	known, _ := c.rules.LoadOrStore(version, rules)
	return known.(*calendar.Rules), nil
}

// outdated says whether the newest rules may give a series another calendar.
func (c *Catalog) outdated(shape series.Shape, newest *calendar.Rules) bool {
	if shape.Under(newest).Rules == shape.Rules {
		return false
	}
	own, found := c.rules.Load(shape.Rules)
	if !found {
		return true
	}
	file := own.(*calendar.Rules).Files[shape.Timezone]
	return file == nil || !bytes.Equal(file, newest.Files[shape.Timezone])
}
