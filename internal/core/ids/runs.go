package ids

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/base/packed"
)

const runsFormat = 1

// A merge takes at least mergeRuns runs, and multiplies the largest by mergeGrowth. So
// a series has a few runs for each tenfold of its ledger, and each id is rewritten
// about once for each.
const (
	mergeRuns   = 8
	mergeGrowth = 5
)

// Run holds the fingerprints of a span of postings. It is cut by their first bits
// into shards, which are built one at a time, and more finely into pages.
type Run struct {
	ID int64
	Span
	// MaxTime is in Unix seconds, and the arrivals are in Unix ms.
	MaxTime, MinArrival, MaxArrival int64
	// Built counts the shards that SQL has, and FilterBytes their filters' size.
	Built, FilterBytes int64
}

// NewRun returns a run with no shard built, and times that Include widens.
func NewRun(span Span) Run {
	return Run{ID: rand.Int64(), Span: span, MaxTime: math.MinInt64, MinArrival: math.MaxInt64, MaxArrival: math.MinInt64}
}

// Include widens the run's times.
func (r *Run) Include(maxTime, minArrival, maxArrival int64) {
	r.MaxTime, r.MinArrival, r.MaxArrival = max(r.MaxTime, maxTime), min(r.MinArrival, minArrival), max(r.MaxArrival, maxArrival)
}

// bitsFor returns how many bits cut the run into pieces of at most so many postings.
func (r *Run) bitsFor(most int64) int { return bits.Len64(uint64((r.Len() - 1) / most)) }

// A shard's filter is built within a CPU's cache, and a page is about 1.5 KB.
func (r *Run) shardBits() int { return r.bitsFor(1 << 18) }
func (r *Run) pageBits() int  { return r.bitsFor(192) }

// Shards is the number of its shards.
func (r *Run) Shards() int64 { return 1 << r.shardBits() }

// ShardOf returns the shard of a fingerprint's prefix.
func (r *Run) ShardOf(prefix uint64) int64 { return int64(prefix >> (64 - r.shardBits())) }

// PageOf returns the page of a fingerprint's prefix.
func (r *Run) PageOf(prefix uint64) int64 { return int64(prefix >> (64 - r.pageBits())) }

// Prefixes returns the least and the greatest prefix of a shard.
func (r *Run) Prefixes(shard int64) (least, greatest uint64) {
	least = uint64(shard) << (64 - r.shardBits())
	return least, least | math.MaxUint64>>r.shardBits()
}

// Expired says whether all its postings are past a series' window. The margin keeps
// live events, whose window ends a moment ago, from having to read its pages.
func (r *Run) Expired(window time.Duration, now time.Time) bool {
	margin := min(max(window/8, time.Second), time.Hour)
	return window > 0 && r.MaxArrival < now.Add(-window-margin).UnixMilli()
}

// Runs is all of a series' runs.
type Runs struct {
	// DeletedAt is the series' own, and so tells which of its ledgers they are of.
	DeletedAt int64
	// Whole covers the ledger from its start, in order.
	Whole []Run
	// Merging has the runs that are taking the place of some of those, in order.
	Merging []Run
}

// Sealed is the position up to which the runs reach.
func (rs *Runs) Sealed() int64 {
	if len(rs.Whole) == 0 {
		return 0
	}
	return rs.Whole[len(rs.Whole)-1].To
}

// Holder returns the run that has a whole run's page for a prefix: that run itself,
// or the one that it is being merged into.
func (rs *Runs) Holder(whole *Run, prefix uint64) *Run {
	for i := range rs.Merging {
		if merged := &rs.Merging[i]; merged.Overlaps(whole.Span) && merged.ShardOf(prefix) < merged.Built {
			return merged
		}
	}
	return whole
}

// Within returns the whole runs that a merge takes.
func (rs *Runs) Within(span Span) []Run {
	return slices.DeleteFunc(slices.Clone(rs.Whole), func(r Run) bool { return !r.Overlaps(span) })
}

// NextMerge returns the merge to work on, which may be a new one, or nil. The latest
// comes first, since it is the smallest.
func (rs *Runs) NextMerge(window time.Duration, now time.Time) *Run {
	free := rs.Whole
	if len(rs.Merging) > 0 {
		free = rs.Within(Span{rs.Merging[len(rs.Merging)-1].To, math.MaxInt64})
	}
	// Expired runs merge only with each other, and no other merge spans more than a
	// window. Otherwise old ids would stay in the filters that a worker holds.
	expired := 0
	for expired < len(free) && free[expired].Expired(window, now) {
		expired++
	}
	merged, found := mergeOf(free[:expired], 0)
	if !found {
		merged, found = mergeOf(free[expired:], window)
	}
	if found {
		rs.Merging = append(rs.Merging, merged)
	}
	if len(rs.Merging) == 0 {
		return nil
	}
	return &rs.Merging[len(rs.Merging)-1]
}

// mergeOf returns the merge of as many of the last runs as are worth one.
func mergeOf(runs []Run, window time.Duration) (best Run, found bool) {
	merged, largest := NewRun(Span{}), int64(0)
	for i, run := range slices.Backward(runs) {
		merged.Span, largest = Span{run.From, runs[len(runs)-1].To}, max(largest, run.Len())
		merged.Include(run.MaxTime, run.MinArrival, run.MaxArrival)
		if window > 0 && merged.MaxArrival-merged.MinArrival > window.Milliseconds() {
			break
		}
		if len(runs)-i >= mergeRuns && merged.Len() >= mergeGrowth*largest {
			best, found = merged, true
		}
	}
	return best, found
}

// FinishMerge puts the last merge, all of whose shards are built, in its runs' place.
func (rs *Runs) FinishMerge() {
	merged := rs.Merging[len(rs.Merging)-1]
	first := slices.IndexFunc(rs.Whole, func(r Run) bool { return r.From == merged.From })
	rs.Whole = slices.Replace(rs.Whole, first, first+len(rs.Within(merged.Span)), merged)
	rs.Merging = rs.Merging[:len(rs.Merging)-1]
}

func (r *Run) numbers() [8]*int64 {
	return [...]*int64{&r.ID, &r.From, &r.To, &r.MaxTime, &r.MinArrival, &r.MaxArrival, &r.Built, &r.FilterBytes}
}

// Encode returns the list as SQL stores it.
func (rs *Runs) Encode() []byte {
	var w packed.Writer
	w.Byte(runsFormat)
	w.Int(rs.DeletedAt)
	for _, list := range [...][]Run{rs.Whole, rs.Merging} {
		w.Len(len(list))
		for i := range list {
			for _, number := range list[i].numbers() {
				w.Int(*number)
			}
		}
	}
	return packed.Checksummed(w.Buf)
}

// DecodeRuns is the inverse of Encode.
func DecodeRuns(data []byte) (*Runs, error) {
	r := packed.NewCheckedReader(data)
	r.Version(runsFormat)
	rs := &Runs{DeletedAt: r.Int()}
	for _, list := range [...]*[]Run{&rs.Whole, &rs.Merging} {
		*list = make([]Run, r.Len())
		for i := range *list {
			for _, number := range (*list)[i].numbers() {
				*number = r.Int()
			}
		}
	}
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("read the list of runs: %w", err)
	}
	return rs, nil
}
