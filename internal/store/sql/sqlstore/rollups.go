package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

// Always spans every bucket, within the years that a DATETIME holds.
var Always = calendar.Span{Start: -30_000_000_000, End: 250_000_000_000}

func datetime(sec int64) string {
	return time.Unix(min(max(sec, Always.Start), Always.End), 0).UTC().Format(time.DateTime)
}

// instant scans a bucket_start, which MySQL gives as a time and SQLite as text.
type instant int64

func (i *instant) Scan(value any) (err error) {
	t, isTime := value.(time.Time)
	if !isTime {
		t, err = time.Parse(time.DateTime, fmt.Sprint(value))
	}
	*i = instant(t.Unix())
	return err
}

func tableOf(grouped bool) string {
	if grouped {
		return "group_rollups"
	}
	return "rollups"
}

func whereBucket(signCode string, key stats.Key) (string, []any) {
	where, args := "sign_code = ? AND granularity = ? AND bucket_start = ?", []any{signCode, key.Granularity.String(), datetime(key.Start)}
	if key.Group == "" {
		return where, args
	}
	return where + " AND group_key = ?", append(args, key.Group)
}

// Row is a stored bucket.
type Row struct {
	SignCode string
	stats.Key
	// ChangedAt is in Unix seconds.
	ChangedAt int64
	State     []byte
	// Public and Dimensions are set where a Range asks for them.
	Public     *Public
	Dimensions string
}

type rowQuery struct {
	granularity     calendar.Granularity
	grouped, public bool
	index           string
	where           string
	args            []any
}

func (r rowQuery) run(ctx context.Context, q sqldb.Querier) ([]Row, error) {
	columns := "sign_code, bucket_start, changed_at, state"
	if r.grouped {
		columns += ", group_key"
	}
	if r.public {
		columns += ", bucket_label, `count`, `value`, `sum`, `min`, `max`"
		if r.grouped {
			columns += ", dimensions"
		}
	}
	var found []Row
	query := "SELECT " + columns + " FROM " + tableOf(r.grouped) + r.index + " WHERE granularity = ? AND " + r.where
	err := q.Query(ctx, query, append([]any{r.granularity.String()}, r.args...), func(rows *sql.Rows) error {
		found = append(found, Row{Key: stats.Key{Granularity: r.granularity}})
		row := &found[len(found)-1]
		into := append(make([]any, 0, 12), &row.SignCode, (*instant)(&row.Start), &row.ChangedAt, &row.State)
		if r.grouped {
			into = append(into, &row.Group)
		}
		if r.public {
			p := new(Public)
			row.Public, into = p, append(into, &p.Label, &p.Count, &p.Value, &p.Sum, &p.Min, &p.Max)
			if r.grouped {
				into = append(into, &row.Dimensions)
			}
		}
		return rows.Scan(into...)
	})
	return found, err
}

// byGroup makes the planner use the index that starts with the group.
func byGroup(q sqldb.Querier) string {
	if q.MySQL() {
		return " FORCE INDEX (group_rollups_by_group)"
	}
	return " INDEXED BY group_rollups_by_group"
}

// Range picks a series' buckets of one granularity that start in a span.
type Range struct {
	SignCode    string
	Granularity calendar.Granularity
	Span        calendar.Span
	// Grouped picks the groups' rows, and Groups, unless nil, only those groups'.
	Grouped bool
	Groups  []string
	Public  bool
}

// Of narrows the range to one group. The group "" is the series itself.
func (r Range) Of(group string) Range {
	if group != "" {
		r.Grouped, r.Groups = true, []string{group}
	}
	return r
}

// Each calls visit for each row, in key order. It reads a page at a time, so
// visit may use q, and may stop early at no cost.
func (r Range) Each(ctx context.Context, q sqldb.Querier, visit func(*Row) error) error {
	const page = 5000
	if r.Groups != nil && len(r.Groups) == 0 {
		return nil
	}
	var last *Row
	for {
		query := rowQuery{granularity: r.Granularity, grouped: r.Grouped, public: r.Public,
			where: "sign_code = ? AND bucket_start < ?", args: []any{r.SignCode, datetime(r.Span.End)}}
		if r.Groups != nil {
			query.index = byGroup(q)
			query.where += " AND group_key IN (" + sqldb.Placeholders(len(r.Groups)) + ")"
			query.args = append(query.args, anys(r.Groups)...)
		}
		query.after(q, r.Span.Start, last)
		query.where += " ORDER BY bucket_start"
		if r.Grouped {
			query.where += ", group_key"
		}
		query.where += fmt.Sprint(" LIMIT ", page)
		rows, err := query.run(ctx, q)
		if err != nil {
			return err
		}
		for i := range rows {
			if err := visit(&rows[i]); err != nil {
				return err
			}
		}
		if len(rows) < page {
			return nil
		}
		last = &rows[page-1]
	}
}

// after adds the condition that starts a page, in the form that each database
// turns into an index range.
func (r *rowQuery) after(q sqldb.Querier, start int64, last *Row) {
	switch {
	case last == nil:
		r.where, r.args = r.where+" AND bucket_start >= ?", append(r.args, datetime(start))
	case !r.grouped:
		r.where, r.args = r.where+" AND bucket_start > ?", append(r.args, datetime(last.Start))
	case q.MySQL():
		r.where += " AND (bucket_start > ? OR bucket_start = ? AND group_key > ?)"
		r.args = append(r.args, datetime(last.Start), datetime(last.Start), last.Group)
	default:
		r.where, r.args = r.where+" AND (bucket_start, group_key) > (?, ?)", append(r.args, datetime(last.Start), last.Group)
	}
}

