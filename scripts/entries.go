package scripts

import (
	"context"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/store/redis"
)

// Entry is a stream entry.
type Entry struct {
	ID     string
	Fields []string
	// pending means that the consumer group delivered it.
	pending bool
}

func (r reply) entries(pending bool) []Entry {
	entries := make([]Entry, len(r))
	for i := range r {
		entry := r.list(i)
		entries[i] = Entry{ID: entry.text(0), Fields: entry.texts(1), pending: pending}
	}
	return entries
}

// Packed returns the chunks of an entry that a forwarder wrote.
func (e Entry) Packed() ([]byte, bool) {
	if len(e.Fields) != 2 || e.Fields[0] != codec.EntryField {
		return nil, false
	}
	return readOnly(e.Fields[1]), true
}

// Vanished returns the id of an entry that was deleted while pending, if this
// one is the note of that.
func (e Entry) Vanished() (string, bool) {
	if len(e.Fields) != 2 || e.Fields[0] != "rollupd:vanished" {
		return "", false
	}
	return e.Fields[1], true
}

// Size is the length of the entry's names and values.
func (e Entry) Size() (bytes int) {
	for _, text := range e.Fields {
		bytes += len(text)
	}
	return bytes
}

// XRANGE takes a count and no size, so a page is sized by the entry before it.
// A forwarder's next entries can be any size, whatever its last was.
const (
	pageBytes         = 128 << 10
	pageEntries       = 1024
	pagePackedEntries = 16
)

// Cursor gives the entries of a slice, and then its backlog. It reads the backlog
// outside Lua and the pending list, which cost Redis several times what the
// entries do. It may run beside other calls on the slice.
type Cursor struct {
	scripts       *Scripts
	signCode, tip string
	reader        Version
	page          []Entry
	last          Entry
}

// Cursor starts at the first entry of a slice that has one.
func (s *Scripts) Cursor(slice *Slice) *Cursor {
	return &Cursor{scripts: s, signCode: slice.SignCode, tip: slice.tip, reader: slice.reader, page: slice.Entries}
}

// More says whether Next may have an entry.
func (c *Cursor) More() bool { return len(c.page) > 0 || c.tip != "" && c.last.ID != c.tip }

// Next returns the next entry, or false after the last.
func (c *Cursor) Next(ctx context.Context) (Entry, bool, error) {
	if len(c.page) == 0 && c.More() {
		if err := c.turnPage(ctx); err != nil {
			return Entry{}, false, err
		}
	}
	if len(c.page) == 0 {
		c.tip = ""
		return Entry{}, false, nil
	}
	c.last, c.page = c.page[0], c.page[1:]
	return c.last, true, nil
}

func (c *Cursor) turnPage(ctx context.Context) error {
	most := pageEntries
	if _, packed := c.last.Packed(); packed {
		most = pagePackedEntries
	}
	page := goredis.NewCmd(ctx, "xrange", c.scripts.Name(redis.Stream, c.signCode), "("+c.last.ID, c.tip, "count", min(pageBytes/(c.last.Size()+1)+1, most))
	// Only a Redis that has the reader is known to have all the entries up to the tip.
	reader := goredis.NewStringCmd(ctx, "hget", c.scripts.Name(redis.State, c.signCode), "reader")
	if err := c.scripts.Do(ctx, page, reader); err != nil {
		return err
	}
	if Version(reader.Val()) != c.reader {
		return ErrConflict
	}
	entries, _ := page.Val().([]any)
	c.page = reply(entries).entries(false)
	return nil
}
