package notify

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/sdk/wire"
)

// The states of a delivery.
const (
	pending   = "pending"
	delivered = "delivered"
	failed    = "failed"
)

const (
	// KeepDeliveries is how long a delivery is listed after its last attempt.
	KeepDeliveries = 30 * 24 * time.Hour
	// MaxDeliveryPage is the most deliveries that one call lists.
	MaxDeliveryPage = 1000
)

var errNoSuchDelivery = fault.New(fault.NotFound, "this webhook has no delivery with this id; GET /v1/webhooks/{id}/deliveries lists them")

// Enqueue writes a notification for each webhook that takes its type. It is
// sent only if tx commits. data becomes the payload's "data".
func (s *Service) Enqueue(ctx context.Context, tx *sqldb.Tx, typ string, data any) error {
	return s.enqueueAll(ctx, tx, typ, []any{data})
}

func (s *Service) enqueueAll(ctx context.Context, tx *sqldb.Tx, typ string, items []any) error {
	hooks, err := readWebhooks(ctx, tx, "")
	if err != nil {
		return err
	}
	now := s.Now().UnixMilli()
	var rows [][]any
	for _, item := range items {
		data, err := json.Marshal(item)
		if err != nil {
			return err
		}
		payload, err := json.Marshal(wire.Notification{Type: typ, Timestamp: time.UnixMilli(now).UTC(), Data: data})
		if err != nil {
			return err
		}
		for _, hook := range hooks {
			if len(hook.Types) == 0 || slices.Contains(hook.Types, typ) {
				rows = append(rows, []any{sqldb.NewID("msg"), hook.ID, typ, pending, 0, now, now, now, "", payload})
			}
		}
	}
	return tx.Insert(ctx, sqldb.Insert{
		Table:   "deliveries",
		Columns: []string{"id", "webhook_id", "type", "state", "attempts", "created_at", "changed_at", "due_at", "last_error", "payload"},
	}, rows)
}

// DeliveryQuery picks among a webhook's deliveries.
type DeliveryQuery struct {
	// State is "pending", "delivered" or "failed". Empty is any.
	State string
	// Before is the id of a delivery; only older ones are listed. Empty is none.
	Before string
	// Limit is from 1 to MaxDeliveryPage.
	Limit int
}

// Deliveries lists a webhook's deliveries, newest first.
func (s *Service) Deliveries(ctx context.Context, webhookID string, query DeliveryQuery) ([]wire.Delivery, error) {
	if query.Limit < 1 || query.Limit > MaxDeliveryPage {
		return nil, fault.Field("limit", "give a whole number from 1 to %d", MaxDeliveryPage)
	}
	clauses, args := "WHERE webhook_id = ?", []any{webhookID}
	switch query.State {
	case "":
	case pending, delivered, failed:
		clauses, args = clauses+" AND state = ?", append(args, query.State)
	default:
		return nil, fault.Field("state", "%.40q is not a state; use pending, delivered or failed", query.State)
	}
	hooks, err := readWebhooks(ctx, s.DB, "WHERE id = ?", webhookID)
	if err != nil {
		return nil, err
	}
	if len(hooks) == 0 {
		return nil, errNoSuchWebhook
	}
	if query.Before != "" {
		seqs, err := column[int64](ctx, s.DB, "SELECT seq FROM deliveries WHERE id = ? AND webhook_id = ?", query.Before, webhookID)
		if err != nil {
			return nil, err
		}
		if len(seqs) == 0 {
			return nil, fault.Field("before", "this webhook has no delivery %.40q; give the id of the last one on the previous page", query.Before)
		}
		clauses, args = clauses+" AND seq < ?", append(args, seqs[0])
	}
	return readDeliveries(ctx, s.DB, clauses+" ORDER BY seq DESC LIMIT ?", append(args, query.Limit)...)
}

// Retry makes a delivery due now, whatever its state, and ends any hold on its webhook.
func (s *Service) Retry(ctx context.Context, webhookID, id string) (wire.Delivery, error) {
	var found []wire.Delivery
	err := s.DB.Write(ctx, func(tx *sqldb.Tx) (err error) {
		now := s.Now().UnixMilli()
		if _, err := tx.Exec(ctx, "UPDATE deliveries SET state = ?, due_at = ?, changed_at = ? WHERE id = ? AND webhook_id = ?",
			pending, now, now, id, webhookID); err != nil {
			return err
		}
		found, err = readDeliveries(ctx, tx, "WHERE id = ? AND webhook_id = ?", id, webhookID)
		if err != nil || len(found) == 0 {
			return err
		}
		_, err = tx.Exec(ctx, "UPDATE webhook_failures SET held_until = 0 WHERE webhook_id = ?", webhookID)
		return err
	})
	if err != nil {
		return wire.Delivery{}, err
	}
	if len(found) == 0 {
		return wire.Delivery{}, errNoSuchDelivery
	}
	return found[0], nil
}

func readDeliveries(ctx context.Context, q sqldb.Querier, clauses string, args ...any) ([]wire.Delivery, error) {
	deliveries := []wire.Delivery{}
	err := q.Query(ctx, "SELECT id, type, state, attempts, created_at, due_at, last_error, payload FROM deliveries "+clauses, args,
		func(rows *sql.Rows) error {
			var d wire.Delivery
			var created int64
			var due sql.NullInt64
			err := rows.Scan(&d.ID, &d.Type, &d.State, &d.Attempts, &created, &due, &d.LastError, (*[]byte)(&d.Payload))
			d.CreatedAt, d.NextAttemptAt = time.UnixMilli(created).UTC(), optionalTime(due)
			deliveries = append(deliveries, d)
			return err
		})
	return deliveries, err
}

// prune deletes one batch of old deliveries, and rests once none is left. A
// pending one stays however old, unless its webhook was deleted as it was written.
func (s *Service) prune(ctx context.Context) error {
	now := s.Now()
	if now.Sub(s.prunedAt) < pruneEvery {
		return nil
	}
	const old = "changed_at < ? AND (due_at IS NULL OR webhook_id NOT IN (SELECT id FROM webhooks))"
	cutoff := now.Add(-KeepDeliveries).UnixMilli()
	seqs, err := column[int64](ctx, s.DB, "SELECT seq FROM deliveries WHERE "+old+" LIMIT ?", cutoff, batchRows)
	if err != nil {
		return err
	}
	if len(seqs) == 0 {
		s.prunedAt = now
		return nil
	}
	list, args := in(seqs, cutoff)
	_, err = s.DB.Exec(ctx, "DELETE FROM deliveries WHERE changed_at < ? AND seq"+list, args...)
	return err
}
