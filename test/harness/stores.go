package harness

import (
	"context"
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite" // reads the embedded set-up's database

	"github.com/rollupd/rollupd/test/testenv"
)

func init() {
	// Tests stop servers on purpose, and the client would log each refused dial.
	logging.Disable()
}

// Stores is one set-up: the Redis and the database that its nodes share.
type Stores struct {
	// RedisURL and DSN are given to each node that starts. Both are empty on
	// the embedded set-up.
	RedisURL, DSN string
	// Redis is nil on the embedded set-up, which opens no port.
	Redis redis.UniversalClient
	SQL   *sql.DB
	// RedisServer is set by Real and Breakable, and MySQLServer by Breakable.
	RedisServer *testenv.Redis
	MySQLServer *testenv.MySQL

	t       T
	sqlAddr string
	dataDir string // the embedded set-up's one data folder
}

// Each runs test, in parallel, on the embedded set-up and on real servers.
func Each(t *testing.T, test func(t *testing.T, s *Stores)) {
	t.Helper()
	t.Parallel()
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		test(t, Embedded(t))
	})
	t.Run("real", func(t *testing.T) {
		t.Parallel()
		test(t, Real(t))
	})
}

// Embedded is the set-up that needs no flags. It has room for one node.
func Embedded(t T) *Stores {
	t.Helper()
	dir := t.TempDir()
	db, err := sql.Open("sqlite", "file:"+filepath.Join(dir, "rollupd.db")+"?_pragma=busy_timeout(60000)")
	require.NoError(t, err)
	// An idle connection would change how a killed node's database recovers.
	db.SetMaxIdleConns(0)
	t.Cleanup(func() { _ = db.Close() })
	return &Stores{t: t, SQL: db, dataDir: dir}
}

// Real is a Redis of the test's own, with these lines of redis.conf, and a
// fresh database on a shared MariaDB.
func Real(t T, redisSettings ...string) *Stores {
	t.Helper()
	return onServer(t, testenv.StartRedis(t, redisSettings...), testenv.NewDatabase(t))
}

// Breakable is Real with a MariaDB of the test's own.
func Breakable(t T) *Stores {
	t.Helper()
	server := testenv.StartMySQL(t)
	s := onServer(t, testenv.StartRedis(t), server.NewDatabase(t))
	s.MySQLServer = server
	return s
}

// On is a set-up on any Redis, such as a cluster, and any database.
func On(t T, redisURL string, client redis.UniversalClient, db *testenv.Database) *Stores {
	return &Stores{t: t, RedisURL: redisURL, Redis: client, DSN: db.DSN, SQL: db.DB, sqlAddr: db.Addr}
}

func onServer(t T, server *testenv.Redis, db *testenv.Database) *Stores {
	s := On(t, server.URL, server.Client, db)
	s.RedisServer = server
	return s
}

// IsEmbedded tells the two set-ups apart.
func (s *Stores) IsEmbedded() bool { return s.Redis == nil }

// Key names a series' public key; kind is "stream", "hour", "day" or "month".
func Key(kind, signCode string) string { return "rollupd:" + kind + ":{" + signCode + "}" }

// XAdd appends an entry of names and values to a series' stream, and gives its id.
func (s *Stores) XAdd(signCode string, fields ...string) string {
	s.t.Helper()
	id, err := s.Redis.XAdd(context.Background(), &redis.XAddArgs{Stream: Key("stream", signCode), Values: fields}).Result()
	require.NoError(s.t, err)
	return id
}

// Hash gives the sums that Redis holds for a series, by bucket label.
func (s *Stores) Hash(signCode, granularity string) map[string]string {
	s.t.Helper()
	fields, err := s.Redis.HGetAll(context.Background(), Key(granularity, signCode)).Result()
	require.NoError(s.t, err)
	for name := range fields {
		if strings.HasSuffix(name, ":stats") {
			delete(fields, name)
		}
	}
	return fields
}

// Row is a bucket in the rollups or group_rollups table. Numbers have no
// trailing zeros, and NULL is "".
type Row struct {
	Label, Dimensions    string
	Count                int64
	Value, Sum, Min, Max string
}

// Rows reads a series' buckets from the rollups table, oldest first.
func (s *Stores) Rows(signCode, granularity string) []Row {
	s.t.Helper()
	return s.rows("''", "rollups", signCode, granularity)
}

// GroupRows is Rows for the group_rollups table.
func (s *Stores) GroupRows(signCode, granularity string) []Row {
	s.t.Helper()
	return s.rows("dimensions", "group_rollups", signCode, granularity)
}

func (s *Stores) rows(dimensions, table, signCode, granularity string) []Row {
	s.t.Helper()
	result, err := s.SQL.Query("SELECT bucket_label, "+dimensions+", `count`, `value`, `sum`, `min`, `max` FROM "+table+
		" WHERE sign_code = ? AND granularity = ? ORDER BY bucket_start", signCode, granularity)
	require.NoError(s.t, err)
	defer result.Close()
	var rows []Row
	for result.Next() {
		var row Row
		var value, sum, least, most sql.NullString
		require.NoError(s.t, result.Scan(&row.Label, &row.Dimensions, &row.Count, &value, &sum, &least, &most))
		row.Value, row.Sum, row.Min, row.Max = Plain(value.String), Plain(sum.String), Plain(least.String), Plain(most.String)
		rows = append(rows, row)
	}
	require.NoError(s.t, result.Err())
	return rows
}

// Exec runs a statement as an operator would, and gives the rows affected.
func (s *Stores) Exec(statement string, args ...any) int64 {
	s.t.Helper()
	result, err := s.SQL.Exec(statement, args...)
	require.NoError(s.t, err)
	affected, err := result.RowsAffected()
	require.NoError(s.t, err)
	return affected
}

// Plain drops the trailing zeros of a decimal.
func Plain(decimal string) string {
	if !strings.Contains(decimal, ".") {
		return decimal
	}
	return strings.TrimSuffix(strings.TrimRight(decimal, "0"), ".")
}
