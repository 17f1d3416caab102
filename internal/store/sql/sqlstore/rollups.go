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

func datetime(sec int64) string {
	return time.Unix(min(max(sec, calendar.Always.Start), calendar.Always.End), 0).UTC().Format(time.DateTime)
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

// Row is a row of rollups, or of group_rollups.
type Row struct {
	SignCode string
	stats.Key
	// ChangedAt is in Unix seconds.
	ChangedAt int64
	// State is the cell of a series' own bucket.
	State []byte
	// Public and Dimensions are set where a Range asks for them.
	Public     *Public
	Dimensions string
}

type rowQuery struct {
	granularity     calendar.Granularity
	grouped, public bool
	where           string
	args            []any
}

func (r rowQuery) run(ctx context.Context, q sqldb.Querier) ([]Row, error) {
	var row Row
	var public Public
	table, columns, into := "rollups", "bucket_start, sign_code, changed_at, state", []any{(*instant)(&row.Start), &row.SignCode, &row.ChangedAt, &row.State}
	if r.grouped {
		table, columns, into = "group_rollups", "bucket_start, group_key, dimensions", append(into[:1], &row.Group, &row.Dimensions)
	}
	if r.public {
		columns += ", bucket_label, `count`, `value`, `sum`, `min`, `max`"
		into = append(into, &public.Label, &public.Count, &public.Value, &public.Sum, &public.Min, &public.Max)
	}
	var found []Row
	query := "SELECT " + columns + " FROM " + table + " WHERE granularity = ? AND " + r.where
	err := q.Query(ctx, query, append([]any{r.granularity.String()}, r.args...), func(rows *sql.Rows) error {
		err := rows.Scan(into...)
		row.Granularity = r.granularity
		if r.public {
			row.Public = new(public)
		}
		found = append(found, row)
		return err
	})
	return found, err
}

// Range picks a series' rows of one granularity that start in a span.
type Range struct {
	SignCode    string
	Granularity calendar.Granularity
	Span        calendar.Span
	// Grouped picks the rows of group_rollups, which only an audit reads.
	Grouped bool
	Public  bool
}

// Each calls visit for each row, in key order. It reads a page at a time, so
// visit may use q, and may stop early at no cost.
func (r Range) Each(ctx context.Context, q sqldb.Querier, visit func(*Row) error) error {
	const page = 5000
	var last *Row
	for {
		query := rowQuery{granularity: r.Granularity, grouped: r.Grouped, public: r.Public,
			where: "sign_code = ? AND bucket_start < ?", args: []any{r.SignCode, datetime(r.Span.End)}}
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

// Address names one of a series' own buckets.
type Address struct {
	SignCode string
	stats.Key
}

// States returns the stored cells, still encoded, of those buckets that have one.
func States(ctx context.Context, q sqldb.Querier, wanted []Address) (map[Address][]byte, error) {
	found := make(map[Address][]byte, len(wanted))
	for _, box := range boxes(wanted) {
		rows, err := rowQuery{
			granularity: box.granularity,
			where:       "sign_code IN (" + sqldb.Placeholders(len(box.signCodes)) + ") AND bucket_start IN (" + sqldb.Placeholders(len(box.starts)) + ")",
			args:        anys(slices.AppendSeq(slices.Collect(maps.Keys(box.signCodes)), maps.Keys(box.starts))),
		}.run(ctx, q)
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
	granularity       calendar.Granularity
	signCodes, starts map[string]bool
	wanted            int
}

// sizeWith is the combinations that the box would have with one more address.
func (b *box) sizeWith(signCode, start string) int {
	with := func(values map[string]bool, value string) int {
		if values[value] {
			return len(values)
		}
		return len(values) + 1
	}
	return with(b.signCodes, signCode) * with(b.starts, start)
}

// boxes covers addresses with boxes that are mostly what was asked for. MySQL
// plans each combination on its own, and a query costs about as much as 32 do.
func boxes(wanted []Address) []*box {
	const free = 32
	var all []*box
	var open [len(stats.Stored)]*box
	starts := map[int64]string{}
	for _, address := range wanted {
		start := starts[address.Start]
		if start == "" {
			start = datetime(address.Start)
			starts[address.Start] = start
		}
		b := open[address.Granularity]
		if b == nil || b.wanted >= maxIn || b.sizeWith(address.SignCode, start) > b.wanted*3/2+free {
			b = &box{granularity: address.Granularity, signCodes: map[string]bool{}, starts: map[string]bool{}}
			open[address.Granularity], all = b, append(all, b)
		}
		b.signCodes[address.SignCode], b.starts[start] = true, true
		b.wanted++
	}
	return all
}

// DecodeState decodes a stored cell, and names the way out if it is damaged.
func DecodeState(logic *stats.Logic, key stats.Key, state []byte) (*stats.Cell, error) {
	cell, err := logic.DecodeCell(state)
	if err != nil {
		return nil, Damaged(logic, key, err)
	}
	return cell, nil
}

// Damaged is the error for a bucket that SQL cannot give.
func Damaged(logic *stats.Logic, key stats.Key, cause error) error {
	// Not wrapped: a caller must not take this for damage in Redis.
	return fmt.Errorf("%s %s in SQL: %s; run rollupd reconcile", key.Granularity, logic.Label(key), cause.Error())
}
