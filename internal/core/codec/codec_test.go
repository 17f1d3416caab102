package codec

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
)

func uuid(random *rand.Rand) []byte {
	return fmt.Appendf(nil, "%08x-%04x-%04x-%04x-%012x", random.Uint32(), random.IntN(1<<16), random.IntN(1<<16), random.IntN(1<<16), random.Int64N(1<<48))
}

func variedEvents(n int) []event.Event {
	random := rand.New(rand.NewPCG(1, 1))
	events := make([]event.Event, n)
	for i := range events {
		e := event.Event{
			ID:      [][]byte{uuid(random), bytes.ToUpper(uuid(random)), fmt.Appendf(nil, "order-%d", i)}[random.IntN(3)],
			Time:    event.Time{Sec: random.Int64N(8e9) - 5e9, Nanos: random.Int32N(1e9)},
			Arrival: 17e11 + random.Int64N(1e6), ValueKind: event.Number, Value: decimal.FromInt(random.Int64N(1e6) - 5e5),
		}
		switch random.IntN(5) {
		case 0:
			e.Fields, e.Logic, e.Revision = []byte(`{"region":"eu"}`), []byte("subtract"), random.Uint64()
		case 1:
			e.Kind, e.Text, e.ValueKind, e.Value = event.Voided, []byte("sent in error"), event.NoValue, decimal.Decimal{}
		}
		events[i] = e
	}
	return events
}

func ledgerOf(events []event.Event) []Block {
	var writer BlockWriter
	writer.Reset(5)
	for i := range events {
		writer.Add(&events[i])
	}
	return writer.Blocks()
}

func TestLedgerBlocksGiveBackEveryEntryWithinTheirExtents(t *testing.T) {
	for _, n := range []int{1, 3, 200, MaxBlockPostings, 2*MaxBlockPostings + 1} {
		events, position := variedEvents(n), int64(5)
		var reader BlockReader
		for _, b := range ledgerOf(events) {
			entries, err := reader.Read(b.Data)
			require.NoError(t, err)
			require.Equal(t, position, b.Position)
			require.LessOrEqual(t, b.Postings, MaxBlockPostings)
			require.Equal(t, events[:b.Postings], entries)
			for _, e := range entries {
				require.True(t, b.MinTime <= e.Time.Sec && e.Time.Sec <= b.MaxTime && b.MinArrival <= e.Arrival && e.Arrival <= b.MaxArrival)
			}
			events, position = events[b.Postings:], position+int64(b.Postings)
		}
		require.Empty(t, events)
	}
}

func TestAnyChangedOrMissingByteOfALedgerBlockIsNoticed(t *testing.T) {
	data := ledgerOf(variedEvents(40))[0].Data
	var reader BlockReader
	for i := range data {
		changed := bytes.Clone(data)
		changed[i] ^= 0x10
		for _, damaged := range [][]byte{changed, data[:i]} {
			_, err := reader.Read(damaged)
			require.ErrorIs(t, err, packed.ErrDamaged, "byte %d", i)
		}
	}
}

func TestBlocksOfAReceiptAreThoseOfItsEvents(t *testing.T) {
	events, body := variedEvents(MaxBlockPostings+500), NewBody(0)
	for i := range events {
		body.AddPosting(&events[i], nil)
	}
	var writer BlockWriter
	writer.Reset(ledgerOf(events)[0].Position)
	_, err := writer.AddBody(body.Bytes())
	require.NoError(t, err)
	require.Equal(t, ledgerOf(events), writer.Blocks())
}

func TestLedgerBlockOfANewerFormatIsToldFromADamagedOne(t *testing.T) {
	_, err := new(BlockReader).Read(packed.Checksummed([]byte{blockFormat + 1, 0, 0, 0}))
	require.ErrorIs(t, err, packed.ErrNewerFormat)
}

// FuzzLedger gives its input a checksum, so that it gets past that. Whatever is read
// must come back the same once written again.
func FuzzLedger(f *testing.F) {
	for _, n := range []int{1, 5, 60} {
		f.Add(packed.NewCheckedReader(ledgerOf(variedEvents(n))[0].Data).Rest())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, err := new(BlockReader).Read(packed.Checksummed(bytes.Clone(data)))
		if err != nil || len(entries) == 0 {
			return
		}
		again, err := new(BlockReader).Read(ledgerOf(entries)[0].Data)
		require.NoError(t, err)
		for i := range again {
			require.Equal(t, entries[i].AppendPacked(nil), again[i].AppendPacked(nil))
		}
	})
}

// FuzzRedisFormats holds every reader of what Redis stores to the one promise:
// an error of a known kind, and no panic.
func FuzzRedisFormats(f *testing.F) {
	logic, err := stats.Compile(series.Shape{Timezone: "UTC", LogicType: "product"}, calendar.Host, nil)
	require.NoError(f, err)
	e, body, state := variedEvents(1)[0], NewBody(0), &series.State{Tally: series.Tally{Marks: []series.Mark{{Journal: 1, Pos: 2}}}}
	body.AddPosting(&e, nil)
	body.AddReject(Reject{MessageID: "m", Reason: "why"})
	var record Record
	record.Reset()
	record.Add("s", Chunk{Count: 1, Events: e.AppendPacked(nil)})
	head := EncodeHead(1, state, 2, stats.Change{Add: stats.Cells{{Start: 3600}: {Count: 1, Valued: 1}}})
	for _, seed := range [][]byte{body.Bytes(), record.Bytes(), head, state.Encode(), NewParcelWriter(1, 0, 0, 0).Bytes()} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, entryErr := DecodeParcel(data)
		_, bodyErr := new(BlockWriter).AddBody(data)
		_, stateErr := series.DecodeState(data)
		head, headErr := DecodeHead(data)
		_, changeErr := logic.PatchOf([][]byte{head.Change})
		for _, err := range []error{entryErr, bodyErr, stateErr, headErr, changeErr, EachChunk(data, func(Placed) {})} {
			require.True(t, err == nil || errors.Is(err, packed.ErrDamaged) || errors.Is(err, packed.ErrNewerFormat), err)
		}
	})
}
