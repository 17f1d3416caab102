package forward

import (
	"context"

	"github.com/rollupd/rollupd/internal/core/codec"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// streams is where parcels go: Redis, or the table that a relay reads.
type streams interface {
	Add(ctx context.Context, additions []redis.Addition)
	Probe(ctx context.Context, probes []redis.Probe) error
}

// route returns where parcels go now, or why that store is down.
func (f *Forwarder) route() (streams, error) {
	if f.Detoured() {
		return table{f.DB}, f.DB.Writable()
	}
	return f.Redis, f.Redis.Breaker.Err()
}

// Detoured says whether parcels go through SQL. They are then counted only as they are saved.
func (f *Forwarder) Detoured() bool { return f.detoured.Load() }

// Detour sends parcels through SQL from now on, or to Redis again. Each way starts from
// what SQL holds, since neither has what was sent the other.
func (f *Forwarder) Detour(on bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.detoured.Swap(on) == on {
		return
	}
	if on {
		f.Log.Info("sending events through SQL")
	} else {
		f.Log.Info("sending events to Redis again")
	}
	f.eachQueue(func(q *queue) { f.rewind(q, 0) })
}

// table stands for the streams in SQL. An entry's id is its last position and its
// journal, and the marks are those that are saved.
type table struct{ db *sqldb.DB }

func entryOf(p sqlstore.Parcel) series.StreamID {
	return series.StreamID{Millis: p.Last, Seq: p.Journal}
}

func (t table) Add(ctx context.Context, additions []redis.Addition) {
	parcels, data := make([]sqlstore.Parcel, len(additions)), make([][]byte, len(additions))
	err := t.db.Write(ctx, func(tx *sqldb.Tx) error {
		for i, a := range additions {
			parcel, err := codec.DecodeParcel(a.Entry)
			if err != nil {
				return err
			}
			last := parcel.Chunks[len(parcel.Chunks)-1].Pos
			parcels[i], data[i] = sqlstore.Parcel{SignCode: a.SignCode, Journal: parcel.Journal, Previous: parcel.Previous, Last: last}, a.Entry
		}
		return sqlstore.AddParcels(ctx, tx, parcels, data)
	})
	for i := range additions {
		additions[i].ID, additions[i].Err = entryOf(parcels[i]), err
	}
}

func (t table) Probe(ctx context.Context, probes []redis.Probe) error {
	var signCodes, sought []string
	for _, p := range probes {
		signCodes = append(signCodes, p.SignCode)
		if p.Entry != (series.StreamID{}) {
			sought = append(sought, p.SignCode)
		}
	}
	// The parcels come first: if one is saved and deleted in between, the mark shows that.
	parcels, err := sqlstore.ParcelsOf(ctx, t.db, sought)
	if err != nil {
		return err
	}
	there := map[series.StreamID]bool{}
	for _, p := range parcels {
		there[entryOf(p)] = true
	}
	rows, err := sqlstore.ReadSeries(ctx, t.db, signCodes)
	for i, p := range probes {
		probes[i].HasEntry = there[p.Entry]
		if row := rows[p.SignCode]; row != nil && row.Err == nil {
			probes[i].State = &series.State{Tally: row.Tally}
		}
	}
	return err
}
