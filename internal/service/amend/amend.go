// Package amend voids events and retries rejects. Both go through the journal
// and the stream like any event, so they are kept and ordered the same way.
package amend

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/pipeline/ingest"
	"github.com/rollupd/rollupd/internal/service/cluster"
	"github.com/rollupd/rollupd/internal/service/query"
	"github.com/rollupd/rollupd/sdk/wire"
)

// Limits on a void.
const (
	MaxVoids       = 10_000
	MaxReasonBytes = 1000
)

// Service is safe for concurrent use.
type Service struct {
	*checkpoint.Stores
	Cluster *cluster.Cluster
	Ingest  *ingest.Service
	Query   *query.Service
}

// Void takes events out of every total. shown says that queries show it.
func (s *Service) Void(ctx context.Context, signCode string, r wire.VoidRequest) (reply wire.VoidReply, shown bool, err error) {
	if err := checkVoid(r); err != nil {
		return reply, false, err
	}
	ids := slices.Compact(slices.Sorted(slices.Values(r.MessageIDs)))
	states, err := s.states(ctx, signCode, ids)
	if len(states) < len(ids) && (err == nil || fault.KindOf(err) == fault.NotFound) {
		if err := s.Cluster.AwaitAccepted(ctx, signCode); err != nil {
			return reply, false, fmt.Errorf("nothing was voided, since some of the ids are not counted and may be on their way: %w", err)
		}
		states, err = s.states(ctx, signCode, ids)
	}
	if err != nil {
		return reply, false, err
	}
	submission := s.Ingest.NewSubmission()
	defer submission.Close()
	for _, id := range ids {
		switch states[id] {
		case "":
			reply.NotFound = append(reply.NotFound, id)
		case "voided":
			reply.AlreadyVoided++
		default:
			reply.Voided++
			submission.Add(signCode, &event.Event{ID: []byte(id), Kind: event.Void, Text: []byte(r.Reason)})
		}
	}
	if err := submission.Append(ctx); err != nil {
		return wire.VoidReply{}, false, err
	}
	var outcome wire.IngestReply
	shown = submission.Await(ctx, ingest.Counted, &outcome)
	if len(outcome.Rejected) > 0 {
		failed := outcome.Rejected[0]
		return reply, false, fault.New(fault.Conflict, "%d of the events could not be voided, and the others were; %q: %s", len(outcome.Rejected), failed.MessageID, failed.Error)
	}
	return reply, shown, nil
}

func checkVoid(r wire.VoidRequest) error {
	switch {
	case len(r.MessageIDs) == 0 || len(r.MessageIDs) > MaxVoids:
		return fault.Field("messageIds", "give 1 to %d ids, not %d", MaxVoids, len(r.MessageIDs))
	case r.Reason == "" || len(r.Reason) > MaxReasonBytes:
		return fault.Field("reason", "say why, in 1 to %d bytes; it is kept in the ledger", MaxReasonBytes)
	}
	for _, id := range r.MessageIDs {
		if err := event.CheckID([]byte(id)); err != nil {
			return fault.Field("messageIds", "%w", err)
		}
	}
	return nil
}

// states returns the state of each id's newest copy. Only an id that SQL has is
// voided, so a void can never overtake its event.
func (s *Service) states(ctx context.Context, signCode string, ids []string) (map[string]string, error) {
	copies, stale, err := s.Query.Copies(ctx, signCode, ids)
	states := map[string]string{}
	for _, c := range slices.Backward(copies) {
		states[c.MessageID] = c.State
	}
	if err == nil && stale && len(states) < len(ids) {
		err = fault.New(fault.Unavailable, "some of the ids are not in SQL, and the latest events cannot be saved now; nothing was voided, so try again later")
	}
	return states, err
}
