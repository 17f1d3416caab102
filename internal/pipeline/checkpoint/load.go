package checkpoint

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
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
		err := sqlstore.Range{SignCode: l.signCode, Granularity: g, Span: sqlstore.Always}.Each(ctx, l.tx, func(row *sqlstore.Row) error {
			if cell, err := l.logic.DecodeCell(row.State); err != nil || row.ChangedAt < expired {
				l.state.Floor[g] = row.Start
			} else {
				l.edits.PutBucket(g, l.logic.Label(row.Key), stats.Cached{Cell: cell, Start: row.Start, Changed: row.ChangedAt})
				l.state.NoteChange(row.ChangedAt)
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
	meter := l.logic.Kind == stats.Increase
	if !l.logic.Grouped() && !meter {
		return nil
	}
	seen := map[string]bool{}
	months := sqlstore.Range{SignCode: l.signCode, Granularity: calendar.Month, Span: sqlstore.Always, Grouped: l.logic.Grouped()}
	err := months.Each(ctx, l.tx, func(row *sqlstore.Row) error {
		if meter {
			cell, err := sqlstore.DecodeState(l.logic, row.Key, row.State)
			if err != nil {
				return err
			}
			l.edits.PutGroup(row.Group, &cell.Last)
		} else if !seen[row.Group] {
			l.edits.PutGroup(row.Group, nil)
		}
		seen[row.Group] = true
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
