package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/pages"
)

// LoggedTally starts the tally of a series that has groups, sets or an anchor, and the
// length of its log follows. A node that knows none of these takes it for a newer format, and so leaves
// the series alone.
const LoggedTally = 0x81

// packGroups moves each group's cell from its row of group_rollups into a page. The step
// before has renamed the column, so that no node writes to it any more.
func (db *DB) packGroups() *goose.Migration {
	return goose.NewGoMigration(10, &goose.GoFunc{RunTx: func(ctx context.Context, open *sql.Tx) error {
		migrated := &DB{server: db.server, path: db.path, breaker: db.breaker}
		migrated.migrated.Store(true)
		migrated.statementBytes.Store(db.statementBytes.Load())
		tx := &Tx{db: migrated, tx: open, prepared: map[string]*sql.Stmt{}}
		for after, found := "", true; found; {
			var next sql.NullString
			if _, err := Row(ctx, tx, "SELECT MIN(sign_code) FROM group_rollups WHERE sign_code > ?", []any{after}, &next); err != nil {
				return err
			}
			after, found = next.String, next.Valid
			if found {
				if err := packSeries(ctx, tx, after); err != nil {
					return fmt.Errorf("pack the groups of series %q: %w", after, err)
				}
			}
		}
		return nil
	}}, nil)
}

func packSeries(ctx context.Context, tx *Tx, signCode string) error {
	var tally []byte
	if _, err := Row(ctx, tx, "SELECT tally FROM series WHERE sign_code = ?"+tx.ForUpdate(), []any{signCode}, &tally); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, "UPDATE series SET tally = ? WHERE sign_code = ?", append([]byte{LoggedTally, 0}, tally...), signCode); err != nil {
		return err
	}
	p := &packer{tx: tx, signCode: signCode}
	p.writer.Put = func(page pages.Page, data []byte) {
		page.Number = len(p.contents)
		p.contents, p.pages = append(p.contents, page), append(p.pages, []any{signCode, p.bucket.Page(page.Number), data})
	}
	for g := calendar.Hour; g <= calendar.Month; g++ {
		for p.start, p.group, p.more = "1000-01-01 00:00:00", "", true; p.more; {
			if err := p.packSome(ctx, g); err != nil {
				return err
			}
		}
	}
	return nil
}

type packer struct {
	tx       *Tx
	signCode string
	// start and group are those of the last row read.
	start, group string
	more         bool

	bucket   pages.BucketID
	writer   pages.Writer
	contents pages.Contents
	// pages and buckets are rows that wait.
	pages, buckets [][]any
}

func (p *packer) packSome(ctx context.Context, g calendar.Granularity) error {
	const rowsAtOnce = 10_000
	// Each database turns only its own form into an index range.
	after, args := "(bucket_start, group_key) > (?, ?)", []any{p.signCode, g.String(), p.start, p.group, rowsAtOnce}
	if p.tx.MySQL() {
		after, args = "(bucket_start > ? OR bucket_start = ? AND group_key > ?)", []any{p.signCode, g.String(), p.start, p.start, p.group, rowsAtOnce}
	}
	read := 0
	err := p.tx.Query(ctx, "SELECT CAST(bucket_start AS CHAR), group_key, old_state FROM group_rollups WHERE sign_code = ? AND granularity = ? AND "+
		after+" ORDER BY bucket_start, group_key LIMIT ?", args, func(rows *sql.Rows) error {
		var state sql.RawBytes
		if err := rows.Scan(&p.start, &p.group, &state); err != nil {
			return err
		}
		start, err := time.Parse(time.DateTime, p.start)
		if id := pages.IDOf(g, start.Unix()); id != p.bucket {
			p.endBucket()
			p.bucket = id
		}
		// A cell in a page has no format of its own. A damaged one is for the audit to find.
		p.writer.Add(pages.Entry{Group: []byte(p.group), Cell: state[min(len(state), 1):]})
		read++
		return err
	})
	if err != nil {
		return err
	}
	p.more = read == rowsAtOnce
	if !p.more {
		p.endBucket()
	}
	err = cmp.Or(
		p.tx.Insert(ctx, Insert{Table: "group_pages", Columns: []string{"sign_code", "page", "data"}}, p.pages),
		p.tx.Insert(ctx, Insert{Table: "group_buckets", Columns: []string{"sign_code", "bucket", "unpublished", "contents"}}, p.buckets),
	)
	p.pages, p.buckets = nil, nil
	return err
}

func (p *packer) endBucket() {
	p.writer.Flush()
	if len(p.contents) > 0 {
		p.buckets = append(p.buckets, []any{p.signCode, int64(p.bucket), 0, p.contents.Encode()})
	}
	p.contents, p.writer.BucketBytes = nil, 0
}
