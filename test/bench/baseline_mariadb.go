package main

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
)

const baselineSchema = `
CREATE TABLE events (
	sign_code VARBINARY(200), message_id VARBINARY(255), cents BIGINT NOT NULL, at BIGINT NOT NULL,
	PRIMARY KEY (sign_code, message_id));
CREATE TABLE totals (
	sign_code VARBINARY(200), granularity TINYINT, bucket INT,
	n BIGINT NOT NULL, total BIGINT NOT NULL, low BIGINT NOT NULL, high BIGINT NOT NULL,
	PRIMARY KEY (sign_code, granularity, bucket))`

// With groups, an event is stored with its group, and the totals are those of each
// group. The series' own would be their sums.
const groupedSchema = `
ALTER TABLE events ADD COLUMN grp VARBINARY(200) NOT NULL;
ALTER TABLE totals ADD COLUMN grp VARBINARY(200) NOT NULL AFTER sign_code,
	DROP PRIMARY KEY, ADD PRIMARY KEY (sign_code, grp, granularity, bucket)`

// runMariaDBBaseline is a database used well: for each batch, one durable
// transaction that inserts the events, learns which were new, and adds those to
// pre-aggregated rows. It has every advantage: no HTTP or JSON in front, inserts
// written and sorted ahead of the clock, whole cents in place of decimals, and
// two round trips a batch.
func runMariaDBBaseline(t *scope, _ options, w workload) result {
	ctx := context.Background()
	mariadb := startMariaDB(t, "--innodb-adaptive-hash-index=ON")
	db, err := sql.Open("mysql", mariadb.NewDatabase(t).DSN+"?multiStatements=true")
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec(baselineSchema)
	require.NoError(t, err)
	grouped := w.customers > 0
	if grouped {
		_, err = db.Exec(groupedSchema)
		require.NoError(t, err)
	}
	conns := make([]*sql.Conn, w.conns)
	for i := range conns {
		conns[i], err = db.Conn(ctx)
		require.NoError(t, err)
		defer conns[i].Close()
		_, err = conns[i].ExecContext(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; SET autocommit = 0")
		require.NoError(t, err)
	}
	requests := w.requests(w.appendInsert)

	used := pids{mariadb: mariadb.Pid()}.meter()
	r := result{events: len(w.sent)}
	r.readable = timed(func() {
		require.NoError(t, fanOut(requests, w.conns, 0, func(conn int, r request) error {
			const deadlock = 1213 // has rolled the transaction back
			for {
				if err := storeBatch(ctx, conns[conn], string(r.bytes), grouped); !errors.Is(err, &mysql.MySQLError{Number: deadlock}) {
					return err
				}
			}
		}))
	})
	r.cpu = used()

	for series, want := range w.totals() {
		var got total
		require.NoError(t, db.QueryRow(fmt.Sprintf("SELECT SUM(n), SUM(total) FROM totals WHERE sign_code = '%s'", signCode(series))).Scan(&got.count, &got.cents))
		require.Equal(t, total{3 * want.count, 3 * want.cents}, got, "the three granularities of %s", signCode(series))
	}
	return r
}

func (s *shape) appendInsert(dst []byte, batch []event) []byte {
	batch = slices.Clone(batch)
	slices.SortFunc(batch, func(a, b event) int {
		return cmp.Or(cmp.Compare(signCode(a.series), signCode(b.series)), bytes.Compare(a.id[:], b.id[:]))
	})
	dst = append(dst, "INSERT IGNORE INTO events VALUES "...)
	for i := range batch {
		e := &batch[i]
		dst = e.appendID(append(append(append(dst, "('"...), signCode(e.series)...), "','"...))
		dst = strconv.AppendInt(append(dst, "',"...), int64(e.cents), 10)
		dst = strconv.AppendInt(append(dst, ','), e.millis, 10)
		switch {
		case s.models > 0:
			dst = fmt.Appendf(dst, ",'c%d/m%d'", e.customer, s.model(e))
		case s.customers > 0:
			dst = fmt.Appendf(dst, ",'c%d'", e.customer)
		}
		dst = append(dst, "),"...)
	}
	dst = append(dst[:len(dst)-1], " RETURNING sign_code, cents, at"...)
	if s.customers > 0 {
		dst = append(dst, ", grp"...)
	}
	return dst
}

type bucketKey struct {
	signCode, group     string
	granularity, bucket int64
}

type bucketSums struct{ count, cents, low, high int64 }

func storeBatch(ctx context.Context, conn *sql.Conn, insert string, grouped bool) error {
	buckets, err := insertEvents(ctx, conn, insert, grouped)
	if err != nil {
		return err
	}
	statement := []byte("COMMIT")
	if len(buckets) > 0 {
		statement = []byte("INSERT INTO totals VALUES ")
		// In key order, so that concurrent batches wait and do not deadlock.
		for _, key := range slices.SortedFunc(maps.Keys(buckets), func(a, b bucketKey) int {
			return cmp.Or(cmp.Compare(a.signCode, b.signCode), cmp.Compare(a.group, b.group), cmp.Compare(a.granularity, b.granularity), cmp.Compare(a.bucket, b.bucket))
		}) {
			sums := buckets[key]
			statement = append(append(append(statement, "('"...), key.signCode...), '\'')
			if grouped {
				statement = append(append(append(statement, ",'"...), key.group...), '\'')
			}
			for _, n := range [...]int64{key.granularity, key.bucket, sums.count, sums.cents, sums.low, sums.high} {
				statement = strconv.AppendInt(append(statement, ','), n, 10)
			}
			statement = append(statement, "),"...)
		}
		statement = append(statement[:len(statement)-1], ` ON DUPLICATE KEY UPDATE n = n + VALUES(n), total = total + VALUES(total),
			low = LEAST(low, VALUES(low)), high = GREATEST(high, VALUES(high)); COMMIT`...)
	}
	_, err = conn.ExecContext(ctx, string(statement))
	return err
}

// insertEvents runs the insert, and aggregates the events that were new.
func insertEvents(ctx context.Context, conn *sql.Conn, insert string, grouped bool) (map[bucketKey]*bucketSums, error) {
	rows, err := conn.QueryContext(ctx, insert)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	const hourMillis = 3_600_000
	buckets := map[bucketKey]*bucketSums{}
	var name, group sql.RawBytes
	var cents, millis, lastHour int64
	var lastName, lastGroup string
	var current [3]*bucketSums
	columns := []any{&name, &cents, &millis}
	if grouped {
		columns = append(columns, &group)
	}
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return nil, err
		}
		if string(name) != lastName || string(group) != lastGroup || millis/hourMillis != lastHour {
			lastName, lastGroup, lastHour = string(name), string(group), millis/hourMillis
			year, month, _ := time.UnixMilli(millis).UTC().Date()
			for granularity, bucket := range [...]int64{lastHour, lastHour / 24, int64(12*year + int(month))} {
				key := bucketKey{lastName, lastGroup, int64(granularity), bucket}
				if buckets[key] == nil {
					buckets[key] = &bucketSums{low: cents, high: cents}
				}
				current[granularity] = buckets[key]
			}
		}
		for _, sums := range current {
			*sums = bucketSums{sums.count + 1, sums.cents + cents, min(sums.low, cents), max(sums.high, cents)}
		}
	}
	return buckets, rows.Err()
}
