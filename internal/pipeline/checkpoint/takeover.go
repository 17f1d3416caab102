package checkpoint

import (
	"context"
	"math"
	"slices"

	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// A stand-in's checkpoints use up sequence numbers, which would hide that the database
// has lost some that Redis saw saved. So its tallies carry a mark of this journal, whose
// position is the checkpoint that it took over at. Redis is compared with that one, and
// removes the mark before it counts again.
const takeoverJournal = math.MaxUint64

func isTakeover(mark series.Mark) bool { return mark.Journal == takeoverJournal }

// takenOver says whether a stand-in has counted the series since this Redis did.
func (s *Stores) takenOver(row *sqlstore.Series) bool {
	return !s.StandIn && row != nil && slices.ContainsFunc(row.Tally.Marks, isTakeover)
}

// lastShared returns the last checkpoint of a row that this Redis can have seen.
func (s *Stores) lastShared(row *sqlstore.Series) int64 {
	if s.takenOver(row) {
		return int64(row.Tally.Mark(takeoverJournal).Pos)
	}
	return row.Seq
}

// noteTakeover marks the state that a stand-in starts from.
func (s *Stores) noteTakeover(state *series.State) *series.State {
	if s.StandIn && !slices.ContainsFunc(state.Marks, isTakeover) {
		state.Tally = state.Tally.Clone()
		state.SetMark(series.Mark{Journal: takeoverJournal, Pos: uint64(state.Seq), Arrival: s.Now().UnixMilli()})
	}
	return state
}

// takeBack removes the marks of those series that have lost nothing, given what Redis has
// seen saved of each. The new token keeps a stand-in from writing its mark again.
func (s *Stores) takeBack(ctx context.Context, tx *sqldb.Tx, signCodes []string, saved map[string]int64) error {
	rows, err := sqlstore.LockFreeSeries(ctx, tx, signCodes)
	if err != nil {
		return err
	}
	var moved []*sqlstore.Series
	for signCode, row := range rows {
		if row.Err == nil && s.takenOver(row) && s.lastShared(row) >= saved[signCode] {
			row.Checkpoint, row.Tally.Marks = row.Next(), slices.DeleteFunc(row.Tally.Marks, isTakeover)
			moved = append(moved, row)
		}
	}
	return sqlstore.SaveProgress(ctx, tx, moved...)
}
