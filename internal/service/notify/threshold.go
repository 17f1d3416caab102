package notify

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/sdk/wire"
)

// SettleTime is how long after its end, and after its last change, a bucket
// counts as still filling. A `below` rule waits for that.
const SettleTime = time.Minute

// bucketKey names the bucket among those of one alert. A group can be longer than an
// index allows, hence the digest.
func bucketKey(b checkpoint.Bucket) string {
	digest := sha256.Sum256([]byte(b.Label + "\x00" + b.Group))
	return hex.EncodeToString(digest[:16])
}

var upsertAlertBuckets = sqldb.Insert{
	Table: "alert_buckets", Columns: []string{"alert_id", "bucket", "due_at", "notice"},
	Key: []string{"alert_id", "bucket"}, Update: []string{"due_at", "notice"},
}

// BucketsSaved tests buckets against their series' thresholds, inside the
// transaction that saves them. If a bucket is given twice, the last counts.
func (s *Service) BucketsSaved(ctx context.Context, tx *sqldb.Tx, buckets []checkpoint.Bucket) error {
	bySeries := map[string][]checkpoint.Bucket{}
	for _, bucket := range buckets {
		bySeries[bucket.SignCode] = append(bySeries[bucket.SignCode], bucket)
	}
	for signCodes := range slices.Chunk(slices.Sorted(maps.Keys(bySeries)), batchRows) {
		list, args := in(signCodes)
		// An alert's row is the lock on its buckets.
		alerts, err := readAlerts(ctx, tx, "WHERE silent_ms IS NULL AND sign_code"+list+tx.ForUpdate(), args...)
		if err != nil {
			return err
		}
		for _, alert := range alerts {
			if err := s.test(ctx, tx, alert, bySeries[alert.SignCode]); err != nil {
				return fmt.Errorf("test %s: %w", alert.ID, err)
			}
		}
	}
	return nil
}

// verdict is what one rule makes of one bucket.
type verdict struct {
	key    string
	bucket checkpoint.Bucket
	group  wire.Group
	passed bool
}

func (s *Service) test(ctx context.Context, tx *sqldb.Tx, alert wire.Alert, buckets []checkpoint.Bucket) error {
	verdicts, err := judge(alert, buckets)
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(verdicts, batchRows) {
		if err := s.record(ctx, tx, alert, chunk); err != nil {
			return err
		}
	}
	return nil
}

// judge returns, in the order given, the verdicts that may need a write: those
// that pass, and for `below` also those that may have stopped passing.
func judge(alert wire.Alert, buckets []checkpoint.Bucket) ([]verdict, error) {
	text, side := alert.Above, 1
	if alert.Below != "" {
		text, side = alert.Below, -1
	}
	threshold, err := decimal.ParseTotal([]byte(text))
	if err != nil {
		return nil, err
	}
	var verdicts []verdict
	seen := map[[2]string]bool{}
	for _, bucket := range slices.Backward(buckets) {
		name := [2]string{bucket.Label, bucket.Group}
		if bucket.Granularity != alert.Granularity || alert.PerGroup != (bucket.Group != "") || seen[name] {
			continue
		}
		seen[name] = true
		v := verdict{bucket: bucket, passed: bucket.Value.Cmp(threshold) == side}
		if !v.passed && alert.Below == "" {
			continue
		}
		if alert.PerGroup {
			if err := json.Unmarshal([]byte(bucket.Group), &v.group); err != nil {
				return nil, fmt.Errorf("read the group %s: %w", bucket.Group, err)
			}
		}
		if includes(v.group, alert.Group) {
			v.key = bucketKey(bucket)
			verdicts = append(verdicts, v)
		}
	}
	slices.Reverse(verdicts)
	return verdicts, nil
}

// includes reports whether group has every value that wanted names.
func includes(group, wanted wire.Group) bool {
	for name, want := range wanted {
		have, grouped := group[name]
		if !grouped || (have == nil) != (want == nil) || have != nil && *have != *want {
			return false
		}
	}
	return true
}

