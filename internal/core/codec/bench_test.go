package codec_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
)

func BenchmarkBodyToLedger(b *testing.B) {
	random, body := rand.NewChaCha8([32]byte{}), codec.NewBody(0)
	for i := range int64(codec.MaxBlockPostings) {
		var uuid [16]byte
		_, _ = random.Read(uuid[:])
		body.AddPosting(&event.Event{
			ID: event.AppendUUID(nil, uuid[:], 1), Time: event.TimeOfMillis(1728658311000 + 27*i/5), Arrival: 1728658311000 + i/1000,
			ValueKind: event.Number, Value: decimal.FromInt(int64(random.Uint64() % 100_000)),
		}, nil)
	}
	var writer codec.BlockWriter
	b.ReportAllocs()
	for b.Loop() {
		writer.Reset(0)
		_, err := writer.AddBody(body.Bytes())
		require.NoError(b, err)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*codec.MaxBlockPostings), "ns/event")
}
