package scripts

import (
	"context"
	"errors"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/series"
)

var (
	unsavedScript = define("keys", "unsaved")
	trimScript    = define("keys", "trim")
)

// bytesPerCall keeps a call's copying in Redis to about a millisecond.
const bytesPerCall = 512 << 10

// Unsaved is a run of a series' receipts, from the last that Redis has seen saved.
type Unsaved struct {
	State *series.State
	Saved series.Checkpoint
	Heads []codec.Head
	// Bodies is empty unless they were asked for.
	Bodies [][]byte
	Bytes  int
	// StreamLength counts the entries that are not yet trimmed.
	StreamLength int64
}

// Complete says whether the run reaches the last receipt counted.
func (u *Unsaved) Complete() bool { return u.Saved.Seq+int64(len(u.Heads)) >= u.State.Seq }

// After returns the index of the first receipt after a checkpoint of SQL's, or
// false if the checkpoint is not a link of this chain.
func (u *Unsaved) After(saved series.Checkpoint) (int, bool) {
	covered := saved.Seq - u.Saved.Seq
	if covered <= 0 || covered > int64(len(u.Heads)) {
		return 0, saved == u.Saved
	}
	return int(covered), u.Heads[covered-1].Checkpoint == saved
}

// Unsaved reads receipts until it has those that were there at the start, or
// about maxBytes. With ErrNeedsRestore, the result has only StreamLength.
func (s *Scripts) Unsaved(ctx context.Context, signCode string, maxBytes int, bodies bool) (*Unsaved, error) {
	u := new(Unsaved)
	for after := int64(0); ; after = u.Heads[len(u.Heads)-1].Seq {
		r, err := s.run(ctx, s.start(unsavedScript, signCode, after, min(maxBytes, bytesPerCall), bodies))
		if errors.Is(err, ErrNeedsRestore) {
			return &Unsaved{StreamLength: r.number(1)}, err
		} else if err != nil {
			return nil, err
		}
		if u.State == nil {
			u.Saved = series.Checkpoint{Seq: r.number(2), Token: int64(packed.NewReader(r.bytes(3)).Fixed())}
			if u.State, err = r.state(1); err != nil {
				return nil, err
			}
		}
		u.StreamLength = r.number(4)
		before := len(u.Heads)
		if err := u.add(r.list(5), bodies); err != nil {
			return nil, err
		}
		if u.Complete() || u.Bytes >= maxBytes || len(u.Heads) == before {
			return u, nil
		}
	}
}

func (u *Unsaved) add(receipts reply, bodies bool) error {
	for i := 0; i < len(receipts); i++ {
		head, err := codec.DecodeHead(receipts.bytes(i))
		if err != nil {
			return err
		}
		// A trim, restore or failover between two calls breaks the chain.
		previous := u.Saved
		if len(u.Heads) > 0 {
			previous = u.Heads[len(u.Heads)-1].Checkpoint
		}
		if head.Seq != previous.Seq+1 || head.Previous != previous.Token {
			return ErrConflict
		}
		u.Heads = append(u.Heads, head)
		u.Bytes += len(receipts.text(i))
		if bodies {
			i++
			u.Bodies = append(u.Bodies, receipts.bytes(i))
			u.Bytes += len(receipts.text(i))
		}
	}
	return nil
}

// Trim drops the receipts and entries up to a head that SQL holds, and says
// whether any are left.
func (s *Scripts) Trim(ctx context.Context, signCode string, head *codec.Head) (left bool, err error) {
	return s.trim(ctx, signCode, head.Checkpoint, head.Cursor.Next().String(), head.Tally.Handled(), head.CountedAt)
}

// Verify checks that Redis continues a checkpoint that was read from SQL, and
// says whether the series has receipts or entries left.
func (s *Scripts) Verify(ctx context.Context, signCode string, saved series.Checkpoint) (left bool, err error) {
	return s.trim(ctx, signCode, saved, "", 0, 0)
}

func (s *Scripts) trim(ctx context.Context, signCode string, saved series.Checkpoint, keepFrom string, handled, at int64) (bool, error) {
	r, err := s.run(ctx, s.start(trimScript, signCode, saved.Seq, codec.Token(saved.Token), keepFrom, handled, at))
	if err != nil {
		return false, err
	}
	return r.number(1) > 0, nil
}
