package scripts

import (
	"context"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rollupd/rollupd/internal/base/coalesce"
	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/redis"
)

var (
	peekScript = define("keys", "peek")
	viewScript = define("keys", "view")
	beatScript = define("beat")
)

// A trip fills a pipeline. Its commands take 2 KiB each, so few wait at once.
const (
	peeksPerTrip = 256
	tripsAtOnce  = 2
)

// Peek is how far a series has got.
type Peek struct {
	// State is nil if the series needs a restore.
	State  *series.State
	Halted string
	// Absent means that it has neither state nor a stream.
	Absent bool
	// Waiting counts stream entries that are not counted, and Receipts the receipts
	// and Unsaved the events that are not saved.
	Waiting, Receipts, Unsaved int64
	UnsavedFor                 time.Duration
	// Err is a fault of this series' keys.
	Err error
}

// Peek looks at one series.
func (s *Scripts) Peek(ctx context.Context, signCode string) Peek {
	r, err := s.run(ctx, s.start(peekScript, signCode))
	if err != nil {
		return Peek{Err: err}
	}
	return peekOf(r)
}

func peekOf(r reply) Peek {
	if r.text(0) == "absent" {
		return Peek{Absent: true}
	}
	p := Peek{Halted: r.text(2), Waiting: r.number(3), Receipts: r.number(4)}
	if r.text(1) == "" {
		return p
	}
	p.State, p.Err = r.state(1)
	if p.Err == nil && p.Receipts > 0 {
		p.Unsaved = max(p.State.Handled()-r.number(5), 1)
		p.UnsavedFor = time.Since(time.Unix(r.number(6), 0))
	}
	return p
}

// PeekAll looks at many series.
func (s *Scripts) PeekAll(ctx context.Context, signCodes []string) []Peek {
	peeks := make([]Peek, len(signCodes))
	coalesce.InLanes((len(peeks)+peeksPerTrip-1)/peeksPerTrip, tripsAtOnce, func(trip int) {
		from, to := trip*peeksPerTrip, min((trip+1)*peeksPerTrip, len(peeks))
		s.peekSome(ctx, signCodes[from:to], peeks[from:to])
	})
	return peeks
}

func (s *Scripts) peekSome(ctx context.Context, signCodes []string, peeks []Peek) {
	commands := make([]goredis.Cmder, len(signCodes))
	for i, signCode := range signCodes {
		commands[i] = goredis.NewCmd(ctx, s.start(peekScript, signCode).args...)
	}
	err := s.Do(ctx, commands...)
	if err != nil && (ctx.Err() != nil || outage.IsOutage(err)) {
		for i := range peeks {
			peeks[i].Err = err
		}
		return
	}
	var failed []int
	for i, command := range commands {
		if values, _ := command.(*goredis.Cmd).Slice(); len(values) > 0 {
			peeks[i] = peekOf(values)
		} else {
			failed = append(failed, i)
		}
	}
	// Alone, a call loads a script that Redis lacks, and names its own fault.
	coalesce.ForEach(len(failed), func(i int) { peeks[failed[i]] = s.Peek(ctx, signCodes[failed[i]]) })
}

// View returns all the buckets of one granularity, by label, and the state that
// they belong to.
func (s *Scripts) View(ctx context.Context, signCode string, g calendar.Granularity) (*series.State, map[string]redis.RawBucket, error) {
	r, err := s.run(ctx, s.start(viewScript, signCode, int(redis.BucketKey(g))+1))
	if err != nil {
		return nil, nil, err
	}
	state, err := r.state(1)
	return state, redis.RawBuckets(redis.Texts(r[2])), err
}

// Heartbeat is what a node last said, and how long ago.
type Heartbeat struct {
	Age  time.Duration
	Said string
}

// Beat records a node's heartbeat and returns all of them, by node id.
func (s *Scripts) Beat(ctx context.Context, id, said string) (map[string]Heartbeat, error) {
	r, err := s.run(ctx, &call{script: beatScript, args: []any{"evalsha", beatScript.hash, 1, s.Shared(redis.Heartbeats), id, said}})
	if err != nil {
		return nil, err
	}
	beats, pairs := map[string]Heartbeat{}, redis.Texts(r[2])
	for i := 0; i+1 < len(pairs); i += 2 {
		at, rest, _ := strings.Cut(pairs[i+1], " ")
		millis, _ := strconv.ParseInt(at, 10, 64)
		beats[pairs[i]] = Heartbeat{Age: time.Duration(r.number(1)-millis) * time.Millisecond, Said: rest}
	}
	return beats, nil
}
