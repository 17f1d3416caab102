package ids

import (
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/rollupd/rollupd/internal/base/packed"
)

const (
	// MaxLog is the length at which a series waits for its ids to be sealed.
	MaxLog = 4 << 20
	// A part of this many fingerprints just fits 4 KiB of Redis's allocator.
	fullPart = 400
	// Fewer postings than this are not worth a run.
	leastRun = 4096
	// MostRun bounds the postings that are sealed at once, at 16 bytes of memory each.
	MostRun = 1 << 20
)

// Policy says how a series keeps its ids.
type Policy struct {
	// Window is zero where an id stays taken for good, whatever a repeat holds.
	Window time.Duration
	// MaxIDs is the length past which the log is trimmed.
	MaxIDs int64
}

// LeastRun is the number of postings from which they are sealed when there is time,
// and UrgentRun the number from which they are sealed at once.
func (p Policy) LeastRun() int64 { return min(leastRun, p.UrgentRun()) }

// UrgentRun is described at LeastRun.
func (p Policy) UrgentRun() int64 { return min(max(p.MaxIDs/2, 1), MostRun) }

// ShortLog is the length that the log of an idle series is trimmed to.
func (p Policy) ShortLog() int64 { return 2 * p.LeastRun() }

// Log describes a series' log in Redis. It is a hash, in which the field k holds the
// fingerprints of the postings from k*PartSize on. It ends where the ledger does.
type Log struct {
	Key Key
	// Epoch is drawn by each restore. Within one, what is sealed stays true.
	Epoch int64
	// Start is its first position, at the start of a part. SQL has runs up to there.
	Start, PartSize int64
}

// NewLog returns the log that follows the runs up to a position.
func NewLog(key Key, p Policy, sealed int64) Log {
	l := Log{Key: key, Epoch: rand.Int64(), PartSize: min(max(p.MaxIDs/8, 1), fullPart)}
	l.Start = l.PartStart(sealed)
	return l
}

// PartStart returns the first position of the part that holds a position.
func (l *Log) PartStart(position int64) int64 { return position - position%l.PartSize }

// PartName returns the field that holds a position.
func (l *Log) PartName(position int64) string { return strconv.FormatInt(position/l.PartSize, 10) }

// Pack writes the log's description.
func (l *Log) Pack(w *packed.Writer) {
	w.Fixed(l.Key[0])
	w.Fixed(l.Key[1])
	w.Fixed(uint64(l.Epoch))
	w.Int(l.Start)
	w.Int(l.PartSize)
}

// Unpack is the inverse of Pack.
func (l *Log) Unpack(r *packed.Reader) {
	*l = Log{Key: Key{r.Fixed(), r.Fixed()}, Epoch: int64(r.Fixed()), Start: r.Int(), PartSize: r.Int()}
	if l.PartSize < 1 || l.Start < 0 {
		r.Fail(packed.ErrDamaged)
	}
}
