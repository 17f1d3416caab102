package series

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/ids"
)

// StateFormat 2 has a log of ids where 1 has a table.
const StateFormat = 2

// NoFloor is the floor of a granularity that has all its buckets in Redis.
const NoFloor = math.MinInt64

// StreamID is the id of a stream entry.
type StreamID struct{ Millis, Seq uint64 }

// ParseStreamID reads an id as Redis writes it.
func ParseStreamID(text string) (StreamID, error) {
	millis, seq, _ := strings.Cut(text, "-")
	var id StreamID
	var err error
	if id.Millis, err = strconv.ParseUint(millis, 10, 64); err == nil {
		id.Seq, err = strconv.ParseUint(seq, 10, 64)
	}
	if err != nil {
		return id, fmt.Errorf("read stream id: %w", err)
	}
	return id, nil
}

func (id StreamID) String() string {
	return strconv.FormatUint(id.Millis, 10) + "-" + strconv.FormatUint(id.Seq, 10)
}

// Compare orders ids as the stream does.
func (id StreamID) Compare(other StreamID) int {
	return cmp.Or(cmp.Compare(id.Millis, other.Millis), cmp.Compare(id.Seq, other.Seq))
}

// Next returns the least id after this one.
func (id StreamID) Next() StreamID {
	if id.Seq == math.MaxUint64 {
		return StreamID{Millis: id.Millis + 1}
	}
	return StreamID{Millis: id.Millis, Seq: id.Seq + 1}
}

// State is what Redis holds about a series beside its buckets, ids and receipts.
// Scripts store it without reading it.
type State struct {
	Checkpoint
	Tally
	// Cursor is the last stream entry counted.
	Cursor StreamID
	Shape  ShapeKey
	// Open means that the next event may choose the logicType.
	Open bool
	// Deleted means that the next event creates the series anew.
	Deleted bool
	// Floor is, for each stored granularity, the start of the latest bucket
	// that has left Redis. A later bucket that Redis lacks is empty.
	Floor [3]int64
	// OldestChange is a time, in Unix seconds, since which every bucket in
	// Redis has changed; zero when there are none.
	OldestChange int64
	// CorrectedSeq is the last receipt that may have emptied a bucket.
	CorrectedSeq int64
	Groups       int64
	Log          ids.Log
	// Outdated means that it is in format 1, and must be restored before it counts.
	Outdated bool
}

// Clone returns a copy that shares nothing with s.
func (s *State) Clone() *State {
	clone := *s
	clone.Tally = s.Tally.Clone()
	return &clone
}

func (s *State) numbers() [8]*int64 {
	return [...]*int64{&s.Seq, &s.Token, &s.Floor[0], &s.Floor[1], &s.Floor[2], &s.OldestChange, &s.CorrectedSeq, &s.Groups}
}

// Encode returns the state as Redis stores it.
func (s *State) Encode() []byte {
	w := packed.Writer{Buf: make([]byte, 0, 320)}
	w.Byte(StateFormat)
	for _, number := range s.numbers() {
		w.Int(*number)
	}
	s.Pack(&w)
	w.Uint(s.Cursor.Millis)
	w.Uint(s.Cursor.Seq)
	w.Text(string(s.Shape))
	w.Bool(s.Open)
	w.Bool(s.Deleted)
	s.Log.Pack(&w)
	return w.Buf
}

// DecodeState is the inverse of Encode.
func DecodeState(data []byte) (*State, error) {
	s, r := new(State), packed.NewReader(data)
	s.Outdated = r.Version(StateFormat) < StateFormat
	for _, number := range s.numbers() {
		*number = r.Int()
	}
	s.Unpack(r)
	s.Cursor = StreamID{Millis: r.Uint(), Seq: r.Uint()}
	s.Shape, s.Open, s.Deleted = ShapeKey(r.Text()), r.Bool(), r.Bool()
	if !s.Outdated {
		s.Log.Unpack(r)
	}
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("read the series' state in Redis: %w", err)
	}
	return s, nil
}
