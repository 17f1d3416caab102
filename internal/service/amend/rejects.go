package amend

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/pipeline/ingest"
	"github.com/rollupd/rollupd/internal/service/query"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/sdk/wire"
)

const (
	defaultRejectPage = 100
	retryPage         = 1000
)

// saveFirst brings the series' latest rejects to SQL, where it can.
func (s *Service) saveFirst(ctx context.Context, signCode string) error {
	if _, err := s.Catalog.Require(ctx, signCode); err != nil {
		return err
	}
	_ = s.Save(ctx, signCode) // with Redis down, those in SQL are still listed
	return nil
}

// Rejects returns a page of a series' rejects.
func (s *Service) Rejects(ctx context.Context, signCode, limitText, cursor string) (wire.RejectList, error) {
	list := wire.RejectList{Rejects: []wire.Reject{}}
	limit, err := query.ParseLimit("limit", limitText, defaultRejectPage, query.MaxPage)
	if err != nil {
		return list, err
	}
	var after int64
	if cursor != "" {
		if after, err = strconv.ParseInt(cursor, 10, 64); err != nil {
			return list, fault.Field("cursor", "%.40q is not the next of an earlier reply", cursor)
		}
	}
	if err := s.saveFirst(ctx, signCode); err != nil {
		return list, err
	}
	rejects, err := sqlstore.RejectsAfter(ctx, s.DB, signCode, after, limit+1)
	if len(rejects) > limit {
		rejects, list.Next = rejects[:limit], strconv.FormatInt(rejects[limit-1].ID, 10)
	}
	for _, r := range rejects {
		list.Rejects = append(list.Rejects, wire.Reject{ID: r.ID, MessageID: r.MessageID, Error: r.Reason, ArrivedAt: time.UnixMilli(r.Arrival).UTC(), Event: r.Event})
	}
	return list, err
}

// Retry sends rejects through again: those with the given ids, or all. One that
// fails again is listed anew.
func (s *Service) Retry(ctx context.Context, signCode string, ids []int64) (reply wire.RetryReply, err error) {
	if err := s.saveFirst(ctx, signCode); err != nil {
		return reply, err
	}
	last, err := sqlstore.LastRejectID(ctx, s.DB, signCode)
	var after int64
	slices.Sort(ids)
	if len(ids) > 0 {
		after, last = ids[0]-1, min(last, ids[len(ids)-1])
	}
	for err == nil && after < last {
		var rejects []sqlstore.Reject
		if rejects, err = sqlstore.RejectsAfter(ctx, s.DB, signCode, after, retryPage); len(rejects) == 0 {
			break
		}
		after = rejects[len(rejects)-1].ID
		err = s.retry(ctx, signCode, &reply, slices.DeleteFunc(rejects, func(r sqlstore.Reject) bool {
			_, named := slices.BinarySearch(ids, r.ID)
			return r.ID > last || len(ids) > 0 && !named
		}))
	}
	return reply, err
}

func (s *Service) retry(ctx context.Context, signCode string, reply *wire.RetryReply, rejects []sqlstore.Reject) error {
	submission := s.Ingest.NewSubmission()
	defer submission.Close()
	var sent []int64
	for _, r := range rejects {
		// One that cannot be read stays on the list, and that is all there is to do.
		_ = event.ParseBody(r.Event, nil, time.Now().UnixMilli(), func(_ int, named []byte, e *event.Event, bad error) {
			if bad == nil && string(named) == signCode {
				submission.Add(signCode, e)
				sent = append(sent, r.ID)
			}
		})
	}
	// The rows go only once the journal has their events.
	if err := submission.Append(ctx); err != nil {
		return err
	}
	if err := sqlstore.DeleteRejects(ctx, s.DB, sent); err != nil {
		return err
	}
	var outcome wire.IngestReply
	if !submission.Await(ctx, ingest.Counted, &outcome) {
		return fault.New(fault.Unavailable, "%d rejects were sent again and are kept, but are not counted yet; see /v1/status, then list the rejects", reply.Retried+len(sent))
	}
	reply.Retried += len(rejects)
	reply.Rejected += len(rejects) - len(sent) + len(outcome.Rejected)
	return nil
}
