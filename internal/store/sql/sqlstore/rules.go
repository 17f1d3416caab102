package sqlstore

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/klauspost/compress/zstd"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

// RulesVersions lists the zone rules that SQL has.
func RulesVersions(ctx context.Context, q sqldb.Querier) (versions []string, err error) {
	err = q.Query(ctx, "SELECT version FROM zone_rules", nil, func(rows *sql.Rows) error {
		versions = append(versions, "")
		return rows.Scan(&versions[len(versions)-1])
	})
	return versions, err
}

// AddRules stores zone rules for all nodes to see, unless that version is there.
func AddRules(ctx context.Context, tx *sqldb.Tx, rules *calendar.Rules) error {
	files, err := json.Marshal(rules.Files)
	if err != nil {
		return err
	}
	if _, err := nextVersion(ctx, tx); err != nil {
		return err
	}
	insert := sqldb.Insert{Table: "zone_rules", Columns: []string{"version", "files"}, Key: []string{"version"}}
	return tx.Insert(ctx, insert, [][]any{{rules.Version, zstd.EncodeTo(nil, files)}})
}

// Rules returns one version of the zone rules.
func Rules(ctx context.Context, q sqldb.Querier, version string) (*calendar.Rules, error) {
	var compressed []byte
	found, err := sqldb.Row(ctx, q, "SELECT files FROM zone_rules WHERE version = ?", []any{version}, &compressed)
	if err != nil {
		return nil, err
	} else if !found {
		return nil, sql.ErrNoRows
	}
	files, err := zstd.DecodeTo(nil, compressed)
	if err != nil {
		return nil, err
	}
	rules := &calendar.Rules{Version: version}
	return rules, json.Unmarshal(files, &rules.Files)
}
