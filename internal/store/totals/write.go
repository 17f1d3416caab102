package totals

import (
	"context"
	"slices"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/pages"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// builder makes a bucket's pages, in order.
type builder struct {
	pages.Writer
	view   *View
	writes *sqlstore.Writes
	built  sqlstore.GroupBucket
	// free has the number of the page that is being replaced, and unused follows all numbers.
	free        []int
	unused      int
	group, cell packed.Writer
}

func newBuilder(v *View, w *sqlstore.Writes, old sqlstore.GroupBucket) *builder {
	b := &builder{view: v, writes: w, built: sqlstore.GroupBucket{ID: old.ID}}
	b.BucketBytes, _ = old.Contents.Sums()
	for _, page := range old.Contents {
		b.unused = max(b.unused, page.Number+1)
	}
	b.Put = func(page pages.Page, data []byte) {
		if len(b.free) > 0 {
			page.Number, b.free = b.free[0], b.free[:0]
		} else {
			page.Number, b.unused = b.unused, b.unused+1
		}
		w.PutPage(v.row.SignCode, old.ID.Page(page.Number), data)
		b.built.Contents = append(b.built.Contents, page)
	}
	return b
}

func (b *builder) keep(unchanged pages.Contents) {
	b.built.Contents = append(b.built.Contents, unchanged...)
}

// replace lets the entries that follow take a page's place. Among them is one that
// has changed, so they are never none.
func (b *builder) replace(old pages.Page) {
	if old.Bytes > 0 {
		b.free, b.BucketBytes = append(b.free, old.Number), b.BucketBytes-old.Bytes
	}
}

// add appends a group's new cell. A large set leaves the cell.
func (b *builder) add(ctx context.Context, key stats.Key, cell *stats.Cell) error {
	if err := sqlstore.SpillMembers(ctx, b.view.tx, b.view.row.SignCode, key, cell); err != nil {
		return err
	}
	b.group.Buf, b.cell.Buf = append(b.group.Buf[:0], key.Group...), b.cell.Buf[:0]
	if cell.Count > 0 {
		cell.Pack(&b.cell)
	}
	b.Add(pages.Entry{Group: b.group.Buf, Cell: b.cell.Buf, Unpublished: true})
	return b.writes.MakeRoom(ctx)
}

func (b *builder) finish() {
	b.Flush()
	b.writes.PutGroupBucket(b.view.row.SignCode, b.built)
}

// Writer stores buckets that have no rows, as a fold gives them.
type Writer struct {
	view   *View
	writes *sqlstore.Writes
	open   [len(stats.Stored)]*builder
	// grouped lists the buckets that have groups.
	grouped []pages.BucketID
}

// NewWriter returns a writer, for a caller that holds the series' lock and ends with Finish.
func (v *View) NewWriter() *Writer { return &Writer{view: v, writes: sqlstore.NewWrites(v.tx)} }

// Add stores a cell. The groups' cells of one granularity must come in order.
func (w *Writer) Add(ctx context.Context, key stats.Key, cell *stats.Cell) error {
	if key.Group == "" {
		return w.writes.PutCell(ctx, w.view.row.SignCode, w.view.logic, key, cell)
	}
	id, open := pages.IDOf(key.Granularity, key.Start), &w.open[key.Granularity]
	if *open != nil && (*open).built.ID != id {
		(*open).finish()
		*open = nil
	}
	if *open == nil {
		*open, w.grouped = newBuilder(w.view, w.writes, sqlstore.GroupBucket{ID: id}), append(w.grouped, id)
	}
	return (*open).add(ctx, key, cell)
}

// Finish stores what is left, and publishes the groups.
func (w *Writer) Finish(ctx context.Context) error {
	for _, open := range w.open {
		if open != nil {
			open.finish()
		}
	}
	slices.Sort(w.grouped)
	if err := w.writes.Flush(ctx); err != nil {
		return err
	}
	return w.view.publishAll(ctx, w.grouped)
}
