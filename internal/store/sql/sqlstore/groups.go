package sqlstore

import (
	"context"
	"database/sql"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/zeebo/xxh3"

	"github.com/rollupd/rollupd/internal/core/pages"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

var (
	pageUpsert   = sqldb.Insert{Table: "group_pages", Columns: []string{"sign_code", "page", "data"}, Key: []string{"sign_code", "page"}, Update: []string{"data"}}
	bucketUpsert = sqldb.Insert{
		Table: "group_buckets", Columns: []string{"sign_code", "bucket", "unpublished", "contents"},
		Key: []string{"sign_code", "bucket"}, Update: []string{"unpublished", "contents"},
	}
)

// GroupBucket is the list of a bucket's pages. Its row is the lock on them, and on
// the bucket's rows in group_rollups.
type GroupBucket struct {
	ID pages.BucketID
	// Contents may be shared, and must not be changed.
	Contents pages.Contents
	// Damage says why there are no contents.
	Damage error
}

// decoded has the contents that were read lately, by their digests, since decoding them
// is half of reading one group. They take 20 MB as a rule, and 100 at most.
var decoded, _ = lru.New[xxh3.Uint128, pages.Contents](1024) // fails only on a size below 1

func decodeContents(data []byte) (pages.Contents, error) {
	const shortest, longest = 256, 16 << 10
	digest := xxh3.Hash128(data)
	if contents, found := decoded.Get(digest); found {
		return contents, nil
	}
	contents, err := pages.DecodeContents(data)
	if err != nil {
		return nil, err
	}
	if shortest <= len(data) && len(data) <= longest {
		decoded.Add(digest, contents)
	}
	return contents, nil
}

func groupBuckets(ctx context.Context, q sqldb.Querier, where string, args []any) (found []GroupBucket, err error) {
	err = eachBlob(ctx, q, "SELECT bucket, contents FROM group_buckets WHERE sign_code = ? AND "+where, args, func(id int64, data []byte) error {
		b := GroupBucket{ID: pages.BucketID(id)}
		b.Contents, b.Damage = decodeContents(data)
		found = append(found, b)
		return nil
	})
	return found, err
}

// GroupBucketsIn returns the first buckets in [from, to).
func GroupBucketsIn(ctx context.Context, q sqldb.Querier, signCode string, from, to pages.BucketID, limit int) ([]GroupBucket, error) {
	return groupBuckets(ctx, q, "bucket >= ? AND bucket < ? ORDER BY bucket LIMIT ?", []any{signCode, int64(from), int64(to), limit})
}

// Lock says how a read treats the rows that another transaction holds.
type Lock int

// The ways to read.
const (
	NoLock Lock = iota
	WaitForLock
	SkipLocked
)

// GroupBuckets returns those of some buckets that exist, in order. The ids are in order too.
func GroupBuckets(ctx context.Context, tx *sqldb.Tx, signCode string, ids []pages.BucketID, lock Lock) (found []GroupBucket, _ error) {
	var suffix string
	if tx.MySQL() {
		suffix = [...]string{WaitForLock: " FOR UPDATE", SkipLocked: " FOR UPDATE SKIP LOCKED"}[lock]
	}
	for some := range slices.Chunk(ids, maxIn) {
		args := []any{signCode}
		for _, id := range some {
			args = append(args, int64(id))
		}
		more, err := groupBuckets(ctx, tx, "bucket IN ("+sqldb.Placeholders(len(some))+") ORDER BY bucket"+suffix, args)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// EachGroupPage calls visit with up to 500 pages. The bytes are valid only during the
// call, which must not use q.
func EachGroupPage(ctx context.Context, q sqldb.Querier, signCode string, ids []int64, visit func(id int64, content []byte) error) error {
	query := "SELECT page, data FROM group_pages WHERE sign_code = ? AND page IN (" + sqldb.Placeholders(len(ids)) + ")"
	return eachBlob(ctx, q, query, append([]any{signCode}, anys(ids)...), visit)
}

// PutPage queues a page.
func (w *Writes) PutPage(signCode string, id int64, content []byte) {
	w.pages, w.bytes = append(w.pages, []any{signCode, id, content}), w.bytes+len(content)
}

// PutGroupBucket queues a bucket's contents.
func (w *Writes) PutGroupBucket(signCode string, b GroupBucket) {
	_, unpublished := b.Contents.Sums()
	contents := b.Contents.Encode()
	w.buckets, w.bytes = append(w.buckets, []any{signCode, int64(b.ID), unpublished, contents}), w.bytes+len(contents)
}

// WaitingBucket has rows that group_rollups does not have yet.
type WaitingBucket struct {
	ID   pages.BucketID
	Rows int
}

// WaitingBuckets returns them all, by series, in no order.
func WaitingBuckets(ctx context.Context, q sqldb.Querier) (map[string][]WaitingBucket, error) {
	found := map[string][]WaitingBucket{}
	return found, q.Query(ctx, "SELECT sign_code, bucket, unpublished FROM group_buckets WHERE unpublished > 0", nil, func(rows *sql.Rows) error {
		var signCode string
		var b WaitingBucket
		err := rows.Scan(&signCode, &b.ID, &b.Rows)
		found[signCode] = append(found[signCode], b)
		return err
	})
}

// Unpublished counts the changed rows that the public tables do not have yet. An edit
// that is not yet merged counts as one.
func Unpublished(ctx context.Context, q sqldb.Querier) (rows int64, err error) {
	// One statement sees one moment, so no row slips from the first table to the second.
	_, err = sqldb.Row(ctx, q, "SELECT (SELECT COALESCE(SUM(edits), 0) FROM changes) + "+
		"(SELECT COALESCE(SUM(unpublished), 0) FROM group_buckets WHERE unpublished > 0)", nil, &rows)
	return rows, err
}
