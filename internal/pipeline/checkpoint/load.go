package checkpoint

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/totals"
	"github.com/rollupd/rollupd/scripts"
)

const fieldsPerCall = 4096

// load copies one snapshot of a series into Redis.
type load struct {
	tx        *sqldb.Tx
	signCode  string
	claim     *scripts.Restore
	logic     *stats.Logic
	retention series.Retention
	now       time.Time

	totals *totals.View
	state  *series.State
	edits  redis.Edits
	sentAt time.Time
}

func (l *load) run(ctx context.Context) error {
	l.sentAt = time.Now()
	for _, step := range []func(context.Context) error{l.buckets, l.groups, l.fingerprints} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return l.claim.Finish(ctx, l.state, &l.edits)
}

// send passes on the edits when they fill a call, or the lease needs renewing.
func (l *load) send(ctx context.Context) error {
	if l.edits.Size < fieldsPerCall && time.Since(l.sentAt) < time.Second {
		return nil
	}
	err := l.claim.Load(ctx, &l.edits)
	l.edits, l.sentAt = redis.Edits{}, time.Now()
	return err
}

func (l *load) buckets(ctx context.Context) error {
	expired := l.now.Add(-l.retention.Buckets).Unix()
	for _, g := range stats.Stored {
		err := l.totals.Of(nil).Inspect(ctx, g, calendar.Always, func(p totals.Part) error {
			if p.Unpublished {
				p.ChangedAt = l.now.Unix()
			}
			switch {
			case p.Damage != nil || p.ChangedAt < expired:
				l.state.Floor[g] = p.Start
			case p.Cell.Count > 0:
				l.edits.PutBucket(g, l.logic.Label(p.Key), stats.Cached{Cell: p.Cell, Start: p.Start, Changed: p.ChangedAt})
				l.state.NoteChange(p.ChangedAt)
			}
			return l.send(ctx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// groups lists the groups, with their latest readings in an increase series.
func (l *load) groups(ctx context.Context) error {
	meter, share := l.logic.Kind == stats.Increase, l.totals.Of(nil)
	if l.logic.Grouped() {
		share = l.totals.Of(stats.Filter{})
	} else if !meter {
		return nil
	}
	seen := map[xxh3.Uint128]struct{}{}
	err := share.Each(ctx, calendar.Month, calendar.Always, func(p totals.Part) error {
		before := len(seen)
		seen[xxh3.HashString128(p.Group)] = struct{}{}
		if meter {
			l.edits.PutGroup(p.Group, &p.Cell.Last)
		} else if len(seen) > before {
			l.edits.PutGroup(p.Group, nil)
		}
		return l.send(ctx)
	})
	l.state.Groups = int64(len(seen))
	return err
}

// fingerprints writes the log. A posting that a damaged block hides gets one that no
// id has; the audit reports such blocks.
func (l *load) fingerprints(ctx context.Context) error {
	// A part counts as so many fields of a call.
	const partWeight = 16
	log, end := &l.state.Log, l.state.Postings
	var part []byte
	return ledger.In(l.tx, l.signCode).EachPosting(ctx, ids.Span{From: log.Start, To: end}, func(position int64, e *event.Event) error {
		if part == nil {
			part = make([]byte, 0, min(log.PartSize, end-position)*ids.FingerprintSize)
		}
		var fp ids.Fingerprint
		if e == nil {
			fp = log.Key.Fingerprint(binary.AppendVarint([]byte{0xff}, position))
		} else {
			fp = log.Key.Fingerprint(e.ID)
		}
		part = append(part, fp[:]...)
		if len(part) < cap(part) {
			return nil
		}
		l.edits.Put(redis.IDs, log.PartName(position), part)
		l.edits.Size += partWeight
		part = nil
		return l.send(ctx)
	})
}
