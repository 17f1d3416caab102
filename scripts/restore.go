package scripts

import (
	"context"
	"time"

	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/redis"
)

var (
	claimScript = define("keys", "claim")
	loadScript  = define("keys", "edits", "load")
)

// A restore that has been silent this long is taken over. The lease only saves
// work: the version is the fence.
const restoreLease = 5 * time.Second

// When says in which case a restore goes ahead.
type When string

const (
	// IfMissing leaves alone a series that has its state, or is being restored.
	IfMissing When = "missing"
	// Always replaces the state, unless the series is halted.
	Always When = "always"
	// Deleted is Always, straight after a deletion: all that the stream holds is older.
	Deleted When = "deleted"
	// Anew also ends a halt, and forgets which checkpoint Redis has seen saved.
	Anew When = "anew"
)

// Restore is a restore under way.
type Restore struct {
	// Saved is the last receipt that Redis has seen saved.
	Saved int64

	scripts  *Scripts
	signCode string
	version  Version
	cleared  bool
}

// Claim starts a restore. SQL must be read after it, not before.
func (s *Scripts) Claim(ctx context.Context, signCode string, when When) (*Restore, error) {
	version := NewVersion()
	r, err := s.run(ctx, s.start(claimScript, signCode, string(version), string(when), restoreLease.Milliseconds()))
	if err != nil {
		return nil, err
	}
	return &Restore{Saved: r.number(1), scripts: s, signCode: signCode, version: version}, nil
}

// Load writes a part of the series' hashes, and renews the lease.
func (r *Restore) Load(ctx context.Context, edits *redis.Edits) error {
	return r.step(ctx, "more", restoreLease.Milliseconds(), new(series.State), edits)
}

// Finish writes the last edits and the state, and rewinds the consumer group.
// A deleted series with an empty stream leaves no key at all.
func (r *Restore) Finish(ctx context.Context, state *series.State, edits *redis.Edits) error {
	action := "finish"
	if state.Deleted {
		action = "remove"
	}
	return r.step(ctx, action, state.Encode(), state, edits)
}

// Halt leaves the series' keys as they are, and stops it for an operator.
func (r *Restore) Halt(ctx context.Context, reason string) error {
	return r.step(ctx, "halt", reason, new(series.State), new(redis.Edits))
}

func (r *Restore) step(ctx context.Context, action string, argument any, state *series.State, edits *redis.Edits) error {
	version := NewVersion()
	c := r.scripts.start(loadScript, r.signCode, string(r.version), string(version), !r.cleared, action, argument,
		state.Seq, codec.Token(state.Token), state.Handled(), time.Now().Unix(), state.DeletedAt, state.Log.Start, state.Postings, state.Log.PartSize)
	c.addEdits(edits)
	if _, err := r.scripts.run(ctx, c); err != nil {
		return err
	}
	r.version, r.cleared = version, true
	return nil
}
