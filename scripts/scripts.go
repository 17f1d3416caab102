// Package scripts holds the Lua that runs in Redis, each file behind one typed
// call. The scripts check and write; all arithmetic is done in Go.
//
// Redis may get any call twice, since the client sends again after a lost
// reply, so each is safe to repeat.
package scripts

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/redis"
)

//go:embed *.lua
var files embed.FS

// The replies that are not "ok".
var (
	// ErrConflict means that the series has changed since it was read.
	ErrConflict = outage.Passing("the series changed in Redis meanwhile; if this lasts, check that all nodes run one release and reach one Redis")
	// ErrRepeats means that a batch has an id that is counted already.
	ErrRepeats = errors.New("the batch repeats a counted id")
	// ErrNeedsRestore means that Redis lacks the series' state, or that the
	// state does not continue SQL's.
	ErrNeedsRestore = errors.New("the series is being restored from SQL")
	// ErrOutdated means that the state is in an older format, or does not say which
	// entries the last deletion covers. A restore makes up for either.
	ErrOutdated = errors.New("the series' state in Redis is outdated")
	// ErrBusy means that other work on the series must finish first.
	ErrBusy = outage.Passing("the series waits for its checkpoint, rebuild, restore or index of ids; if this lasts, " +
		"see what the reconciler reports, and whether a transaction holds its row in the table series")
	// ErrHalted means that the series waits for an operator.
	ErrHalted = errors.New("the series is halted")
	// ErrAhead means that Redis has seen a later checkpoint saved.
	ErrAhead = errors.New("a later checkpoint has been saved")
	// ErrNothingToDo means that the call was not needed.
	ErrNothingToDo = errors.New("nothing to do")
)

var refusals = map[string]error{
	"conflict": ErrConflict, "repeats": ErrRepeats, "restore": ErrNeedsRestore, "busy": ErrBusy, "halted": ErrHalted,
	"ahead": ErrAhead, "idle": ErrNothingToDo, "present": ErrNothingToDo,
}

type script struct{ name, source, hash string }

// define joins a script to the files that it builds on, which come first.
func define(names ...string) script {
	var source []byte
	for _, name := range names {
		text, err := files.ReadFile(name + ".lua")
		if err != nil {
			panic(err) // the files are embedded
		}
		source = append(source, text...)
	}
	return script{name: names[len(names)-1] + ".lua", source: string(source), hash: goredis.NewScript(string(source)).Hash()}
}

// Scripts runs the scripts on one store.
type Scripts struct{ *redis.Store }

// New returns the scripts of a store.
func New(store *redis.Store) *Scripts { return &Scripts{store} }

// Version is a random name for one state of a series in Redis.
type Version string

// NewVersion returns one that no state has had.
func NewVersion() Version { return Version(strconv.FormatUint(rand.Uint64(), 36)) }

// call is a script's command, while its arguments are added.
type call struct {
	script script
	args   []any
}

func (s *Scripts) start(script script, signCode string, args ...any) *call {
	c := &call{script: script, args: append(make([]any, 0, 48), "evalsha", script.hash, int(redis.KeyCount))}
	for key := range redis.KeyCount {
		c.args = append(c.args, s.Name(key, signCode))
	}
	c.args = append(c.args, args...)
	return c
}

func (c *call) addList(list []any) { c.args = append(append(c.args, len(list)), list...) }

func (c *call) addEdits(edits *redis.Edits) {
	for _, edit := range edits.Hashes[redis.IDs:] {
		c.addList(edit.Set)
		c.addList(edit.Delete)
	}
}

// run returns the whole reply, with an error if its first word is a refusal.
func (s *Scripts) run(ctx context.Context, c *call) (reply, error) {
	command := goredis.NewCmd(ctx, c.args...)
	err := s.Do(ctx, command)
	if goredis.HasErrorPrefix(err, "NOSCRIPT") {
		c.args[0], c.args[1] = "eval", c.script.source
		command = goredis.NewCmd(ctx, c.args...)
		err = s.Do(ctx, command)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.script.name, err)
	}
	values, _ := command.Val().([]any)
	if len(values) == 0 {
		return nil, fmt.Errorf("%s: unexpected reply %.80v", c.script.name, command.Val())
	}
	return values, refusals[reply(values).text(0)]
}

// reply is a script's array. Its shape is fixed by the script's header.
type reply []any

func (r reply) text(i int) string {
	text, _ := r[i].(string)
	return text
}

// bytes returns a string with no copy. Decoders only read what they are given.
func (r reply) bytes(i int) []byte { return redis.ReadOnly(r.text(i)) }

func (r reply) number(i int) int64 {
	if n, ok := r[i].(int64); ok {
		return n
	}
	n, _ := strconv.ParseInt(r.text(i), 10, 64)
	return n
}

func (r reply) list(i int) reply {
	list, _ := r[i].([]any)
	return list
}

func (r reply) state(i int) (*series.State, error) { return series.DecodeState(r.bytes(i)) }
