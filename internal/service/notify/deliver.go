package notify

import (
	"context"
	"time"

	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/sdk/wire"
)

// retryStages are the waits after each failed attempt. The attempt after the
// last of them is the final one, about 22 hours after the first.
var retryStages = []time.Duration{
	2 * time.Second, 10 * time.Second, 30 * time.Second,
	10 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour,
}

const (
	// lease is how long a claim keeps other nodes off a delivery. It outlasts an attempt.
	lease = 4 * attemptTimeout
	// recordTimeout bounds the write of an outcome, which goes on during a shutdown.
	recordTimeout = 2 * time.Second
)

// startSenders gives each webhook with something due a goroutine of its own, so
// that a dead receiver delays no other.
func (s *Service) startSenders(ctx context.Context) error {
	hooks, err := readWebhooks(ctx, s.DB,
		"WHERE EXISTS (SELECT 1 FROM deliveries d WHERE d.webhook_id = webhooks.id AND d.due_at <= ?)", s.Now().UnixMilli())
	if err != nil {
		return err
	}
	for _, hook := range hooks {
		if _, running := s.sending.LoadOrStore(hook.ID, true); !running {
			s.senders.Go(func() {
				defer s.sending.Delete(hook.ID)
				s.report(ctx, "cannot work through the outbox", s.sendDue(ctx, hook))
			})
		}
	}
	return nil
}

func (s *Service) sendDue(ctx context.Context, hook wire.Webhook) error {
	for {
		now := s.Now()
		due, err := readDeliveries(ctx, s.DB, "WHERE webhook_id = ? AND due_at <= ? ORDER BY due_at, seq LIMIT 1", hook.ID, now.UnixMilli())
		if err != nil || len(due) == 0 {
			return err
		}
		// The count of attempts is the fence: one node raises it, and only that
		// node's outcome is recorded.
		delivery := due[0]
		won, err := sqldb.Changed(ctx, s.DB, "UPDATE deliveries SET attempts = attempts + 1, due_at = ? WHERE id = ? AND attempts = ? AND due_at <= ?",
			now.Add(lease).UnixMilli(), delivery.ID, delivery.Attempts, now.UnixMilli())
		if err != nil {
			return err
		}
		if won == 0 {
			continue
		}
		delivery.Attempts++
		if err := s.recordAttempt(ctx, hook, delivery, s.post(ctx, hook, delivery)); err != nil {
			return err
		}
	}
}

func (s *Service) recordAttempt(ctx context.Context, hook wire.Webhook, delivery wire.Delivery, outcome error) error {
	now := s.Now()
	state, lastError := pending, ""
	var due *int64
	switch {
	case outcome == nil:
		state = delivered
	case ctx.Err() != nil:
		due, lastError = new(now.UnixMilli()), "the node stopped during the attempt"
	case delivery.Attempts <= len(retryStages):
		due, lastError = new(now.Add(retryStages[delivery.Attempts-1]).UnixMilli()), outcome.Error()
	default:
		state, lastError = failed, outcome.Error()
		s.Log.Warn("a notification could not be delivered", "webhook", hook.ID, "delivery", delivery.ID, "error", outcome)
	}
	const longestError = 500
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	_, err := s.DB.Exec(ctx, "UPDATE deliveries SET state = ?, due_at = ?, changed_at = ?, last_error = ? WHERE id = ? AND attempts = ?",
		state, due, now.UnixMilli(), []byte(lastError)[:min(len(lastError), longestError)], delivery.ID, delivery.Attempts)
	return err
}