// record acts on the verdicts of buckets that have not fired: `above` fires now,
// while `below` starts, prolongs or ends a wait.
func (s *Service) record(ctx context.Context, tx *sqldb.Tx, alert wire.Alert, verdicts []verdict) error {
	waiting, err := knownBuckets(ctx, tx, alert.ID, verdicts)
	if err != nil {
		return err
	}
	var rows [][]any
	var notices []any
	var cleared []string
	for _, v := range verdicts {
		waits, known := waiting[v.key]
		switch {
		case known && !waits:
		case !v.passed && waits:
			cleared = append(cleared, v.key)
		case !v.passed:
		case alert.Below == "":
			rows = append(rows, []any{alert.ID, v.key, nil, nil})
			notices = append(notices, v.notice(alert))
		default:
			notice, err := json.Marshal(v.notice(alert))
			if err != nil {
				return err
			}
			due := max(v.bucket.End*1000, s.Now().UnixMilli()) + SettleTime.Milliseconds()
			rows = append(rows, []any{alert.ID, v.key, due, notice})
		}
	}
	if len(cleared) > 0 {
		list, args := in(cleared, alert.ID)
		if _, err := tx.Exec(ctx, "DELETE FROM alert_buckets WHERE alert_id = ? AND bucket"+list, args...); err != nil {
			return err
		}
	}
	if err := tx.Insert(ctx, upsertAlertBuckets, rows); err != nil {
		return err
	}
	return s.fire(ctx, tx, alert.ID, notices)
}

// knownBuckets maps each of the verdicts' buckets that has a row to whether it
// waits. The others with a row have fired.
func knownBuckets(ctx context.Context, tx *sqldb.Tx, alertID string, verdicts []verdict) (map[string]bool, error) {
	keys := make([]string, len(verdicts))
	for i, v := range verdicts {
		keys[i] = v.key
	}
	list, args := in(keys, alertID)
	waiting := map[string]bool{}
	err := tx.Query(ctx, "SELECT bucket, due_at FROM alert_buckets WHERE alert_id = ? AND bucket"+list, args, func(rows *sql.Rows) error {
		var key string
		var due sql.NullInt64
		err := rows.Scan(&key, &due)
		waiting[key] = due.Valid
		return err
	})
	return waiting, err
}

func (v verdict) notice(alert wire.Alert) wire.AlertNotice {
	alert.LastFiredAt = nil
	return wire.AlertNotice{
		Alert: alert, SignCode: alert.SignCode, Bucket: v.bucket.Label, Group: v.group, Value: v.bucket.Value.String(),
		Start: new(time.Unix(v.bucket.Start, 0).UTC()), End: new(time.Unix(v.bucket.End, 0).UTC()),
	}
}

func (s *Service) fire(ctx context.Context, tx *sqldb.Tx, alertID string, notices []any) error {
	if len(notices) == 0 {
		return nil
	}
	if _, err := tx.Exec(ctx, "UPDATE alerts SET fired_at = ? WHERE id = ?", s.Now().UnixMilli(), alertID); err != nil {
		return err
	}
	return s.enqueueAll(ctx, tx, AlertFired, notices)
}

// fireFinished fires for the buckets that have settled below their threshold.
func (s *Service) fireFinished(ctx context.Context) error {
	now := s.Now().UnixMilli()
	alertIDs, err := column[string](ctx, s.DB, "SELECT DISTINCT alert_id FROM alert_buckets WHERE due_at <= ?", now)
	if err != nil {
		return err
	}
	for _, id := range alertIDs {
		if err := s.DB.Write(ctx, func(tx *sqldb.Tx) error { return s.fireDue(ctx, tx, id, now) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) fireDue(ctx context.Context, tx *sqldb.Tx, alertID string, now int64) error {
	// Read again under the alert's lock: a checkpoint or another node may have come first.
	if _, err := readAlerts(ctx, tx, "WHERE id = ?"+tx.ForUpdate(), alertID); err != nil {
		return err
	}
	var fired [][]any
	var notices []any
	err := tx.Query(ctx, "SELECT bucket, notice FROM alert_buckets WHERE alert_id = ? AND due_at <= ? ORDER BY due_at LIMIT ?",
		[]any{alertID, now, batchRows}, func(rows *sql.Rows) error {
			var key string
			var notice []byte
			err := rows.Scan(&key, &notice)
			fired = append(fired, []any{alertID, key, nil, nil})
			notices = append(notices, json.RawMessage(notice))
			return err
		})
	if err != nil {
		return err
	}
	if err := tx.Insert(ctx, upsertAlertBuckets, fired); err != nil {
		return err
	}
	return s.fire(ctx, tx, alertID, notices)
}
