package forward

import (
	"context"
	"slices"

	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/redis"
)

// mostAdopted bounds the entries that are read of one stream, which a producer may
// have made long.
const mostAdopted = 1 << 14

// adopt takes up the entries that an earlier process has left in the streams, before
// anything that it left in the journal is sent. A stream that does not move would
// otherwise get the same parcels at each start. A probe finds any gap between them.
func (f *Forwarder) adopt(ctx context.Context) error {
	for len(f.recovered) > 0 {
		queues := f.recovered[:min(len(f.recovered), manyQueues)]
		probes, tails := make([]redis.Probe, len(queues)), make([]redis.Tail, len(queues))
		for i, q := range queues {
			probes[i].SignCode = q.signCode
		}
		if err := f.Redis.Probe(ctx, probes); outage.IsOutage(err) {
			return err
		}
		f.mu.Lock()
		for i, q := range queues {
			f.advance(q, probes[i].Mark(uint64(q.journal)))
			tails[i] = redis.Tail{SignCode: q.signCode, After: probes[i].Cursor()}
		}
		f.mu.Unlock()
		err := f.Redis.EachInTails(ctx, tails, mostAdopted, func(i int, id series.StreamID, entry redis.Entry) {
			f.adoptEntry(queues[i], id, entry)
		})
		// After any other fault, a stream only gets some parcels twice.
		if outage.IsOutage(err) {
			return err
		}
		f.recovered = slices.Delete(f.recovered, 0, len(queues))
	}
	return nil
}

func (f *Forwarder) adoptEntry(q *queue, id series.StreamID, entry redis.Entry) {
	data, isParcel := entry.Parcel()
	parcel, err := codec.DecodeParcel(data)
	if !isParcel || err != nil || parcel.Journal != uint64(q.journal) || len(parcel.Chunks) == 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if last := parcel.Chunks[len(parcel.Chunks)-1].Pos; last > q.sent && q.hasUnsent() {
		q.sent = last
		f.addFlight(q, flight{id: id, last: last, size: len(data)})
	}
}
