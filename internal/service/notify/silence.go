package notify

import (
	"context"
	"database/sql"

	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/sdk/wire"
)

// silentAlerts finds the silences that have not been reported. A silence is
// measured from the last arrival or the alert's creation, whichever is later.
const silentAlerts = `
SELECT a.id, COALESCE(s.last_arrival, 0)
FROM alerts a LEFT JOIN series s ON s.sign_code = a.sign_code AND s.deleted = 0
WHERE a.silent_ms IS NOT NULL
  AND a.silenced_after < COALESCE(s.last_arrival, 0)
  AND a.created_at + a.silent_ms <= ?
  AND COALESCE(s.last_arrival, 0) + a.silent_ms <= ?`

// fireSilent fires once for each silence. The next arrival arms the alert again.
func (s *Service) fireSilent(ctx context.Context) error {
	now := s.Now().UnixMilli()
	lastArrivals := map[string]int64{}
	err := s.DB.Query(ctx, silentAlerts, []any{now, now}, func(rows *sql.Rows) error {
		var id string
		var arrival int64
		err := rows.Scan(&id, &arrival)
		lastArrivals[id] = arrival
		return err
	})
	if err != nil {
		return err
	}
	for id, arrival := range lastArrivals {
		if err := s.DB.Write(ctx, func(tx *sqldb.Tx) error { return s.fireSilence(ctx, tx, id, arrival) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) fireSilence(ctx context.Context, tx *sqldb.Tx, alertID string, arrival int64) error {
	won, err := sqldb.Changed(ctx, tx, "UPDATE alerts SET silenced_after = ? WHERE id = ? AND silenced_after < ?", arrival, alertID, arrival)
	if err != nil || won == 0 {
		return err
	}
	alerts, err := readAlerts(ctx, tx, "WHERE id = ?", alertID)
	if err != nil {
		return err
	}
	alert := alerts[0]
	alert.LastFiredAt = nil
	return s.fire(ctx, tx, alertID, []any{wire.AlertNotice{
		Alert: alert, SignCode: alert.SignCode, LastArrivalAt: optionalTime(sql.NullInt64{Int64: arrival, Valid: arrival > 0}),
	}})
}
