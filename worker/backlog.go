package worker

import (
	"context"

	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/scripts"
)

// XRANGE takes a count and no size, so a page is sized by the entry before it.
// A forwarder's next parcels can be any size, whatever its last was.
const (
	pageBytes   = 128 << 10
	pageEntries = 1024
	pageParcels = 16
)

// backlog gives a turn's entries: those of its opening, and then the others that
// waited at that moment. It reads those outside Lua and the pending list, which cost
// Redis several times what the entries do.
type backlog struct {
	store         *redis.Store
	signCode, end string
	reader        scripts.Version
	page          []redis.Entry
	last          redis.Entry
}

func newBacklog(store *redis.Store, signCode string, o *scripts.Opening) *backlog {
	return &backlog{store: store, signCode: signCode, end: o.BacklogEnd, reader: o.Reader, page: o.Entries}
}

// more says whether next may have an entry.
func (b *backlog) more() bool { return len(b.page) > 0 || b.end != "" && b.last.ID != b.end }

// next returns the next entry, or false after the last.
func (b *backlog) next(ctx context.Context) (redis.Entry, bool, error) {
	if len(b.page) == 0 && b.more() {
		if err := b.readPage(ctx); err != nil {
			return redis.Entry{}, false, err
		}
	}
	if len(b.page) == 0 {
		b.end = ""
		return redis.Entry{}, false, nil
	}
	b.last, b.page = b.page[0], b.page[1:]
	return b.last, true, nil
}

func (b *backlog) readPage(ctx context.Context) error {
	most := pageEntries
	if _, isParcel := b.last.Parcel(); isParcel {
		most = pageParcels
	}
	page, reader, err := b.store.ReadBacklog(ctx, b.signCode, b.last.ID, b.end, min(pageBytes/(b.last.Size()+1)+1, most))
	if err != nil {
		return err
	}
	// Only a Redis that has the reader is known to have all the entries up to the end.
	if scripts.Version(reader) != b.reader {
		return scripts.ErrConflict
	}
	b.page = page
	return nil
}
