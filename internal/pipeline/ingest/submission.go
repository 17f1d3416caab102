package ingest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/pipeline/catalog"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/sdk/wire"
)

// A submission that has grown past these is not kept for the next request.
const (
	pooledBytes = 1 << 20
	pooledParts = 4096
)

// Submission gathers events into one journal record.
type Submission struct {
	service *Service
	arrival int64
	// informed means that the catalog has been read, so its silence is an answer.
	informed, refreshed bool
	// indexed keeps each event's place in the request, for Await.
	indexed   bool
	forbidden error

	record    codec.Record
	parts     []*part
	byName    map[string]*part
	last      *part
	events    int
	chunks    int
	newSeries int
	pos       uint64
}

// part is one series' share of a submission.
type part struct {
	signCode string
	defined  *catalog.Series
	known    bool
	logic    *stats.Logic
	refusal  error

	events int
	// open holds the packed events of the chunk that is being filled.
	open       []byte
	openEvents int
	indexes    []int32
}

var submissions = sync.Pool{New: func() any { return &Submission{byName: map[string]*part{}} }}

// NewSubmission returns an empty submission, which the caller closes.
func (s *Service) NewSubmission() *Submission {
	sub, _ := submissions.Get().(*Submission)
	*sub = Submission{service: s, arrival: s.Now().UnixMilli(), informed: s.Catalog.Loaded(), indexed: true, record: sub.record, parts: sub.parts[:0], byName: sub.byName}
	sub.record.Reset()
	return sub
}

// Close frees the submission.
func (sub *Submission) Close() {
	if cap(sub.record.Bytes()) <= pooledBytes && len(sub.parts) <= pooledParts {
		clear(sub.byName)
		submissions.Put(sub)
	}
}

func (sub *Submission) part(signCode []byte) *part {
	if sub.last != nil && sub.last.signCode == string(signCode) {
		return sub.last
	}
	p := sub.byName[string(signCode)]
	if p == nil {
		// The parts of the submission's last use are still there, with their buffers.
		sub.parts = slices.Grow(sub.parts, 1)[:len(sub.parts)+1]
		p = sub.parts[len(sub.parts)-1]
		if p == nil {
			p = new(part)
			sub.parts[len(sub.parts)-1] = p
		}
		*p = part{signCode: string(signCode), open: p.open[:0], indexes: p.indexes[:0]}
		if len(sub.parts) > 16 && cap(p.open) > 4096 {
			p.open = nil
		}
		p.defined, p.known = sub.service.Catalog.Lookup(p.signCode)
		sub.byName[p.signCode] = p
	}
	sub.last = p
	return p
}

// Add appends an event with no check.
func (sub *Submission) Add(signCode string, e *event.Event) {
	sub.add(sub.part([]byte(signCode)), sub.events, e)
}

func (sub *Submission) add(p *part, index int, e *event.Event) {
	p.open = e.AppendPacked(p.open)
	p.openEvents++
	p.events++
	sub.events++
	if sub.indexed {
		p.indexes = append(p.indexes, int32(index))
	}
	if p.openEvents == codec.MaxChunkEvents || len(p.open) >= codec.MaxChunkBytes {
		sub.cut(p)
	}
}

func (sub *Submission) cut(p *part) {
	if p.openEvents > 0 {
		sub.record.Add(p.signCode, codec.Chunk{Arrival: sub.arrival, Count: p.openEvents, Events: p.open})
		sub.chunks++
		p.open, p.openEvents = p.open[:0], 0
	}
}

// Append returns once the submission is synced to the journal.
func (sub *Submission) Append(ctx context.Context) (err error) {
	s := sub.service
	s.appending.Add(1)
	defer s.appending.Add(-1)
	if s.Draining() {
		return fault.New(fault.Unavailable, "this node is draining; nothing was kept, so send the request to another")
	}
	for _, p := range sub.parts {
		sub.cut(p)
	}
	if sub.chunks > 0 {
		sub.pos, err = s.forwarder.Append(ctx, &sub.record, sub.chunks, func(signCode string) bool { return sub.byName[signCode] != nil })
	}
	return err
}

// placed is a chunk's position, and how many of its series' events came before.
type placed struct {
	pos    uint64
	before int
}

// Await waits until the appended submission is counted or saved, and moves the events that a
// worker rejected from reply.Accepted to reply.Rejected. It returns false, and
// leaves reply alone, if it cannot tell within WaitLimit.
func (sub *Submission) Await(ctx context.Context, wait Wait, reply *wire.IngestReply) bool {
	ctx, cancel := context.WithTimeout(ctx, WaitLimit)
	defer cancel()
	chunks, counts := map[string][]placed{}, map[string]int{}
	_ = codec.EachChunk(sub.record.Bytes(), func(c codec.Placed) { // a Record always reads back
		signCode := sub.byName[string(c.SignCode)].signCode
		chunks[signCode] = append(chunks[signCode], placed{pos: sub.pos + uint64(c.Offset), before: counts[signCode]})
		counts[signCode] += c.Count
	})
	sub.service.forwarder.Expedite(maps.Keys(chunks))
	var rejected []wire.Rejection
	doubtful, lasts := map[string][]placed{}, map[string]uint64{}
	for signCode, placed := range chunks {
		last := placed[len(placed)-1].pos
		clean, err := sub.service.forwarder.Await(ctx, signCode, placed[0].pos, last)
		if err != nil {
			return false
		}
		// Only SQL can say which events were rejected.
		if !clean {
			doubtful[signCode] = placed
		}
		if !clean || wait == Saved {
			lasts[signCode] = last
		}
	}
	if sub.service.awaitSaved(ctx, lasts, wait == Saved) != nil {
		return false
	}
	for signCode, placed := range doubtful {
		found, err := sub.rejects(ctx, sub.byName[signCode], placed)
		if err != nil {
			return false
		}
		rejected = append(rejected, found...)
	}
	reply.Accepted -= len(rejected)
	reply.Rejected = append(reply.Rejected, rejected...)
	slices.SortFunc(reply.Rejected, func(a, sub wire.Rejection) int { return cmp.Compare(a.Index, sub.Index) })
	return true
}

func (sub *Submission) rejects(ctx context.Context, p *part, chunks []placed) ([]wire.Rejection, error) {
	s := sub.service
	first, last := chunks[0].pos, chunks[len(chunks)-1].pos
	rejects, err := sqlstore.RejectsFrom(ctx, s.DB, p.signCode, s.forwarder.Journal(), first, last)
	var rejected []wire.Rejection
	for _, r := range rejects {
		if at, found := slices.BinarySearchFunc(chunks, r.Pos, func(c placed, pos uint64) int { return cmp.Compare(c.pos, pos) }); found {
			index := int(p.indexes[chunks[at].before+int(r.Index)])
			rejected = append(rejected, wire.Rejection{Index: index, MessageID: r.MessageID, Field: r.Field, Error: r.Reason})
		}
	}
	return rejected, err
}
