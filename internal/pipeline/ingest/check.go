package ingest

import (
	"context"
	"time"

	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/stats"
)

const (
	// Before a refusal, the catalog looks at SQL, since another node may just have
	// changed the series. It does so this often at most, and waits this long.
	refreshEvery = 20 * time.Millisecond
	refreshWait  = 250 * time.Millisecond
)

// admit adds an event unless its series is sure to reject it. The worker has the
// last word: this only spares senders a look at the list of rejects.
func (sub *Submission) admit(ctx context.Context, sender Sender, index int, signCode []byte, e *event.Event) error {
	p := sub.part(signCode)
	if p.logic == nil && p.refusal == nil {
		if err := sender.Require(p.signCode); err != nil {
			sub.forbidden = err
		}
		sub.prepare(p, e)
	}
	err := sub.check(p, e)
	if err != nil && sub.refresh(ctx) {
		p.defined, p.known = sub.service.Catalog.Lookup(p.signCode)
		sub.prepare(p, e)
		err = sub.check(p, e)
	}
	if err == nil {
		sub.add(p, index, e)
	} else if p.events == 0 && len(e.Logic) > 0 {
		p.logic = nil // a refused event chooses nothing
	}
	return err
}

// prepare finds the logic that will count a series, given its first event here.
func (sub *Submission) prepare(p *part, first *event.Event) {
	c := sub.service.Catalog
	p.refusal = nil
	if !p.known {
		sub.newSeries++
		if int64(c.Len()+sub.newSeries) > c.MaxSeries {
			p.refusal = c.Full(p.signCode)
			return
		}
	}
	if !p.defined.Chosen && len(first.Logic) > 0 {
		shape := p.defined.Shape
		shape.LogicType = stats.SeriesLogicType(first.Logic)
		if logic, err := stats.Compile(shape, c.Rules(), nil); err == nil {
			p.logic = logic
			return
		}
	}
	p.logic = p.defined.Checker()
}

func (sub *Submission) check(p *part, e *event.Event) error {
	if p.refusal != nil || !sub.informed || p.logic == nil {
		return p.refusal
	}
	if e.Local {
		resolved := *e
		if err := resolved.Resolve(p.logic.Zone, e.Arrival); err != nil {
			return err
		}
	}
	return p.logic.Admit(e)
}

// refresh says whether it has brought the catalog up to date.
func (sub *Submission) refresh(ctx context.Context) bool {
	s, now := sub.service, time.Now().UnixMilli()
	if last := s.refreshedAt.Load(); sub.refreshed || now-last < refreshEvery.Milliseconds() || !s.refreshedAt.CompareAndSwap(last, now) {
		return false
	}
	sub.refreshed = true
	ctx, cancel := context.WithTimeout(ctx, refreshWait)
	defer cancel()
	return s.Catalog.Refresh(ctx) == nil
}
