package notify

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

const (
	// forGood is the end of the hold on a receiver that has answered 410.
	forGood = math.MaxInt64
	// longestHold bounds a Retry-After, which may be a mistake.
	longestHold = 24 * time.Hour
	// A webhook keeps failing once its first three attempts would be over.
	failingAfter = 15 * time.Second
	// namedFailures bounds the webhooks that the status names.
	namedFailures = 3

	goneText = "the receiver answered 410 Gone, so nothing is sent to it until a delivery is retried"
)

// heldError is the answer of a receiver that wants nothing until a time, in Unix ms.
type heldError struct {
	error
	until int64
}

// refusal is the error for an answer that is neither a success nor a redirect.
func refusal(reply *http.Response, now time.Time) error {
	if reply.StatusCode == http.StatusGone {
		return heldError{errors.New(goneText), forGood}
	}
	var wait time.Duration
	header := reply.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		wait = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(header); err == nil {
		wait = date.Sub(now)
	}
	err := fmt.Errorf("the receiver answered %d", reply.StatusCode)
	if wait <= 0 {
		return err
	}
	wait = min(wait, longestHold)
	return heldError{fmt.Errorf("%w, and asked for a pause of %s", err, wait.Round(time.Second)), now.Add(wait).UnixMilli()}
}

func heldUntil(outcome error) int64 {
	held, _ := errors.AsType[heldError](outcome)
	return held.until
}

// readHold returns the time before which a webhook gets nothing, or 0.
func readHold(ctx context.Context, q sqldb.Querier, webhookID string) (until int64, err error) {
	_, err = sqldb.Row(ctx, q, "SELECT held_until FROM webhook_failures WHERE webhook_id = ?", []any{webhookID}, &until)
	return until, err
}

// recordFailure keeps the time of the first failure in a row, and the longest hold.
func recordFailure(ctx context.Context, tx *sqldb.Tx, webhookID string, now, until int64, cause []byte) error {
	if err := tx.Insert(ctx,
		sqldb.Insert{Table: "webhook_failures", Columns: []string{"webhook_id", "since", "held_until", "last_error"}, Key: []string{"webhook_id"}},
		[][]any{{webhookID, now, until, cause}}); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, "UPDATE webhook_failures SET held_until = ?, last_error = ? WHERE webhook_id = ? AND (held_until <= ? OR held_until <= ?)",
		until, cause, webhookID, until, now)
	return err
}

func forgetFailures(ctx context.Context, tx *sqldb.Tx, webhookID string) error {
	_, err := tx.Exec(ctx, "DELETE FROM webhook_failures WHERE webhook_id = ?", webhookID)
	return err
}

// checkWebhooks returns an error while any webhook keeps failing. It reads SQL, so
// that every node says the same, whichever made the attempts.
func (s *Service) checkWebhooks(ctx context.Context) error {
	var failing []string
	err := s.DB.Query(ctx, "SELECT webhook_id, since, last_error FROM webhook_failures JOIN webhooks ON id = webhook_id "+
		"WHERE since <= ? OR held_until = ? ORDER BY since, webhook_id", []any{s.Now().Add(-failingAfter).UnixMilli(), int64(forGood)},
		func(rows *sql.Rows) error {
			var id, cause string
			var since int64
			err := rows.Scan(&id, &since, &cause)
			failing = append(failing, fmt.Sprintf("%s has failed since %s (%.100s)", id, time.UnixMilli(since).UTC().Format(time.RFC3339), cause))
			return err
		})
	if err != nil || len(failing) == 0 {
		return err
	}
	if more := len(failing) - namedFailures; more > 0 {
		failing = append(failing[:namedFailures], fmt.Sprintf("and so have %d more", more))
	}
	return fmt.Errorf("%s; mend the receiver and retry a delivery, or delete the webhook", strings.Join(failing, ", "))
}
