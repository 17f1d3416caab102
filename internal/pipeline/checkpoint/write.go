package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/scripts"
)

// job is one series' share of a checkpoint.
type job struct {
	signCode string
	unsaved  *scripts.Unsaved
	logic    *stats.Logic
	Result

	// Set by write. row is nil if another transaction holds it.
	row *sqlstore.Series
	// before is the row's tally as it was read.
	before series.Tally
	// patch is what the transaction does to the series' own rows, if anything.
	patch *stats.Patch
	// saved means that SQL has all the job's receipts once the transaction commits.
	saved bool
}

func (j *job) pending() bool { return j.Err == nil && j.unsaved != nil }

var blockWriters = sync.Pool{New: func() any { return new(codec.BlockWriter) }}

// write moves each series' ledger, rollups and checkpoint together, and only
// from a checkpoint that is a link of the chain in Redis.
func (s *Stores) write(ctx context.Context, tx *sqldb.Tx, jobs []*job) error {
	signCodes := make([]string, len(jobs))
	for i, j := range jobs {
		signCodes[i] = j.signCode
	}
	rows, err := sqlstore.LockFreeSeries(ctx, tx, signCodes)
	if err != nil {
		return err
	}
	writes := sqlstore.NewWrites(tx)
	var moved []*job
	for _, j := range jobs {
		j.row, j.patch, j.saved = rows[j.signCode], nil, false
		if j.row == nil {
			continue
		}
		var first int
		first, j.saved = j.unsaved.After(j.row.Checkpoint)
		if !j.saved || first == len(j.unsaved.Heads) {
			continue
		}
		j.before = j.row.Tally
		if err := j.addReceipts(writes, first); err != nil {
			return err
		}
		if err := s.addChanges(ctx, tx, writes, j, codec.Changes(j.unsaved.Heads[first:])); err != nil {
			return err
		}
		moved = append(moved, j)
	}
	return s.finish(ctx, tx, writes, moved)
}

// addReceipts queues the postings and rejects of the receipts from first on, and moves
// the row to the last of them.
func (j *job) addReceipts(writes *sqlstore.Writes, first int) error {
	if j.row.Err != nil {
		return j.row.Err
	}
	writer, _ := blockWriters.Get().(*codec.BlockWriter)
	defer blockWriters.Put(writer)
	writer.Reset(j.row.Tally.Postings)
	for _, body := range j.unsaved.Bodies[first:] {
		rejects, err := writer.AddBody(body)
		if err != nil {
			return err
		}
		writes.AddRejects(j.signCode, rejects)
	}
	last, end := &j.unsaved.Heads[len(j.unsaved.Heads)-1], j.row.Tally.Postings
	blocks := writer.Blocks()
	for _, b := range blocks {
		end += int64(b.Postings)
		if ledger.Loose(b.Extent) {
			j.row.LooseBlocks++
		}
		j.row.NoteChange(j.logic.Zone.Bucket(calendar.Hour, j.logic.Shifted(event.Time{Sec: b.MinTime}).Sec).Start)
	}
	if end != last.Tally.Postings {
		return fmt.Errorf("%w: the receipts in Redis end at posting %d, and their count says %d", packed.ErrDamaged, end, last.Tally.Postings)
	}
	writes.AddBlocks(j.signCode, blocks)
	j.row.Checkpoint, j.row.Tally = last.Checkpoint, last.Tally
	return nil
}

// finish writes the series' own buckets and their rows, of many series at once.
func (s *Stores) finish(ctx context.Context, tx *sqldb.Tx, writes *sqlstore.Writes, jobs []*job) error {
	var wanted []sqlstore.Address
	rows, keys := make([]*sqlstore.Series, len(jobs)), make([][]stats.Key, len(jobs))
	for i, j := range jobs {
		rows[i] = j.row
		if j.patch != nil {
			keys[i] = j.patch.Cells.Keys()
		}
		for _, key := range keys[i] {
			if j.mayBeStored(key) && !j.patch.Replaces[key] {
				wanted = append(wanted, sqlstore.Address{SignCode: j.signCode, Key: key})
			}
		}
	}
	stored, err := sqlstore.States(ctx, tx, wanted)
	if err != nil {
		return err
	}
	for i, j := range jobs {
		if err := s.writeOwn(ctx, tx, writes, j, keys[i], stored); err != nil {
			return err
		}
	}
	if err := writes.Flush(ctx); err != nil {
		return err
	}
	return sqlstore.SaveProgress(ctx, tx, rows...)
}

// mayBeStored says whether a bucket starts by the ledger's last event. Events that
// come in order of time mostly open new buckets, which need no read.
func (j *job) mayBeStored(key stats.Key) bool {
	return j.before.Postings > 0 && key.Start <= j.logic.Shifted(j.before.Last).Sec
}

// writeOwn updates the rollups from the receipts' own results, so that damage to
// a hash in Redis never reaches them.
func (s *Stores) writeOwn(ctx context.Context, tx *sqldb.Tx, writes *sqlstore.Writes, j *job, keys []stats.Key, stored map[sqlstore.Address][]byte) error {
	watch := s.watch(tx, j)
	for _, key := range keys {
		cell := j.patch.Cells[key]
		var err error
		switch state, found := stored[sqlstore.Address{SignCode: j.signCode, Key: key}]; {
		case j.patch.Replaces[key] && j.logic.Kind == stats.Unique:
			err = sqlstore.DeleteMembers(ctx, tx, j.signCode, key)
		case found && !j.patch.Replaces[key]:
			change := cell
			if cell, err = sqlstore.DecodeState(j.logic, key, state); err == nil {
				err = sqlstore.MergeStored(ctx, tx, j.signCode, key, cell, change)
			}
		}
		if err != nil {
			return err
		}
		if err := cmp.Or(writes.PutCell(ctx, j.signCode, j.logic, key, cell), watch.add(ctx, key, cell)); err != nil {
			return err
		}
	}
	return watch.flush(ctx)
}
