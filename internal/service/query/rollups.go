package query

import (
	"context"
	"errors"

	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/sdk/wire"
)

var errPageFull = errors.New("the page is full")

// Page calls visit with one page of buckets, and returns the reply without them.
func (s *Service) Page(ctx context.Context, r Request, visit func(wire.Bucket) error) (wire.Rollups, error) {
	sent, last := 0, cursor{}
	var next string
	reply, err := s.answer(ctx, r, func(bucket wire.Bucket, key string) error {
		if sent == PageBuckets {
			next = last.String()
			return errPageFull
		}
		sent, last = sent+1, cursor{time: event.Time{Sec: bucket.Start.Unix()}, key: key}
		return visit(bucket)
	})
	reply.Next = next
	return reply, err
}

// EachBucket calls visit with the buckets of every page, as of one moment, and
// returns the reply without them.
func (s *Service) EachBucket(ctx context.Context, r Request, visit func(wire.Bucket) error) (wire.Rollups, error) {
	sent := 0
	return s.answer(ctx, r, func(bucket wire.Bucket, _ string) error {
		sent++
		if sent > MaxCells {
			return tooMuchWork()
		}
		return visit(bucket)
	})
}

// answer reads from Redis where that has all the buckets, and otherwise from SQL
// with Redis's unsaved changes on top.
func (s *Service) answer(ctx context.Context, r Request, emit emitter) (reply wire.Rollups, err error) {
	if state := s.Scripts.Peek(ctx, r.SignCode).State; state != nil && !state.Deleted {
		logic, err := s.Catalog.Logic(ctx, state.Shape)
		if err != nil {
			return reply, err
		}
		// A request that Redis's shape refuses may yet fit a newer one in SQL.
		p, err := newPlan(r, logic, s.Catalog.Rules())
		if err == nil {
			if parts, ok := s.fromRedis(ctx, r.SignCode, p, state); ok {
				return p.answer(ctx, r.SignCode, parts, s.DB.Scratch, emit)
			}
		} else if s.current(ctx, r.SignCode, state) {
			return reply, err
		}
	}
	queue := s.small
	if len(r.Fields()) > 0 {
		queue = s.large
	}
	err = s.inSnapshot(ctx, queue, r.SignCode, false, func(v *snapshot) error {
		p, err := newPlan(r, v.logic, s.Catalog.Rules())
		if err != nil {
			return err
		}
		from, err := newStored(ctx, v, p)
		if err != nil {
			return err
		}
		reply, err = p.answer(ctx, r.SignCode, from, s.DB.Scratch, emit)
		reply.Stale = v.stale
		return err
	})
	return reply, err
}
