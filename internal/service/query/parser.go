package query

import (
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/redis"
)

const (
	// A remembered bucket takes about 1 KiB.
	maxRemembered = 8192
	// A longer read would only push out the others.
	maxRememberedRead = maxRemembered / 4
)

// parser reads the buckets of Redis's hashes. A chart asks for the same range again
// and again, and little in it changes, so the parser remembers each text with its
// result. A changed bucket is another text, so nothing here can be stale.
type parser struct {
	remembered *lru.Cache[bucketText, part]
}

type bucketText struct {
	logic       *stats.Logic
	granularity calendar.Granularity
	redis.RawBucket
}

func newParser() parser {
	remembered, _ := lru.New[bucketText, part](maxRemembered) // fails only on a size below 1
	return parser{remembered}
}

func (p parser) parse(logic *stats.Logic, g calendar.Granularity, buckets []redis.RawBucket) (cached, error) {
	parts := make(cached, len(buckets))
	for i, raw := range buckets {
		text := bucketText{logic, g, raw}
		var found bool
		if parts[i], found = p.remembered.Get(text); found {
			continue
		}
		bucket, err := logic.ParseCached(raw.Sum, raw.Rest)
		if err != nil {
			return nil, err
		}
		parts[i] = part{key: stats.Key{Granularity: g, Start: bucket.Start}, cell: bucket.Cell}
		if len(buckets) <= maxRememberedRead && bucket.Cell.Plain() {
			parts[i].report = new(logic.Report(bucket.Cell))
			p.remembered.Add(text, parts[i])
		}
	}
	return parts, nil
}
