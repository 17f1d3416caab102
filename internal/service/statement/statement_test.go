package statement

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/service/notify"
	"github.com/rollupd/rollupd/internal/service/query"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqltest"
	"github.com/rollupd/rollupd/sdk/wire"
)

// books is a Source whose figures the test sets.
type books struct {
	series  wire.Series
	deleted bool
	total   wire.Stats
	lines   []wire.StatementLine
	audit   func() wire.Reconciliation
}

func (b *books) Series(context.Context, string) (wire.Series, error) {
	if b.deleted {
		return wire.Series{}, fault.New(fault.NotFound, "no such series")
	}
	return b.series, nil
}

func (b *books) Period(ctx context.Context, r query.PeriodRequest) (query.Period, error) {
	s, err := b.Series(ctx, r.SignCode)
	if err != nil {
		return query.Period{}, err
	}
	definition := series.Definition{Shape: series.Shape{Timezone: s.Timezone, LogicType: s.LogicType}, Unit: s.Unit}
	key := func(l wire.StatementLine) string { return stats.GroupKey([]string{"region"}, l.Group) }
	slices.SortFunc(b.lines, func(x, y wire.StatementLine) int { return strings.Compare(key(x), key(y)) })
	for _, l := range b.lines {
		if err := r.Line(key(l), l.Stats); err != nil {
			return query.Period{}, err
		}
	}
	return query.Period{Definition: definition, Total: b.total}, nil
}

func (*books) AwaitAccepted(context.Context, string) error { return nil }

func (b *books) AuditMonth(context.Context, string, string) (wire.Reconciliation, error) {
	return b.audit(), nil
}

type fixture struct {
	*Service
	*books
	t   *testing.T
	db  *sqldb.DB
	now time.Time
}

func setUp(t *testing.T, db *sqldb.DB) *fixture {
	f := &fixture{t: t, db: db, now: time.Date(2024, 11, 2, 0, 0, 0, 0, time.UTC), books: &books{
		series: wire.Series{Timezone: "Asia/Shanghai", LogicType: "sum", Unit: "kWh"},
		total:  figures("7", 3),
		lines:  []wire.StatementLine{line(new("eu"), "1", 1), line(nil, "6", 2)},
		audit:  func() wire.Reconciliation { return wire.Reconciliation{} },
	}}
	outbox := notify.New(notify.Config{DB: db})
	_, err := outbox.CreateWebhook(t.Context(), wire.Webhook{URL: "http://receiver.invalid"})
	require.NoError(t, err)
	f.Service = New(Config{DB: db, Source: f.books, Outbox: outbox, Clock: func() time.Time { return f.now }})
	return f
}

func figures(sum string, count int64) wire.Stats {
	return wire.Stats{Value: &sum, Count: count, Sum: sum}
}

func line(region *string, sum string, count int64) wire.StatementLine {
	return wire.StatementLine{Group: wire.Group{"region": region}, Stats: figures(sum, count)}
}

func adjustment(group wire.Group, sum string, count int64) wire.Adjustment {
	return wire.Adjustment{Group: group, Value: sum, Count: count, Sum: sum}
}

func (f *fixture) issue(period string) (wire.Statement, bool) {
	f.t.Helper()
	issued, created, err := f.Issue(f.t.Context(), "s", wire.StatementRequest{Period: period})
	require.NoError(f.t, err)
	return f.decode(issued), created
}

func (f *fixture) decode(s *Statement) (decoded wire.Statement) {
	var text bytes.Buffer
	require.NoError(f.t, s.WriteJSON(&text))
	require.NoError(f.t, json.Unmarshal(text.Bytes(), &decoded))
	return decoded
}

func (f *fixture) refusal(period string) fault.Kind {
	f.t.Helper()
	_, _, err := f.Issue(f.t.Context(), "s", wire.StatementRequest{Period: period})
	require.Error(f.t, err)
	return fault.KindOf(err)
}

func (f *fixture) get() wire.Statement {
	f.t.Helper()
	found, err := f.Get(f.t.Context(), "s", "2024-10")
	require.NoError(f.t, err)
	return f.decode(found)
}

func (f *fixture) count(table string) int {
	return sqltest.Value[int](f.t, f.db, "SELECT COUNT(*) FROM "+table)
}

func TestStatementNeverChangesAndShowsWhatDid(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqldb.DB) {
		f := setUp(t, db)
		issued, created := f.issue("2024-10")
		assert.True(t, created)
		assert.Equal(t, wire.Statement{
			Rejects: new(int64),
			ID:      "2024-10", SignCode: "s", Period: "2024-10", Timezone: "Asia/Shanghai", LogicType: "sum", Unit: "kWh", IssuedAt: f.now,
			Total: f.total, Lines: f.lines, Adjustments: []wire.Adjustment{},
		}, issued)
		assert.Equal(t, issued, f.get())

		// eu is voided, and the empty text is a new group, apart from null.
		const fine = "0.000000000000000000000000000001"
		f.total, f.lines = figures("6"+fine[1:], 3), []wire.StatementLine{line(nil, "6", 2), line(new(""), fine, 1)}
		f.now, f.series.Unit = f.now.Add(time.Hour), "MWh"
		issued.Adjustments = []wire.Adjustment{
			adjustment(wire.Group{"region": new("eu")}, "-1", -1),
			adjustment(wire.Group{"region": new("")}, fine, 1),
			adjustment(nil, "-0.999999999999999999999999999999", 0),
		}
		again, created := f.issue("2024-10")
		assert.False(t, created)
		assert.Equal(t, issued, again)
		assert.Equal(t, 1, f.count("deliveries WHERE type = 'statement.issued'"))

		f.deleted = true
		issued.Adjustments = []wire.Adjustment{
			adjustment(wire.Group{"region": new("eu")}, "-1", -1), adjustment(wire.Group{"region": nil}, "-6", -2), adjustment(nil, "-7", -3),
		}
		assert.Equal(t, issued, f.get())
	})
}

