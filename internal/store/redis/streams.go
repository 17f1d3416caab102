package redis

import (
	"cmp"
	"context"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/series"
)

// Addition is an entry for a series' stream, and then the result of adding it.
type Addition struct {
	SignCode string
	Entry    []byte
	ID       series.StreamID
	Err      error
}

// Add appends each entry to its stream, in one pipeline.
func (s *Store) Add(ctx context.Context, additions []Addition) {
	commands := make([]goredis.Cmder, len(additions))
	replies := make([]*goredis.StringCmd, len(additions))
	for i, a := range additions {
		replies[i] = goredis.NewStringCmd(ctx, "xadd", s.Name(Stream, a.SignCode), "*", codec.ParcelField, a.Entry)
		commands[i] = replies[i]
	}
	err := s.pipelines.Do(ctx, commands...)
	for i := range additions {
		a := &additions[i]
		a.Err = err
		if a.Err == nil {
			a.Err = replies[i].Err()
		}
		if a.Err == nil {
			a.ID, a.Err = series.ParseStreamID(replies[i].Val())
		}
	}
}

// Probe asks how far a series has been counted.
type Probe struct {
	SignCode string
	// Entry, unless zero, is an entry to look for in the stream.
	Entry series.StreamID

	// State is nil where Redis has none that can be read.
	State    *series.State
	HasEntry bool
	// Err means that there is no answer for now, as for a slot that moves.
	Err error
}

// Probe answers probes, in one pipeline. Its error is the first of theirs, or an outage.
func (s *Store) Probe(ctx context.Context, probes []Probe) error {
	var commands []goredis.Cmder
	states := make([]*goredis.StringCmd, len(probes))
	entries := make([]*goredis.SliceCmd, len(probes))
	for i, p := range probes {
		// The entry comes first: if it is counted and trimmed in between, the
		// state shows that.
		if p.Entry != (series.StreamID{}) {
			entries[i] = goredis.NewSliceCmd(ctx, "xrange", s.Name(Stream, p.SignCode), p.Entry.String(), p.Entry.String())
			commands = append(commands, entries[i])
		}
		states[i] = goredis.NewStringCmd(ctx, "hget", s.Name(State, p.SignCode), "state")
		commands = append(commands, states[i])
	}
	if err := s.pipelines.Do(ctx, commands...); err != nil {
		return err
	}
	var first error
	for i := range probes {
		p := &probes[i]
		p.State, _ = series.DecodeState([]byte(states[i].Val()))
		p.Err = unanswered(states[i])
		if entries[i] != nil {
			p.HasEntry, p.Err = len(entries[i].Val()) > 0, cmp.Or(p.Err, unanswered(entries[i]))
		}
		first = cmp.Or(first, p.Err)
	}
	return first
}

func unanswered(command goredis.Cmder) error {
	if fault.KindOf(command.Err()) != fault.Unavailable {
		return nil
	}
	return command.Err()
}

// LastEntry returns the id of the last entry in a series' stream, or the zero one.
func (s *Store) LastEntry(ctx context.Context, signCode string) (series.StreamID, error) {
	entries, err := s.Client.XRevRangeN(ctx, s.Name(Stream, signCode), "+", "-", 1).Result()
	if len(entries) == 0 {
		return series.StreamID{}, err
	}
	return series.ParseStreamID(entries[0].ID)
}
