package sqlstore

import (
	"context"
	"database/sql"

	"github.com/zeebo/xxh3"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/sdk/wire"
)

// group_terms finds the groups that have one value in one field, where a series
// is grouped by several. A term is a hash, so the caller checks what it gets.
var termInsert = sqldb.Insert{Table: "group_terms", Columns: []string{"sign_code", "term", "group_key"}, Key: []string{"sign_code", "term", "group_key"}}

func termOf(field string, value *string) int64 {
	return int64(xxh3.HashString(stats.GroupKey([]string{field}, wire.Group{field: value})))
}

func (w *Writes) addTerms(signCode string, logic *stats.Logic, key stats.Key) error {
	if len(logic.GroupBy) < 2 || key.Group == "" || key.Granularity != calendar.Month {
		return nil
	}
	group, err := stats.ParseGroup(key.Group)
	for field, value := range group {
		w.terms = append(w.terms, []any{signCode, termOf(field, value), key.Group})
	}
	return err
}

// GroupsWith returns the groups that may have one of values in field, or nil if
// they are too many to ask for by name.
func GroupsWith(ctx context.Context, q sqldb.Querier, signCode string, logic *stats.Logic, field string, values []*string) ([]string, error) {
	groups := []string{}
	if len(values) > maxIn {
		return nil, nil
	}
	if len(logic.GroupBy) == 1 {
		for _, value := range values {
			groups = append(groups, stats.GroupKey(logic.GroupBy, wire.Group{field: value}))
		}
		return groups, nil
	}
	args := []any{signCode}
	for _, value := range values {
		args = append(args, termOf(field, value))
	}
	query := "SELECT group_key FROM group_terms WHERE sign_code = ? AND term IN (" + sqldb.Placeholders(len(values)) + ") LIMIT ?"
	err := q.Query(ctx, query, append(args, maxIn+1), func(rows *sql.Rows) error {
		groups = append(groups, "")
		return rows.Scan(&groups[len(groups)-1])
	})
	if len(groups) > maxIn {
		return nil, err
	}
	return groups, err
}
