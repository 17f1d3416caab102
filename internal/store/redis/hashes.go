package redis

import (
	"context"
	"fmt"
	"slices"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/stats"
)

// A bucket is two fields: its label holds the sum, and this suffix the rest.
const statsSuffix = ":stats"

// BucketFields appends the two field names of the bucket with this label.
func BucketFields(fields []string, label string) []string {
	return append(fields, label, label+statsSuffix)
}

// Fields are the fields to read from some of a series' hashes, or their values.
// A field that is not there has the empty value.
type Fields [KeyCount][]string

// ReadFields returns the values of fields, in one round trip.
func (s *Store) ReadFields(ctx context.Context, signCode string, fields *Fields) (*Fields, error) {
	var commands []goredis.Cmder
	var replies [KeyCount]*goredis.StringSliceCmd
	for key, names := range fields {
		if len(names) == 0 {
			continue
		}
		args := append(make([]any, 0, len(names)+2), "hmget", s.Name(Key(key), signCode))
		for i := range names {
			args = append(args, &names[i])
		}
		replies[key] = goredis.NewStringSliceCmd(ctx, args...)
		commands = append(commands, replies[key])
	}
	values := new(Fields)
	if len(commands) == 0 {
		return values, nil
	}
	if err := s.Do(ctx, commands...); err != nil {
		return nil, wrongType(err)
	}
	for key, reply := range replies {
		if reply != nil {
			values[key] = reply.Val()
		}
	}
	return values, nil
}

// wrongType marks the error for a key that something has written over.
func wrongType(err error) error {
	if goredis.HasErrorPrefix(err, "WRONGTYPE") {
		return fmt.Errorf("%w: %w", packed.ErrDamaged, err)
	}
	return err
}

// RawBucket is a bucket's two values, as a hash holds them.
type RawBucket struct{ Sum, Rest string }

// ReadBuckets returns the bucket of each label: the zero one where there is none.
func (s *Store) ReadBuckets(ctx context.Context, signCode string, g calendar.Granularity, labels []string) ([]RawBucket, error) {
	var fields Fields
	for _, label := range labels {
		fields[BucketKey(g)] = BucketFields(fields[BucketKey(g)], label)
	}
	values, err := s.ReadFields(ctx, signCode, &fields)
	if err != nil {
		return nil, err
	}
	buckets, pairs := make([]RawBucket, len(labels)), values[BucketKey(g)]
	for i := range buckets {
		buckets[i] = RawBucket{Sum: pairs[2*i], Rest: pairs[2*i+1]}
	}
	return buckets, nil
}

// RawBuckets pairs up the names and values of a whole hash, by label.
func RawBuckets(namesAndValues []string) map[string]RawBucket {
	buckets := make(map[string]RawBucket, len(namesAndValues)/4)
	for i := 0; i+1 < len(namesAndValues); i += 2 {
		label, isRest := strings.CutSuffix(namesAndValues[i], statsSuffix)
		bucket := buckets[label]
		if isRest {
			bucket.Rest = namesAndValues[i+1]
		} else {
			bucket.Sum = namesAndValues[i+1]
		}
		buckets[label] = bucket
	}
	return buckets
}

// HashEdit is what a script writes to one hash.
type HashEdit struct {
	// Set has names and values in turn.
	Set, Delete []any
}

// All yields each field that the edit writes. A deleted one has no value.
func (e *HashEdit) All(yield func(name string, value []byte) bool) {
	for pair := range slices.Chunk(e.Set, 2) {
		if !yield(pair[0].(string), pair[1].([]byte)) {
			return
		}
	}
	for _, name := range e.Delete {
		if !yield(name.(string), nil) {
			return
		}
	}
}

// Edits are writes to a series' hashes.
type Edits struct {
	Hashes [KeyCount]HashEdit
	// Size counts the fields.
	Size int
}

// Put sets a field, or deletes it if value is empty.
func (e *Edits) Put(key Key, field string, value []byte) {
	e.Size++
	if edit := &e.Hashes[key]; len(value) == 0 {
		edit.Delete = append(edit.Delete, field)
	} else {
		edit.Set = append(edit.Set, field, value)
	}
}

// PutBucket stores a bucket, or removes it if it has no events.
func (e *Edits) PutBucket(g calendar.Granularity, label string, bucket stats.Cached) {
	var sum, rest []byte
	if bucket.Cell != nil && bucket.Cell.Count > 0 {
		sum, rest = bucket.Text()
	}
	e.Put(BucketKey(g), label, sum)
	e.Put(BucketKey(g), label+statsSuffix, rest)
}

// PutGroup notes that a group exists. latest is its latest reading, in an
// increase series that has one.
func (e *Edits) PutGroup(group string, latest *stats.Reading) {
	var w packed.Writer
	w.Bool(latest != nil)
	if latest != nil {
		latest.Pack(&w)
	}
	e.Put(Groups, group, w.Buf)
}

// ParseLatest returns the reading that PutGroup stored, or nil.
func ParseLatest(value string) (*stats.Reading, error) {
	r := packed.NewReader([]byte(value))
	if !r.More() || !r.Bool() {
		return nil, nil
	}
	latest := new(stats.Reading)
	latest.Unpack(r)
	return latest, r.Err()
}
