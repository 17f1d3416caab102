package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/sdk/client"
)

const (
	// lanes is how many requests are in flight.
	lanes = 4
	// batchBytes keeps a request below the 1 MiB that proxies take by default.
	batchBytes = 1<<20 - 2*event.MaxBytes
	// outageLimit is how long a request is retried, other than for a rate limit.
	outageLimit = time.Minute
)

// uploader sends events on several lanes, each one request at a time. An id
// always takes the same lane, so its revisions arrive in their order.
type uploader struct {
	ctx      context.Context
	cancel   context.CancelFunc
	group    *errgroup.Group
	server   *client.Client
	tally    *Tally
	observer Observer
	saved    bool
	filling  [lanes]*batch
	full     [lanes]chan *batch

	accepted, rejected atomic.Int64
	// unconfirmed means that some request was kept but not yet counted when it
	// was answered. Later ones then do not wait either.
	unconfirmed atomic.Bool
}

// batch is the body of one request, with the rows that it came from.
type batch struct {
	body []byte
	rows []origin
}

func newUploader(ctx context.Context, server *client.Client, tally *Tally, saved bool, observer Observer) *uploader {
	u := &uploader{server: server, tally: tally, saved: saved, observer: observer}
	ctx, u.cancel = context.WithCancel(ctx)
	u.group, u.ctx = errgroup.WithContext(ctx)
	for lane := range u.full {
		u.full[lane] = make(chan *batch, 1)
		u.group.Go(func() error {
			for b := range u.full[lane] {
				if err := u.post(b); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return u
}

func (u *uploader) add(r *record) error {
	lane := xxh3.Hash(r.ID) % lanes
	if r.target.series.LogicType == "increase" { // Readings that arrive in order are cheaper to count.
		lane = xxh3.HashString(r.target.signCode) % lanes
	}
	b := u.filling[lane]
	if b != nil && (len(b.body) >= batchBytes || b.rows[0].file != r.file) {
		if err := u.dispatch(int(lane)); err != nil {
			return err
		}
		b = nil
	}
	if b == nil {
		// A body is not reused: the HTTP client may still read it after a failed try.
		b = &batch{body: make([]byte, 0, 1<<20)}
		u.filling[lane] = b
	}
	sent := r.asSent()
	b.body, b.rows = append(sent.AppendJSON(b.body, r.target.signCode), '\n'), append(b.rows, r.origin)
	r.target.extend(r.Time)
	return nil
}

func (u *uploader) dispatch(lane int) error {
	select {
	case u.full[lane] <- u.filling[lane]:
		return nil
	case <-u.ctx.Done():
		return context.Cause(u.ctx)
	}
}

// finish sends what is left unless reading failed, and waits for every lane.
func (u *uploader) finish(err error) error {
	defer u.cancel()
	for lane, b := range u.filling {
		if b != nil && err == nil {
			err = u.dispatch(lane)
		}
		close(u.full[lane])
	}
	return cmp.Or(u.group.Wait(), err)
}

func (u *uploader) post(b *batch) error {
	options := client.IngestOptions{Wait: !u.unconfirmed.Load(), WaitSaved: u.saved, RetryFor: outageLimit, OnRetry: u.observer.Retry}
	reply, err := u.server.IngestNDJSON(u.ctx, b.body, options)
	for client.StatusOf(err) == http.StatusTooManyRequests {
		refusal, _ := errors.AsType[*client.Error](err)
		u.observer.Retry(err, refusal.RetryAfter)
		select {
		case <-time.After(refusal.RetryAfter):
		case <-u.ctx.Done():
			return context.Cause(u.ctx)
		}
		reply, err = u.server.IngestNDJSON(u.ctx, b.body, options)
	}
	if err != nil && len(reply.Rejected) == 0 {
		return err
	}
	if !reply.Visible && len(reply.Rejected) == 0 {
		u.unconfirmed.Store(true)
	}
	for _, rejection := range reply.Rejected {
		if rejection.Index < 0 || rejection.Index >= len(b.rows) {
			return fmt.Errorf("the server rejected event %d of %d: %s", rejection.Index, len(b.rows), rejection.Error)
		}
		u.tally.note(b.rows[rejection.Index], errors.New(rejection.Error))
	}
	if reply.Accepted+len(reply.Rejected) < len(b.rows) {
		return fmt.Errorf("the server accepted %d and rejected %d of %d events", reply.Accepted, len(reply.Rejected), len(b.rows))
	}
	u.accepted.Add(int64(len(b.rows) - len(reply.Rejected)))
	u.rejected.Add(int64(len(reply.Rejected)))
	u.observer.Progress(len(b.rows))
	return nil
}
