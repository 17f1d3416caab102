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
				s.Troubles.Note(ctx, "work through the outbox", "", s.sendDue(ctx, hook))
			})
		}
	}
	return nil
}

func (s *Service) sendDue(ctx context.Context, hook wire.Webhook) error {
	for {
		now := s.Now()
		switch until, err := readHold(ctx, s.DB, hook.ID); {
		case err != nil:
			return err
		case until > now.UnixMilli():
			return s.holdDue(ctx, hook, until, now.UnixMilli())
		}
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

// holdDue puts off what is due, at no cost to its attempts, or fails it if the receiver
// is gone. It leaves all as it is if a retry has just ended the hold.
func (s *Service) holdDue(ctx context.Context, hook wire.Webhook, until, now int64) error {
	set, args := "due_at = ?", []any{until}
	if until == forGood {
		set, args = "state = ?, due_at = NULL, changed_at = ?, last_error = ?", []any{failed, now, []byte(goneText)}
	}
	_, err := s.DB.Exec(ctx, "UPDATE deliveries SET "+set+" WHERE webhook_id = ? AND due_at <= ? "+
		"AND EXISTS (SELECT 1 FROM webhook_failures f WHERE f.webhook_id = ? AND held_until = ?)", append(args, hook.ID, now, hook.ID, until)...)
	return err
}

func (s *Service) recordAttempt(ctx context.Context, hook wire.Webhook, delivery wire.Delivery, outcome error) error {
	now, until, stopped := s.Now(), heldUntil(outcome), ctx.Err() != nil
	state, lastError := pending, ""
	var due *int64
	switch {
	case outcome == nil:
		state = delivered
	case stopped:
		due, lastError = new(now.UnixMilli()), "the node stopped during the attempt"
	case delivery.Attempts <= len(retryStages) && until != forGood:
		due, lastError = new(max(now.Add(retryStages[delivery.Attempts-1]).UnixMilli(), until)), outcome.Error()
	default:
		state, lastError = failed, outcome.Error()
		s.Log.Warn("a notification could not be delivered", "webhook", hook.ID, "delivery", delivery.ID, "error", outcome)
	}
	const longestError = 500
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	cause := []byte(lastError)[:min(len(lastError), longestError)]
	return s.DB.Write(ctx, func(tx *sqldb.Tx) error {
		recorded, err := sqldb.Changed(ctx, tx, "UPDATE deliveries SET state = ?, due_at = ?, changed_at = ?, last_error = ? WHERE id = ? AND attempts = ?",
			state, due, now.UnixMilli(), cause, delivery.ID, delivery.Attempts)
		switch {
		case err != nil || recorded == 0 || outcome != nil && stopped:
			return err
		case outcome == nil:
			return forgetFailures(ctx, tx, hook.ID)
		}
		return recordFailure(ctx, tx, hook.ID, now.UnixMilli(), until, cause)
	})
}
