package redis

import (
	"context"
	"unsafe"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rollupd/rollupd/internal/core/codec"
)

// Entry is a stream entry.
type Entry struct {
	ID     string
	Fields []string
	// Pending means that the consumer group delivered it.
	Pending bool
}

// ParseEntries reads a list of entries as Redis replies with it.
func ParseEntries(reply []any, pending bool) []Entry {
	entries := make([]Entry, len(reply))
	for i := range reply {
		entry := reply[i].([]any)
		entries[i] = Entry{ID: entry[0].(string), Fields: Texts(entry[1]), Pending: pending}
	}
	return entries
}

// Texts reads a list of strings in a reply.
func Texts(reply any) []string {
	list, _ := reply.([]any)
	texts := make([]string, len(list))
	for i := range list {
		texts[i], _ = list[i].(string)
	}
	return texts
}

// ReadOnly returns a reply's bytes with no copy, for a decoder.
func ReadOnly(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

func (e Entry) only(field string) (string, bool) {
	if len(e.Fields) != 2 || e.Fields[0] != field {
		return "", false
	}
	return e.Fields[1], true
}

// Parcel returns the chunks of an entry that a forwarder wrote.
func (e Entry) Parcel() ([]byte, bool) {
	data, found := e.only(codec.ParcelField)
	return ReadOnly(data), found
}

// Vanished returns the id of an entry that was deleted while pending, if this
// one is the note of that.
func (e Entry) Vanished() (string, bool) { return e.only("rollupd:vanished") }

// Size is the length of the entry's names and values.
func (e Entry) Size() (bytes int) {
	for _, text := range e.Fields {
		bytes += len(text)
	}
	return bytes
}

// ReadBacklog returns up to count entries in (after, upto], and the series' reader
// as it was just after that.
func (s *Store) ReadBacklog(ctx context.Context, signCode, after, upto string, count int) (_ []Entry, reader string, _ error) {
	page := goredis.NewSliceCmd(ctx, "xrange", s.Name(Stream, signCode), "("+after, upto, "count", count)
	current := goredis.NewStringCmd(ctx, "hget", s.Name(State, signCode), "reader")
	if err := s.Do(ctx, page, current); err != nil {
		return nil, "", err
	}
	return ParseEntries(page.Val(), false), current.Val(), nil
}

// ReadLog returns parts of a series' log, and its reader as it was just after that. A
// part that is not there is empty.
func (s *Store) ReadLog(ctx context.Context, signCode string, parts []any) (_ []string, reader string, _ error) {
	values := goredis.NewStringSliceCmd(ctx, append([]any{"hmget", s.Name(IDs, signCode)}, parts...)...)
	current := goredis.NewStringCmd(ctx, "hget", s.Name(State, signCode), "reader")
	if err := s.Do(ctx, values, current); err != nil {
		return nil, "", wrongType(err)
	}
	return values.Val(), current.Val(), nil
}
