package checkpoint

import (
	"context"
	"fmt"
	"sync"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/codec"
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
	row   *sqlstore.Series
	patch *stats.Patch
	keys  []stats.Key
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
	var moved []*sqlstore.Series
	var wanted []sqlstore.Address
	for _, j := range jobs {
		j.row, j.patch, j.keys, j.saved = rows[j.signCode], nil, nil, false
		if j.row == nil {
			continue
		}
		var first int
		first, j.saved = j.unsaved.After(j.row.Checkpoint)
		if !j.saved || first == len(j.unsaved.Heads) {
			continue
		}
		before := j.row.Tally
		if err := j.addReceipts(writes, first); err != nil {
			return err
		}
		moved = append(moved, j.row)
		for _, key := range j.keys {
			if j.mayBeStored(key, &before) {
				wanted = append(wanted, sqlstore.Address{SignCode: j.signCode, Key: key})
			}
		}
	}
	stored, err := sqlstore.States(ctx, tx, wanted)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		if err := s.writeCells(ctx, tx, writes, j, stored); err != nil {
			return err
		}
	}
	if err := writes.Flush(ctx); err != nil {
		return err
	}
	return sqlstore.SaveProgress(ctx, tx, moved...)
}

// mayBeStored says whether a bucket starts by the ledger's last event. Events that
// come in order of time mostly open new buckets, which need no read.
func (j *job) mayBeStored(key stats.Key, saved *series.Tally) bool {
	return saved.Postings > 0 && key.Start <= j.logic.Shifted(saved.Last).Sec
}

// addReceipts queues the postings and rejects of the receipts from first on,
// gathers their patch, and moves the row to the last of them.
func (j *job) addReceipts(writes *sqlstore.Writes, first int) error {
	if j.row.Err != nil {
		return j.row.Err
	}
	var err error
	var taken int
	if j.patch, taken, err = j.logic.PatchWithin(codec.Changes(j.unsaved.Heads[first:]), maxLeaves); err != nil {
		return err
	}
	// The rest is left for the next transaction.
	j.unsaved.Heads, j.unsaved.Bodies = j.unsaved.Heads[:first+taken], j.unsaved.Bodies[:first+taken]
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
	}
	if end != last.Tally.Postings {
		return fmt.Errorf("%w: the receipts in Redis end at posting %d, and their count says %d", packed.ErrDamaged, end, last.Tally.Postings)
	}
	writes.AddBlocks(j.signCode, blocks)
	j.row.Checkpoint, j.row.Tally = last.Checkpoint, last.Tally
	j.keys = j.patch.Cells.Keys()
	if len(j.keys) > 0 {
		j.row.NoteChange(j.keys[0].Start)
	}
	return nil
}

// writeCells updates the rollups from the receipts' own results, so that damage to
// a hash in Redis never reaches them.
func (s *Stores) writeCells(ctx context.Context, tx *sqldb.Tx, writes *sqlstore.Writes, j *job, stored map[sqlstore.Address][]byte) error {
	watched := len(j.keys) > 0 && s.alerts.Watches(j.signCode)
	var changed []Bucket
	for _, key := range j.keys {
		cell := j.patch.Cells[key]
		var err error
		switch state, found := stored[sqlstore.Address{SignCode: j.signCode, Key: key}]; {
		case j.patch.Replaces[key]:
			err = writes.PutCell(ctx, j.signCode, j.logic, key, cell)
		case found:
			change := cell
			if cell, err = sqlstore.DecodeState(j.logic, key, state); err == nil {
				err = writes.MergeCell(ctx, j.signCode, j.logic, key, cell, change)
			}
		case cell.Count > 0:
			err = writes.AddCell(ctx, j.signCode, j.logic, key, cell)
		}
		if err != nil {
			return err
		}
		if !watched {
			continue
		}
		if value, ok := j.logic.Value(cell); ok {
			changed = append(changed, Bucket{
				SignCode: j.signCode, Granularity: key.Granularity.String(), Label: j.logic.Label(key),
				Start: key.Start, End: j.logic.Span(key).End, Group: key.Group, Value: value,
			})
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return s.alerts.BucketsSaved(ctx, tx, changed)
}
