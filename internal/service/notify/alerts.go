package notify

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/sdk/wire"
)

// Limits on alerts.
const (
	MaxAlerts = 10_000
	// MaxAlertsPerSeries bounds the work that one series adds to a checkpoint.
	MaxAlertsPerSeries = 100
	MaxRuleBytes       = 8 << 10
	MinSilence         = time.Second
)

// ErrNoSuchAlert is also the answer for an alert that the caller may not see.
var ErrNoSuchAlert = fault.New(fault.NotFound, "no alert has this id; GET /v1/alerts lists them")

// CreateAlert stores a rule. Its series need not exist yet.
func (s *Service) CreateAlert(ctx context.Context, alert wire.Alert) (wire.Alert, error) {
	silentMs, err := normalize(&alert)
	if err != nil {
		return wire.Alert{}, err
	}
	alert.ID = sqldb.NewID("alert")
	rule, err := json.Marshal(alert)
	if err != nil {
		return wire.Alert{}, err
	}
	if len(rule) > MaxRuleBytes {
		return wire.Alert{}, fault.Field("group", "the rule is longer than %d bytes; name fewer or shorter values", MaxRuleBytes)
	}
	if err := s.checkGroups(ctx, alert); err != nil {
		return wire.Alert{}, err
	}
	err = s.DB.Write(ctx, func(tx *sqldb.Tx) error {
		if err := makeRoom(ctx, tx, "alerts", MaxAlerts); err != nil {
			return err
		}
		var count int
		if _, err := sqldb.Row(ctx, tx, "SELECT COUNT(*) FROM alerts WHERE sign_code = ?", []any{alert.SignCode}, &count); err != nil {
			return err
		}
		if count >= MaxAlertsPerSeries {
			return fault.New(fault.Conflict, "series %q already has %d alerts, which is the limit; one with perGroup covers every group", alert.SignCode, count)
		}
		_, err := tx.Exec(ctx, "INSERT INTO alerts (id, sign_code, rule, silent_ms, silenced_after, created_at) VALUES (?, ?, ?, ?, -1, ?)",
			alert.ID, alert.SignCode, rule, silentMs, s.Now().UnixMilli())
		return err
	})
	if err != nil {
		return wire.Alert{}, err
	}
	s.forgetWatchList()
	return alert, nil
}

// Alerts lists the rules of one series, or of all for an empty signCode, oldest first.
func (s *Service) Alerts(ctx context.Context, signCode string) ([]wire.Alert, error) {
	if signCode == "" {
		return readAlerts(ctx, s.DB, "ORDER BY created_at, id")
	}
	return readAlerts(ctx, s.DB, "WHERE sign_code = ? ORDER BY created_at, id", signCode)
}

// DeleteAlert removes a rule, if allowed accepts its series.
func (s *Service) DeleteAlert(ctx context.Context, id string, allowed func(signCode string) bool) error {
	return s.DB.Write(ctx, func(tx *sqldb.Tx) error {
		alerts, err := readAlerts(ctx, tx, "WHERE id = ?", id)
		if err != nil {
			return err
		}
		if len(alerts) == 0 || !allowed(alerts[0].SignCode) {
			return ErrNoSuchAlert
		}
		return deleteAlerts(ctx, tx, []string{id})
	})
}

// SeriesDeleted removes a series' alerts, in the transaction that deletes it.
func (s *Service) SeriesDeleted(ctx context.Context, tx *sqldb.Tx, signCode string) error {
	ids, err := column[string](ctx, tx, "SELECT id FROM alerts WHERE sign_code = ?", signCode)
	if err != nil || len(ids) == 0 {
		return err
	}
	return deleteAlerts(ctx, tx, ids)
}

func deleteAlerts(ctx context.Context, tx *sqldb.Tx, ids []string) error {
	if err := tx.Restamp(ctx, "alerts"); err != nil {
		return err
	}
	// The alert goes first: whoever writes its buckets holds its row.
	list, args := in(ids)
	if _, err := tx.Exec(ctx, "DELETE FROM alerts WHERE id"+list, args...); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, "DELETE FROM alert_buckets WHERE alert_id"+list, args...)
	return err
}

func readAlerts(ctx context.Context, q sqldb.Querier, clauses string, args ...any) ([]wire.Alert, error) {
	alerts := []wire.Alert{}
	err := q.Query(ctx, "SELECT rule, fired_at FROM alerts "+clauses, args, func(rows *sql.Rows) error {
		var rule []byte
		var firedAt sql.NullInt64
		if err := rows.Scan(&rule, &firedAt); err != nil {
			return err
		}
		var alert wire.Alert
		if err := json.Unmarshal(rule, &alert); err != nil {
			return fmt.Errorf("a row of the alerts table is damaged: %w", err)
		}
		alert.LastFiredAt = optionalTime(firedAt)
		alerts = append(alerts, alert)
		return nil
	})
	return alerts, err
}

// normalize checks a new rule and puts it in the form that the API shows.
// silentMs is nil for a threshold.
func normalize(alert *wire.Alert) (silentMs *int64, err error) {
	if alert.ID != "" {
		return nil, fault.Field("id", "the server chooses it; leave it out")
	}
	if err := event.CheckSignCode([]byte(alert.SignCode)); err != nil {
		return nil, err
	}
	alert.LastFiredAt = nil
	switch above, below, silent := alert.Above != "", alert.Below != "", alert.SilentFor != ""; {
	case above && !below && !silent:
		return nil, normalizeThreshold(alert, "above", &alert.Above)
	case below && !above && !silent:
		return nil, normalizeThreshold(alert, "below", &alert.Below)
	case !silent || above || below:
		return nil, fault.New(fault.Invalid, "an alert needs exactly one of above, below and silentFor")
	case alert.Granularity != "" || alert.PerGroup || len(alert.Group) > 0:
		return nil, fault.Field("silentFor", "it watches a whole series; leave out granularity, perGroup and group")
	}
	silence, err := time.ParseDuration(alert.SilentFor)
	if err != nil || silence < MinSilence {
		return nil, fault.Field("silentFor", "%.40q is not a duration of %s or more; write it like 15m or 48h", alert.SilentFor, MinSilence)
	}
	return new(silence.Milliseconds()), nil
}

func normalizeThreshold(alert *wire.Alert, field string, text *string) error {
	threshold, err := decimal.ParseTotal([]byte(*text))
	if err != nil {
		return fault.Field(field, "%w", err)
	}
	*text = threshold.String()
	if !slices.Contains([]string{"hour", "day", "month"}, alert.Granularity) {
		return fault.Field("granularity", "a threshold needs hour, day or month, not %.40q", alert.Granularity)
	}
	alert.PerGroup = alert.PerGroup || len(alert.Group) > 0
	return nil
}

// checkGroups refuses a rule on groups that its series does not have, which
// would never fire.
func (s *Service) checkGroups(ctx context.Context, alert wire.Alert) error {
	if !alert.PerGroup {
		return nil
	}
	row, err := sqlstore.GetSeries(ctx, s.DB, alert.SignCode)
	if err != nil || row == nil || row.Deleted {
		return err
	}
	series := row.Definition
	for name := range alert.Group {
		if !slices.Contains(series.GroupBy, name) {
			return fault.Field("group", "series %q is not grouped by %q; its groupBy is %q", alert.SignCode, name, series.GroupBy)
		}
	}
	if len(series.GroupBy) == 0 {
		return fault.Field("perGroup", "series %q has no groups; set its groupBy first", alert.SignCode)
	}
	return nil
}
