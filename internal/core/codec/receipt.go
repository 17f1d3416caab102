package codec

import (
	"fmt"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
)

// Format 2 adds the field of a reject.
const receiptFormat = 2

// Head is the small half of what one apply leaves in Redis for the checkpoint.
// Queries read heads and leave the bodies alone.
type Head struct {
	series.Checkpoint
	// Previous is the token of the receipt before.
	Previous int64
	Cursor   series.StreamID
	// CountedAt is in Unix seconds.
	CountedAt int64
	Tally     series.Tally
	// Change is a packed stats.Change.
	Change []byte
}

// Changes returns the heads' changes, in order.
func Changes(heads []Head) [][]byte {
	changes := make([][]byte, len(heads))
	for i, head := range heads {
		changes[i] = head.Change
	}
	return changes
}

// Token returns a token as scripts see it: the first bytes of a head.
func Token(token int64) []byte {
	var w packed.Writer
	w.Fixed(uint64(token))
	return w.Buf
}

// EncodeHead returns the head of the receipt that led from the previous token to state.
func EncodeHead(previous int64, state *series.State, countedAt int64, change stats.Change) []byte {
	w := packed.Writer{Buf: make([]byte, 0, 160+128*(len(change.Add)+len(change.Set)))}
	w.Fixed(uint64(state.Token))
	w.Byte(receiptFormat)
	w.Int(state.Seq)
	w.Fixed(uint64(previous))
	w.Uint(state.Cursor.Millis)
	w.Uint(state.Cursor.Seq)
	w.Int(countedAt)
	state.Pack(&w)
	change.Pack(&w)
	return w.Buf
}

// DecodeHead is the inverse of EncodeHead.
func DecodeHead(data []byte) (Head, error) {
	var h Head
	r := packed.NewReader(data)
	h.Token = int64(r.Fixed())
	r.Version(receiptFormat)
	h.Seq, h.Previous = r.Int(), int64(r.Fixed())
	h.Cursor = series.StreamID{Millis: r.Uint(), Seq: r.Uint()}
	h.CountedAt = r.Int()
	h.Tally.Unpack(r)
	h.Change = r.Rest()
	if err := r.Err(); err != nil {
		return h, fmt.Errorf("read a receipt in Redis: %w", err)
	}
	return h, nil
}

// Reject is an event that a worker set aside.
type Reject struct {
	MessageID string
	Reason    string
	// Field is the member at fault, if there is one.
	Field   string
	Arrival int64
	// Event is the object as it would be posted; nil if the entry was lost.
	Event []byte
	// Journal and Pos name its chunk, and Index its place there. An entry of a
	// producer has no journal, and its stream id in Pos and Index.
	Journal, Pos, Index uint64
}

// Body is the other half: the receipt's postings and rejects.
type Body struct {
	w       packed.Writer
	arrival int64
}

const (
	bodyEvent = iota
	bodyReject
)

// NewBody returns an empty body with room for about size bytes.
func NewBody(size int) *Body {
	return &Body{w: packed.Writer{Buf: append(make([]byte, 0, size), receiptFormat)}}
}

// AddPosting appends a posting. raw is e's packed form, if the caller has it.
func (b *Body) AddPosting(e *event.Event, raw []byte) {
	b.w.Byte(bodyEvent)
	b.w.Int(e.Arrival - b.arrival)
	b.arrival = e.Arrival
	if raw == nil {
		b.w.Buf = e.AppendPacked(b.w.Buf)
	} else {
		b.w.Raw(raw)
	}
}

// AddReject appends a reject.
func (b *Body) AddReject(reject Reject) {
	b.w.Byte(bodyReject)
	b.w.Text(reject.MessageID)
	b.w.Text(reject.Reason)
	b.w.Int(reject.Arrival)
	b.w.Bytes(reject.Event)
	b.w.Uint(reject.Journal)
	b.w.Uint(reject.Pos)
	b.w.Uint(reject.Index)
	b.w.Text(reject.Field)
}

// Bytes returns the body as Redis stores it.
func (b *Body) Bytes() []byte { return b.w.Buf }

// AddBody appends the postings of a receipt's body, and returns its rejects. After an
// error the writer must be reset.
func (w *BlockWriter) AddBody(data []byte) ([]Reject, error) {
	r := packed.NewReader(data)
	format := r.Version(receiptFormat)
	var (
		rejects []Reject
		e       event.Event
		form    byte
	)
	for r.More() {
		if r.Byte() == bodyReject {
			rejects = append(rejects, Reject{
				MessageID: r.Text(), Reason: r.Text(), Arrival: r.Int(), Event: r.Bytes(),
				Journal: r.Uint(), Pos: r.Uint(), Index: r.Uint(),
			})
			if format > 1 {
				rejects[len(rejects)-1].Field = r.Text()
			}
			continue
		}
		e.Arrival += r.Int()
		w.rest.Buf, form = e.Transcode(w.rest.Buf, r)
		w.addColumns(&e, form, e.ID)
	}
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("read a receipt in Redis: %w", err)
	}
	return rejects, nil
}
