package ingest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/pipeline/catalog"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/sdk/wire"
)

// A batch that has grown past these is not kept for the next request.
const (
	pooledBytes = 1 << 20
	pooledParts = 4096
)

// Batch gathers events into one journal record.
type Batch struct {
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

// part is one series' share of a batch.
type part struct {
	signCode string
	entry    *catalog.Entry
	known    bool
	logic    *stats.Logic
	refusal  error

	events int
	// open holds the packed events of the chunk that is being filled.
	open       []byte
	openEvents int
	indexes    []int32
}

var batches = sync.Pool{New: func() any { return &Batch{byName: map[string]*part{}} }}

// NewBatch returns an empty batch, which the caller closes.
func (s *Service) NewBatch() *Batch {
	b, _ := batches.Get().(*Batch)
	*b = Batch{service: s, arrival: time.Now().UnixMilli(), informed: s.Catalog.Loaded(), indexed: true, record: b.record, parts: b.parts[:0], byName: b.byName}
	b.record.Reset()
	return b
}

// Close frees the batch.
func (b *Batch) Close() {
	if cap(b.record.Bytes()) <= pooledBytes && len(b.parts) <= pooledParts {
		clear(b.byName)
		batches.Put(b)
	}
}

func (b *Batch) part(signCode []byte) *part {
	if b.last != nil && b.last.signCode == string(signCode) {
		return b.last
	}
	p := b.byName[string(signCode)]
	if p == nil {
		// The parts of the batch's last use are still there, with their buffers.
		b.parts = slices.Grow(b.parts, 1)[:len(b.parts)+1]
		if p = b.parts[len(b.parts)-1]; p == nil {
			p = new(part)
			b.parts[len(b.parts)-1] = p
		}
		*p = part{signCode: string(signCode), open: p.open[:0], indexes: p.indexes[:0]}
		if len(b.parts) > 16 && cap(p.open) > 4096 {
			p.open = nil
		}
		p.entry, p.known = b.service.Catalog.Lookup(p.signCode)
		b.byName[p.signCode] = p
	}
	b.last = p
	return p
}

// Add appends an event with no check.
func (b *Batch) Add(signCode string, e *event.Event) { b.add(b.part([]byte(signCode)), b.events, e) }

func (b *Batch) add(p *part, index int, e *event.Event) {
	p.open = e.AppendPacked(p.open)
	p.openEvents++
	p.events++
	b.events++
	if b.indexed {
		p.indexes = append(p.indexes, int32(index))
	}
	if p.openEvents == codec.MaxChunkEvents || len(p.open) >= codec.MaxChunkBytes {
		b.cut(p)
	}
}

func (b *Batch) cut(p *part) {
	if p.openEvents > 0 {
		b.record.Add(p.signCode, codec.Chunk{Arrival: b.arrival, Count: p.openEvents, Events: p.open})
		b.chunks++
		p.open, p.openEvents = p.open[:0], 0
	}
}

// Append returns once the batch is synced to the journal.
func (b *Batch) Append(ctx context.Context) (err error) {
	s := b.service
	s.appending.Add(1)
	defer s.appending.Add(-1)
	if s.Draining() {
		return fault.New(fault.Unavailable, "this node is draining; nothing was kept, so send the request to another")
	}
	for _, p := range b.parts {
		b.cut(p)
	}
	if b.chunks > 0 {
		b.pos, err = s.forwarder.Append(ctx, &b.record, b.chunks, func(signCode string) bool { return b.byName[signCode] != nil })
	}
	return err
}

// placed is a chunk's position, and how many of its series' events came before.
type placed struct {
	pos    uint64
	before int
}

// Await waits until the appended batch is counted, and moves the events that a
// worker rejected from reply.Accepted to reply.Rejected. It returns false, and
// leaves reply alone, if it cannot tell within WaitLimit.
func (b *Batch) Await(ctx context.Context, reply *wire.IngestReply) bool {
	ctx, cancel := context.WithTimeout(ctx, WaitLimit)
	defer cancel()
	chunks, counts := map[string][]placed{}, map[string]int{}
	_ = codec.EachChunk(b.record.Bytes(), func(c codec.Placed) { // a Record always reads back
		signCode := b.byName[string(c.SignCode)].signCode
		chunks[signCode] = append(chunks[signCode], placed{pos: b.pos + uint64(c.Offset), before: counts[signCode]})
		counts[signCode] += c.Count
	})
	b.service.forwarder.Expedite(maps.Keys(chunks))
	var rejected []wire.Rejection
	for signCode, placed := range chunks {
		found, err := b.awaitSeries(ctx, b.byName[signCode], placed)
		if err != nil {
			return false
		}
		rejected = append(rejected, found...)
	}
	reply.Accepted -= len(rejected)
	reply.Rejected = append(reply.Rejected, rejected...)
	slices.SortFunc(reply.Rejected, func(a, b wire.Rejection) int { return cmp.Compare(a.Index, b.Index) })
	return true
}

func (b *Batch) awaitSeries(ctx context.Context, p *part, chunks []placed) ([]wire.Rejection, error) {
	s := b.service
	first, last := chunks[0].pos, chunks[len(chunks)-1].pos
	if clean, err := s.forwarder.Await(ctx, p.signCode, first, last); clean || err != nil {
		return nil, err
	}
	if err := s.Save(ctx, p.signCode); err != nil {
		return nil, err
	}
	rejects, err := sqlstore.RejectsFrom(ctx, s.DB, p.signCode, s.forwarder.Journal(), first, last)
	var rejected []wire.Rejection
	for _, r := range rejects {
		if at, found := slices.BinarySearchFunc(chunks, r.Pos, func(c placed, pos uint64) int { return cmp.Compare(c.pos, pos) }); found {
			index := int(p.indexes[chunks[at].before+int(r.Index)])
			rejected = append(rejected, wire.Rejection{Index: index, MessageID: r.MessageID, Field: fieldOf(r.Reason), Error: r.Reason})
		}
	}
	return rejected, err
}

// fieldOf returns the field that a stored reason starts with, as fault.Field wrote it.
func fieldOf(reason string) string {
	if field, _, found := strings.Cut(reason, ": "); found && !strings.ContainsAny(field, " :") {
		return field
	}
	return ""
}