// Neighbours returns a group's, or the series', last hour before a span and its
// first hour after, where there are any.
func Neighbours(ctx context.Context, q sqldb.Querier, signCode, group string, span calendar.Span) ([]Row, error) {
	var found []Row
	for _, side := range []struct {
		where string
		start int64
	}{{"bucket_start < ? ORDER BY bucket_start DESC LIMIT 1", span.Start}, {"bucket_start >= ? ORDER BY bucket_start LIMIT 1", span.End}} {
		query := rowQuery{granularity: calendar.Hour, where: "sign_code = ? AND ", args: []any{signCode}}
		if group != "" {
			query.grouped, query.index = true, byGroup(q)
			query.where, query.args = query.where+"group_key = ? AND ", append(query.args, group)
		}
		query.where, query.args = query.where+side.where, append(query.args, datetime(side.start))
		rows, err := query.run(ctx, q)
		if err != nil {
			return nil, err
		}
		found = append(found, rows...)
	}
	return found, nil
}

// Address names a bucket of a series.
type Address struct {
	SignCode string
	stats.Key
}

// States returns the stored cells, still encoded, of those buckets that have one.
func States(ctx context.Context, q sqldb.Querier, wanted []Address) (map[Address][]byte, error) {
	found := make(map[Address][]byte, len(wanted))
	for _, box := range boxes(wanted) {
		query := rowQuery{granularity: box.granularity, grouped: box.grouped}
		for _, in := range []struct {
			column string
			values map[string]bool
		}{{"sign_code", box.signCodes}, {"bucket_start", box.starts}, {"group_key", box.groups}} {
			if in.column != "group_key" || box.grouped {
				query.where += in.column + " IN (" + sqldb.Placeholders(len(in.values)) + ") AND "
				query.args = append(query.args, anys(slices.Collect(maps.Keys(in.values)))...)
			}
		}
		query.where += "TRUE"
		rows, err := query.run(ctx, q)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			found[Address{row.SignCode, row.Key}] = row.State
		}
	}
	return found, nil
}

// box is a query for every combination of its values. Both databases read that
// from the primary key, which they do not always do for a list of tuples.
type box struct {
	granularity               calendar.Granularity
	grouped                   bool
	signCodes, starts, groups map[string]bool
	wanted                    int
}

// sizeWith is the combinations that the box would have with one more address.
func (b *box) sizeWith(signCode, start, group string) int {
	with := func(values map[string]bool, value string) int {
		if values[value] {
			return len(values)
		}
		return len(values) + 1
	}
	return with(b.signCodes, signCode) * with(b.starts, start) * with(b.groups, group)
}

// boxes covers addresses with boxes that are mostly what was asked for. MySQL
// plans each combination on its own, and a query costs about as much as 32 do.
func boxes(wanted []Address) []*box {
	const free = 32
	var all []*box
	var open [len(stats.Stored)][2]*box
	starts := map[int64]string{}
	for _, address := range wanted {
		start := starts[address.Start]
		if start == "" {
			start = datetime(address.Start)
			starts[address.Start] = start
		}
		slot := &open[address.Granularity][min(len(address.Group), 1)]
		b := *slot
		if b == nil || b.wanted >= maxIn || b.sizeWith(address.SignCode, start, address.Group) > b.wanted*3/2+free {
			b = &box{granularity: address.Granularity, grouped: address.Group != "", signCodes: map[string]bool{}, starts: map[string]bool{}, groups: map[string]bool{}}
			*slot, all = b, append(all, b)
		}
		b.signCodes[address.SignCode], b.starts[start], b.groups[address.Group] = true, true, true
		b.wanted++
	}
	return all
}

// Cells returns a series' stored cells for those keys that have one.
func Cells(ctx context.Context, q sqldb.Querier, signCode string, logic *stats.Logic, keys []stats.Key) (stats.Cells, error) {
	wanted := make([]Address, len(keys))
	for i, key := range slices.SortedFunc(slices.Values(keys), stats.Key.Compare) {
		wanted[i] = Address{signCode, key}
	}
	states, err := States(ctx, q, wanted)
	if err != nil {
		return nil, err
	}
	cells := make(stats.Cells, len(keys))
	for _, address := range wanted {
		if state, found := states[address]; found {
			if cells[address.Key], err = DecodeState(logic, address.Key, state); err != nil {
				return nil, err
			}
		}
	}
	return cells, nil
}

// DecodeState decodes a stored cell, and names the way out if it is damaged.
func DecodeState(logic *stats.Logic, key stats.Key, state []byte) (*stats.Cell, error) {
	cell, err := logic.DecodeCell(state)
	if err != nil {
		// Not wrapped: a caller must not take this for damage in Redis.
		return nil, fmt.Errorf("%s %s in SQL: %s; run rollupd reconcile", key.Granularity, logic.Label(key), err.Error())
	}
	return cell, nil
}
