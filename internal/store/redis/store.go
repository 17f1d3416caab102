package redis

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rollupd/rollupd/internal/base/coalesce"
	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/core/calendar"
)

const (
	pipelineSize  = 256
	pipelineLanes = 4
)

// Store is one namespace in one Redis.
type Store struct {
	*Conn
	namespace string
	pipelines *coalesce.Runner[goredis.Cmder]
	// permitted means that the user has been found to have every permission.
	permitted atomic.Bool
}

// CheckNamespace says why a namespace cannot be used, or returns nil.
func CheckNamespace(namespace string) error {
	if namespace == "" || strings.ContainsAny(namespace, `{}*?[]\`) {
		return fmt.Errorf(`%q is empty or has one of { } * ? [ ] \, which have a meaning in Redis keys`, namespace)
	}
	return nil
}

// NewStore returns the store for a checked namespace.
func NewStore(conn *Conn, namespace string) *Store {
	s := &Store{Conn: conn, namespace: namespace}
	s.pipelines = coalesce.New(pipelineSize, pipelineLanes, s.send)
	return s
}

// Do runs commands in a pipeline that it shares with concurrent callers, and
// returns the first of their errors.
func (s *Store) Do(ctx context.Context, commands ...goredis.Cmder) error {
	if err := s.pipelines.Do(ctx, commands...); err != nil {
		return err
	}
	for _, command := range commands {
		if err := command.Err(); err != nil && !errors.Is(err, goredis.Nil) {
			return err
		}
	}
	return nil
}

// send leaves each command's error in the command, where Do finds it. So a slot that
// moves fails only its own callers.
func (s *Store) send(commands []goredis.Cmder) error {
	ctx := context.Background() // the connection's timeout bounds the call
	pipeline := s.Client.Pipeline()
	_ = pipeline.BatchProcess(ctx, commands...)
	if _, err := pipeline.Exec(ctx); outage.IsOutage(err) {
		return err
	}
	return nil
}

// Key is one of a series' keys. Scripts get them all, in this order.
type Key int

// The keys of a series.
const (
	State Key = iota
	Stream
	Heads
	Bodies
	IDs
	Hours
	Days
	Months
	Groups
	KeyCount
)

var keyNames = [KeyCount]string{"state", "stream", "heads", "bodies", "ids", "hour", "day", "month", "groups"}

// BucketKey returns the hash of a stored granularity.
func BucketKey(g calendar.Granularity) Key { return Hours + Key(g) }

// Name returns the name of a series' key. The braces keep all of a series'
// keys in one slot of a cluster.
func (s *Store) Name(key Key, signCode string) string {
	return s.namespace + ":" + keyNames[key] + ":{" + signCode + "}"
}

// Heartbeats is the shared hash of what each node last said.
const Heartbeats = "nodes"

// Shared returns the name of a key that belongs to no series.
func (s *Store) Shared(name string) string { return s.namespace + ":" + name }

// StreamPrefix starts the name of every stream.
func (s *Store) StreamPrefix() string { return s.namespace + ":stream:{" }

// SignCodeOf returns the series whose stream has the given name.
func (s *Store) SignCodeOf(stream string) (string, bool) {
	rest, isStream := strings.CutPrefix(stream, s.StreamPrefix())
	signCode, closed := strings.CutSuffix(rest, "}")
	return signCode, isStream && closed
}

// EachStream calls visit with the signCodes of all streams, some at a time. last
// marks the end of one server's.
func (s *Store) EachStream(ctx context.Context, visit func(signCodes []string, last bool) error) error {
	masters, err := s.Masters(ctx)
	if err != nil {
		return err
	}
	for _, master := range masters {
		for cursor, more := uint64(0), true; more; more = cursor != 0 {
			var keys, signCodes []string
			if keys, cursor, err = master.Scan(ctx, cursor, s.StreamPrefix()+"*", 1000).Result(); err != nil {
				return err
			}
			for _, key := range keys {
				if signCode, ok := s.SignCodeOf(key); ok {
					signCodes = append(signCodes, signCode)
				}
			}
			if err := visit(signCodes, cursor == 0); err != nil {
				return err
			}
		}
	}
	return nil
}
