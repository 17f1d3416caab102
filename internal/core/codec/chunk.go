// Package codec holds the formats that events travel and rest in: chunks in the
// journal, parcels in the streams, receipts in Redis and blocks in SQL.
package codec

import (
	"encoding/binary"
	"fmt"

	"github.com/rollupd/rollupd/internal/base/packed"
)

const (
	recordFormat = 1
	parcelFormat = 1
)

// A chunk is small enough that a worker's batch can end near its cap.
const (
	MaxChunkEvents = 1024
	MaxChunkBytes  = 256 << 10
)

// Chunk is a run of packed events of one series that arrived together.
type Chunk struct {
	// Pos is its place in its journal.
	Pos     uint64
	Arrival int64
	Count   int
	Events  []byte
}

func (c Chunk) pack(w *packed.Writer) {
	w.Int(c.Arrival)
	w.Len(c.Count)
	w.Bytes(c.Events)
}

func (c *Chunk) unpack(r *packed.Reader) {
	c.Arrival, c.Count, c.Events = r.Int(), r.Len(), r.Bytes()
}

// Record is a journal record: the chunks of one request.
type Record struct{ w packed.Writer }

// Reset empties the record and keeps its buffer.
func (r *Record) Reset() { r.w.Buf = append(r.w.Buf[:0], recordFormat) }

// Add appends a chunk.
func (r *Record) Add(signCode string, chunk Chunk) {
	r.w.Text(signCode)
	chunk.pack(&r.w)
}

// Bytes returns the record's payload.
func (r *Record) Bytes() []byte { return r.w.Buf }

// RecordPrefix is what comes before the chunk in a record that has only one.
func RecordPrefix(signCode string) []byte {
	var r Record
	r.Reset()
	r.w.Text(signCode)
	return r.Bytes()
}

// Placed says where in a record a chunk lies.
type Placed struct {
	SignCode            []byte
	Offset, Size, Count int
}

// EachChunk calls visit for each chunk of a record's payload.
func EachChunk(payload []byte, visit func(Placed)) error {
	r := packed.NewReader(payload)
	r.Version(recordFormat)
	for r.More() {
		placed := Placed{SignCode: r.Bytes(), Offset: len(payload) - len(r.Rest())}
		var chunk Chunk
		chunk.unpack(r)
		if r.Err() == nil {
			placed.Size, placed.Count = len(payload)-len(r.Rest())-placed.Offset, chunk.Count
			visit(placed)
		}
	}
	if err := r.Err(); err != nil {
		return fmt.Errorf("read a journal record: %w", err)
	}
	return nil
}

// ParcelField is the only field of a stream entry that a forwarder wrote. An
// entry of a producer has a messageId, so the two cannot be confused.
const ParcelField = "rollupd:chunks"

// Parcel is a stream entry that carries chunks of one journal.
type Parcel struct {
	Journal uint64
	// Previous is the unreleased chunk that the journal sent before these, or 0.
	Previous uint64
	Chunks   []Chunk
}

// ParcelWriter builds a parcel from chunks as they lie in the journal.
type ParcelWriter struct{ w packed.Writer }

// NewParcelWriter starts a parcel for so many chunks, of size bytes in all.
func NewParcelWriter(journal, previous uint64, chunks, size int) *ParcelWriter {
	// The buffer must never move, since the rooms that Chunk returns point into it.
	e := &ParcelWriter{packed.Writer{Buf: make([]byte, 0, size+(chunks+2)*binary.MaxVarintLen64)}}
	e.w.Byte(parcelFormat)
	e.w.Fixed(journal)
	e.w.Uint(previous)
	return e
}

// Chunk adds a chunk, and returns the room to read its bytes into.
func (e *ParcelWriter) Chunk(pos uint64, size int) []byte {
	e.w.Uint(pos)
	e.w.Buf = e.w.Buf[:len(e.w.Buf)+size]
	return e.w.Buf[len(e.w.Buf)-size:]
}

// Bytes returns the value of ParcelField.
func (e *ParcelWriter) Bytes() []byte { return e.w.Buf }

// DecodeParcel reads the value of ParcelField.
func DecodeParcel(data []byte) (Parcel, error) {
	r := packed.NewReader(data)
	r.Version(parcelFormat)
	parcel := Parcel{Journal: r.Fixed(), Previous: r.Uint()}
	for r.More() {
		chunk := Chunk{Pos: r.Uint()}
		chunk.unpack(r)
		parcel.Chunks = append(parcel.Chunks, chunk)
	}
	if err := r.Err(); err != nil {
		return Parcel{}, fmt.Errorf("read a stream entry: %w", err)
	}
	return parcel, nil
}
