package sqlstore

import (
	"context"
	"database/sql"
	"slices"

	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

// An event that is counted again after a restore has the same origin, and so
// is listed once.
var rejectInsert = sqldb.Insert{
	Table:   "rejects",
	Columns: []string{"sign_code", "journal", "pos", "place", "arrival", "message_id", "reason", "event", "field"},
	Key:     []string{"sign_code", "journal", "pos", "place"},
}

// AddRejects queues rejects.
func (w *Writes) AddRejects(signCode string, rejects []codec.Reject) {
	for _, r := range rejects {
		w.rejects = append(w.rejects, []any{
			signCode, int64(r.Journal), int64(r.Pos), int64(r.Index), r.Arrival, append([]byte{}, r.MessageID...), []byte(r.Reason), r.Event, []byte(r.Field),
		})
	}
}

// Reject is a stored reject.
type Reject struct {
	ID int64
	codec.Reject
}

func selectRejects(ctx context.Context, q sqldb.Querier, where string, args ...any) ([]Reject, error) {
	var found []Reject
	err := q.Query(ctx, "SELECT id, journal, pos, place, arrival, message_id, reason, event, COALESCE(field, '') FROM rejects WHERE sign_code = ? AND "+where, args, func(rows *sql.Rows) error {
		var r Reject
		var journal, pos, place int64
		err := rows.Scan(&r.ID, &journal, &pos, &place, &r.Arrival, &r.MessageID, &r.Reason, &r.Event, &r.Field)
		r.Journal, r.Pos, r.Index = uint64(journal), uint64(pos), uint64(place)
		found = append(found, r)
		return err
	})
	return found, err
}

// RejectsAfter returns a series' next rejects, oldest first.
func RejectsAfter(ctx context.Context, q sqldb.Querier, signCode string, after int64, limit int) ([]Reject, error) {
	return selectRejects(ctx, q, "id > ? ORDER BY id LIMIT ?", signCode, after, limit)
}

// LastRejectID returns the id of a series' newest reject, or 0.
func LastRejectID(ctx context.Context, q sqldb.Querier, signCode string) (id int64, err error) {
	_, err = sqldb.Row(ctx, q, "SELECT id FROM rejects WHERE sign_code = ? ORDER BY id DESC LIMIT 1", []any{signCode}, &id)
	return id, err
}

// RejectsFrom returns the rejects among a journal's chunks at [first, last].
func RejectsFrom(ctx context.Context, q sqldb.Querier, signCode string, journal, first, last uint64) ([]Reject, error) {
	return selectRejects(ctx, q, "journal = ? AND pos >= ? AND pos <= ?", signCode, int64(journal), int64(first), int64(last))
}

// DeleteRejects removes rejects.
func DeleteRejects(ctx context.Context, q sqldb.Querier, ids []int64) error {
	for some := range slices.Chunk(ids, maxIn) {
		if _, err := q.Exec(ctx, "DELETE FROM rejects WHERE id IN ("+sqldb.Placeholders(len(some))+")", anys(some)...); err != nil {
			return err
		}
	}
	return nil
}

// CountRejects returns how many rejects of a series wait.
func CountRejects(ctx context.Context, q sqldb.Querier, signCode string) (count int64, err error) {
	_, err = sqldb.Row(ctx, q, "SELECT COUNT(*) FROM rejects WHERE sign_code = ?", []any{signCode}, &count)
	return count, err
}
