package codec

import (
	"fmt"
	"math"

	"github.com/klauspost/compress/zstd"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/event"
)

// A ledger block is its format, a compression flag, the posting count, the UUIDs
// (which do not compress), the other columns, and a CRC32C of all that:
//
//	ids    a UUID form, or 0 and the id
//	times  the differences from the posting before, in ms: timestamp, arrival
//	rest   the packed event, with no id and no whole milliseconds
const blockFormat = 1

// Bounds of a ledger block. Finding one event decodes one block.
const (
	MaxBlockPostings = 8192
	MaxBlockBytes    = 1 << 20
	// Below this, compression gains too little to pay for starting it.
	minCompressed = 512
)

var (
	// Both constructors fail only on a wrong option.
	compressor, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
		zstd.WithWindowSize(MaxBlockBytes), zstd.WithEncoderConcurrency(2), zstd.WithAllLitEntropyCompression(true))
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(4*MaxBlockBytes))
)

// Extent describes a ledger block without its content.
type Extent struct {
	// Position is the number of postings before it in the series' ledger.
	Position int64
	Postings int
	// Corrections counts its withdrawals and its events with a revision.
	Corrections int
	// Times are in Unix seconds and arrivals in Unix ms; all are inclusive.
	MinTime, MaxTime, MinArrival, MaxArrival int64
	Bytes                                    int
}

// Block is a run of postings as SQL stores it.
type Block struct {
	Extent
	Data []byte
}

// BlockWriter cuts a run of postings into blocks.
type BlockWriter struct {
	blocks                  []Block
	open                    Extent
	uuids, ids, times, rest packed.Writer
	millis, arrival         int64
	// Buffers for cutting a block.
	columns    packed.Writer
	compressed []byte
}

// Reset starts a run at a position in the ledger, and keeps the buffers.
func (w *BlockWriter) Reset(position int64) {
	w.blocks = nil
	w.begin(position)
}

func (w *BlockWriter) begin(position int64) {
	w.open = Extent{Position: position, MinTime: math.MaxInt64, MaxTime: math.MinInt64, MinArrival: math.MaxInt64, MaxArrival: math.MinInt64}
	w.millis, w.arrival = 0, 0
	for _, column := range [...]*packed.Writer{&w.uuids, &w.ids, &w.times, &w.rest} {
		column.Buf = column.Buf[:0]
	}
}

// Add appends a posting.
func (w *BlockWriter) Add(e *event.Event) {
	var uuid [16]byte
	w.rest.Buf = e.AppendRemainder(w.rest.Buf)
	if form, isUUID := event.PackUUID(&uuid, e.ID); isUUID {
		w.addColumns(e, form, uuid[:])
	} else {
		w.addColumns(e, 0, e.ID)
	}
}

// addColumns finishes a posting whose remainder is written.
func (w *BlockWriter) addColumns(e *event.Event, form byte, id []byte) {
	w.ids.Byte(form)
	if form != 0 {
		w.uuids.Raw(id)
	} else {
		w.ids.Bytes(id)
	}
	millis := e.Time.Millis()
	w.times.Int(millis - w.millis)
	w.times.Int(e.Arrival - w.arrival)
	w.millis, w.arrival = millis, e.Arrival

	x := &w.open
	x.Postings++
	if e.Corrects() {
		x.Corrections++
	}
	x.MinTime, x.MaxTime = min(x.MinTime, e.Time.Sec), max(x.MaxTime, e.Time.Sec)
	x.MinArrival, x.MaxArrival = min(x.MinArrival, e.Arrival), max(x.MaxArrival, e.Arrival)
	if x.Postings == MaxBlockPostings || len(w.ids.Buf)+len(w.rest.Buf) >= MaxBlockBytes {
		w.cut()
	}
}

func (w *BlockWriter) cut() {
	columns := &w.columns
	columns.Buf = columns.Buf[:0]
	columns.Bytes(w.ids.Buf)
	columns.Bytes(w.times.Buf)
	columns.Raw(w.rest.Buf)
	stored, compress := columns.Buf, len(columns.Buf) >= minCompressed
	if compress {
		w.compressed = compressor.EncodeAll(stored, w.compressed[:0])
		stored = w.compressed
	}

	data := packed.Writer{Buf: make([]byte, 0, len(w.uuids.Buf)+len(stored)+32)}
	data.Byte(blockFormat)
	data.Bool(compress)
	data.Len(w.open.Postings)
	data.Bytes(w.uuids.Buf)
	data.Raw(stored)
	cut := Block{Extent: w.open, Data: packed.Checksummed(data.Buf)}
	cut.Bytes = len(cut.Data)
	w.blocks = append(w.blocks, cut)
	w.begin(cut.Position + int64(cut.Postings))
}

// Blocks ends the run and returns its blocks.
func (w *BlockWriter) Blocks() []Block {
	if w.open.Postings > 0 {
		w.cut()
	}
	return w.blocks
}

// BlockReader decodes blocks, and uses its memory again for each.
type BlockReader struct {
	postings     []event.Event
	columns, ids []byte
}

// Read returns a block's postings. They are valid until the next call, and may
// point into data.
func (l *BlockReader) Read(data []byte) ([]event.Event, error) {
	r := packed.NewCheckedReader(data)
	r.Version(blockFormat)
	compressed, count := r.Bool(), r.Uint()
	uuids, columns := packed.NewReader(r.Bytes()), r.Rest()
	if count > MaxBlockPostings {
		r.Fail(packed.ErrDamaged)
	}
	if r.Err() != nil {
		return nil, r.Err()
	}
	if compressed {
		var err error
		if l.columns, err = decompressor.DecodeAll(columns, l.columns[:0]); err != nil {
			return nil, fmt.Errorf("%w: %w", packed.ErrDamaged, err)
		}
		columns = l.columns
	}
	if cap(l.postings) < int(count) {
		const longestUUID = 36
		l.postings, l.ids = make([]event.Event, count), make([]byte, 0, count*longestUUID)
	}
	postings := l.postings[:count]
	return postings, l.readColumns(postings, uuids, packed.NewReader(columns))
}

func (l *BlockReader) readColumns(postings []event.Event, uuids, rest *packed.Reader) error {
	ids, times := packed.NewReader(rest.Bytes()), packed.NewReader(rest.Bytes())
	spelled := l.ids
	var millis, arrival int64
	var events event.Reader
	for i := range postings {
		e := &postings[i]
		events.Read(rest, e)
		if form := ids.Byte(); form == 0 {
			e.ID = ids.Bytes()
		} else if uuid := uuids.Raw(16); uuid != nil && form <= event.UUIDForms {
			start := len(spelled)
			spelled = event.AppendUUID(spelled, uuid, form)
			e.ID = spelled[start:len(spelled):len(spelled)]
		} else {
			return packed.ErrDamaged
		}
		millis += times.Int()
		arrival += times.Int()
		nanos := e.Time.Nanos
		e.Time, e.Arrival = event.TimeOfMillis(millis), arrival
		e.Time.Nanos += nanos
	}
	for _, column := range [...]*packed.Reader{ids, times, rest} {
		if err := column.Err(); err != nil {
			return err
		}
	}
	return nil
}