func TestChangesThatCancelOutStillShow(t *testing.T) {
	f := setUp(t, sqltest.Open(t, ""))
	f.issue("2024-10")
	f.lines = []wire.StatementLine{line(new("us"), "1", 1), line(nil, "6", 2)}
	assert.Equal(t, []wire.Adjustment{
		adjustment(wire.Group{"region": new("eu")}, "-1", -1), adjustment(wire.Group{"region": new("us")}, "1", 1), adjustment(nil, "0", 0),
	}, f.get().Adjustments)
}

func TestListIsLatestFirstAndOutlivesTheSeries(t *testing.T) {
	f := setUp(t, sqltest.Open(t, ""))
	for _, period := range []string{"2024-09", "2024-10", "2023-12"} {
		f.issue(period)
	}
	f.deleted = true
	heads, err := f.List(t.Context(), "s")
	require.NoError(t, err)
	require.Len(t, heads, 3)
	assert.Equal(t, []string{"2024-10", "2024-09", "2023-12"}, []string{heads[0].Period, heads[1].Period, heads[2].Period})
	_, err = f.List(t.Context(), "S")
	assert.Equal(t, fault.NotFound, fault.KindOf(err))
}

func TestFiguresAreTakenAfterTheAuditsRepairs(t *testing.T) {
	f := setUp(t, sqltest.Open(t, ""))
	f.audit = func() wire.Reconciliation { return wire.Reconciliation{Found: 2, Repaired: 1} }
	assert.Equal(t, fault.Conflict, f.refusal("2024-10"))
	assert.Zero(t, f.count("statements"))

	f.audit = func() wire.Reconciliation {
		f.total = figures("8", 3)
		return wire.Reconciliation{Found: 2, Repaired: 2}
	}
	issued, _ := f.issue("2024-10")
	assert.Equal(t, "8", issued.Total.Sum)
}

func TestMonthMustHaveBegunInTheSeriesZone(t *testing.T) {
	f := setUp(t, sqltest.Open(t, ""))
	for _, period := range []string{"", "2024", "2024-1", "2024-13", "2024-10-01", "0001-01", " 2024-10"} {
		assert.Equal(t, fault.Invalid, f.refusal(period), period)
	}
	f.now = time.Date(2024, 11, 30, 15, 59, 59, 0, time.UTC)
	assert.Equal(t, fault.Invalid, f.refusal("2024-12"))
	f.now = f.now.Add(time.Second)
	f.issue("2024-12")
}

func TestSeriesMustExistAndNotBeInARebuild(t *testing.T) {
	f := setUp(t, sqltest.Open(t, ""))
	f.series.Rebuild = &wire.Rebuild{State: "running"}
	assert.Equal(t, fault.Conflict, f.refusal("2024-10"))
	f.deleted = true
	assert.Equal(t, fault.NotFound, f.refusal("2024-10"))
}

func TestLoserOfARaceGetsTheWinnersStatement(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqldb.DB) {
		f := setUp(t, db)
		var winner wire.Statement
		clean := f.audit
		f.audit = func() wire.Reconciliation {
			f.audit = clean
			winner, _ = f.issue("2024-10")
			f.now = f.now.Add(time.Second)
			return clean()
		}
		loser, created := f.issue("2024-10")
		assert.False(t, created)
		assert.Equal(t, winner, loser)
		assert.Equal(t, 1, f.count("deliveries"))
	})
}

type brokenOutbox struct{}

func (brokenOutbox) Enqueue(context.Context, *sqldb.Tx, string, any) error {
	return errors.New("broken")
}

func TestNoStatementWithoutItsNotification(t *testing.T) {
	f := setUp(t, sqltest.Open(t, ""))
	f.cfg.Outbox = brokenOutbox{}
	assert.Equal(t, fault.Internal, f.refusal("2024-10"))
	assert.Zero(t, f.count("statements")+f.count("statement_parts"))
}

func TestLinesInSeveralPartsComeBackWholeOrNotAtAll(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqldb.DB) {
		f := setUp(t, db)
		f.lines = make([]wire.StatementLine, 20_000)
		for i := range f.lines {
			f.lines[i] = line(new(fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i)))), fmt.Sprint(i), 1)
		}
		f.issue("2024-10")
		assert.Greater(t, f.count("statement_parts"), 2)
		found := f.get()
		assert.True(t, assert.ObjectsAreEqual(f.lines, found.Lines))
		assert.Empty(t, found.Adjustments)

		sqltest.Exec(t, db, "DELETE FROM statement_parts WHERE part = 1")
		_, err := f.Get(t.Context(), "s", "2024-10")
		assert.ErrorContains(t, err, "damaged")

		sqltest.Exec(t, db, "UPDATE statements SET format = 3")
		_, err = f.Get(t.Context(), "s", "2024-10")
		assert.ErrorIs(t, err, sqldb.ErrNewerFormat)
	})
}
